// Runs through the real server, trainer and judge, on a tiny model.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { importAdapter, loraFile } from '../../support/lora.js';
import { Server, tempDir, tinyModel } from '../../support/server.js';
import { BETTER, codeBase, QUICK, reach, startRun, succeed } from '../../support/tuning.js';

const options = { models: [tinyModel('tiny', '--fim')], args: ['--threads', '1'] };
let server, key;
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
  return (await server.post('/v1/completions', { model, prompt: 'def', max_tokens: 1 }, { key })).body.model;
}

test('Finetune: did it help? one command trains, judges on held-out files, and activates what is better', async () => {
  const output = await succeed(server, 'finetune', 'start', ...flagsOf({ ...QUICK, ...BETTER }), '--wait');
  assert.match(output, /files to train on[^]*exact match[^]*Verdict: better[^]*can repeat its sources/);
  const run = await listed('run-1');
  assert.deepEqual([run.state, run.verdict, run.active, run.step], ['done', 'better', true, 300]);
  assert.ok(run.tuned.loss < run.base.loss && run.difference.loss.high < 0 && run.tuned.exact_match >= 0);
  assert.ok(fs.existsSync(run.adapter_path));
  const { history, examples } = (await server.admin('GET', '/runs/run-1')).body;
  assert.deepEqual([history.length, examples.length > 0], [300, true]);
  assert.equal(await answeredBy('tiny'), 'tiny:run-1');
});

test('Finetune: did it help? a run is judged against the active adapter, which stays if better', async () => {
  await startRun(server, { name: 'idle', steps: 2, learning_rate: 0, eval_lines: 24 });
  const run = await reach(server, 'runs', 'idle', 'done');
  assert.deepEqual([run.verdict, run.against, run.base.model, run.active], ['worse', 'run-1', 'tiny:run-1', false]);
  assert.match(run.advice, /^Leave it inactive/);
  assert.equal(await answeredBy('tiny'), 'tiny:run-1');
});

test('an adapter answers, and is named to, only those who may read its sources', async () => {
  const keys = {};
  const file = path.join(tempDir(), 'copy.gguf');
  const ask = (who, model, prompt = 'def ') =>
    server.post('/v1/completions', { model, prompt, suffix: '\n', max_tokens: 8 }, { key: keys[who] });
  const get = async (who, route) => (await server.call(route, { key: keys[who] })).text;
  const names = async (who) => await get(who, '/v1/models') + await get(who, '/api/tags');
  for (const name of ['ann', 'bob']) keys[name] = (await server.admin('POST', '/keys', { name })).body.key;
  await succeed(server, 'finetune', 'export', 'run-1', file);
  await succeed(server, 'finetune', 'import', file);
  await succeed(server, 'alias', 'set', 'tuned', 'tiny:run-1');
  const tuned = (await ask('bob', 'tiny')).body.choices[0].text;
  assert.ok(tuned.length > 1);

  await succeed(server, 'source', 'set', 'shop', '--only-key', 'ann');
  // First, since typing on would be answered from the suggestion above.
  const typedOn = await ask('bob', 'tiny', `def ${tuned[0]}`);
  assert.deepEqual([typedOn.body.model, typedOn.body.choices[0].text === tuned.slice(1)], ['tiny', false]);
  for (const model of ['tiny', 'tuned']) {
    const [ann, bob] = [(await ask('ann', model)).body, (await ask('bob', model)).body];
    assert.deepEqual([ann.model, bob.model, ann.choices[0].text], ['tiny:run-1', 'tiny', tuned]);
    assert.notEqual(bob.choices[0].text, tuned);
  }
  for (const name of ['run-1', 'copy']) {
    assert.equal((await ask('ann', `tiny:${name}`)).status, 200);
    assert.equal((await ask('bob', `tiny:${name}`)).status, 404);
    assert.equal((await ask('bob', `tuned:${name}`)).status, 404);
    assert.equal((await server.call(`/v1/models/tiny:${name}`, { key: keys.bob })).status, 404);
    assert.ok([401, 403].includes((await server.call(`/admin/api/adapters/${name}/file`, { key: keys.bob })).status));
  }
  assert.match(await names('ann'), /tiny:run-1[^]*tiny:copy[^]*tiny:run-1/);
  assert.doesNotMatch(await names('bob') + (await ask('bob', 'tiny:other')).text, /run-1|copy/);

  await server.admin('PATCH', '/sources/shop', { limited: false });
  assert.equal((await ask('bob', 'tiny')).body.model, 'tiny:run-1');
  await succeed(server, 'alias', 'remove', 'tuned');
  await succeed(server, 'finetune', 'remove', 'copy');
  key = keys.bob;
});

