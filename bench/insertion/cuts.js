// Places in real files where text is taken out, for a server to write again.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { LANGUAGES, parses } from './parsers.js';

/** @typedef {[start: number, end: number]} Range */
/** @typedef {{ text: string, start: number, indent: number }} Line */
/** @typedef {{ file: string, language: string, kind: string, before: string, truth: string, after: string }} Cut */

const MAX_FILE_BYTES = 100_000;
const MAX_BLOCK_LINES = 8;
const MAX_DRAWS = 2000;
const SKIPPED = /(^|\/)(testdata|tests?|node_modules|site-packages|vendor)\/|\.d\.ts$/;

/**
 * @param {Line} line
 * @param {RegExp} pattern its group is the range
 * @returns {Range[]}
 */
function matches({ text, start }, pattern) {
  return [...text.matchAll(pattern)].map(({ indices }) => [start + indices[1][0], start + indices[1][1]]);
}

/**
 * The body of the block that the line opens: from its first character, and from the end of the opening line.
 * @param {Line[]} lines
 * @returns {Range[]}
 */
function body([head, ...below]) {
  const length = below.findIndex((line) => line.text.trim() && line.indent <= head.indent);
  const inside = below.slice(0, Math.max(length, 0)).filter((line) => line.text.trim());
  if (!/[:{]$/.test(head.text) || inside.length === 0 || length > MAX_BLOCK_LINES) return [];
  const end = inside.at(-1).start + inside.at(-1).text.length;
  return [[inside[0].start + inside[0].indent, end], [head.start + head.text.length, end]];
}

/** @type {Record<string, (lines: Line[]) => Range[]>} what each kind could take out at the first of the lines */
export const KINDS = {
  'line start': ([line]) => matches(line, /^\s*(\S.*)/dg),
  'mid-word': ([line]) => matches(line, /\b[A-Za-z_]{3}(?=(\w{2}.*))/dg),
  // The end of a name, what stands between brackets, or one item of a list.
  'mid-line': ([line]) => [
    ...matches(line, /\b[A-Za-z_]{3}(\w{2,})\b(?=.*\S)/dg),
    ...matches(line, /[([](?=((?:[^()[\]]|\([^()]*\)|\[[^[\]]*\])+)[)\]])/dg),
    ...matches(line, /, (?=([\w.]+)[,)])/dg),
  ],
  'empty block': body,
};

/**
 * @param {string} text
 * @returns {Line[]}
 */
function linesOf(text) {
  return [...text.matchAll(/^.*$/gm)].map((line) => ({ text: line[0], start: line.index, indent: line[0].search(/\S|$/) }));
}

/**
 * Any suggestion parses inside a comment or a long string, so cuts are made only where a stray bracket does not.
 * @param {string} file
 * @param {string} text
 * @param {number} at
 */
const isCode = (file, text, at) => !parses(`${text.slice(0, at)})${text.slice(at)}`, file);

/**
 * @param {string[]} files
 * @param {string} kind
 * @param {string} seed
 * @returns {Cut}
 */
function draw(files, kind, seed) {
  for (let attempt = 0; attempt < MAX_DRAWS; attempt++) {
    const dice = createHash('sha256').update(`${seed} ${attempt}`).digest();
    const file = files[dice.readUInt32LE(0) % files.length];
    const text = fs.readFileSync(file, 'utf8');
    const lines = linesOf(text);
    const from = lines.slice(dice.readUInt32LE(4) % lines.length);
    const ranges = /^\s*(#|\/\/|\/?\*)/.test(from[0].text) || text.includes('\r') ? [] : KINDS[kind](from);
    if (ranges.length === 0 || !parses(text, file) || !isCode(file, text, from[0].start + from[0].indent)) continue;
    const [start, end] = ranges[dice.readUInt32LE(8) % ranges.length];
    const [before, truth, after] = [text.slice(0, start), text.slice(start, end), text.slice(end)];
    return { file, language: LANGUAGES[path.extname(file)].name, kind, before, truth, after };
  }
  throw new Error(`found no place for a cut of the kind "${kind}" in files such as ${files[0]}; do they parse?`);
}

/**
 * Gives the cut of each number. Languages and kinds take turns, and the same files give the same cuts.
 * @param {string[]} folders
 * @returns {(number: number) => Cut}
 */
export function cutter(folders) {
  const files = folders.flatMap((folder) => {
    const names = fs.readdirSync(folder, { recursive: true }).filter((name) => !SKIPPED.test(name));
    return names.sort().map((name) => path.join(folder, name));
  }).filter((file) => path.extname(file) in LANGUAGES && fs.statSync(file).size <= MAX_FILE_BYTES);
  const groups = Object.keys(LANGUAGES).map((extension) => files.filter((file) => file.endsWith(extension)))
    .filter((group) => group.length > 0);
  if (groups.length === 0) throw new Error(`found no ${Object.keys(LANGUAGES).join(', ')} file in ${folders}`);
  const kinds = Object.keys(KINDS);
  return (number) => {
    return draw(groups[number % groups.length], kinds[Math.floor(number / groups.length) % kinds.length], `${number}`);
  };
}

/**
 * What a plugin would send: whole lines, up to so many characters on each side.
 * @param {Cut} cut
 * @param {number} above
 * @param {number} below
 */
export function windowOf({ before, after }, above, below) {
  const lineStart = before.lastIndexOf('\n') + 1;
  const top = before.length > above ? before.indexOf('\n', before.length - above) + 1 || lineStart : 0;
  const bottom = Math.max(after.lastIndexOf('\n', below), after.indexOf('\n')) + 1;
  const suffix = after.length > below ? after.slice(0, bottom) : after;
  return { input_prefix: before.slice(top, lineStart), prompt: before.slice(lineStart), input_suffix: suffix };
}
