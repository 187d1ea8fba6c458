// How often a suggestion is exactly the line that is missing from a HumanEval solution. No generated code is run.
import fs from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { noRuns } from './report.js';
import { timed } from './requests.js';
import { withContenders } from './servers.js';
import { Dice } from './soak/dice.js';

/** @typedef {{ prompt: string, canonical_solution: string, suffix: string }} Task */

/**
 * Where the cursor stands in the line, if it has such a place.
 * @type {Record<string, (line: string, dice: Dice) => number | undefined>}
 */
const CURSORS = {
  'at the start of the line': () => 0,
  'inside a word'(line, dice) {
    const words = [...line.matchAll(/[A-Za-z_]{4,}/g)];
    const word = dice.pick(words);
    return word && word.index + dice.between(1, word[0].length - 1);
  },
};

/**
 * @param {import('./servers.js').Contender} contender
 * @param {Task} task
 * @param {number} column
 */
async function isExact({ url, model }, { prompt: above, canonical_solution: line, suffix }, column) {
  const fill = { input_prefix: above, prompt: line.slice(0, column), input_suffix: `\n${suffix}` };
  const { reply } = await timed(`${url}/infill`, { model, ...fill, temperature: 0, stop: ['\n'], n_predict: 32 });
  return reply.content.split('\n')[0].trimEnd() === line.slice(column).trimEnd();
}

/**
 * TASKS takes that many, evenly spread, in place of all.
 * @param {string} model
 * @param {string} [file] HumanEval-SingleLineInfilling.jsonl.gz
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureHumanEval(model, file) {
  if (!file) {
    console.log('Not run: set HUMANEVAL to HumanEval-SingleLineInfilling.jsonl.gz, of openai/human-eval-infilling.');
    return [];
  }
  /** @type {Task[]} */
  const all = gunzipSync(fs.readFileSync(file)).toString().trim().split('\n').map((line) => JSON.parse(line));
  const stride = Math.ceil(all.length / Number(process.env.TASKS || all.length));
  const tasks = all.filter((task, i) => i % stride === 0 && task.canonical_solution.trim());
  return withContenders({ model, context: 8192 }, async (started) => {
    const contenders = started.filter(({ dialect }) => dialect === 'llama');
    const dice = new Dice(1);
    const rows = [];
    for (const [name, choose] of Object.entries(CURSORS)) {
      const runs = noRuns(contenders);
      const asked = tasks.map((task) => ({ task, column: choose(task.canonical_solution, dice) }))
        .filter(({ column }) => column !== undefined);
      for (const contender of contenders) {
        let hits = 0;
        for (const { task, column = 0 } of asked) hits += Number(await isExact(contender, task, column));
        runs[contender.label].push(100 * hits / asked.length);
      }
      rows.push({ measure: `exact lines of ${asked.length}, cursor ${name}, %`, runs });
    }
    return rows;
  });
}