test('an adapter is exported, imported, activated and rolled back, and only an inactive run is deleted', async () => {
  const file = path.join(tempDir(), 'twin.gguf');
  await succeed(server, 'finetune', 'export', 'run-1', file);
  assert.match((await server.cli('finetune', 'export', 'run-1', file)).stderr, /exists already/);
  await succeed(server, 'finetune', 'import', file);
  assert.equal((await listed('twin')).state, 'imported');
  assert.match(await succeed(server, 'finetune', 'list'), /twin +tiny +imported/);
  await succeed(server, 'finetune', 'activate', 'twin');
  assert.equal(await answeredBy('tiny'), 'tiny:twin');
  assert.match(await succeed(server, 'finetune', 'rollback'), /answers with run-1/);
  const { status, body: { error } } = await server.admin('DELETE', '/runs/run-1');
  assert.deepEqual([status, error.action.path], [409, '/models/tiny/rollback']);
  assert.ok(error.message.endsWith(`${error.action.advice} (\`${error.action.command}\`)`), error.message);
  await succeed(server, 'finetune', 'activate', 'base');
  await succeed(server, 'finetune', 'remove', 'run-1');
  assert.equal(await answeredBy('tiny'), 'tiny');
  assert.ok(!fs.existsSync(path.join(server.data, 'adapters/run-1')));
  await succeed(server, 'finetune', 'remove', 'twin');
  assert.equal(await listed('twin'), undefined);
  assert.match((await server.cli('finetune', 'remove', 'twin')).stderr, /there is no run "twin"/);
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

test('a deleted run\'s name is never used again', async () => {
  assert.match((await server.cli('finetune', 'start', '--name', 'RUN-1')).stderr, /was a run's name/);
  const names = [];
  for (let i = 0; i < 2; i++) {
    names.push((await startRun(server, { steps: 1000 })).name);
    await succeed(server, 'finetune', 'stop', names[i]);
    await succeed(server, 'finetune', 'remove', names[i]);
  }
  assert.notEqual(names[0], names[1]);
});

test('a verdict against an adapter that no longer serves is made again', async () => {
  const folder = path.join(server.data, 'adapters/stale');
  fs.mkdirSync(folder);
  fs.writeFileSync(path.join(folder, 'verdict.json'), JSON.stringify({ verdict: 'better', against: 'run-1' }));
  await startRun(server, { name: 'stale', steps: 1, learning_rate: 0, eval_lines: 2 });
  const run = await reach(server, 'runs', 'stale', 'done');
  assert.deepEqual([run.verdict, run.against, run.active], ['no change', 'base', false]);
});

test('a better adapter of a limited source does not displace one that is open to all', async () => {
  await importAdapter(server, 'tiny', 'zeros', loraFile({ strength: 0 }));
  await succeed(server, 'finetune', 'activate', 'zeros');
  await succeed(server, 'source', 'set', 'shop', '--only-key', 'ann');
  assert.match((await server.admin('POST', '/run-plan', {})).body.warning, /only people who may read shop/);
  await startRun(server, { name: 'private', ...BETTER });
  const run = await reach(server, 'runs', 'private', 'done');
  assert.deepEqual([run.verdict, run.against, await answeredBy('tiny')], ['better', 'zeros', 'tiny:zeros']);
  assert.match(run.advice, /they would get the model alone/);
  await succeed(server, 'finetune', 'rollback');
  await server.admin('PATCH', '/sources/shop', { limited: false });
});

test('a run waits for its hours without holding up the next', async () => {
  const hour = (ahead) => `${(new Date().getHours() + ahead) % 24}`.padStart(2, '0');
  await startRun(server, { name: 'later', steps: 1, window: `${hour(3)}:00-${hour(4)}:00` });
  await startRun(server, { name: 'now', steps: 1, eval_lines: 2, window: `${hour(23)}:00-${hour(2)}:00` });
  await reach(server, 'runs', 'now', 'done');
  assert.match((await listed('later')).message, /^waiting for its hours/);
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

test('removing a source stops its runs, deletes their copies and deactivates its adapters', async () => {
  await succeed(server, 'finetune', 'activate', 'now');
  await succeed(server, 'finetune', 'activate', 'broken');
  await succeed(server, 'eval', 'shop', '--lines', '2', '--retrieval', 'off');
  await startRun(server, { name: 'endless', steps: 1e6 });
  await reach(server, 'runs', 'endless', (run) => run.step > 0);
  const { effects } = (await server.admin('GET', '/sources/shop/removal')).body;
  assert.match(effects.join(), /stops the run later.*stops the run endless.*deactivates the adapter broken.*of eval-1/);

  const said = await succeed(server, 'source', 'remove', 'shop');
  assert.match(said, /Removing it stops the run endless.*Removed the source shop/s);
  const files = fs.readdirSync(path.join(server.data, 'adapters'), { recursive: true });
  assert.deepEqual(files.filter((file) => /\/(?!settings|history|adapter\.gguf$)/.test(file)), []);
  assert.deepEqual((await server.admin('GET', '/evaluations/eval-1')).body.result.examples, []);
  for (const name of ['endless', 'later']) assert.match((await listed(name)).message, /its source shop has been removed/);
  assert.equal((await listed('broken')).verdict === null, false);

  // Another source of that name opens nothing.
  await succeed(server, 'source', 'add', codeBase('shop', 1));
  assert.deepEqual([await answeredBy('tiny'), await answeredBy('tiny:broken')], ['tiny', undefined]);
  assert.match((await server.cli('finetune', 'resume', 'endless')).stderr, /has been removed/);
  assert.match((await server.cli('finetune', 'activate', 'now')).stderr, /has been removed/);
  assert.ok((await server.admin('GET', '/adapters')).body.history.tiny.every(({ adapter }) => adapter === null));
});
