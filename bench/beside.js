// A short completion's time, idle and beside the worst requests that the limits allow.
import { setTimeout as sleep } from 'node:timers/promises';
import zlib from 'node:zlib';
import { median, percentile } from './report.js';
import { freshWords, timed } from './requests.js';
import { startKennel } from './servers.js';

const MIB = 1 << 20;
const IDLE_RUNS = 9;
/** Each heavy request is repeated for at least this long. */
const LOADED_MS = 2000;

/**
 * @template T
 * @param {number} count
 * @param {(index: number) => T} item
 */
const list = (count, item) => Array.from({ length: count }, (_, index) => item(index));
/** @param {number} bytes */
const code = (bytes) => `total = add(total, ${`${Math.random()}`.slice(-4)})  # sum\n`.repeat(bytes / 32);
/** @param {string} content */
const turn = (content) => [{ role: 'user', content }];
/** @param {object} schema */
const shaped = (schema) => ({
  messages: turn('Pick some.'),
  max_tokens: 24,
  response_format: { type: 'json_schema', json_schema: { schema: { type: 'array', minItems: 50, items: schema } } },
});
const CHAT = '/v1/chat/completions';

/** @type {Record<string, () => [route: string, body: object, packed?: boolean]>} */
const heavy = {
  'a plain chat, for comparison': () => [CHAT, { messages: turn('Tell a story.'), max_tokens: 24, ignore_eos: true }],
  'an enum of 2,000': () => [CHAT, shaped({ enum: list(2000, (i) => `value_number_${i}`) })],
  'an enum of 1 MiB': () => [CHAT, shaped({ enum: list(110_000, (i) => `v${i}`) })],
  'a pattern of a million readings': () => [CHAT, shaped({ pattern: '^(([a-m]?[h-z]?){1000}){1000}!$' })],
  '2,000,000 JSON values': () => ['/v1/completions', { prompt: 'a', max_tokens: 1, extra: list(1_999_000, () => 0.5) }],
  '2,000,000 token ids': () => ['/v1/completions', { prompt: list(1_999_000, () => 1000), max_tokens: 1 }],
  '500,000 token ids': () => ['/v1/completions', { prompt: list(500_000, () => 1000), max_tokens: 1 }],
  'a fill of 8 KiB, for comparison': () => ['/v1/completions', { prompt: code(8192), suffix: '', max_tokens: 1 }],
  'a fill of 30 MiB': () => ['/v1/completions', { prompt: code(30 * MIB), suffix: '', max_tokens: 1 }],
  'a chat of 30 MiB': () => [CHAT, { messages: turn(code(30 * MIB)) }],
  'a chat of 30 MiB in gzip': () => [CHAT, { messages: turn(code(30 * MIB)) }, true],
  'counting the tokens of 7 MiB': () => ['/v1/messages/count_tokens', { messages: turn(code(7 * MIB)) }],
};

/**
 * @param {string} model
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureBeside(model) {
  const { url, stop } = await startKennel({ model, context: 2048 });
  const short = async () => {
    await sleep(20);
    return (await timed(`${url}/v1/completions`, { prompt: freshWords(8), max_tokens: 8, ignore_eos: true })).ms;
  };
  /** @type {import('./report.js').Row[]} */
  const rows = [];
  try {
    const idle = [];
    for (let run = 0; run < IDLE_RUNS; run++) idle.push(await short());
    rows.push({ measure: 'idle: ms', runs: { Kennel: idle } });
    for (const [name, make] of Object.entries(heavy)) {
      const [route, fields, packed] = make();
      const text = Buffer.from(JSON.stringify(fields));
      const request = packed ? { body: zlib.gzipSync(text), headers: { 'content-encoding': 'gzip' } } : { body: text };
      let status = 0;
      const sending = (async () => {
        for (const end = performance.now() + LOADED_MS; ;) {
          const reply = await fetch(url + route, { method: 'POST', ...request });
          await reply.arrayBuffer();
          if (performance.now() > end) return void (status = reply.status);
        }
      })();
      const times = [];
      while (!status) times.push(await short() / median(idle));
      await sending;
      const measure = `beside ${name} (status ${status}): times idle, median and worst of ${times.length}`;
      rows.push({ measure, runs: { Kennel: [median(times), percentile(times, 1)] } });
    }
  } finally {
    await stop();
  }
  return rows;
}
