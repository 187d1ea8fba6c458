// Holds the memory plan to each worker's real peak: node bench/memory.js [--seconds N] [--contexts A,B] MODEL.gguf...
// A plan must never be under VmHWM, and at most 15% over it.
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { freshWords } from './requests.js';
import { startKennel } from './servers.js';

const MIB = 2 ** 20;
const MOST_OVER = 0.15;
const REPLY_TOKENS = 16;

/** @typedef {import('../tests/support/server.js').Server} Server */
/** @typedef {{ context: number, cache_tokens: number, parallel: number, embedding: boolean }} Settings */

/** @param {number} pid */
const peakBytes = (pid) => Number(fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)?.[1]) * 1024;

/**
 * @param {Server} server
 * @returns {Promise<number>} how many of freshWords()'s words are safely under one token
 */
async function wordsPerToken(server) {
  const words = 400;
  const { body } = await server.post('/tokenize', { model: 'bench', content: freshWords(words) });
  return 0.9 * words / body.tokens.length;
}

/**
 * @param {Server} server
 * @param {Settings} settings
 * @param {{ words: number, signal: AbortSignal }} size
 * @returns {Promise<number>} the tokens that it took
 */
async function ask(server, { embedding }, { words, signal }) {
  const text = freshWords(words);
  const [route, request] = embedding
    ? ['/v1/embeddings', { input: [text, text] }]
    : ['/v1/completions', { prompt: text, max_tokens: REPLY_TOKENS, logprobs: 5, temperature: 1 }];
  const reply = await server.post(route, { model: 'bench', ...request }, { signal });
  if (reply.status !== 200) throw new Error(reply.text);
  return reply.body.usage.total_tokens;
}

/**
 * Keeps every slot busy, the first with whole contexts, until twice the KV cache has passed through, which fills the
 * host cache too; or until the time is up. The worker's test batch has by then touched what the requests did not.
 * @param {Server} server
 * @param {Settings} settings
 * @param {number} seconds
 * @returns {Promise<number>} the share of those tokens that was answered
 */
async function fill(server, settings, seconds) {
  const { context, cache_tokens: cells, parallel } = settings;
  const ratio = await wordsPerToken(server);
  const signal = AbortSignal.timeout(1000 * seconds);
  const share = Math.min(Math.max((cells - context) / parallel, 64), context);
  let answered = 0;
  const keepBusy = async (/** @type {number} */ slot) => {
    const words = Math.floor(ratio * ((slot === 0 ? context : share) - REPLY_TOKENS));
    while (answered < 2 * cells) {
      const tokens = await ask(server, settings, { words, signal });
      answered += tokens;
    }
  };
  await Promise.all([...Array(parallel).keys()].map(keepBusy)).catch((error) => {
    if (!signal.aborted) throw error;
  });
  return Math.min(answered / (2 * cells), 1);
}

/**
 * @param {string} model
 * @param {number} context
 * @param {number} seconds
 * @returns {Promise<{ context: number, planned: number, loaded: number, peak: number, filled: number }>}
 */
async function measure(model, context, seconds) {
  const { server, stop } = await startKennel({ model, context });
  try {
    const [{ pid, plan, planned_bytes: planned }] = (await server.status()).models;
    const loaded = peakBytes(pid);
    const filled = await fill(server, plan.settings, seconds);
    return { context: plan.settings.context, planned, loaded, peak: peakBytes(pid), filled };
  } finally {
    await stop();
  }
}

const { values, positionals: models } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: 'string' }, contexts: { type: 'string' } },
});
const contexts = (values.contexts ?? '512,2048,8192').split(',').map(Number);
const seconds = Number(values.seconds ?? 10);
if (models.length === 0) throw new Error('name at least one GGUF file');

process.setMaxListeners(0); // each server adds one for the exit
console.log('| Model | Context | Planned, MiB | Peak at load | Peak at work | Plan over peak | Filled by requests |');
console.log('| --- | --- | --- | --- | --- | --- | --- |');
for (const model of models) {
  let longest = 0;
  for (const wanted of contexts) {
    const { context, planned, loaded, peak, filled } = await measure(path.resolve(model), wanted, seconds);
    if (context === longest) break; // the model was trained for no more
    longest = context;
    const over = planned / peak - 1;
    const holds = over >= 0 && over <= MOST_OVER;
    const sizes = [planned, loaded, peak].map((bytes) => (bytes / MIB).toFixed(1));
    const verdict = `${(100 * over).toFixed(1)}%${holds ? '' : ' (out of bounds)'}`;
    const cells = [path.basename(model, '.gguf'), context, ...sizes, verdict, `${Math.round(100 * filled)}%`];
    console.log(`| ${cells.join(' | ')} |`);
    if (!holds) process.exitCode = 1;
  }
}
