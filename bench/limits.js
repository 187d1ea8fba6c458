// Whether cost grows faster than input: CPU time of the web process and the workers, which holds on a busy machine.
// The models are tiny, so that their arithmetic does not hide the rest.
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Server, tinyModel } from '../tests/support/server.js';
import { cpuSeconds, sum } from './cpu_time.js';
import { timed } from './requests.js';
import { familyOf, roleOf } from './soak/processes.js';

const RUNS = 3;

/**
 * @typedef {object} Case
 * @property {[number, number]} sizes the usual one, and one near the limit
 * @property {(url: string, size: number) => Promise<unknown>} send
 */

/**
 * @template T
 * @param {number} count
 * @param {(index: number) => T} item
 */
const list = (count, item) => Array.from({ length: count }, (_, index) => item(index));

/** Text that no cache has seen. @param {number} bytes */
function code(bytes) {
  const line = (/** @type {number} */ i) => `    total_${i} = add(${Math.random()}`.slice(0, 30).concat(')\n');
  const block = list(Math.min(Math.ceil(bytes / 32), 1000), line).join('');
  return block.padEnd(bytes, block).slice(0, bytes);
}

/**
 * @param {string} route
 * @param {(size: number) => object} body
 * @returns {Case['send']}
 */
const post = (route, body) => (url, size) => timed(url + route, body(size));

/** @param {(size: number) => object} more */
const complete = (more) => post('/v1/completions', (size) => (
  { model: 'tiny', prompt: code(32), max_tokens: 8, ignore_eos: true, ...more(size) }));

/** @param {(size: number) => object} more */
const fill = (more) => post('/infill', (size) => (
  { model: 'tiny', input_prefix: code(64), input_suffix: '', n_predict: 1, ...more(size) }));

/** @param {(size: number) => string} text */
const tokenize = (text) => post('/tokenize', (size) => ({ model: 'real', content: text(size) }));

/** @param {number} depth @returns {unknown} */
const nested = (depth) => depth === 0 ? 0 : { a: nested(depth - 1) };

/**
 * Sends the pieces, each in a packet of its own, and waits for the reply to begin.
 * @param {string} url
 * @param {string[]} pieces
 */
async function sendRaw(url, pieces) {
  const socket = net.connect(Number(new URL(url).port), '127.0.0.1').setNoDelay();
  for (const piece of pieces) await new Promise((sent) => socket.write(piece, () => setImmediate(sent)));
  const [reply] = await once(socket, 'data');
  if (!`${reply}`.startsWith('HTTP/1.1 200')) throw new Error(`${reply}`);
  return socket;
}

/** @param {string} headers */
const health = (headers = '') => `GET /health HTTP/1.1\r\nHost: localhost\r\n${headers}\r\n`;

/**
 * @param {string} url
 * @param {number} count
 */
async function holdConnections(url, count) {
  const sockets = [];
  while (sockets.length < count) {
    sockets.push(...await Promise.all(list(Math.min(count - sockets.length, 100), () => sendRaw(url, [health()]))));
  }
  sockets.forEach((socket) => socket.destroy());
}

/** @type {Record<string, Case>} */
const cases = {
  'bytes of a file to fill': { sizes: [30e3, 30e6], send: fill((size) => ({ input_prefix: code(size) })) },
  'bytes of one line to fill': {
    sizes: [30e3, 30e6],
    send: fill((size) => ({ input_prefix: '(a'.repeat(size / 2) + Math.random() })),
  },
  'bytes after the cursor': { sizes: [30e3, 30e6], send: fill((size) => ({ input_suffix: code(size) })) },
  'bytes to tokenize': { sizes: [5e3, 500e3], send: tokenize(code) },
  'bytes of one word to tokenize': { sizes: [5e3, 500e3], send: tokenize((size) => 'ab'.repeat(size / 2)) },
  'JSON keys': { sizes: [100, 1e6], send: complete((size) => Object.fromEntries(list(size, (i) => [`k${i}`, 0]))) },
  'JSON depth': { sizes: [10, 127], send: complete((size) => ({ ignored: nested(size) })) },
  headers: {
    sizes: [20, 800],
    send: async (url, size) => (await sendRaw(url, [health('X: a\r\n'.repeat(size))])).end(),
  },
  'stop strings': { sizes: [4, 64], send: complete((size) => ({ stop: list(size, (i) => `${i}`.padEnd(1024, 'x')) })) },
  choices: { sizes: [1, 16], send: complete((n) => ({ n })) },
  prompts: { sizes: [4, 256], send: complete((size) => ({ prompt: list(size, () => code(32)) })) },
  'inputs to embed': {
    sizes: [32, 2048],
    send: post('/v1/embeddings', (size) => ({ input: list(size, () => code(32)) })),
  },
  messages: {
    sizes: [20, 4096],
    send: post('/apply-template', (size) => (
      { model: 'tiny', messages: list(size, () => ({ role: 'user', content: code(64) })) })),
  },
  snippets: {
    sizes: [8, 256],
    send: fill((size) => ({ input_extra: list(size, (i) => ({ filename: `${i}.py`, text: code(1024) })) })),
  },
  'requests at once': {
    sizes: [20, 4000],
    send: (url, size) => Promise.all(list(size, () => complete(() => ({ max_tokens: 1 }))(url, size))),
  },
  connections: { sizes: [50, 7500], send: holdConnections },
  'packets of one request': {
    sizes: [100, 50e3],
    send: async (url, size) => (await sendRaw(url, [...health(`X: ${'a'.repeat(size)}\r\n`)])).end(),
  },
};

/**
 * Milliseconds for one request. A quick one is repeated.
 * @param {number[]} pids
 * @param {() => Promise<unknown>} send
 */
async function cpuMs(pids, send) {
  const spent = () => 1000 * sum(pids.map(cpuSeconds));
  // What the last case left to free is not this one's.
  let before = -1;
  for (; before < spent() - 1; await sleep(200)) before = spent();
  let count = 0;
  for (; count < 50 && spent() - before < 50; count++) await send();
  return (spent() - before) / count;
}

/** @param {number} pid */
const peakMb = (pid) => Number(fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)?.[1]) * 1024e-6;

/**
 * CASES is a regular expression that picks cases by name.
 * @param {string} model a GGUF, for its tokenizer
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureLimits(model) {
  const models = [tinyModel('tiny', '--fim', '--context', '2048'), tinyModel('vectors', '--arch', 'bert')];
  const server = await Server.ready({ models, env: { KENNEL_THREADS: '1' } });
  await server.cli('model', 'add', model, '--name', 'real', '--wait');
  const pids = familyOf(server.process.pid).filter((member) => /^(web|infer)/.test(roleOf(member))).map(({ pid }) => pid);
  const rows = [];
  for (const [name, { sizes: [usual, largest], send }] of Object.entries(cases)) {
    if (!name.match(process.env.CASES ?? '')) continue;
    /** @type {Record<string, number[]>} */
    const runs = { usual: [], 'ten times': [], 'near the limit': [] };
    await send(server.url, usual);
    for (let run = 0; run < RUNS; run++) {
      for (const [index, size] of [usual, 10 * usual, largest].entries()) {
        Object.values(runs)[index].push(await cpuMs(pids, () => send(server.url, size)));
      }
    }
    rows.push({ measure: `${name}, ${usual.toLocaleString('en')} to ${largest.toLocaleString('en')}: CPU ms`, runs });
  }
  rows.push({ measure: 'peak MB of the web process and each worker', runs: { 'near the limit': pids.map(peakMb) } });
  await server.stop();
  return rows;
}
