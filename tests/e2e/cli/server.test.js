// The command line against a running server.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { scriptedWorker } from '../../support/scripted-worker.js';
import { bin, run, Server, tinyModel, until } from '../../support/server.js';

let server;
before(async () => {
  server = await Server.start();
});
after(() => server.stop());

async function ok(...args) {
  const { code, stdout, stderr } = await server.cli(...args);
  assert.equal(code, 0, stderr);
  return stdout;
}

const models = async () => JSON.parse(await ok('model', 'list', '--json'));

test('a model is added by a relative path, changed, unloaded and removed', async () => {
  assert.match(await ok('model', 'list'), /No models/);
  const file = fs.realpathSync(tinyModel('tiny'));
  const flags = ['--name', 'mine', '--role', 'completion,chat', '--context', '512', '--idle-timeout', '1h', '--pin'];
  const added = await run(bin('kennel'), ['model', 'add', 'tiny.gguf', ...flags, '--wait', '--data', server.data],
    { cwd: path.dirname(file) });
  assert.match(added.stdout, /^Added mine\.\nmine is ready\./, added.stderr);
  assert.equal((await server.post('/v1/completions', { prompt: 'a', max_tokens: 2 })).status, 200);

  const { models: [model], jobs } = JSON.parse(await ok('status', '--json'));
  assert.deepEqual([model.path, model.context, model.pinned, model.options.idle_timeout_ms], [file, 512, true, 3.6e6]);
  assert.ok(jobs.some((job) => job.pid === model.pid));
  assert.match(await ok('status'), /is ready\.[^]*mine +completion,chat +serving +512 [^]*web +running/);

  await ok('model', 'set', 'mine', '--unpin', '--context', '1024', '--wait');
  assert.deepEqual((await models()).map((each) => [each.context, each.pinned]), [[1024, false]]);
  await ok('model', 'unload', 'mine');
  await server.untilStatus('the unloading', (status) => status.models[0].phase === 'idle');
  await ok('model', 'remove', path.relative('.', file));
  assert.deepEqual(await models(), []);
  assert.ok(fs.existsSync(file));
});

test('the server\'s refusals are shown, and fail the command', async () => {
  for (const [args, message] of [
    [['model', 'add', '/no/such.gguf'], /\/no\/such\.gguf/],
    [['model', 'add', tinyModel(), '--role', 'poet'], /completion/],
    [['model', 'remove', 'no body?'], /no body\?/],
    [['key', 'revoke', 'nobody'], /nobody/],
  ]) {
    const { code, stderr } = await server.cli(...args);
    assert.equal(code, 1);
    assert.match(stderr, message);
  }
});

test('status and --wait give the phase and percentage, then the cause and remedy; retry mends it', async (t) => {
  const worker = await scriptedWorker(({ say }) => say('a'));
  const serve = worker.load;
  worker.load = (child) => child.status({ phase: 'loading', progress: 0.4 });
  const other = await Server.start({ jobs: worker.jobs });
  t.after(() => other.stop());
  const waiting = other.cli('model', 'add', tinyModel('slow'), '--wait');
  await other.untilStatus('the worker', (status) => status.models[0]?.pid && worker.children.length);
  await until('status to say 40%', async () => {
    worker.load(worker.children[0]);
    return /not ready[^]*slow .* loading 40%[^]*last progress/.test((await other.cli('status')).stdout);
  });

  worker.children[0].exit(78, 'tensor type 99 is not supported');
  const failed = await waiting;
  assert.equal(failed.code, 1);
  assert.match(failed.stderr, /slow has failed.*tensor type 99/);
  assert.equal((await other.cli('model', 'list')).stdout.match(/tensor type 99/g).length, 1);

  worker.load = serve;
  assert.match((await other.cli('model', 'retry', 'slow', '--wait')).stdout, /slow is ready/);
});

test('a key is issued with its limits, listed without its secret, and revoked', async () => {
  const name = 'Café / laptop';
  const key = (await ok('key', 'add', name, '--expires', '30d', '--rate', '60', '--concurrent', '2')).trim();
  assert.equal((await server.call('/v1/models', { key })).status, 200);
  const [listed] = JSON.parse(await ok('key', 'list', '--json'));
  assert.equal(Math.round((listed.expires_ms - listed.created_ms) / 864e5), 30);
  const table = await ok('key', 'list');
  assert.match(table, /Café \/ laptop +active .* 60 +2 +-\n/);
  assert.ok(!table.includes(key));
  await ok('key', 'revoke', name);
  assert.equal((await server.call('/v1/models', { key })).status, 401);
});

test('admin reset ends the old token, and admin link goes on working', async () => {
  const old = server.token('admin');
  const said = await ok('admin', 'reset');
  assert.ok(!said.includes(server.token('admin')));
  assert.equal(fs.statSync(path.join(server.data, 'admin.token')).mode & 0o777, 0o600);
  assert.equal((await server.call('/admin/api/status', { key: old })).status, 401);
  assert.ok((await ok('admin', 'link')).startsWith(server.url));
});

test('a command waits for a web process that is being restarted', async () => {
  const { pid } = server.address;
  process.kill(pid, 'SIGKILL');
  await ok('key', 'list');
  assert.notEqual(server.address.pid, pid);
});
