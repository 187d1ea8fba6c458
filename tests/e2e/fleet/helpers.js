// What the fleet's tests share.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { Server } from '../../support/server.js';

export const MiB = 1024 * 1024;

/** Several threads a worker are very slow where tests share the cores. */
const onOneThread = (options) => ({ ...options, env: { KENNEL_THREADS: '1', ...options.env } });

/** Starts a server that stops when the test ends. */
export async function serve(t, options) {
  const server = await Server.start(onOneThread(options));
  t.after(() => server.stop());
  return server;
}

export async function serveReady(t, options) {
  const server = await serve(t, options);
  await server.untilReady();
  return server;
}

/** Starts, waits until ready, looks and stops. */
export async function during(options, look) {
  const server = await Server.ready(onOneThread(options));
  try {
    return await look(server);
  } finally {
    await server.stop();
  }
}

export const named = (list, name) => list.find((item) => item.name === name);
export const modelOf = async (server, name) => named((await server.status()).models, name);
export const namesOf = async (server) => (await server.status()).models.map(({ name }) => name);
export const eventsOf = async (server, kind) => (await server.status()).events.filter((event) => event.kind === kind);

/** Waits until `probe` likes the model, and returns it. */
export function untilModel(server, name, probe) {
  return server.untilStatus(`${name} to satisfy ${probe}`, ({ models }) => {
    const model = named(models, name);
    return model && probe(model) && model;
  });
}

export const untilPhase = (server, name, phase) => untilModel(server, name, (model) => model.phase === phase);

export function complete(server, model, more) {
  return server.post('/v1/completions', { model, prompt: 'def f(', max_tokens: 4, temperature: 0, ...more });
}

export function chat(server, model, more) {
  const messages = [{ role: 'user', content: 'hi' }];
  return server.post('/v1/chat/completions', { model, messages, max_tokens: 4, ...more });
}

export async function assertOk(call) {
  const { status, text, body } = await call;
  assert.ok(status >= 200 && status < 300, `${status}: ${text}`);
  return body;
}

export async function assertError(call, status, pattern) {
  const reply = await call;
  assert.equal(reply.status, status, reply.text);
  assert.match(reply.body.error.message, pattern);
}

export const add = (server, source, options) => assertOk(server.admin('POST', '/models', { source, ...options }));
export const change = (server, name, options) => assertOk(server.admin('PATCH', `/models/${name}`, options));
/** Presses the button of a model or an event. */
export const press = (server, { method, path: route, body }) => assertOk(server.admin(method, route, body));

function readProc(pid, file) {
  try {
    return fs.readFileSync(path.join('/proc', `${pid}`, file), 'utf8');
  } catch {
    return ''; // it has ended
  }
}

/** A zombie is not: it holds no memory. */
export const isAlive = (pid) => /\) [^Z]/.test(readProc(pid, 'stat'));
/** A figure of /proc/PID/status, such as VmPeak. */
export const memoryOf = (pid, field) => 1024 * Number(readProc(pid, 'status').match(`${field}:\\s*(\\d+)`)[1]);

/** The pids of the server's inference workers, by what the kernel shows. */
export function workerPids(server) {
  const isWorker = (pid) => readProc(pid, 'cmdline').includes(`--data\0${server.data}\0--model\0`);
  // At exit the leak checker clones a worker, command line and all, into the worker's process group.
  const leadsItsGroup = (pid) => readProc(pid, 'stat').match(/\) \S \d+ (\d+)/)?.[1] === pid;
  return fs.readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && isWorker(pid) && leadsItsGroup(pid)).map(Number);
}

export async function killWebProcess(server) {
  const { pid } = server.address;
  process.kill(pid, 'SIGKILL');
  await server.untilStatus('a new web process', () => server.address.pid !== pid);
}

/** The template of real workers, run through `wrapper`. */
export const inferUnder = (wrapper, more) => ({
  infer: { unfinished: true, policy: 'always_on', command_line: [...wrapper, '%BIN%/kennel-infer'], ...more },
});
