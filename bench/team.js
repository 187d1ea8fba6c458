// What a team asks of one server, timed by the client. Each contender has the machine to itself, and the same work.
import fs from 'node:fs';
import path from 'node:path';
import { percentile } from './report.js';
import { chat } from './requests.js';
import { starters } from './servers.js';
import { Dice } from './soak/dice.js';
import { replay } from './typing.js';

/** @typedef {import('./report.js').Row} Row */
/**
 * @typedef {object} Trial
 * @property {import('./servers.js').Contender} contender
 * @property {typeof SIZES.cpu} size
 * @property {string} sources
 * @property {number} seed
 * @property {(tokens: number) => string} text real code that no cache has seen
 * @property {(measure: string, runs: number[], better?: Row['better']) => void} note
 */

/** `crowd` is how many chat, or type beside them, or are agents. The last five are in tokens. */
const SIZES = {
  gpu: {
    typists: [1, 8, 32, 64, 128], replies: [1, 8, 64], crowd: 8, seconds: 12,
    context: 16384, prefill: 4000, chat: 12000, agent: 8000, turn: 500,
  },
  cpu: {
    typists: [1, 6, 24], replies: [1, 8, 24], crowd: 4, seconds: 60,
    context: 8192, prefill: 2000, chat: 1500, agent: 1000, turn: 100,
  },
};
const BYTES_PER_TOKEN = 3.6;
const KEY_MS = 75; // a request every 450 ms, on average

/**
 * @template T
 * @param {number} count
 * @param {(person: number) => T} make
 */
const times = (count, make) => Array.from({ length: count }, (_, person) => make(person));
/** @param {number[]} values */
const sum = (values) => values.reduce((a, b) => a + b, 0);

/**
 * @param {Trial} trial
 * @param {number} count
 * @param {string} name
 */
async function type({ contender, size, sources, seed, note }, count, name) {
  const plan = { shape: 'raw', seed: seed + count, seconds: size.seconds, typists: count, keyMs: KEY_MS };
  const figure = await replay([contender], sources, plan);
  const runs = (/** @type {string} */ key) => figure(key)[contender.label];
  note(`${name}: mean ms`, runs('mean_ms'), 'lower');
  note(`${name}: p95 ms`, runs('p95_ms'), 'lower');
  note(`${name}: a file's first, median ms`, runs('first_p50_ms'), 'lower');
  note(`${name}: suggestions in ${size.seconds} s`, runs('suggestions'), 'higher');
  note(`${name}: skipped as late`, runs('skipped'));
}

/** @type {Record<string, (trial: Trial) => Promise<void>>} */
const WORKLOADS = {
  async replies({ contender, size, text, note }) {
    for (const count of size.replies) {
      const speeds = [];
      for (let round = 0; round < (count === 1 ? 3 : 1); round++) {
        const began = performance.now();
        const replies = await Promise.all(times(count, (i) => chat(contender, [text(64)], count > 1 ? 128 : 256, i)));
        speeds.push(1000 * sum(replies.map(({ tokens }) => tokens)) / (performance.now() - began));
      }
      note(`${count === 1 ? 'one reply' : `${count} replies at once`}, tokens/s`, speeds, 'higher');
    }
  },

  async prefill({ contender, size, text, note }) {
    const speeds = [];
    for (let round = 0; round < 3; round++) {
      const { ms, promptTokens } = await chat(contender, [text(size.prefill)], 1);
      speeds.push(1000 * promptTokens / ms);
    }
    note(`prefill of about ${size.prefill}, tokens/s`, speeds, 'higher');
  },

  async typists(trial) {
    for (const count of trial.size.typists) await type(trial, count, `${count} typing`);
  },

  async mixed(trial) {
    const { contender, size, text, note } = trial;
    const began = performance.now();
    let [typing, chats] = [true, 0];
    const typed = type(trial, size.crowd, 'mixed').finally(() => {
      typing = false;
    });
    await Promise.all([typed, ...times(size.crowd, async (person) => {
      for (; typing; chats++) await chat(contender, [text(size.chat)], 200, person);
    })]);
    note('mixed: chats a minute', [60_000 * chats / (performance.now() - began)], 'higher');
  },

  async agents({ contender, size, text, note }) {
    const talks = times(size.crowd, () => [text(size.agent), ...times(3, () => text(size.turn))]);
    await Promise.all(talks.map((turns, person) => chat(contender, turns.slice(0, 1), 1, person)));
    /** @type {number[]} */
    const waits = [];
    await Promise.all(talks.map(async (turns, person) => {
      for (let count = 2; count <= turns.length; count++) {
        waits.push((await chat(contender, turns.slice(0, count), 1, person)).ms);
      }
    }));
    note('agents: mean ms a turn', [sum(waits) / waits.length], 'lower');
    note('agents: p95 ms a turn', [percentile(waits, 0.95)], 'lower');
  },
};

