// Every feature through the interfaces that users call, at a usual size and at ten times that, each beside its peers.
import { miniLm } from '../tests/support/hub-models.js';
import { Server, tempDir, until } from '../tests/support/server.js';
import { median } from './report.js';
import { freshWords, timed } from './requests.js';
import { startLlamaServer, withContenders } from './servers.js';
import { codeIn } from './team.js';

/** @typedef {import('./report.js').Row} Row */
/** @typedef {import('./servers.js').Contender} Contender */

const ROUNDS = 3;

/**
 * Times each contender's work in turns. A row keeps the best peer alone, so that all features share one table.
 * @param {string} measure
 * @param {Record<string, () => unknown>} works by label, with Kennel's first
 * @returns {Promise<Row>}
 */
export async function race(measure, works, rounds = ROUNDS) {
  /** @type {Record<string, number[]>} */
  const runs = {};
  for (let round = 0; round < rounds; round++) {
    for (const [label, work] of Object.entries(works)) {
      const began = performance.now();
      await work();
      (runs[label] ??= []).push(performance.now() - began);
    }
  }
  const [[, own], ...peers] = Object.entries(runs);
  const [best] = peers.sort(([, a], [, b]) => median(a) - median(b));
  console.error(measure, JSON.stringify(runs, (_, value) => typeof value === 'number' ? Math.round(value) : value));
  const shown = { 'Kennel, ms': own, ...best && { 'Peer, ms': best[1] } };
  return { measure: best ? `${measure}; ${best[0]}` : measure, runs: shown, better: 'lower' };
}

/**
 * A first request is not timed, and a peer that refuses it is left out.
 * @param {string} measure
 * @param {Contender[]} contenders
 * @param {string} route
 * @param {() => object} body
 */
async function raceRequests(measure, contenders, route, body) {
  /** @type {Record<string, () => unknown>} */
  const works = {};
  for (const { label, url, model } of contenders) {
    const work = () => timed(url + route, { model, ...body() });
    const isKennel = label === contenders[0].label;
    if (await work().catch((error) => isKennel ? Promise.reject(error) : null)) works[label] = work;
  }
  return race(measure, works);
}

/** @type {Record<string, [string, (messages: object[]) => object]>} */
const DIALECTS = {
  OpenAI: ['/v1/chat/completions', (messages) => ({ messages, max_tokens: 1 })],
  Responses: ['/v1/responses', (messages) => ({
    input: messages.map((message) => ({ type: 'message', ...message })), max_output_tokens: 1,
  })],
  Anthropic: ['/v1/messages', (messages) => ({ messages, max_tokens: 1 })],
  Ollama: ['/api/chat', (messages) => ({ messages, stream: false, options: { num_predict: 1 } })],
};

/** @param {number} count */
function toolWithFields(count) {
  const field = { type: 'object', properties: { mode: { enum: ['read', 'write'] }, depth: { type: 'integer' } } };
  const optional = Array.from({ length: count }, (_, i) => [`option_${i}`, field]);
  const properties = { path: { type: 'string' }, ...Object.fromEntries(optional) };
  const parameters = { type: 'object', properties, required: ['path'] };
  return { type: 'function', function: { name: 'read_file', parameters } };
}

/**
 * @param {Contender[]} contenders
 * @param {string} code
 */
async function* serving(contenders, code) {
  for (const turns of [4, 40]) {
    const turn = (/** @type {number} */ i) => ({ role: i % 2 ? 'assistant' : 'user', content: freshWords(20) });
    const history = Array.from({ length: turns }, (_, i) => turn(i));
    for (const [name, [route, bodyOf]] of Object.entries(DIALECTS)) {
      const body = () => bodyOf([...history, turn(turns)]);
      yield raceRequests(`${name} chat, to the first token after ${turns} turns`, contenders, route, body);
    }
  }
  for (const count of [5, 50]) {
    const body = () => ({
      messages: [{ role: 'user', content: `Read the file notes_${Math.floor(Math.random() * 900 + 100)}.txt.` }],
      tools: [toolWithFields(count)], tool_choice: 'required', temperature: 0, max_tokens: 24,
    });
    yield raceRequests(`A tool call, with ${count} nested fields`, contenders, '/v1/chat/completions', body);
  }
  for (const kB of [50, 500]) {
    yield raceRequests(`Tokenizing ${kB} kB`, contenders, '/tokenize', () => ({ content: code.slice(0, 1000 * kB) }));
  }
}

/**
 * @param {Contender[]} contenders
 * @param {string} code
 */
async function* embedding(contenders, code) {
  for (const count of [16, 160]) {
    const passages = Array.from({ length: count }, (_, i) => code.slice(2000 * i, 2000 * i + 400));
    const body = () => ({ input: passages.map((passage) => freshWords(3) + passage) });
    yield raceRequests(`Embedding ${count} passages`, contenders, '/v1/embeddings', body);
  }
}

/**
 * From no process to a first token, and back. The model is in the page cache.
 * @param {string} model
 */
async function* starting(model) {
  const ask = (/** @type {string} */ url) => timed(`${url}/v1/completions`, { prompt: 'def', max_tokens: 1 });
  const kennel = async (/** @type {string} */ data) => {
    const server = await Server.start({ data, models: [model] });
    await until('a first token', () => ask(server.url).catch(() => null));
    await server.stop();
  };
  const { LLAMA_SERVER } = process.env;
  const peer = LLAMA_SERVER && {
    async 'llama-server'() {
      const contender = await startLlamaServer(LLAMA_SERVER, { model, context: 8192 });
      await ask(contender.url);
      await contender.stop();
    },
  };
  let data = '';
  const measure = 'a first token, and stopping';
  yield race(`Starting on a new model, ${measure}`, { Kennel: () => kennel(data = tempDir()), ...peer });
  yield race(`Starting again, ${measure}`, { Kennel: () => kennel(data), ...peer });
}

/**
 * @param {import('./typing.js').Inputs} inputs whose model must call tools
 * @returns {Promise<Row[]>}
 */
export async function measureFeatures({ model, sources }) {
  const code = codeIn(sources);
  /** @type {Row[]} */
  const rows = [];
  for (const [setup, features] of /** @type {const} */ ([
    [{ model, context: 8192 }, serving],
    [{ model: miniLm().path, context: 512, embeds: true }, embedding],
  ])) {
    await withContenders(setup, async (contenders) => {
      for await (const row of features(contenders, code)) rows.push(row);
    });
  }
  for await (const row of starting(model)) rows.push(row);
  return rows;
}
