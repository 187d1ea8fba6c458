// How cleanly suggestions insert. Text is cut out of real files, each server is asked for it on /infill, and the
// language's own parser judges the file with the suggestion in it. docs/performance.md has the figures.
import fs from 'node:fs';
import { parseArgs } from 'node:util';
import { timed } from '../requests.js';
import { cutter, windowOf } from './cuts.js';
import { parses } from './parsers.js';

const USAGE = `usage: node bench/insertion/main.js FOLDER... --server LABEL=URL [--line-server LABEL=URL]...
  --server       a server whose suggestions are inserted as they come
  --line-server  one whose suggestions are trimmed to their line
  --from, --to   the numbers of the cuts (0 to 600)
  --above, --below  characters sent from each side of the cursor (600 and 240)
  --tokens       the most that a suggestion may have (64)
  --answers      a file of JSON lines that keeps every answer; those that it has are not asked for again
Needs python3, gofmt and clang, and \`npm ci\` for TypeScript.`;

/** @typedef {{ label: string, url: string, trimmed: boolean }} Server */
/** @typedef {{ server: string, cut: number, file: string, language: string, kind: string, truth: string }} Place */
/** @typedef {Place & { text: string, parses: boolean }} Answer */

const { values: flags, positionals: folders } = parseArgs({
  allowPositionals: true,
  options: {
    server: { type: 'string', multiple: true, default: [] },
    'line-server': { type: 'string', multiple: true, default: [] },
    from: { type: 'string', default: '0' },
    to: { type: 'string', default: '600' },
    above: { type: 'string', default: '600' },
    below: { type: 'string', default: '240' },
    tokens: { type: 'string', default: '64' },
    answers: { type: 'string' },
  },
});

/**
 * Up to the end of the first line that is not blank.
 * @param {string} text
 */
const firstLine = (text) => text.match(/^\s*.*/)[0].trimEnd();

/**
 * @param {Server} server
 * @param {number} number
 * @param {import('./cuts.js').Cut} cut
 * @returns {Promise<Answer>}
 */
async function ask({ label, url, trimmed }, number, cut) {
  const window = windowOf(cut, Number(flags.above), Number(flags.below));
  const body = { ...window, n_predict: Number(flags.tokens), temperature: 0 };
  // A stop saves time, but would empty a suggestion that has to start on a new line.
  if (trimmed && !cut.truth.startsWith('\n')) body.stop = ['\n'];
  const { content } = (await timed(`${url}/infill`, body)).reply;
  const text = trimmed ? firstLine(content) : content;
  const { file, language, kind, before, truth, after } = cut;
  return { server: label, cut: number, file, language, kind, truth, text, parses: parses(before + text + after, file) };
}

/**
 * @param {string} name
 * @param {Answer[]} answers
 */
function row(name, answers) {
  const given = answers.filter(({ text }) => text.trim());
  const share = (/** @type {Answer[]} */ all, /** @type {(answer: Answer) => boolean} */ holds) => {
    return `${(100 * all.filter(holds).length / all.length).toFixed(1)}%`;
  };
  return [
    name, answers.length, answers.length - given.length, share(given, (answer) => answer.parses),
    share(answers, ({ text, truth }) => text.trimEnd() === truth.trimEnd()),
    share(answers, ({ text, truth }) => firstLine(text) === firstLine(truth)),
  ];
}

/**
 * @param {string} label
 * @param {Answer[]} answers
 */
function report(label, answers) {
  const by = (/** @type {'kind' | 'language'} */ key) => [...new Set(answers.map((answer) => answer[key]))].sort()
    .map((name) => row(name, answers.filter((answer) => answer[key] === name)));
  const head = [label, 'Cuts', 'Empty', 'Others that parse', 'Exact', 'First line exact'];
  const rows = [head, head.map(() => '---'), row('all', answers), ...by('kind'), ...by('language')];
  console.log(`${rows.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n`);
}

/** @type {Server[]} */
const servers = ['server', 'line-server'].flatMap((flag) => flags[flag].map((/** @type {string} */ text) => {
  const [, label, url] = text.match(/^([^=]+)=(http:.*)/) ?? [];
  return { label, url, trimmed: flag === 'line-server' };
}));
const areNumbers = [flags.from, flags.to, flags.above, flags.below, flags.tokens].every((text) => /^\d+$/.test(text));
if (folders.length === 0 || servers.length === 0 || servers.some(({ url }) => !url) || !areNumbers) {
  console.error(USAGE);
  process.exit(2);
}

const kept = flags.answers && fs.existsSync(flags.answers) ? fs.readFileSync(flags.answers, 'utf8') : '';
/** @type {Answer[]} */
const answers = kept.split('\n').filter(Boolean).map((line) => JSON.parse(line));
const [cutOf, from, to] = [cutter(folders), Number(flags.from), Number(flags.to)];
for (let number = from; number < to; number++) {
  const unasked = servers.filter(({ label }) => !answers.some(({ server, cut }) => server === label && cut === number));
  if (unasked.length === 0) continue;
  const cut = cutOf(number);
  for (const server of unasked) {
    answers.push(await ask(server, number, cut));
    if (flags.answers) fs.appendFileSync(flags.answers, `${JSON.stringify(answers.at(-1))}\n`);
  }
}
const wanted = answers.filter(({ cut }) => cut >= from && cut < to);
for (const { label } of servers) report(label, wanted.filter(({ server }) => server === label));
