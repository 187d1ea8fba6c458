// What people who host models report, each on the real programs, under --memory and a real limit.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { before, test } from 'node:test';
import { sanitized, tempDir, tinyModel, until } from '../../support/server.js';
import { noCgroup, withMemoryLimit } from './cgroup.js';
import {
  add, assertError, assertOk, change, chat, complete, during, eventsOf, inferUnder, isAlive, killWebProcess, memoryOf,
  MiB, modelOf, press, serve, serveReady, untilModel, untilPhase, workerPids,
} from './helpers.js';

const sized = (name) => tinyModel(name, '--layers', '8', '--width', '512', '--context', '2048');
const [a, b, c] = ['a', 'b', 'c'].map(sized);
const noRlimit = sanitized && 'ASan cannot run under RLIMIT_AS';
const memory = (bytes) => ['--memory', `${Math.round(bytes)}`];
const phases = async (server) => (await server.status()).models.map(({ phase }) => phase).join();

/** One of them with all that it wants: its plan, that less its host cache, its KV cache and its address space. */
let whole, needed, cache, addressSpace;
/** Flags that leave it no room to grow, which takes twice its size. */
let snug;
before(async () => {
  const { needed_bytes: bytes } = await during({}, (server) => assertOk(server.admin('POST', '/plan', { source: a })));
  snug = memory(1.9 * bytes);
  await during({ models: [a], args: snug }, measure);
});

async function measure(server) {
  const { plan: { devices: [host] }, pid } = await modelOf(server, 'a');
  whole = host.total_bytes;
  needed = whole - host.host_cache_bytes;
  cache = host.kv_cache_bytes;
  addressSpace = memoryOf(pid, 'VmPeak');
}

/** Real workers under an RLIMIT_AS that `set` changes for those that start later. */
function underRlimit(bytes) {
  const file = path.join(tempDir(), 'limit');
  const set = (limit) => fs.writeFileSync(file, `${limit}`);
  set(Math.round(bytes));
  return { set, jobs: inferUnder(['sh', '-c', 'exec prlimit --as="$(cat "$0")" "$@"', file]) };
}

test('Refact: a model that does not fit says so everywhere, with figures and remedy; https is named', async (t) => {
  const server = await serve(t, { models: [a], args: memory(30 * MiB) });
  const figures = /needs \d+ MiB.* 30 MiB.*raise --memory/;
  assert.match((await untilPhase(server, 'a', 'failed')).error, figures);
  await assertError(complete(server), 503, figures);
  assert.match((await server.cli('status')).stdout, figures);
  assert.equal((await server.call('/ready')).body.models[0].code, 'out_of_memory');
  assert.deepEqual(workerPids(server), []);

  await assert.rejects(fetch(`${server.url.replace('http:', 'https:')}/v1/models`));
  await server.untilStatus('the warning', ({ warnings }) => warnings.some(({ message }) => /TLS|https/.test(message)));
  await until('the log', () => /TLS|https/.test(server.output));
});

