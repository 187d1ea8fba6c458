// How replicas share a queue and what happens when one is lost, with workers that do as each test says.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fakeGpu, fakeGpus } from '../../support/fake-gpus.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { sseEvents, tinyModel, until } from '../../support/server.js';
import { relayTo, serves, untilHost } from '../../support/worker-host.js';
import {
  assertError, assertOk, chat, complete, eventsOf, modelOf, press, serve, untilModel, untilPhase,
} from '../fleet/helpers.js';
import { join, portOf, serveForHosts, TOKEN } from './helpers.js';

const tiny = tinyModel('tiny', '--fim', '--context', '2048');
const textOf = async (call) => (await assertOk(call)).choices[0].text;

/** A host whose worker answers with the host's name. */
async function scriptedHost(t, url, name, { capacity = 2, load, ...options } = {}) {
  const worker = await scriptedWorker(({ say }) => say(name), { capacity, load });
  return Object.assign(worker, { host: join(t, url, name, { jobs: worker.jobs, ...options }) });
}

const untilAllServe = (server, ...names) => Promise.all(names.map((name) => untilHost(server, name, serves)));
const hold = (...workers) => workers.forEach((worker) => Object.assign(worker, { requests: [], script() {} }));

test('a file stays with one replica and spills over when that is full; a stop lets requests finish', async (t) => {
  const server = await serveForHosts(t, { models: [tiny] });
  const workers = {
    a: await scriptedHost(t, server.url, 'a'),
    b: await scriptedHost(t, server.url, 'b', { args: ['--drain-timeout', '25s'] }),
  };
  await untilAllServe(server, 'a', 'b');
  let keystrokes = 0;
  const type = async (filepath) => {
    const segments = { prefix: `x${keystrokes++} = `, suffix: '', filepath };
    return textOf(server.post('/v1/completions', { segments }));
  };
  // A worker can say that it serves just before its first poll.
  const seen = new Set();
  await until('both to take requests', async () => seen.add(await type(`new${keystrokes}.py`)).size === 2);
  const homes = { one: await type('one.py'), two: await type('two.py') };
  assert.notEqual(homes.one, homes.two);
  for (const file of ['one', 'one', 'two', 'two', 'two', 'one']) assert.equal(await type(`${file}.py`), homes[file]);

  const [home, other] = [workers[homes.one], workers[homes.two]];
  hold(home);
  const slow = [type('one.py'), type('one.py')];
  await until('a full home', () => home.requests.length === 2);
  assert.equal(await type('one.py'), homes.two);
  home.script = ({ say }) => say(homes.one);
  home.requests.forEach(home.script);
  await Promise.all(slow);
  assert.equal(await type('one.py'), homes.one);
  assert.ok(other.requests.length > 0);

  hold(workers.b);
  const bFile = homes.one === 'b' ? 'one.py' : 'two.py';
  const last = type(bFile);
  await until('its lease', () => workers.b.requests[0]);
  const stopped = workers.b.host.stop();
  await untilHost(server, 'b', ({ models }) => models[0].phase === 'waiting');
  assert.equal(await type(bFile), 'a');
  workers.b.requests[0].say('finished');
  assert.equal(await last, 'finished');
  await stopped;
  assert.deepEqual((await server.status()).hosts.map(({ name }) => name), ['a']);
});

test('a silent host is given up, its requests move, and what it says on its return is dropped', async (t) => {
  const server = await serveForHosts(t, { models: [tiny], env: { KENNEL_HOST_TIMEOUT: '3s' } });
  const relay = await relayTo(portOf(server));
  const far = await scriptedHost(t, relay.url, 'far');
  await untilAllServe(server, 'far');
  hold(far);
  const whole = complete(server, 'tiny', { prompt: 'whole' });
  await until('its lease', () => far.requests[0]);
  const streaming = server.fetch('/v1/completions', { body: { prompt: 'streamed', stream: true } });
  await until('both leases', () => far.requests[1]);
  far.requests[1].accept();
  far.requests[1].text('begun');
  const stream = (await streaming).body.pipeThrough(new TextDecoderStream()).getReader();
  let streamed = '';
  while (!streamed.includes('begun')) streamed += (await stream.read()).value;
  const near = await scriptedHost(t, server.url, 'near');
  hold(near);
  await untilAllServe(server, 'near');

  relay.silence();
  far.requests[0].say('stale');
  await untilHost(server, 'far', ({ state }) => state === 'lost');
  for (let piece; !(piece = await stream.read()).done;) streamed += piece.value;
  assert.match(sseEvents(streamed).find((event) => event.error).error.message, /tiny on the host far was lost/);
  assert.equal((await server.call('/ready')).status, 200);
  assert.equal((await until('its second attempt', () => near.requests[0])).attempt, 2);

  relay.heal();
  await untilAllServe(server, 'far');
  near.requests[0].say('fresh');
  assert.equal(await textOf(whole), 'fresh');
  assert.equal(far.children.length, 1);
  assert.ok((await eventsOf(server, 'host_returned')).length > 0);
});

test('with every host gone, requests get an error that says so, and the hosts are forgotten', async (t) => {
  const env = { KENNEL_HOST_TIMEOUT: '1500ms', KENNEL_FORGET_HOSTS_AFTER: '1s' };
  const server = await serveForHosts(t, { models: [tiny], env });
  const only = await scriptedHost(t, server.url, 'only');
  await untilAllServe(server, 'only');
  hold(only);
  const refused = assertError(chat(server), 503, /tiny is waiting for a worker host/);
  await until('its lease', () => only.requests[0]);
  only.host.process.kill('SIGKILL');
  await refused;
  assert.equal((await server.call('/ready')).status, 503);
  await server.untilStatus('an empty list', ({ hosts }) => hosts.length === 0);
});

