// Starts the real programs for a test, each server on a data directory and a port of its own.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const build = process.env.KENNEL_BUILD ?? path.join(root, 'build');
export const sanitized = Boolean(process.env.KENNEL_SANITIZE);
export const bin = (name) => path.join(build, 'bin', name);
export const tool = (name) => path.join(build, 'tests', name);

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'kennel-test-'));
const started = [];
process.on('exit', () => {
  started.forEach((child) => child.kill('SIGKILL'));
  fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
});

/** A new folder, which is removed when the test file ends. */
export const tempDir = () => fs.mkdtempSync(path.join(scratch, 'd'));

/** The environment of a program under test: none of the user's settings, and a hub that is not there. */
export function testEnv(extra = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(KENNEL_|HF_|NODE_TEST)|_proxy$/i.test(name));
  return { ...Object.fromEntries(inherited), HF_ENDPOINT: 'http://hub.invalid', KENNEL_DRAIN_TIMEOUT: '1s', ...extra };
}

/** Polls until `probe` gives something truthy, and returns it. The time-out only keeps a test from hanging. */
export async function until(what, probe, timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(20)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** Runs a program to its end, and gives `{ code, stdout, stderr }`. */
export function run(program, args, { env, ...options } = {}) {
  return new Promise((resolve) => {
    const settings = { env: testEnv(env), timeout: 600_000, maxBuffer: 1 << 28, ...options };
    execFile(program, args, settings, (error, stdout, stderr) => {
      resolve({ code: error ? error.code ?? error.signal : 0, stdout, stderr });
    });
  });
}

/** Writes a tiny seeded GGUF called NAME.gguf; `tiny_model --help` lists the flags. */
export function tinyModel(name = 'tiny', ...flags) {
  const file = path.join(tempDir(), `${name}.gguf`);
  execFileSync(tool('tiny_model'), [...flags, file]);
  return file;
}

export function readJson(file) {
  return fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8')) : undefined;
}

export class Server {
  /** Everything that the programs have printed. */
  output = '';

  /**
   * Runs `kennel serve`, and waits for the web process but not for any model. `jobs` are job files by
   * name, and `wrapper` is a command to run the server under.
   */
  static async start(options = {}) {
    const { data = tempDir(), models = [], defaults = false, args = [], env, jobs = {}, wrapper = [] } = options;
    const server = Object.assign(new Server(), { data, env });
    for (const [name, job] of Object.entries(jobs)) server.writeJob(name, job);
    fs.rmSync(path.join(data, 'run/server.json'), { force: true });
    const flags = [...models.flatMap((model) => ['--model', model]), ...defaults ? [] : ['--no-default-model']];
    const [program, ...rest] = [...wrapper, bin('kennel'), 'serve', '--data', data, '--port', '0', ...flags, ...args];
    server.process = spawn(program, rest, { env: testEnv(env), stdio: ['ignore', 'pipe', 'pipe'] });
    server.exited = once(server.process, 'close');
    for (const stream of [server.process.stdout, server.process.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        server.output += text;
      });
    }
    started.push(server.process);
    await until('the web process', () => {
      if ((server.process.exitCode ?? server.process.signalCode) !== null)
        throw new Error(`kennel serve ended:\n${server.output}`);
      return server.address;
    });
    return server;
  }

  /** As start(), then waits until every model is ready. */
  static async ready(options) {
    const server = await Server.start(options);
    await server.untilReady().catch(async (error) => {
      await server.stop();
      throw error;
    });
    return server;
  }

  get address() {
    return readJson(path.join(this.data, 'run/server.json'));
  }

  get url() {
    return this.address.url;
  }

  /** The "admin", "worker" or "metrics" token. */
  token(kind) {
    return fs.readFileSync(path.join(this.data, `${kind}.token`), 'utf8').trim();
  }

  writeJob(name, job) {
    fs.mkdirSync(path.join(this.data, 'jobs.d'), { recursive: true });
    fs.writeFileSync(path.join(this.data, 'jobs.d', `${name}.cfg`), JSON.stringify(job));
  }

  /** fetch() with a JSON body, which makes it a POST, and a bearer key. */
  fetch(route, { body, key, headers, method = body === undefined ? 'GET' : 'POST', ...options } = {}) {
    return fetch(this.url + route, {
      method,
      body: typeof body === 'object' ? JSON.stringify(body) : body,
      headers: { 'content-type': 'application/json', ...key && { authorization: `Bearer ${key}` }, ...headers },
      ...options,
    });
  }

  /** As fetch(), read to the end: `{ status, headers, text, body }`. */
  async call(route, options) {
    const reply = await this.fetch(route, options);
    const text = await reply.text();
    const isJson = text && reply.headers.get('content-type')?.startsWith('application/json');
    return { status: reply.status, headers: reply.headers, text, body: isJson ? JSON.parse(text) : undefined };
  }

  post(route, body, options) {
    return this.call(route, { body, ...options });
  }

  /** A call under /admin/api with the admin token. */
  admin(method, route, body) {
    return this.call(`/admin/api${route}`, { method, body, key: this.token('admin') });
  }

  cli(...args) {
    return run(bin('kennel'), [...args, '--data', this.data], { env: this.env });
  }

  async status() {
    return (await this.admin('GET', '/status')).body;
  }

  /** Waits for a status that `probe` likes, through restarts of the web process, and returns its answer. */
  untilStatus(what, probe, timeoutMs) {
    const look = () => this.status().then((status) => status && probe(status), () => false);
    return until(what, look, timeoutMs).catch((error) => this.#withOutput(error));
  }

  untilReady(timeoutMs) {
    const isReady = async () => (await fetch(`${this.address.local_url}/ready`)).ok;
    return until('/ready', () => isReady().catch(() => false), timeoutMs).catch((error) => this.#withOutput(error));
  }

  #withOutput(error) {
    throw new Error(`${error.message}; the server printed:\n${this.output.slice(-6000)}`);
  }

  /** Stops the server, and fails if a sanitizer or a BUG spoke up while it ran. */
  async stop() {
    this.process.kill('SIGTERM');
    await this.exited;
    const report = this.output.search(/ERROR: \w+Sanitizer|runtime error:|BUG at /);
    if (report >= 0) throw new Error(this.output.slice(report, report + 6000));
  }
}

/** The parsed `data:` events of a server-sent stream, "[DONE]" as that string. */
export function sseEvents(text) {
  const payloads = text.split('\n').filter((line) => line.startsWith('data: ')).map((line) => line.slice(6));
  return payloads.map((payload) => payload === '[DONE]' ? payload : JSON.parse(payload));
}
