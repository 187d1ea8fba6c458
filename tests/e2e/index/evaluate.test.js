// `kennel eval`, from the command line and the browser to a real worker.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { assertAccessible, launchBrowser, logIn, newPage, press, submit, visit } from '../../support/browser.js';
import { writeTree } from '../../support/corpus.js';
import { importAdapter, loraFile } from '../../support/lora.js';
import { Server, tinyModel } from '../../support/server.js';
import { houseStyle, reach, succeed } from '../../support/tuning.js';

const OPTIONS = { args: ['--threads', '1'], models: [tinyModel('tiny', '--fim')] };
const SHORT = ['--lines', '12', '--context-bytes', '100'];
let server;

const evaluate = async (...args) => JSON.parse(await succeed(server, 'eval', ...args, ...SHORT, '--json')).result;
const contestants = ({ entries }) => entries.map(({ model, retrieval }) => `${model} ${retrieval}`);

before(async () => {
  server = await Server.ready(OPTIONS);
  const part = (seed) => [`part_${seed}.py`, houseStyle(seed).replaceAll('zorblax.fetch', 'fetch_from_depot')];
  const parts = Object.fromEntries(Array.from({ length: 30 }, (_, seed) => part(seed)));
  const depot = 'def fetch_from_depot(key):\n    return open(key).read()\n';
  await succeed(server, 'source', 'add', writeTree({ ...parts, 'depot.py': depot }), '--name', 'shop', '--wait');
});
after(() => server.stop());

test('a model is scored with and without retrieval, which finds what the lines need', async () => {
  const result = await evaluate('shop');
  assert.deepEqual(contestants(result), ['tiny:base false', 'tiny:base true']);
  assert.equal(result.files_from, 'all');
  const { all, cross_file: crossFile, other } = result.groups;
  assert.deepEqual([all.lines, crossFile.lines + other.lines], [12, 12]);
  const [without, retrieving] = result.entries;
  assert.deepEqual(retrieving.definitions, { needed: crossFile.lines, retrieved: crossFile.lines });
  assert.notEqual(retrieving.all.loss.mean, without.all.loss.mean, 'the passages reach the model');
  const { mean, low, high, change } = retrieving.all.loss;
  assert.ok(low < mean && mean < high);
  assert.ok(Math.abs(change.mean - (mean - without.all.loss.mean)) < 1e-6);
  assert.ok(without.latency_ms.p50 > 0 && without.latency_ms.p50 <= without.latency_ms.p95);
  assert.equal(result.examples[0].suggestions.length, 2);
});

test('a line is never scored with its own file among the passages', async () => {
  const line = { model: 'tiny', source: 'shop', prefix: 'def fetch_from_depot(key):\n    ', line: 'return' };
  const paths = async (path) => {
    const reply = await server.post('/infengine-v1/score-line', { ...line, path }, { key: server.token('worker') });
    assert.equal(reply.status, 200, reply.text);
    return (reply.body.retrieved ?? []).map((passage) => passage.path);
  };
  assert.ok((await paths('new.py')).includes('depot.py'));
  assert.ok(!(await paths('depot.py')).includes('depot.py'));
});

test('an adapter brings its model alone, and only held-out files are used', async () => {
  await importAdapter(server, 'tiny', 'ours', loraFile({ seed: 1 }));
  const result = await evaluate('shop', '--model', 'tiny:ours', '--retrieval', 'off', '--only', 'cross_file');
  assert.deepEqual(contestants(result), ['tiny:base false', 'tiny:ours false']);
  assert.deepEqual([result.files_from, Object.keys(result.groups)], ['held_out', ['all', 'cross_file']]);
  const { files } = (await server.admin('GET', '/sources/shop/files')).body;
  const heldOut = files.filter((file) => file.held_out).map((file) => file.path);
  assert.ok(result.examples.length > 0);
  for (const { path, expected } of result.examples) {
    assert.ok(heldOut.includes(path), path);
    assert.match(expected, /fetch_from_depot/);
  }
});

test('an order that makes no sense is refused with what would', async () => {
  for (const [order, status, message] of [
    [{}, 400, /"source" must name/],
    [{ source: 'nope' }, 404, /sources here are shop/],
    [{ source: 'shop', models: ['tiny:nope'] }, 404, /nope/],
    [{ source: 'shop', models: [7] }, 400, /list of names/],
    [{ source: 'shop', models: Array(5).fill('tiny') }, 400, /up to 4 models/],
    [{ source: 'shop', retrieval: '--out' }, 400, /"both", "on" or "off"/],
    [{ source: 'shop', lines: 0 }, 400, /lines/],
  ]) {
    const reply = await server.admin('POST', '/evaluations', order);
    assert.equal(reply.status, status, reply.text);
    assert.match(reply.body.error.message, message);
  }
  await succeed(server, 'source', 'add', writeTree({ 'a.py': houseStyle(1) }), '--name', 'alone');
  const failed = await server.cli('eval', 'alone', '--only', 'cross_file');
  assert.equal(failed.code, 1);
  assert.match(failed.stderr, /no line of that kind/);
});

test('one that is under way can be removed, and results outlast a restart', async () => {
  const { name } = JSON.parse(await succeed(server, 'eval', 'shop', '--lines', '5000', '--no-wait', '--json'));
  await reach(server, 'evaluations', name, 'scoring');
  await succeed(server, 'evaluation', 'remove', name);
  const shown = await succeed(server, 'evaluation', 'show', 'eval-1');
  assert.match(shown, /tiny:base +on +\d+\.\d \(\d+\.\d to \d+\.\d\) +[+-]\d/);

  await server.stop();
  server = await Server.ready({ ...OPTIONS, data: server.data });
  assert.equal(await succeed(server, 'evaluation', 'show', 'eval-1'), shown);
  const listed = JSON.parse(await succeed(server, 'evaluation', 'list', '--json'));
  assert.deepEqual(listed.map((each) => each.state), ['done', 'done', 'failed']);
});

test('the page starts one, and shows the comparison', async (context) => {
  const browser = await launchBrowser();
  context.after(() => browser.close());
  const page = await newPage(browser);
  await logIn(page, server);
  await visit(page, 'Evaluate');
  await page.getByRole('link', { name: 'eval-1' }).waitFor();
  await press(page, 'Evaluate');
  await page.getByLabel('Lines').fill('6');
  await submit(page, 'Start');
  await page.getByText('tiny:base with retrieval').first().waitFor({ timeout: 300_000 });
  await page.getByText('The real line').first().waitFor();
  await assertAccessible(page, 'the comparison');
  assert.deepEqual(page.errors, []);
});

test('one that is asked for while its source is being added waits for the index', async () => {
  const location = writeTree({ 'a.py': houseStyle(41), 'b.py': houseStyle(42) });
  const { body: { name: source } } = await server.admin('POST', '/sources', { location, name: 'fresh' });
  const { body: { name } } = await server.admin('POST', '/evaluations', { source, lines: 3, context_bytes: 100 });
  await reach(server, 'evaluations', name, 'done');
});
