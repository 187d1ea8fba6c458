// Starts Kennel and its peers on one GGUF, each on a loopback port and with all of the machine's cores.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { freePort } from '../tests/support/ports.js';
import { Server, tempDir, until } from '../tests/support/server.js';

/**
 * @typedef {object} Contender
 * @property {string} label
 * @property {'llama' | 'ollama'} dialect
 * @property {string} url
 * @property {string} model the name to ask for
 * @property {() => Promise<void>} stop
 */
/**
 * @typedef {object} Setup
 * @property {string} model a GGUF
 * @property {number} context the most tokens of one request
 * @property {number} [users] how many ask at once
 * @property {boolean} [gpu] gives each of llama-server's users a whole context, and its settings for a GPU
 * @property {boolean} [embeds] the model is for embeddings
 * @property {Record<string, string>} [env] for Kennel
 * @property {string} [engine] likewise
 */

export const THREADS = os.availableParallelism?.() ?? os.cpus().length;

/**
 * @param {string[]} command
 * @param {string} probeUrl answers 200 once it serves
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<() => Promise<void>>} what stops it
 */
export async function launch([program, ...args], probeUrl, env) {
  const child = spawn(program, args, { env, stdio: 'ignore' });
  const exited = once(child, 'exit');
  process.on('exit', () => child.kill());
  await until(program, () => {
    if (child.exitCode !== null) throw new Error(`${[program, ...args].join(' ')} ended with ${child.exitCode}`);
    return fetch(probeUrl).then((reply) => reply.ok, () => false);
  }, 900_000);
  return async () => {
    child.kill();
    await exited;
  };
}

/**
 * @param {Setup} setup
 * @returns {Promise<Contender & { server: Server }>}
 */
export async function startKennel({ model, context, env, engine = 'auto' }, label = 'Kennel') {
  const server = await Server.start({ env });
  const flags = ['--name', 'bench', '--context', `${context}`, '--engine', engine, '--wait'];
  const added = await server.cli('model', 'add', model, ...flags);
  if (added.code !== 0) throw new Error(added.stderr);
  return { label, dialect: 'llama', url: server.url, model: 'bench', server, stop: () => server.stop() };
}

/**
 * @param {string} command
 * @param {Setup} setup
 * @returns {Promise<Contender>}
 */
export async function startLlamaServer(command, { model, context, users = 4, gpu, embeds }) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const room = gpu ? `-c ${users * context} -ub 2048 -b 2048 -fa on` : `-c ${Math.max(context, users * 2048)} -kvu`;
  const work = embeds ? '--embedding' : '--cache-reuse 256';
  const flags = `--host 127.0.0.1 --port ${port} -t ${THREADS} -np ${users} ${room} ${work}`;
  const stop = await launch([...`${command} ${flags}`.split(' '), '-m', model], `${url}/health`, process.env);
  return { label: 'llama-server', dialect: 'llama', url, model: 'bench', stop };
}

/**
 * @param {string} command
 * @param {Setup} setup
 * @returns {Promise<Contender>}
 */
async function startOllama(command, { model, context, users = 1 }) {
  const [home, host] = [tempDir(), `127.0.0.1:${await freePort()}`];
  const settings = { OLLAMA_NO_CLOUD: '1', OLLAMA_KEEP_ALIVE: '-1', OLLAMA_NUM_PARALLEL: `${users}` };
  const env = { ...process.env, ...settings, OLLAMA_HOST: host, HOME: home, OLLAMA_MODELS: home };
  const stop = await launch([command, 'serve'], `http://${host}`, env);
  const modelfile = path.join(home, 'Modelfile');
  fs.writeFileSync(modelfile, `FROM "${model}"\nPARAMETER num_ctx ${context}\nPARAMETER num_thread ${THREADS}\n`);
  execFileSync(command, ['create', 'bench', '-f', modelfile], { env, stdio: 'ignore' });
  return { label: 'Ollama', dialect: 'ollama', url: `http://${host}`, model: 'bench', stop };
}

const KINDS = /** @type {const} */ ([
  { variable: 'LLAMA_SERVER', label: 'llama-server', dialect: 'llama', start: startLlamaServer },
  { variable: 'OLLAMA', label: 'Ollama', dialect: 'ollama', start: startOllama },
]);

/**
 * What starts each contender, Kennel first. A peer is named by its command, or by the URL of one that already
 * serves the model as "bench".
 * @param {Setup} setup
 * @returns {(() => Promise<Contender>)[]}
 */
export function starters(setup) {
  const peers = KINDS.filter(({ variable }) => process.env[variable]).map(({ variable, label, dialect, start }) => {
    const given = process.env[variable] ?? '';
    if (!/^https?:/.test(given)) return () => start(given, setup);
    return async () => ({ label, dialect, url: given, model: 'bench', stop: async () => {} });
  });
  return [() => startKennel(setup), ...peers];
}

/**
 * Runs `measure` with Kennel first in the list and then each peer. All stay up, and take turns.
 * @template T
 * @param {Setup} setup
 * @param {(contenders: Contender[]) => Promise<T>} measure
 * @returns {Promise<T>}
 */
export async function withContenders(setup, measure) {
  const contenders = [];
  try {
    for (const start of starters(setup)) contenders.push(await start());
    return await measure(contenders);
  } finally {
    await Promise.all(contenders.map((contender) => contender.stop()));
  }
}
