// One lifecycle: each case runs on the server's own machine, and on a worker host.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { fakeGpu, fakeGpus } from '../../support/fake-gpus.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { tinyModel, until } from '../../support/server.js';
import { join, serveForHosts } from '../hosts/helpers.js';
import { add, assertOk, change, chat, eventsOf, modelOf, press, serve, untilModel, untilPhase } from './helpers.js';

const tiny = tinyModel('tiny', '--layers', '4');
const load = (child) => child.status({ phase: 'serving', on_gpu: child.settings.gpus.length > 0 });
const card = (neighbourMiB) => [
  fakeGpu('a', 8000, { processes: neighbourMiB ? [{ pid: 1, used_mib: neighbourMiB }] : [] }),
];
const runOutOfMemory = (child) => {
  child.status({ phase: 'out of memory', code: 'out_of_memory', cause: 'no room' });
  child.exit(78);
};

for (const where of ['the server', 'a worker host']) {
  /** A server with `tiny` serving. The device is read only when the server asks for that. */
  async function start(t, env) {
    const worker = await scriptedWorker(undefined, { load });
    const devices = {
      command_line: ['%BIN%/kennel-devices', '--data', '%DATA%'], policy: 'periodic', restart_every: 600,
    };
    const machine = { env, jobs: { ...worker.jobs, devices } };
    const settings = { KENNEL_STEP_UP_AFTER: '200ms' };
    const server = where === 'the server'
      ? await serve(t, { ...machine, models: [tiny], env: { ...env, ...settings } })
      : await serveForHosts(t, { models: [tiny], env: settings });
    const host = where === 'the server' ? server : join(t, server.url, 'far', machine);
    await untilPhase(server, 'tiny', 'serving');
    return { server, worker, measure: () => host.writeJob('devices', { ...devices, restart_every: 0.2 }) };
  }

  describe(`a model on ${where}`, { concurrency: 2 }, () => {
    test('a crash is counted, a busy GPU is backed off from, and a failure lasts until a retry', async (t) => {
      const { server, worker } = await start(t);
      worker.children[0].exit(3, 'the driver is on fire');
      const model = await untilModel(server, 'tiny', ({ phase, last_failure: last }) => phase === 'serving' && last);
      assert.match(model.last_failure.message, /status 3.*on fire/);
      assert.match((await server.call('/metrics', { key: fs.readFileSync(`${server.data}/metrics.token`, 'utf8').trim() })).text, /crashes_total\{model="tiny"\} 1/);

      worker.load = (child) => child.exit(78, 'CUDA-capable device(s) is/are busy or unavailable');
      worker.load(worker.children.at(-1));
      await untilModel(server, 'tiny', ({ message }) => /device is busy.*tries again in/.test(message));
      await until('a second try', () => worker.children.length > 3);
      assert.equal((await eventsOf(server, 'device_busy')).length, 1);

      worker.load = (child) => child.exit(78, 'its card has melted');
      const failed = await untilPhase(server, 'tiny', 'failed');
      assert.match(failed.error, /has melted/);
      worker.load = load;
      await press(server, failed.action);
      await assertOk(chat(server));
    });

    test('the last step down evicts an idle neighbour', async (t) => {
      const { server, worker } = await start(t);
      worker.load = (child) => (child.model === 'big' ? runOutOfMemory : load)(child);
      await add(server, tiny, { name: 'big', pinned: true, context: 256, min_context: 256 });
      await untilPhase(server, 'tiny', 'idle');
      assert.ok((await eventsOf(server, 'out_of_memory')).some(({ message }) => /evicted the idle models/.test(message)));
    });

    test('a restart is planned from what the card has now, and steps back up while it is busy', async (t) => {
      const gpus = fakeGpus(card());
      const { server, worker, measure } = await start(t, gpus.env);
      const first = worker.children[0];
      gpus.set(card(7990));
      worker.load = (child) => child.settings.gpus.length === 0 && load(child);
      first.exit(1);
      await untilModel(server, 'tiny', ({ phase, degraded }) => phase === 'serving' && degraded);
      assert.deepEqual(await eventsOf(server, 'out_of_memory'), []);

      Object.assign(worker, { load, requests: [], script() {} });
      const held = chat(server);
      await until('its lease', () => worker.requests[0]);
      gpus.set(card());
      measure();
      await until('the step up', async () => (await eventsOf(server, 'step_up')).length > 0);
      worker.requests[0].say('finished');
      assert.equal((await assertOk(held)).choices[0].message.content, 'finished');
      await untilModel(server, 'tiny', ({ phase, degraded }) => phase === 'serving' && !degraded);
      assert.deepEqual(worker.children.at(-1).settings, first.settings);
    });

    test('a grown model shrinks for another, and grows back when that has gone', async (t) => {
      const { server, worker } = await start(t, fakeGpus([fakeGpu('a', 1400)]).env);
      const alone = await modelOf(server, 'tiny');
      await add(server, tiny, { name: 'second', pinned: true });
      await untilPhase(server, 'second', 'serving');
      const shared = await untilModel(server, 'tiny',
        (model) => model.warm_people && model.warm_people < alone.warm_people);
      assert.equal(shared.degraded, false);
      assert.ok(shared.planned_gpu_bytes < alone.planned_gpu_bytes);
      assert.deepEqual([worker.children.length, await eventsOf(server, 'evicted')], [3, []]);

      await change(server, 'second', { pinned: false });
      await assertOk(server.admin('POST', '/models/second/unload'));
      await untilModel(server, 'tiny', (model) => model.warm_people > shared.warm_people);
      assert.equal(worker.children.length, 4);
    });
  });
}
