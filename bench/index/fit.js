// Fits the weights of lib/index/odds.c to the names that were written in some folders of code, and prints them:
//
//   make all bench-index && node bench/index/fit.js FOLDER...
import { execFileSync } from 'node:child_process';
import path from 'node:path';

import { writeTree } from '../../tests/support/corpus.js';
import { bin, build } from '../../tests/support/server.js';

/** Of each folder. About a quarter of them use a name from another file. */
const LINES = 3000;
const NEWTON_STEPS = 20;
/** Keeps the weight of a sign that is seldom seen finite. */
const RIDGE = 0.1;

/** @typedef {{ written: boolean, signs: number[] }[]} Cursor the definitions that were weighed for one written name */

/**
 * @param {string} folder
 * @returns {Cursor[]}
 */
function cursorsIn(folder) {
  const settings = { kind: 'folder', location: path.resolve(folder) };
  const data = writeTree({ 'sources/code/source.json': JSON.stringify(settings) });
  for (const job of ['scan', 'index'])
    execFileSync(bin('kennel-sources'), ['--data', data, job, 'code'], { stdio: 'pipe' });
  const args = [path.join(data, 'sources/code'), `${LINES}`, '0'];
  const printed = execFileSync(path.join(build, 'bench/index'), args, { encoding: 'utf8', maxBuffer: 1 << 30 });
  return printed.split('\n').filter(Boolean).flatMap((line) => {
    /** @type {number[][]} */
    const rows = JSON.parse(line);
    const names = [...new Set(rows.map(([name]) => name).filter(Boolean))];
    return names.map((name) => rows.map(([its, ...signs]) => ({ written: its === name, signs })));
  });
}

/** @type {(a: number[], b: number[]) => number} */
const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);

/**
 * Each definition's chance among these, and the signs' means by those chances.
 * @param {Cursor} items
 * @param {number[]} weights
 */
function expect(items, weights) {
  const odds = items.map(({ signs }) => Math.exp(dot(signs, weights)));
  const total = odds.reduce((sum, each) => sum + each), chances = odds.map((each) => each / total);
  return { chances, means: weights.map((_, k) => dot(chances, items.map(({ signs }) => signs[k]))) };
}

/**
 * Gauss and Jordan's elimination, which needs no pivoting for a positive definite matrix.
 * @param {number[][]} rows each with its right-hand side last
 * @returns {number[]}
 */
function solve(rows) {
  rows.forEach((pivot, i) => {
    for (const row of rows.filter((other) => other !== pivot)) {
      const factor = row[i] / pivot[i];
      pivot.forEach((value, k) => row[k] -= factor * value);
    }
  });
  return rows.map((row, i) => row[rows.length] / row[i]);
}

/**
 * Half a step of Newton's towards the weights under which the written names are likeliest. A whole one can overshoot.
 * @param {Cursor[]} cursors
 * @param {number[]} weights
 * @returns {number[]}
 */
function improve(cursors, weights) {
  const n = weights.length;
  const rows = weights.map((weight, i) => [...weights.map((_, k) => i === k ? RIDGE : 0), -RIDGE * weight]);
  for (const items of cursors) {
    const { chances, means } = expect(items, weights), wanted = expect(items.filter(({ written }) => written), weights);
    rows.forEach((row, i) => {
      row[n] += wanted.means[i] - means[i];
      items.forEach(({ signs }, item) => {
        const spread = chances[item] * (signs[i] - means[i]);
        for (let k = 0; k < n; k++) row[k] += spread * (signs[k] - means[k]);
      });
    });
  }
  return solve(rows).map((step, i) => weights[i] + step / 2);
}

const cursors = process.argv.slice(2).flatMap(cursorsIn);
if (cursors.length === 0) throw new Error('name folders of code whose files use each other\'s names');
let weights = cursors[0][0].signs.map((_, i) => i === 0 ? 1 : 0);
for (let step = 0; step < NEWTON_STEPS; step++) weights = improve(cursors, weights);
console.log(`From ${cursors.length} names: {${weights.map((weight) => weight.toFixed(2)).join(', ')}}`);