test('the admin chooses hosts and counts, a failed replica is replaced, and the choice is kept', async (t) => {
  const own = await scriptedWorker(({ say }) => say('server'));
  const options = { models: [tiny], jobs: own.jobs, env: { KENNEL_JOIN_TOKEN: TOKEN } };
  const server = await serve(t, options);
  const workers = {};
  for (const name of ['gpu-1', 'gpu-2']) workers[name] = await scriptedHost(t, server.url, name);
  await untilAllServe(server, 'gpu-1', 'gpu-2');
  const phasesAre = (wanted) => (model) => model.replicas.map(({ phase }) => phase).sort().join() === wanted;

  const placed = await server.cli('model', 'place', 'tiny', '--hosts', 'GPU-*', '--replicas', '1');
  assert.match(placed.stdout, /up to 1 of: GPU-\*/);
  const { replicas } = await untilModel(server, 'tiny', (model) => phasesAre('serving')(model) && !model.pid);
  const first = replicas[0].host;
  assert.equal(await textOf(complete(server)), first);

  workers[first].children.at(-1).exit(78, 'its card is on fire');
  await untilModel(server, 'tiny', phasesAre('failed,serving'));
  assert.notEqual(await textOf(complete(server)), first);
  assert.match((await server.cli('status')).stdout, /tiny: its card is on fire/);
  await assertOk(server.admin('POST', '/models/tiny/retry'));
  await untilModel(server, 'tiny', phasesAre('serving'));

  await assertOk(server.admin('POST', '/models/tiny/unload'));
  await untilPhase(server, 'tiny', 'idle');
  await assertOk(chat(server));

  for (const [body, pattern] of [[{ hosts: 'a' }, /a list/], [{ hosts: ['a/b'] }, /holds only/], [{ replicas: -1 }, /replicas/], [{ count: 1 }, /no field "count"/]]) {
    await assertError(server.admin('PATCH', '/models/tiny/placement', body), 400, pattern);
  }
  await Promise.all(Object.values(workers).map(({ host }) => host.stop()));
  await server.stop();
  const again = await serve(t, { ...options, data: server.data });
  const { placement } = await modelOf(again, 'tiny');
  assert.deepEqual(placement, { hosts: ['GPU-*'], replicas: 1, on_server: false, movable: true });
  await assertOk(again.admin('PATCH', '/models/tiny/placement', { hosts: null }));
  await again.untilReady();
  assert.equal(await textOf(complete(again)), 'server');
});

test('a replica that runs out of memory steps down on its own host, and its request runs again', async (t) => {
  const server = await serveForHosts(t, { models: [tiny] });
  const worker = await scriptedHost(t, server.url, 'a');
  await untilAllServe(server, 'a');
  worker.script = ({ attempt, child, say }) => {
    if (attempt > 1) return say('second');
    child.status({ phase: 'out of memory', code: 'out_of_memory', cause: 'no room for the cache' });
    child.exit(78);
  };
  assert.equal(await textOf(complete(server)), 'second');
  const [before, after] = worker.children.map(({ settings }) => settings);
  assert.ok(after.host_cache_bytes < before.host_cache_bytes, JSON.stringify([before, after]));
  const [event] = await eventsOf(server, 'out_of_memory');
  assert.match(event.message, /tiny on the host a: it ran out of memory with .* planned \(no room for the cache\); Kennel stepped down/);
});

test('a host that holds one of two models swaps them on demand', async (t) => {
  const server = await serveForHosts(t, { models: [tiny, tinyModel('other', '--fim', '--context', '2048')] });
  const { plan } = await assertOk(server.admin('POST', '/plan', { source: tiny }));
  const least = plan.host_bytes - plan.devices[0].host_cache_bytes;
  await scriptedHost(t, server.url, 'a', { args: ['--memory', `${Math.round(1.1 * least)}`] });
  await untilHost(server, 'a', ({ models }) => models.map(({ phase }) => phase).sort().join() === 'idle,serving');
  await server.untilReady();
  for (const name of ['tiny', 'other']) await assertOk(chat(server, name));
  assert.match((await eventsOf(server, 'evicted'))[0].message, /tiny is unloaded from the host a/);
});

test('a host is planned by its own GPUs, and a failure on the only host is the model\'s', async (t) => {
  const server = await serveForHosts(t, { models: [tiny] });
  const worker = await scriptedHost(t, server.url, 'a', { env: fakeGpus([fakeGpu('far', 8000)]).env });
  const [{ devices }] = await untilAllServe(server, 'a');
  assert.equal(worker.children[0].env.CUDA_VISIBLE_DEVICES, 'GPU-far');
  assert.ok(devices.find(({ id }) => id === 'GPU-far').planned_bytes > 0);

  worker.script = ({ child }) => child.exit(78, 'the driver is gone');
  await assertError(chat(server), 503, /tiny has failed: on the host a, the driver is gone/);
  await press(server, (await modelOf(server, 'tiny')).action);
  await server.untilReady();
});

test('a host keeps its worker while the whole server restarts', async (t) => {
  const first = await serveForHosts(t, { models: [tiny] });
  const port = portOf(first);
  const worker = await scriptedHost(t, first.url, 'a');
  await first.untilReady();
  await first.stop();
  const second = await serveForHosts(t, { models: [tiny], data: first.data, args: ['--port', `${port}`] });
  await second.untilReady();
  assert.equal(await textOf(complete(second)), 'a');
  assert.equal(worker.children.length, 1);
});
