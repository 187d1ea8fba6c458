// Keystroke latency, by `kennel bench`: one person, eight at once, and what each technique gives.
import { bin, run } from '../tests/support/server.js';
import { startKennel, withContenders } from './servers.js';

/** @typedef {import('./report.js').Row} Row */
/** @typedef {import('./servers.js').Contender} Contender */
/** @typedef {{ model: string, sources: string }} Inputs a GGUF that knows FIM, and a folder of code to type into */

/**
 * @param {Contender[]} contenders
 * @param {string} sources
 * @param {{ shape: string, seed: number, episodes?: number, seconds?: number, typists?: number, keyMs?: number }} plan
 * @returns {Promise<(figure: string) => Record<string, number[]>>}
 */
export async function replay(contenders, sources, { shape, seed, episodes, seconds, typists = 1, keyMs = 0 }) {
  const shapeOf = (/** @type {Contender} */ { dialect }) => dialect === 'ollama' ? 'ollama' : shape;
  const [first, ...others] = contenders;
  const against = others.flatMap((other, i) => ['--against', `${i}=${shapeOf(other)},${other.url},${other.model}`]);
  const { url, model } = first;
  const flags = { url, model, shape: shapeOf(first), seed, episodes, seconds, typists, from: typists, 'key-ms': keyMs };
  const given = Object.entries(flags).flatMap(([name, value]) => value === undefined ? [] : [`--${name}`, `${value}`]);
  const args = ['bench', sources, '--json', ...given, ...against];
  const { code, stdout, stderr } = await run(bin('kennel'), args, { timeout: 0 });
  if (code !== 0) throw new Error(stderr);
  const { servers } = JSON.parse(stdout);
  const runOf = (/** @type {number} */ place) => servers[place === 0 ? 'kennel' : place - 1].runs[0];
  return (figure) => Object.fromEntries(contenders.map(({ label }, place) => [label, [runOf(place)[figure]]]));
}

/**
 * @param {Inputs} inputs
 * @param {string} shape "infill" or "raw"; Ollama is always sent its own raw form
 * @returns {Promise<Row[]>}
 */
export function measureTyping({ model, sources }, shape) {
  return withContenders({ model, context: 8192 }, async (contenders) => {
    const figure = await replay(contenders, sources, { shape, episodes: 6, seed: 1 });
    return [
      { measure: `typing, ${shape}: later requests, mean ms`, runs: figure('later_mean_ms'), better: 'lower' },
      { measure: `typing, ${shape}: first request, median ms`, runs: figure('first_p50_ms'), better: 'lower' },
      { measure: `typing, ${shape}: exact lines, %`, runs: figure('exact_percent') },
    ];
  });
}

/**
 * @param {Inputs} inputs
 * @returns {Promise<Row[]>}
 */
export function measureCrowd({ model, sources }) {
  return withContenders({ model, context: 2048, users: 8 }, async (contenders) => {
    const figure = await replay(contenders, sources, { shape: 'infill', episodes: 1, seed: 2, typists: 8, keyMs: 150 });
    return [
      { measure: 'eight typing at once: all requests, p95 ms', runs: figure('p95_ms'), better: 'lower' },
      { measure: 'eight typing at once: later requests, p95 ms', runs: figure('later_p95_ms'), better: 'lower' },
    ];
  });
}

const TECHNIQUES = {
  'all on': {},
  'no drafts': { KENNEL_DRAFT: '0' },
  'no type-through': { KENNEL_TYPE_THROUGH: '0' },
  'no anchor': { KENNEL_ANCHOR: '0' },
  'none of the three': { KENNEL_DRAFT: '0', KENNEL_TYPE_THROUGH: '0', KENNEL_ANCHOR: '0' },
};

/**
 * @param {Inputs} inputs
 * @param {number} episodes
 * @returns {Promise<Row[]>}
 */
export async function measureTechniques({ model, sources }, episodes) {
  const variants = [];
  for (const [label, env] of Object.entries(TECHNIQUES)) {
    variants.push(await startKennel({ model, context: 8192, env }, label));
  }
  const figure = await replay(variants, sources, { shape: 'infill', episodes, seed: 3 });
  await Promise.all(variants.map((variant) => variant.stop()));
  return [
    { measure: 'later requests, mean ms', runs: figure('later_mean_ms') },
    { measure: 'exact lines, %', runs: figure('exact_percent') },
    { measure: 'requests', runs: figure('requests') },
  ];
}
