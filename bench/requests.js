// Timed requests in each contender's own dialect, and the text that they carry.
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const PAUSE_MS = 150;
const agent = new http.Agent({ keepAlive: true });
const WORDS = 'the of and to in is that for it with as was on be by at this have from or one had not but'.split(' ');

/**
 * Text of `count` tokens that no cache has seen.
 * @param {number} count
 */
export const freshWords = (count) => {
  return Array.from({ length: count }, () => ` ${WORDS[Math.floor(Math.random() * WORDS.length)]}`).join('');
};

/**
 * @param {string} url
 * @param {object} [body] makes it a POST
 * @param {string} [localAddress]
 * @returns {Promise<{ reply: any, ms: number }>}
 */
export async function timed(url, body, localAddress) {
  const began = performance.now();
  const headers = { 'content-type': 'application/json' };
  const options = { agent, localAddress, method: body ? 'POST' : 'GET', headers };
  /** @type {http.IncomingMessage} */
  const response = await new Promise((resolve, reject) => {
    http.request(url, options, resolve).on('error', reject).end(body && JSON.stringify(body));
  });
  const reply = await json(response);
  if (response.statusCode !== 200) throw new Error(`${url}: ${response.statusCode} ${JSON.stringify(reply)}`);
  return { reply, ms: performance.now() - began };
}

/**
 * Continues a raw prompt. `ms` is the client's clock, and the rest are the server's own figures.
 * @param {import('./servers.js').Contender} contender
 * @param {string} prompt
 * @param {number} maxTokens
 * @param {object} [more] further fields, for llama.cpp's dialect
 * @returns {Promise<{ ms: number, promptTokens: number, tokens: number, decodeMs: number }>}
 */
export async function generate({ dialect, url, model }, prompt, maxTokens, more) {
  const sampling = { temperature: 1, top_k: 40, repeat_penalty: 1, seed: 1 };
  if (dialect === 'ollama') {
    const options = { ...sampling, num_predict: maxTokens };
    const { reply, ms } = await timed(`${url}/api/generate`, { model, prompt, raw: true, stream: false, options });
    return { ms, promptTokens: reply.prompt_eval_count, tokens: reply.eval_count, decodeMs: reply.eval_duration / 1e6 };
  }
  const body = { model, prompt, ...sampling, n_predict: maxTokens, ignore_eos: true, ...more };
  const { reply: { timings }, ms } = await timed(`${url}/completion`, body);
  return { ms, promptTokens: timings.prompt_n, tokens: timings.predicted_n, decodeMs: timings.predicted_ms };
}

/**
 * A chat of the user's `turns`, whose reply has exactly `tokens`. It is sampled, so that drafts seldom hit.
 * @param {import('./servers.js').Contender} contender
 * @param {string[]} turns
 * @param {number} tokens
 * @param {number} [person] on 127.0.0.1 each has an address of their own, so that the server can tell them apart
 * @returns {Promise<{ ms: number, promptTokens: number, tokens: number }>}
 */
export async function chat({ url, model }, turns, tokens, person = 0) {
  const messages = turns.flatMap((content) => [{ role: 'user', content }, { role: 'assistant', content: 'Go on.' }]);
  const sampling = { ignore_eos: true, temperature: 1, top_k: 40, top_p: 1 };
  const body = { model, messages: messages.slice(0, -1), max_tokens: tokens, ...sampling };
  const from = new URL(url).hostname === '127.0.0.1' ? `127.2.0.${person + 1}` : undefined;
  const { reply: { usage }, ms } = await timed(`${url}/v1/chat/completions`, body, from);
  return { ms, promptTokens: usage.prompt_tokens, tokens: usage.completion_tokens };
}

/**
 * Completions of 8 tokens from a new prompt of 24, one after another with a pause between.
 * @param {import('./servers.js').Contender} contender
 * @param {(count: number) => boolean} wantsMore
 * @returns {Promise<number[]>} milliseconds
 */
export async function sampleCompletions(contender, wantsMore) {
  const times = [];
  for (await sleep(PAUSE_MS); wantsMore(times.length); await sleep(PAUSE_MS)) {
    times.push((await generate(contender, freshWords(24), 8)).ms);
  }
  return times;
}
