// What retrieval costs a keystroke, by `kennel bench`, with the code that is typed into as the source.
import { startKennel } from './servers.js';
import { replay } from './typing.js';

/** @typedef {import('./report.js').Row} Row */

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
    const added = await on.server.cli('source', 'add', sources, '--wait');
    if (added.code !== 0) throw new Error(added.stderr);
    const figure = await replay([on, off], sources, { shape: 'infill', ...plan });
    const [withPassages, without] = [await meanPromptTokens(on.server), await meanPromptTokens(off.server)];
    if (!(withPassages > without)) throw new Error('nothing was retrieved');
    return [
      { measure: 'later requests, mean ms', runs: figure('later_mean_ms'), better: 'lower' },
      { measure: 'first request, median ms', runs: figure('first_p50_ms'), better: 'lower' },
      { measure: 'prompt tokens, mean', runs: { [on.label]: [withPassages], [off.label]: [without] } },
      { measure: 'requests', runs: figure('requests') },
    ];
  } finally {
    await Promise.all([on.stop(), off.stop()]);
  }
}
