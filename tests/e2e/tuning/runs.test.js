// Runs through the real server, trainer and judge, on a tiny model.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { Server, tempDir, tinyModel } from '../../support/server.js';
import { codeBase, QUICK, reach, startRun, succeed } from '../../support/tuning.js';

const options = { models: [tinyModel('tiny', '--fim')], args: ['--threads', '1'] };
let server;
before(async () => {
  server = await Server.ready(options);
  await succeed(server, 'source', 'add', codeBase('shop', 60));
});
after(() => server.stop());

const flagsOf = (order) => Object.entries(order).map(([key, value]) => `--${key.replaceAll('_', '-')}=${value}`);

async function listed(name) {
  return JSON.parse(await succeed(server, 'finetune', 'list', '--json')).find((run) => run.name === name);
}

async function answeredBy(model) {
  return (await server.post('/v1/completions', { model, prompt: 'def', max_tokens: 1 })).body.model;
}

test('Finetune: did it help? one command trains, judges on held-out files, and activates what is better', async () => {
  const output = await succeed(server, 'finetune', 'start', ...flagsOf({ ...QUICK, steps: 60 }), '--wait');
  assert.match(output, /files to train on[^]*exact match[^]*Verdict: better[^]*can repeat its sources/);
  const run = await listed('run-1');
  assert.deepEqual([run.state, run.verdict, run.active, run.step], ['done', 'better', true, 60]);
  assert.ok(run.tuned.loss < run.base.loss && run.difference.loss.high < 0 && run.tuned.exact_match >= 0);
  assert.ok(fs.existsSync(run.adapter_path));
  const { history, examples } = (await server.admin('GET', '/runs/run-1')).body;
  assert.deepEqual([history.length, examples.length > 0], [60, true]);
  assert.equal(await answeredBy('tiny'), 'tiny:run-1');
});

test('Finetune: did it help? a learning rate of 0 reads "no change", and is not activated', async () => {
  await startRun(server, { name: 'idle', steps: 2, learning_rate: 0, eval_lines: 8 });
  const run = await reach(server, 'runs', 'idle', 'done');
  assert.deepEqual([run.verdict, run.active], ['no change', false]);
  assert.equal(await answeredBy('tiny'), 'tiny:run-1');
});

test('an adapter is exported, imported, activated and rolled back, and only an inactive run is deleted', async () => {
  const file = path.join(tempDir(), 'twin.gguf');
  await succeed(server, 'finetune', 'export', 'run-1', file);
  assert.match((await server.cli('finetune', 'export', 'run-1', file)).stderr, /exists already/);
  await succeed(server, 'finetune', 'import', file);
  await succeed(server, 'finetune', 'activate', 'twin');
  assert.equal(await answeredBy('tiny'), 'tiny:twin');
  assert.match(await succeed(server, 'finetune', 'rollback'), /answers with run-1/);
  assert.equal((await server.admin('DELETE', '/runs/run-1')).status, 409);
  await succeed(server, 'finetune', 'activate', 'base');
  await succeed(server, 'finetune', 'remove', 'run-1');
  assert.equal(await answeredBy('tiny'), 'tiny');
  assert.ok(!fs.existsSync(path.join(server.data, 'adapters/run-1')));
});

test('Finetune: control: after a stop, a crash and a restart, the adapter is that of an unbroken run', async () => {
  const order = { steps: 100, rows_per_step: 4, eval_lines: 2, activate: false };
  const trainerPid = async () => (await server.status()).jobs.find((job) => job.name === 'kennel-finetune-broken').pid;
  // Frozen, it cannot finish while a slow machine gets round to the interruption.
  async function freezePast(step) {
    const run = await reach(server, 'runs', 'broken', (each) => each.state === 'training' && each.step > step);
    const pid = await trainerPid();
    process.kill(pid, 'SIGSTOP');
    return { pid, step: run.step };
  }
  await startRun(server, { name: 'broken', ...order });
  let { pid, step } = await freezePast(0);
  await server.admin('POST', '/runs/broken/stop');
  process.kill(pid, 'SIGCONT');
  assert.match(await succeed(server, 'finetune', 'stop', 'broken'), /broken has stopped at step \d+/);
  ({ step } = await listed('broken'));
  assert.ok(step < order.steps);

  await succeed(server, 'finetune', 'resume');
  ({ pid, step } = await freezePast(step));
  await startRun(server, { name: 'unbroken', ...order });
  await reach(server, 'runs', 'unbroken', (run) => run.message === 'waiting for the run broken');
  process.kill(pid, 'SIGKILL');
  await reach(server, 'runs', 'broken', (run) => run.step > step + 10);
  await server.stop();
  server = await Server.ready({ ...options, data: server.data });

  const broken = await reach(server, 'runs', 'broken', 'done');
  const unbroken = await reach(server, 'runs', 'unbroken', 'done');
  const historyOf = async (run) => (await server.admin('GET', `/runs/${run.name}`)).body.history;
  assert.deepEqual(await historyOf(broken), await historyOf(unbroken));
  assert.ok(Math.abs(broken.tuned.loss - unbroken.tuned.loss) < 0.01);
});

test('a run waits for its hours without holding up the next, and keeps its source', async () => {
  const hour = (ahead) => `${(new Date().getHours() + ahead) % 24}`.padStart(2, '0');
  await startRun(server, { name: 'later', steps: 1, window: `${hour(3)}:00-${hour(4)}:00` });
  await startRun(server, { name: 'now', steps: 1, eval_lines: 2, window: `${hour(23)}:00-${hour(2)}:00` });
  await reach(server, 'runs', 'now', 'done');
  assert.match((await listed('later')).message, /^waiting for its hours/);
  assert.match((await server.cli('source', 'remove', 'shop')).stderr, /the run later has yet to read shop/);
});

test('a bad order is refused with its cause', async () => {
  for (const [flags, message] of [
    ['--minutes soon', /--minutes takes a number/],
    ['--minutes 1 --steps 1', /not both/],
    ['--source shoes', /the sources here are shop/],
    ['--model large', /the models here are tiny/],
    ['--window night', /22:00-06:00/],
    ['--name IDLE', /already/],
    ['--device 7', /there is no GPU 7/],
  ]) {
    const { code, stderr } = await server.cli('finetune', 'start', ...flags.split(' '));
    assert.equal(code, 1, flags);
    assert.match(stderr, message);
  }
});