test('Refact: under an rlimit that nothing fits, it gives cause, figures and remedy', { skip: noRlimit }, async (t) => {
  const limit = underRlimit(addressSpace - (whole - needed) - cache - 30 * MiB);
  const server = await serve(t, { jobs: limit.jobs });
  await add(server, a, { min_context: 2048 });
  const model = await untilPhase(server, 'a', 'failed');
  assert.equal(model.error_code, 'out_of_memory');
  await assertError(chat(server), 503, /smallest settings \(context 2048\).*MiB planned.*raise the process's limit/);
  limit.set('unlimited');
  await press(server, model.action);
  await assertOk(chat(server));
});

/** For a server with room for two of its three models. */
async function takeTurns(server) {
  assert.equal(await phases(server), 'idle,serving,serving');
  await assertOk(chat(server, 'c'));
  await assertOk(chat(server, 'b'));
  const [kept, evicted] = [await modelOf(server, 'b'), await modelOf(server, 'c')];

  let most = 0;
  const census = setInterval(() => {
    most = Math.max(most, workerPids(server).length);
  }, 10);
  await Promise.all(Array.from({ length: 12 }, () => assertOk(chat(server, 'a')))).finally(() => clearInterval(census));
  assert.equal(most, 2);
  assert.equal(await phases(server), 'serving,serving,idle');
  assert.deepEqual([isAlive(kept.pid), isAlive(evicted.pid)], [true, false]);
  assert.equal((await server.call('/ready')).status, 200);
  assert.deepEqual(await eventsOf(server, 'out_of_memory'), []);
}

async function addInTurn(server, sources = [a, b, c]) {
  for (const source of sources) await untilPhase(server, (await add(server, source)).name, 'serving');
}

test('LocalAI: the least recently used idle model makes way and comes back, one process a model', async () => {
  await during({ args: memory(2.7 * needed) }, async (server) => {
    await addInTurn(server);
    await takeTurns(server);
  });
});

test('LocalAI: the same under a cgroup limit', { skip: noCgroup }, async () => {
  await withMemoryLimit(2.7 * needed, (wrapper) => during({ wrapper }, async (server) => {
    await addInTurn(server);
    await takeTurns(server);
  }));
});

test('LocalAI: a busy or pinned model is never evicted', async (t) => {
  const server = await serve(t, { args: memory(1.2 * needed) });
  await addInTurn(server, [a, b]);
  assert.equal(await phases(server), 'idle,serving');
  const { pid } = await modelOf(server, 'b');
  process.kill(pid, 'SIGSTOP');
  const long = chat(server, 'b');
  await untilModel(server, 'b', (model) => model.busy);
  const waiting = chat(server, 'a');
  await untilModel(server, 'a', (model) => /waiting for the memory of b, which is busy/.test(model.message));
  process.kill(pid, 'SIGCONT');
  await assertOk(long);
  await assertOk(waiting);

  await change(server, 'a', { pinned: true });
  await assertError(chat(server, 'b'), 503, /MiB.*unpin a/);
  assert.equal((await server.call('/ready')).status, 200);
  await press(server, (await modelOf(server, 'b')).action);
  await untilPhase(server, 'b', 'serving');
});

test('LocalAI: idle and busy time-outs can be set, for the server and for a model', async (t) => {
  const env = { KENNEL_IDLE_TIMEOUT: '200ms', KENNEL_BUSY_TIMEOUT: '300ms' };
  const server = await serve(t, { models: [tinyModel()], env });
  await untilPhase(server, 'tiny', 'idle');
  assert.deepEqual(workerPids(server), []);
  await change(server, 'tiny', { idle_timeout_ms: 0 });
  await assertOk(server.admin('POST', '/models/tiny/load'));
  const { pid, unload_at_ms: unloadAt } = await untilPhase(server, 'tiny', 'serving');
  assert.equal(unloadAt, null);
  process.kill(pid, 'SIGSTOP');
  assert.match((await chat(server)).body.error.message, /busy time-out/);
  process.kill(pid, 'SIGCONT');
});

async function assertStepsDown(server) {
  const model = await modelOf(server, 'a');
  assert.equal(model.degraded, true);
  assert.ok(model.notes.some((note) => /instead of \d+: \w/.test(note)), model.notes.join());
  await assertOk(chat(server));
  return model;
}

test('RunPod: under --memory the plan steps down by itself, and says what each step costs', async (t) => {
  const server = await serveReady(t, { models: [a], args: memory(needed - cache / 2) });
  assert.ok((await assertStepsDown(server)).planned_bytes <= needed - cache / 2);
  assert.deepEqual(await eventsOf(server, 'out_of_memory'), []);
});

test('RunPod: under an rlimit it steps down, remembers that, and steps back up', { skip: noRlimit }, async (t) => {
  const limit = underRlimit(addressSpace - (whole - needed) - cache / 2);
  const server = await serveReady(t, { models: [a], jobs: limit.jobs, args: snug });
  const lowered = await assertStepsDown(server);
  const [{ details }] = await eventsOf(server, 'out_of_memory');
  assert.ok(details.planned_bytes > lowered.planned_bytes && details.free_bytes > 0);
  assert.match(details.done, /^stepped down\. \w/);

  await killWebProcess(server);
  process.kill(lowered.pid, 'SIGKILL');
  await assertOk(chat(server));
  assert.deepEqual((await assertStepsDown(server)).plan, lowered.plan);

  limit.set('unlimited');
  await press(server, details.action);
  await untilModel(server, 'a', (model) => model.phase === 'serving' && model.planned_bytes === whole);
});

test('RunPod: a cgroup\'s limit is planned for', { skip: noCgroup }, async () => {
  await withMemoryLimit(needed - cache / 3, (wrapper) => during({ wrapper, models: [a] }, async (server) => {
    await assertStepsDown(server);
    assert.deepEqual(await eventsOf(server, 'out_of_memory'), []);
  }));
});

test('RunPod: where no report shows that limit, the kernel\'s kill leads to the same', { skip: noCgroup }, async () => {
  const jobs = { devices: { command_line: ['false'], policy: 'single_shot' } };
  await withMemoryLimit(needed - cache * 0.6, (wrapper) => during({ wrapper, jobs, models: [a] }, async (server) => {
    await assertStepsDown(server);
    assert.match((await eventsOf(server, 'out_of_memory'))[0].message, /killed by the kernel/);
  }));
});
