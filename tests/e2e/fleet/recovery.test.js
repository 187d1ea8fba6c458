// Kills, crashes, stalls and stops.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { MockHub } from '../../support/hub-mock.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tempDir, tinyModel, until } from '../../support/server.js';
import {
  add, assertError, assertOk, chat, complete, eventsOf, inferUnder, isAlive, killWebProcess, modelOf, named, namesOf,
  press, serve, serveReady, untilModel, untilPhase, workerPids,
} from './helpers.js';

const tiny = tinyModel();
const models = [tiny];
const startServing = (child) => child.status({ phase: 'serving' });

// Most of these wait for the watchdog's clocks, so they wait together.
describe('recovery', { concurrency: 3 }, () => {
  test('Crash loop: a worker that always dies is a lasting failure, with its last lines and a retry', async (t) => {
    const flag = path.join(tempDir(), 'mended');
    const script = '[ -e "$0" ] && exec "$@"; echo "the driver is on fire" >&2; exit 3';
    const server = await serve(t, { models, jobs: inferUnder(['sh', '-c', script, flag]) });
    const model = await untilPhase(server, 'tiny', 'failed');
    assert.match(model.error, /starts in a row on .*tiny\.gguf failed.*status 3.*the driver is on fire/);
    assert.match(model.last_failure.stderr_tail, /the driver is on fire/);
    await assertError(chat(server), 503, /the driver is on fire/);

    await killWebProcess(server);
    assert.equal((await modelOf(server, 'tiny')).error, model.error);
    fs.writeFileSync(flag, '');
    await press(server, model.action);
    await assertOk(chat(server));
  });

  test('Crash loop: a truncated GGUF fails by name while the other model serves', async (t) => {
    const broken = path.join(tempDir(), 'broken.gguf');
    fs.writeFileSync(broken, fs.readFileSync(tiny).subarray(0, -5000));
    const server = await serve(t, { models: [broken, tiny] });
    const model = await untilPhase(server, 'broken', 'failed');
    assert.match(model.error, /broken\.gguf/);
    assert.doesNotMatch(model.error, /memory/);
    assert.notEqual(model.last_failure.stderr_tail, '');
    assert.equal(model.action.label, 'Retry');
    await untilPhase(server, 'tiny', 'serving');
    await assertOk(complete(server));
  });

  test('kill -9 of the worker is a crash, not a lack of memory, and serving resumes', async (t) => {
    const server = await serveReady(t, { models });
    const before = await modelOf(server, 'tiny');
    process.kill(before.pid, 'SIGKILL');
    await assertOk(chat(server));
    const after = await untilModel(server, 'tiny', (model) => model.ready && model.last_failure);
    assert.notEqual(after.pid, before.pid);
    assert.match(after.last_failure.message, /signal 9/);
    assert.deepEqual([after.error, after.degraded, after.plan], [null, false, before.plan]);
    assert.deepEqual(await eventsOf(server, 'out_of_memory'), []);
  });

  test('kill -9 of the web process disturbs neither a worker nor a download', async (t) => {
    const hub = (await MockHub.start()).add('team/slow', tiny);
    hub.holdAt = 0.5;
    const server = await serveReady(t, { models, env: { HF_ENDPOINT: hub.url } });
    await add(server, 'team/slow');
    await untilModel(server, 'slow', (model) => model.progress > 0.4);
    const { pid } = await modelOf(server, 'tiny');

    await killWebProcess(server);
    assert.equal((await modelOf(server, 'slow')).phase, 'downloading');
    await assertOk(chat(server, 'tiny'));
    hub.holdAt = 1;
    await server.untilReady();
    assert.equal((await modelOf(server, 'tiny')).pid, pid);
    assert.equal(hub.downloads.length, 1);
  });

  test('a derived job file that somebody deletes is written again', async (t) => {
    const server = await serveReady(t, { models });
    const { pid, job } = await modelOf(server, 'tiny');
    fs.rmSync(path.join(server.data, 'jobs.d', `${job}.cfg`));
    await untilModel(server, 'tiny', (model) => model.phase === 'serving' && model.pid && model.pid !== pid);
  });

  test('Status: a load that sticks at 40% is shown, killed and retried, with the reason kept', async (t) => {
    const stick = (child) => child.status({ phase: 'loading', progress: 0.4 });
    const worker = await scriptedWorker(undefined, { load: stick, job: { stall_timeout: 2 } });
    const server = await serve(t, { models, jobs: worker.jobs });
    await untilModel(server, 'tiny', (model) => model.progress === 0.4 && model.since_progress_ms > 300);
    await untilModel(server, 'tiny', (model) => /stalled \(loading, at 40%\)/.test(model.error));
    worker.load = startServing;
    startServing(worker.children.at(-1));
    assert.equal((await untilPhase(server, 'tiny', 'serving')).last_failure.kind, 'stalled');
  });

  test('Status: a slow load that keeps moving outlasts the stall limit', async (t) => {
    async function creep(child) {
      for (let step = 1; step < 50; step++, await sleep(100)) child.status({ phase: 'loading', progress: step / 50 });
      startServing(child);
    }
    const worker = await scriptedWorker(undefined, { load: creep, job: { stall_timeout: 3 } });
    await serveReady(t, { models, jobs: worker.jobs });
    assert.equal(worker.children.length, 1);
  });

  test('Hang: a frozen answer fails its caller and readiness, and the worker is replaced', async (t) => {
    function freeze({ accept, text, child }) {
      worker.load = () => {};
      accept();
      text('half');
      child.report('progress');
    }
    const worker = await scriptedWorker(freeze, { job: { stall_timeout: 2 } });
    const server = await serveReady(t, { models, jobs: worker.jobs });
    const count = worker.children.length;
    assert.match((await chat(server, 'tiny', { stream: true })).text, /half[^]*stalled while answering/);
    assert.equal((await server.call('/ready')).status, 503);
    assert.equal((await server.call('/health')).status, 200);

    worker.load = startServing;
    startServing(await until('another worker', () => worker.children[count]));
    await server.untilReady();
  });

  test('Watchdog: add, remove in mid-download and add again gives one worker and no crash', async (t) => {
    const hub = (await MockHub.start()).add('team/tiny', tiny);
    hub.holdAt = 0.5;
    const server = await serve(t, { env: { HF_ENDPOINT: hub.url } });
    await add(server, 'team/tiny');
    await untilModel(server, 'tiny', (model) => model.progress > 0.4);
    await assertOk(server.admin('DELETE', '/models/tiny'));
    assert.deepEqual(await namesOf(server), []);
    hub.holdAt = 1;
    await add(server, 'team/tiny');
    const model = await untilPhase(server, 'tiny', 'serving');
    assert.equal(model.last_failure, null);
    assert.deepEqual(workerPids(server), [model.pid]);
    assert.equal(named((await server.status()).jobs, model.job).crashes, 0);
  });

  test('Orphan: a model is idle only once a worker that ignores SIGTERM, and its child, are gone', async (t) => {
    const pidFile = path.join(tempDir(), 'child');
    const script = 'trap "" TERM; sleep 600 & echo $! >"$0"; "$@"; wait';
    const jobs = inferUnder(['sh', '-c', script, pidFile], { stop_timeout: 1 });
    const server = await serveReady(t, { models, jobs });
    const pids = [(await modelOf(server, 'tiny')).pid, Number(fs.readFileSync(pidFile, 'utf8'))];
    await assertOk(server.admin('POST', '/models/tiny/unload'));
    await untilPhase(server, 'tiny', 'idle');
    assert.deepEqual(pids.filter(isAlive), []);
  });

  test('Orphan: kill -9 of the watchdog in mid-answer leaves no worker, and a new start serves', async (t) => {
    const first = await Server.ready({ models: [tinyModel('tiny', '--context', '8192')] });
    const reply = await first.fetch('/v1/completions', { body: { prompt: 'a', max_tokens: 8000, stream: true } });
    const { pid } = first.address;
    first.process.kill('SIGKILL');
    await reply.text().catch(() => {});
    await until('no descendant', () => workerPids(first).length === 0 && !isAlive(pid));
    await first.exited;
    await assertOk(complete(await serveReady(t, { data: first.data, models })));
  });

  test('an idle server logs nothing, also while its devices are measured', async (t) => {
    const command = ['%BIN%/kennel-devices', '--data', '%DATA%'];
    const devices = { command_line: command, policy: 'periodic', restart_every: 0.1 };
    const server = await serveReady(t, { models, jobs: { devices } });
    const report = path.join(server.data, 'run/devices.json');
    async function outlastReports(count) {
      for (let seen = 0; seen < count; seen++) {
        const before = fs.readFileSync(report, 'utf8');
        await until('another report', () => fs.readFileSync(report, 'utf8') !== before);
      }
    }
    await outlastReports(4);
    const { output } = server;
    await outlastReports(4);
    assert.equal(server.output, output);
  });
});
