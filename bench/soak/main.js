// The chaos soak: `node bench/soak/main.js MINUTES SEED`. Faults go to stderr as they happen, and figures to stdout.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

import { until } from '../../tests/support/server.js';
import { Chaos, N_ACTS } from './chaos.js';
import { Dice } from './dice.js';
import { Footprints } from './footprints.js';
import { KINDS, Load } from './load.js';
import { Stage } from './stage.js';

const N_CLIENTS = 6;
const SAMPLE_EVERY_MS = 2000;
const OUTCOMES = ['answered', 'no passages', 'cancelled', 'refused', 'cut', 'hung', 'wrong'];

/**
 * @param {string[]} heading
 * @param {(string | number)[][]} rows
 */
function printTable(heading, rows) {
  const lines = [heading, heading.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`${lines.join('\n')}\n`);
}

/**
 * @param {Stage} stage
 * @param {Load} load
 */
async function checkRecovery(stage, load) {
  for (const name of Object.keys(KINDS).filter((each) => !KINDS[each].cancels)) {
    await until(`an answer to ${name} once all is calm`, async () => await load.send(name, 0) === 'answered')
      .catch((error) => stage.violate(error.message));
  }
}

/**
 * @param {Stage} stage
 * @param {Load} load
 * @param {ReturnType<Footprints['trends']>} trends
 */
function report(stage, load, trends) {
  printTable(['Fault', 'Times'], Object.entries(stage.counts).sort());
  const rows = Object.entries(load.outcomes)
    .map(([name, counts]) => [name, ...OUTCOMES.map((key) => counts[key] ?? 0)]);
  const totals = OUTCOMES.map((_, column) => rows.reduce((sum, row) => sum + Number(row[column + 1]), 0));
  printTable(['Request', ...OUTCOMES], [...rows, ['all', ...totals]]);
  printTable(['Process', 'Minutes lived', 'KiB', 'Descriptors'], trends.map(({ role, minutes, early, late }) =>
    [role, minutes.toFixed(1), `${early.kib} → ${late.kib}`, `${early.descriptors} → ${late.descriptors}`]));
  console.log(`The longest request took ${(load.longestMs / 1000).toFixed(1)} s.`);
  console.log(`Promises broken: ${stage.violations.length}.`);
}

const [minutes = 30, seed = 1] = process.argv.slice(2).map(Number);
const actMs = minutes * 60_000 / N_ACTS;
const stage = new Stage(1);
const [load, chaos, footprints] = [new Load(stage), new Chaos(stage, new Dice(seed)), new Footprints()];
await stage.open();
await load.learnAnswers();

const beganMs = performance.now();
const sampler = setInterval(() => footprints.sample(stage.processes()), SAMPLE_EVERY_MS);
const endMs = beganMs + N_ACTS * actMs;
const clients = Array.from({ length: N_CLIENTS }, (_, n) => load.beClient(new Dice(seed + n + 1), endMs));
for (let act = 0; act < N_ACTS; act++) await chaos.play(act, beganMs + (act + 1) * actMs);
await Promise.all(clients);
clearInterval(sampler);
await checkRecovery(stage, load);
await stage.close();

const trends = footprints.trends(0.8 * actMs);
for (const { role } of trends.filter(({ isFlat }) => !isFlat)) stage.violate(`${role} grows`);
report(stage, load, trends);
if (stage.violations.length > 0) {
  const kept = fs.mkdtempSync(path.join(os.tmpdir(), 'kennel-soak-logs-'));
  fs.cpSync(path.join(stage.data, 'logs'), kept, { recursive: true });
  console.log(`The server's logs are in ${kept}.`);
  process.exitCode = 1;
}
