// Kennel on vLLM beside the same vLLM alone. VLLM names the program, and VLLM_FLAGS go to both.
import http from 'node:http';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { freePort } from '../tests/support/ports.js';
import { root, run } from '../tests/support/server.js';
import { launch, startKennel } from './servers.js';
import { replay } from './typing.js';

/** @typedef {import('./servers.js').Contender} Contender */
/** @typedef {import('./servers.js').Setup} Setup */

const { VLLM = '', VLLM_FLAGS = '' } = process.env;
const DRAFTS = '--speculative-config={"method":"ngram_gpu","num_speculative_tokens":4,"prompt_lookup_max":4}';

/** @param {Setup} setup */
function startManaged(setup, label = 'Kennel on vLLM', more = '') {
  const env = { KENNEL_VLLM: VLLM, KENNEL_VLLM_FLAGS: `${VLLM_FLAGS} ${more}` };
  return startKennel({ ...setup, env, engine: 'vllm' }, label);
}

/**
 * @param {Setup} setup
 * @returns {Promise<Contender>}
 */
async function startAlone({ model, context }) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const flags = `--host 127.0.0.1 --port ${port} --served-model-name bench --max-model-len ${context}
    --gpu-memory-utilization 0.8 ${VLLM_FLAGS}`;
  const env = { ...process.env, VLLM_NO_USAGE_STATS: '1', PATH: `${path.dirname(VLLM)}:${process.env.PATH}` };
  const stop = await launch([VLLM, 'serve', model, ...flags.trim().split(/\s+/)], `${url}/health`, env);
  return { label: 'vLLM', dialect: 'llama', url, model: 'bench', stop };
}

/**
 * For measureTeam().
 * @param {Setup} setup
 * @returns {(() => Promise<Contender>)[]}
 */
export const vllmStarters = (setup) => [
  () => startManaged(setup), () => startAlone(setup), () => startManaged(setup, 'the same, with drafts', DRAFTS),
];

/**
 * What vLLM itself has counted so far.
 * @param {http.RequestOptions} address
 */
async function counts(address) {
  const metrics = await text(await new Promise((resolve, reject) => {
    http.get({ ...address, path: '/metrics' }, resolve).on('error', reject);
  }));
  const names = ['time_to_first_token_seconds_count', 'prefix_cache_queries_total', 'prefix_cache_hits_total'];
  const [requests, tokens, cached] = names.map((name) => Number(metrics.match(`\nvllm:${name}\\{.*\\} (.*)`)?.[1]));
  return [requests, tokens - cached];
}

/**
 * Exact matches of bench/insertion, beside Kennel's own worker.
 * @param {Contender} managed
 * @param {import('./typing.js').Inputs} inputs
 */
async function measureInsertion(managed, { model, sources }) {
  const own = await startKennel({ model, context: 2048, engine: 'kennel' });
  const flags = ['--server', `vllm=${managed.url}`, '--server', `own=${own.url}`, '--to', process.env.CUTS || '600'];
  const script = path.join(root, 'bench/insertion/main.js');
  // The library as a whole has a few files in other languages, too few to cut.
  const folders = process.env.SOURCES ? [sources] : ['asyncio', 'email'].map((name) => path.join(sources, name));
  const { code, stdout, stderr } = await run(process.execPath, [script, ...folders, ...flags], { timeout: 0 });
  await own.stop();
  console.log(stdout, stderr);
  if (code !== 0) process.exitCode = 1;
}

/**
 * What reaches vLLM for each keystroke of one person.
 * @param {import('./typing.js').Inputs} inputs a folder of safetensors
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureKeystrokes(inputs) {
  const measures = ['requests for each keystroke', 'prompt tokens computed for each', 'exact lines, %', 'keystrokes'];
  const rows = measures.map((measure) => ({ measure, runs: {} }));
  for (const start of [startManaged, startAlone]) {
    const contender = await start({ model: inputs.model, context: 4096 });
    const data = 'server' in contender && contender.server.data;
    const address = data
      ? { socketPath: path.join(data, 'run/vllm/bench/engine.sock') }
      : { host: '127.0.0.1', port: new URL(contender.url).port };
    try {
      const before = await counts(address);
      const plan = { shape: 'raw', episodes: Number(process.env.EPISODES || 12), seed: 1 };
      const figure = await replay([contender], inputs.sources, plan);
      const [[keystrokes], [exact]] = ['requests', 'exact_percent'].map((key) => figure(key)[contender.label]);
      const each = (await counts(address)).map((count, i) => (count - before[i]) / keystrokes);
      [...each, exact, keystrokes].forEach((value, i) => Object.assign(rows[i].runs, { [contender.label]: [value] }));
      if (data) await measureInsertion(contender, inputs);
    } finally {
      await contender.stop();
    }
  }
  return rows;
}
