// Placement on GPUs: the real device report over a fake driver, and scripted workers.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fakeGpu, fakeGpus } from '../../support/fake-gpus.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tinyModel, until } from '../../support/server.js';
import {
  add, assertError, assertOk, chat, eventsOf, MiB, modelOf, press, serve, untilModel, untilPhase,
} from './helpers.js';

const tiny = tinyModel('tiny', '--layers', '4');
const cards = (...names) => names.map((name) => fakeGpu(name, 8000));
const load = (child) => child.status({ phase: 'serving', on_gpu: child.settings.gpus.length > 0 });
const visibleTo = (worker, name) => worker.children.findLast(({ model }) => model === name).env.CUDA_VISIBLE_DEVICES;

async function machineOf(list) {
  const gpus = fakeGpus(list);
  const worker = await scriptedWorker(undefined, { load });
  return { gpus, worker, options: { env: gpus.env, jobs: worker.jobs } };
}

test('Multi-GPU: a model keeps its card in any order, and a missing card is said, not replaced', async (t) => {
  const { gpus, worker, options } = await machineOf(cards('a', 'b', 'c'));
  const first = await Server.start(options);
  await assertError(first.admin('POST', '/models', { source: tiny, gpus: [7] }), 400, /no GPU 7; 0 is GPU-a/);
  assert.deepEqual((await add(first, tiny, { gpus: [1] })).options.gpus, ['GPU-b']);
  await first.untilReady();
  await first.stop();

  gpus.set(cards('b', 'c', 'a'));
  await (await Server.ready({ ...options, data: first.data })).stop();
  assert.deepEqual(worker.children.map(({ env }) => env.CUDA_VISIBLE_DEVICES), ['GPU-b', 'GPU-b']);

  gpus.set(cards('a', 'c'));
  const server = await serve(t, { ...options, data: first.data });
  assert.match((await untilPhase(server, 'tiny', 'failed')).error, /GPU-b is missing/);
  assert.equal(worker.children.length, 2);

  gpus.set(cards('a', 'c', 'b'));
  await assertOk(server.admin('POST', '/jobs/devices/restart'));
  await untilPhase(server, 'tiny', 'serving');
  assert.equal(visibleTo(worker, 'tiny'), 'GPU-b');
});

test('Multi-GPU: each worker sees only its own cards, and memory is planned card by card', async (t) => {
  const { worker, options } = await machineOf([...cards('a', 'b'), fakeGpu('c', 900), fakeGpu('d', 8000)]);
  const server = await serve(t, options);
  await add(server, tiny, { name: 'chat', gpus: ['GPU-a', 'GPU-b'] });
  await add(server, tiny, { name: 'code', gpus: ['GPU-c'] });
  await add(server, tiny, { name: 'host', gpus: ['cpu'] });
  await server.untilReady();
  assert.deepEqual(['chat', 'code', 'host'].map((name) => visibleTo(worker, name)), ['GPU-a,GPU-b', 'GPU-c', '']);
  const namesOn = ({ models }) => models.map(({ name }) => name).join();
  const holders = async () => (await server.status()).devices.slice(1).map(namesOn);
  assert.deepEqual(await holders(), ['chat', 'chat', 'code', '']);

  await add(server, tiny, { name: 'second', gpus: ['GPU-c'] });
  await untilPhase(server, 'second', 'serving');
  assert.deepEqual(await holders(), ['chat', 'chat', 'second', '']);
});

test('a worker\'s own use of a card is counted once, and other programs\' use is shown', async (t) => {
  const { gpus, worker, options } = await machineOf([fakeGpu('a', 1500)]);
  const server = await serve(t, options);
  await add(server, tiny, { roles: ['embedding'] }); // which grows into nothing
  const { pid } = await untilPhase(server, 'tiny', 'serving');
  gpus.set([fakeGpu('a', 1500, { processes: [{ pid, used_mib: 500 }, { pid: 1, used_mib: 200 }] })]);
  await assertOk(server.admin('POST', '/jobs/devices/restart'));
  const card = await server.untilStatus('the new report', ({ devices }) => devices[1].other_bytes > 0 && devices[1]);
  assert.deepEqual([card.other_bytes, card.budget_bytes], [200 * MiB, 1300 * MiB]);

  await add(server, tiny, { name: 'second' });
  assert.equal((await untilPhase(server, 'second', 'serving')).degraded, false);
  assert.equal((await modelOf(server, 'tiny')).pid, pid);
  assert.equal(visibleTo(worker, 'second'), 'GPU-a');
});

test('a full card is a degraded model, which steps back up when the other program leaves', async (t) => {
  const { gpus, worker, options } = await machineOf([fakeGpu('a', 8000, { processes: [{ pid: 1, used_mib: 7900 }] })]);
  const server = await serve(t, { ...options, models: [tiny], env: { ...gpus.env, KENNEL_STEP_UP_AFTER: '100ms' } });
  const model = await untilPhase(server, 'tiny', 'serving');
  assert.equal(model.degraded, true);
  assert.match(model.notes.join(), /runs on the CPU/);

  gpus.set(cards('a'));
  await assertOk(server.admin('POST', '/jobs/devices/restart'));
  await untilModel(server, 'tiny', ({ phase, degraded }) => phase === 'serving' && !degraded);
  assert.equal(visibleTo(worker, 'tiny'), 'GPU-a');
});

test('a busy device is retried with back-off and shown as such, while a chat waits', async (t) => {
  const { worker, options } = await machineOf(cards('a'));
  worker.load = (child) => child.exit(78, 'CUDA error: CUDA-capable device(s) is/are busy or unavailable');
  const server = await serve(t, { ...options, models: [tiny] });
  await untilModel(server, 'tiny', ({ phase, message }) => phase === 'waiting' && /device is busy.*tries again in/.test(message));
  const waiting = chat(server);
  await until('a second try', () => worker.children.length > 1);
  worker.load = load;
  await assertOk(waiting);
  assert.equal((await modelOf(server, 'tiny')).degraded, false);
  assert.equal((await eventsOf(server, 'device_busy')).length, 1);
});

test('a GPU that is lost is a failure until the CPU is allowed', async (t) => {
  const { gpus, worker, options } = await machineOf(cards('a'));
  const server = await serve(t, { ...options, models: [tiny] });
  await untilPhase(server, 'tiny', 'serving');
  gpus.set([], { fault: 'unknown' });
  await assertOk(server.admin('POST', '/jobs/devices/restart'));
  await server.untilStatus('the warning', ({ warnings }) => warnings.some(({ kind }) => kind === 'gpu_error'));
  worker.load = (child) => child.exit(78, 'the GPU GPU-a is not there');
  worker.children[0].exit(1);
  await press(server, (await untilPhase(server, 'tiny', 'failed')).action);

  const model = await untilModel(server, 'tiny', ({ error }) => /GPU that it ran on is missing/.test(error));
  worker.load = load;
  await press(server, model.action);
  assert.equal((await untilPhase(server, 'tiny', 'serving')).planned_gpu_bytes, 0);
});
