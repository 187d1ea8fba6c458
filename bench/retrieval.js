// What retrieval costs a keystroke, by `kennel bench`, with the code that is typed into as the source.
import fs from 'node:fs';
import path from 'node:path';
import { tempDir } from '../tests/support/server.js';
import { succeed } from '../tests/support/tuning.js';
import { startKennel } from './servers.js';
import { replay } from './typing.js';

/** @typedef {import('./report.js').Row} Row */

/** Passages that add less than this to the mean prompt were given to few of the episodes. */
const MIN_ADDED_TOKENS = 100;

/**
 * Indexes a folder, and gives a copy of the files that went in: typing into any other would retrieve nothing.
 * @param {import('../tests/support/server.js').Server} server
 * @param {string} folder
 */
async function indexAndCopy(server, folder) {
  await succeed(server, 'source', 'add', folder, '--name', 'typed', '--wait');
  const files = JSON.parse(await succeed(server, 'source', 'files', 'typed', '--verdict', 'accepted', '--json'));
  const copy = tempDir();
  for (const file of files) fs.cpSync(path.join(folder, file.path), path.join(copy, file.path));
  return copy;
}

/**
 * Prompt tokens a completion, which shows that passages were in fact added.
 * @param {import('../tests/support/server.js').Server} server
 */
async function meanPromptTokens(server) {
  const { text } = await server.call('/metrics', { key: server.token('metrics') });
  const total = (/** @type {string} */ name) => {
    const lines = [...text.matchAll(new RegExp(`^${name}\\{.*\\} (.*)$`, 'gm'))];
    return lines.reduce((sum, line) => sum + Number(line[1]), 0);
  };
  return total('kennel_prompt_tokens_total') / total('kennel_requests_total');
}

/**
 * @param {import('./typing.js').Inputs} inputs
 * @param {{ episodes: number, seed: number }} plan
 * @returns {Promise<Row[]>}
 */
export async function measureRetrieval({ model, sources }, plan) {
  const on = await startKennel({ model, context: 8192 }, 'retrieval on');
  const off = await startKennel({ model, context: 8192, env: { KENNEL_RETRIEVAL: '0' } }, 'retrieval off');
  try {
    const figure = await replay([on, off], await indexAndCopy(on.server, sources), { shape: 'infill', ...plan });
    const [withPassages, without] = [await meanPromptTokens(on.server), await meanPromptTokens(off.server)];
    if (!(withPassages >= without + MIN_ADDED_TOKENS)) throw new Error('next to nothing was retrieved');
    return [
      { measure: 'later requests, mean ms', runs: figure('later_mean_ms') },
      { measure: 'first request, median ms', runs: figure('first_p50_ms') },
      { measure: 'prompt tokens, mean', runs: { [on.label]: [withPassages], [off.label]: [without] } },
      { measure: 'requests', runs: figure('requests') },
    ];
  } finally {
    await Promise.all([on.stop(), off.stop()]);
  }
}