/** @param {string} folder */
export function codeIn(folder) {
  const files = fs.readdirSync(folder).sort().filter((name) => /\.(py|c|cpp|go|java|js|rs|ts)$/.test(name));
  const code = files.map((name) => fs.readFileSync(path.join(folder, name), 'latin1')).join('');
  if (code.length < 100_000) throw new Error(`${folder} itself holds under 100 kB of code; set SOURCES to another`);
  return code.replace(/[^\n -~]/g, '');
}

/**
 * @param {string} code
 * @param {number} seed
 * @returns {Trial['text']}
 */
function textsOf(code, seed) {
  const dice = new Dice(seed);
  return (tokens) => {
    const length = Math.round(tokens * BYTES_PER_TOKEN);
    const start = dice.between(0, code.length - length);
    return `# ${dice.between(0, 1e9)}\n${code.slice(start, start + length)}`;
  };
}

/**
 * WORKLOADS, TYPISTS, DURATION and SEED change the run. A workload's text depends on its name and the seed alone.
 * @param {import('./typing.js').Inputs} inputs
 * @param {keyof SIZES} device
 * @param {typeof starters} startersOf
 * @returns {Promise<Row[]>}
 */
export async function measureTeam({ model, sources }, device, startersOf = starters) {
  const { env } = process;
  const known = Object.keys(WORKLOADS);
  const names = env.WORKLOADS?.split(/[ ,]+/) ?? known;
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`there is no workload "${unknown}"; choose from ${known.join(', ')}`);
  const typists = env.TYPISTS?.split(/[ ,]+/).map(Number) ?? SIZES[device].typists;
  const size = { ...SIZES[device], typists, seconds: Number(env.DURATION || SIZES[device].seconds) };
  const [code, seed] = [codeIn(sources), 10_000 * Number(env.SEED || 1)];

  /** @type {Map<string, Row>} */
  const rows = new Map();
  const users = Math.max(...size.replies);
  for (const start of startersOf({ model, context: size.context, users, gpu: device === 'gpu' })) {
    const contender = await start();
    /** @type {Trial['note']} */
    const note = (measure, runs, better) => {
      rows.set(measure, { measure, better, runs: { ...rows.get(measure)?.runs, [contender.label]: runs } });
      console.error(`${contender.label}, ${measure}: ${runs.map(Math.round).join(' ')}`);
    };
    try {
      const warmUp = textsOf(code, seed - 1);
      await Promise.all(times(4, (person) => chat(contender, [warmUp(300)], 8, person)));
      // vLLM compiles kernels for each shape of work when it first meets it.
      for (const name of startersOf === starters ? [] : names) {
        const brief = { ...size, seconds: 3, typists: typists.slice(-1) };
        await WORKLOADS[name]({ contender, size: brief, sources, seed: seed - 500, text: warmUp, note: () => {} });
      }
      for (const name of names) {
        const own = seed + 1000 * known.indexOf(name);
        const trial = { contender, size, sources, seed: own, text: textsOf(code, own), note };
        await WORKLOADS[name](trial).catch((error) => {
          console.log(`${contender.label} failed at ${name}: ${error.message}`);
          process.exitCode = 1;
        });
      }
    } finally {
      await contender.stop();
    }
  }
  return [...rows.values()];
}
