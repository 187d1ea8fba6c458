// Clients that ask all kinds of things, and judge each answer.
import { setTimeout as sleep } from 'node:timers/promises';

import { sseEvents } from '../../tests/support/server.js';
import { houseStyle } from '../../tests/support/tuning.js';

/** @typedef {import('./stage.js').Stage} Stage */
/** @typedef {'answered' | 'no passages' | 'refused' | 'cut' | 'cancelled' | 'hung' | 'wrong'} Outcome */
/** @typedef {{ text: string, outcome: Outcome }} Answer `text` is what arrived, whatever the outcome */
/**
 * @typedef {object} Kind
 * @property {string} route
 * @property {(n: number) => object} body
 * @property {boolean} [isExact]
 * @property {boolean} [cancels]
 * @property {string} [cites] the file that retrieval should find
 */

const HANG_MS = 60_000;
const N_PROMPTS = 8;
/** @param {number} n */
const code = (n) => houseStyle(n).slice(0, 60 + 30 * n);
/** @param {number} n */
const exact = (n) => ({ prompt: code(n), max_tokens: 32, temperature: 0, exact: true });
/** @param {string} prompt */
const fill = (prompt) => ({ prompt, suffix: '\n    return x\n', max_tokens: 16 });
/** @param {string} content */
const chat = (content) => ({ messages: [{ role: 'user', content }], max_tokens: 24 });

/** @type {Record<string, Kind>} */
export const KINDS = {
  exact: { route: '/v1/completions', body: exact, isExact: true },
  'exact stream': { route: '/v1/completions', body: (n) => ({ ...exact(n), stream: true }), isExact: true },
  completion: { route: '/v1/completions', body: (n) => fill(code(n)) },
  chat: { route: '/v1/chat/completions', body: (n) => chat(code(n)) },
  'chat stream': { route: '/v1/chat/completions', body: (n) => ({ ...chat(code(n)), stream: true }) },
  embedding: { route: '/v1/embeddings', body: (n) => ({ model: 'embedder', input: [code(n), 'and another'] }) },
  'completion with retrieval': {
    route: '/v1/completions',
    body: (n) => ({ ...fill(`x${n} = quarterly_levy(`), retrieval: { source: 'shop' } }),
    cites: 'shop/tax.py',
  },
  'chat with retrieval': {
    route: '/v1/chat/completions',
    body: () => chat('@shop what does quarterly_levy return?'),
    cites: 'shop/tax.py',
  },
  cancellation: {
    route: '/v1/completions',
    body: (n) => ({ ...exact(n), max_tokens: 500, stream: n % 2 === 0 }),
    cancels: true,
  },
};

/**
 * A stream ends once: with an error, or with one reason and "[DONE]".
 * @param {string} raw
 * @param {boolean} isWhole
 * @returns {Answer}
 */
function readStream(raw, isWhole) {
  const events = sseEvents(raw.slice(0, raw.lastIndexOf('\n') + 1));
  const choices = events.flatMap((event) => event.choices ?? []);
  const text = choices.map((choice) => choice.text ?? choice.delta?.content ?? '').join('');
  if (events.some((event) => event.error?.message)) return { text, outcome: 'refused' };
  if (!isWhole) return { text, outcome: 'cut' };
  const endsOnce = choices.filter((choice) => choice.finish_reason).length === 1 && events.at(-1) === '[DONE]';
  return { text, outcome: endsOnce ? 'answered' : 'wrong' };
}

/**
 * @param {Response} reply
 * @param {string} raw
 * @returns {Answer}
 */
function readBody(reply, raw) {
  const body = JSON.parse(raw);
  if (!reply.ok) return { text: '', outcome: [429, 502, 503, 504].includes(reply.status) ? 'refused' : 'wrong' };
  const isSound = body.choices?.length === 1 || body.data?.length === 2;
  return { text: body.choices?.[0].text ?? '', outcome: isSound ? 'answered' : 'wrong' };
}

/**
 * @param {import('../../tests/support/server.js').Server} server
 * @param {Kind} kind
 * @param {number} n
 * @returns {Promise<Answer & { raw: string }>}
 */
async function ask(server, kind, n) {
  const signal = AbortSignal.timeout(kind.cancels ? 2 + 3 * n : HANG_MS);
  let raw = '', reply, isWhole = false;
  try {
    reply = await server.fetch(kind.route, { body: kind.body(n), signal });
    for await (const bytes of reply.body) raw += Buffer.from(bytes);
    isWhole = true;
  } catch {
    if (signal.aborted) return { raw, text: '', outcome: kind.cancels ? 'cancelled' : 'hung' };
  }
  if (reply?.headers.get('content-type')?.startsWith('text/event-stream')) return { raw, ...readStream(raw, isWhole) };
  return { raw, ...isWhole ? readBody(reply, raw) : { text: '', outcome: 'cut' } };
}

export class Load {
  /** @type {Record<string, Partial<Record<Outcome, number>>>} */
  outcomes = Object.fromEntries(Object.keys(KINDS).map((name) => [name, {}]));
  longestMs = 0;
  /** @type {string[]} */
  #known = [];

  /** @param {Stage} stage */
  constructor(stage) {
    this.stage = stage;
  }

  /** Asks while all is calm. */
  async learnAnswers() {
    for (let n = 0; n < N_PROMPTS; n++) this.#known[n] = (await ask(this.stage.server, KINDS.exact, n)).text;
    if (new Set(this.#known).size < N_PROMPTS / 2) throw new Error(`the known answers are too alike: ${this.#known}`);
  }

  /**
   * @param {string} name
   * @param {number} n
   * @returns {Promise<Outcome>}
   */
  async send(name, n) {
    const began = performance.now();
    const answer = await ask(this.stage.server, KINDS[name], n);
    const known = this.#known[n];
    const isRight = answer.outcome === 'answered' ? answer.text === known : known.startsWith(answer.text);
    const lacksPassages = answer.outcome === 'answered' && !answer.raw.includes(KINDS[name].cites ?? '');
    const outcome = KINDS[name].isExact && !isRight ? 'wrong' : lacksPassages ? 'no passages' : answer.outcome;
    if (outcome === 'wrong' || outcome === 'hung')
      this.stage.violate(`${name} ${n} ${outcome}: ${JSON.stringify({ known, ...answer }).slice(0, 2000)}`);
    this.outcomes[name][outcome] = (this.outcomes[name][outcome] ?? 0) + 1;
    this.longestMs = Math.max(this.longestMs, performance.now() - began);
    return outcome;
  }

  /**
   * One client, who pauses between requests.
   * @param {import('./dice.js').Dice} dice
   * @param {number} endMs
   */
  async beClient(dice, endMs) {
    for (; performance.now() < endMs; await sleep(dice.between(0, 500)))
      if (this.stage.server) await this.send(dice.pick(Object.keys(KINDS)), dice.between(0, N_PROMPTS));
  }
}
