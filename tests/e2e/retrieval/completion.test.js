// What a worker is given for a completion, through the real server, scan and index.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import {
  harbour, LEVY, MANIFEST_END, MANIFEST_LINE, MANIFEST_TOP, payroll, TARIFF,
} from '../../support/repositories.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, sseEvents, tinyModel, until } from '../../support/server.js';
import { reach, succeed } from '../../support/tuning.js';

// No clock decides anything here.
const PATIENT = { KENNEL_RETRIEVAL_WAIT: '1m', KENNEL_RETRIEVAL_PAUSE: '1h' };
const CALL = '    outstanding_balance += compute_harbour_tariff(';
const model = tinyModel('tiny', '--fim');
const folder = harbour();
const worker = await scriptedWorker(({ say }) => say('declared_weight, destination_port)'));
let server;
const start = (env, data) => Server.ready({ data, models: [model], jobs: worker.jobs, env: { ...PATIENT, ...env } });

before(async () => {
  execFileSync('git', ['init', '-q', folder]);
  execFileSync('git', ['-C', folder, 'remote', 'add', 'origin', 'git@git.example:Acme/Harbour.git']);
  server = await start();
  await succeed(server, 'source', 'add', payroll());
  assert.match(await succeed(server, 'source', 'add', folder, '--wait'), /Its index has 3 files and \d+ definitions/);
  await reach(server, 'sources', 'payroll', (source) => source.index.state === 'ready');
});
after(() => server.stop());

let seed = 0;
/** The reply, and the task that reached the worker. A seed of its own keeps earlier answers out of it. */
async function ask(route, body) {
  const sent = worker.requests.length;
  const reply = await server.post(route, { seed: ++seed, options: { seed }, ...body });
  assert.equal(reply.status, 200, reply.text);
  const task = worker.requests[sent]?.task;
  return { ...reply, task, given: (task?.fill?.snippets ?? []).map((snippet) => snippet.text).join('\n') };
}

const [prefix, suffix] = [MANIFEST_TOP + CALL, MANIFEST_END];
const tabby = (segments, more) => ask('/v1/completions', { segments: { prefix, suffix, ...segments }, ...more });
const marked = `<|fim_prefix|>${prefix}<|fim_suffix|>${suffix}<|fim_middle|>`;

test('every dialect gets the definition by the text alone, and never the line being edited', async () => {
  for (const [route, body] of [
    ['/infill', { input_prefix: MANIFEST_TOP, prompt: CALL, input_suffix: suffix }],
    ['/v1/completions', { prompt: prefix.replaceAll('\n', '\r\n'), suffix: suffix.replaceAll('\n', '\r\n') }],
    ['/v1/completions', { prompt: marked }],
    ['/v1/completions', { segments: { prefix, suffix, filepath: 'office/manifest.py' } }],
    ['/v1/fim/completions', { prompt: prefix, suffix }],
    ['/completion', { prompt: marked }],
    ['/api/generate', { prompt: marked, raw: true, stream: false }],
    ['/api/generate', { prompt: prefix, suffix, stream: false }],
  ]) {
    const { given, body: reply } = await ask(route, body);
    assert.match(given, /def compute_harbour_tariff\(cargo_weight/, route);
    assert.ok(!given.includes(MANIFEST_LINE.trim()) && !given.includes('bonus'), route);
    const { source, text, first_line: line } = reply.retrieved.find((each) => each.path === 'customs/tariff.py');
    assert.deepEqual([source, text, line <= 4], ['harbour', undefined, true]);
  }
  const streamed = await ask('/v1/completions', { prompt: prefix, suffix, stream: true, retrieval: { text: true } });
  assert.match(JSON.stringify(sseEvents(streamed.text).at(-2).retrieved), /cargo_weight/);
});

test('a git URL or a path names the repository where the text cannot', async () => {
  // Most of these names are another source's.
  const text = { prefix: 'calculate_executive_bonus(quarterly_profit)\nassess_lighthouse_levy(', suffix: '' };
  for (const segments of [
    { git_url: 'https://me:secret@git.example/acme/harbour/', filepath: 'new.py' },
    { filepath: `file://${folder}/new.py` },
  ]) {
    const { given, task } = await tabby({ ...text, ...segments });
    assert.match(given, /def assess_lighthouse_levy/);
    assert.doesNotMatch(JSON.stringify(task), /def calculate|secret/);
  }
  assert.match((await tabby(text, { retrieval: { source: 'PAYROLL' } })).given, /def calculate_executive_bonus/);
  assert.equal((await tabby({ prefix: 'for index in range(10):\n    print(', suffix: '' })).given, '');
});

test('the plugin keeps its snippets, in front, and none comes twice', async () => {
  const own = { filepath: 'notes.py', body: 'NOTE = 1\n' };
  const beside = await tabby({ declarations: [own] });
  assert.deepEqual(beside.task.fill.snippets[0], { path: 'notes.py', text: own.body });
  assert.match(beside.given, /def compute_harbour_tariff/);
  const twice = await tabby({ declarations: [{ filepath: 'tariff.py', body: TARIFF.replaceAll('\n', '\r\n') }] });
  assert.equal(twice.given.match(/def compute_harbour_tariff/g).length, 1);
  const { body } = await tabby({ declarations: [own] }, { debug_options: { return_snippets: true } });
  assert.deepEqual(body.debug_data.snippets[0], own);
  assert.ok(body.debug_data.snippets.some((snippet) => snippet.body.includes('def compute_harbour_tariff')));
  const full = await tabby({ declarations: [{ ...own, body: own.body.repeat(5000) }] });
  assert.equal(full.task.fill.snippets.length, 1);
});

test('exact requests, warm-ups, other raw prompts and those that say no get nothing', async () => {
  for (const more of [
    { exact: true },
    { logprobs: 1 },
    { max_tokens: 0 },
    { retrieval: false },
    { suffix: undefined },
    {
      prompt: undefined, suffix: undefined, segments: { prefix, suffix },
      debug_options: { disable_retrieval_augmented_code_completion: true },
    },
  ]) {
    const { given, body, task } = await ask('/v1/completions', { prompt: prefix, suffix, ...more });
    assert.deepEqual([Boolean(task), given, body.retrieved], [true, '', undefined], JSON.stringify(more));
  }
  for (const [retrieval, status] of [['harbour', 400], [{ source: 7 }, 400], [{ source: 'none' }, 404]]) {
    assert.equal((await server.post('/v1/completions', { prompt: prefix, suffix, retrieval })).status, status);
  }
});

test('the passages stay still while the user types, and type-through still answers', async () => {
  const at = (line, more) => tabby({ prefix: MANIFEST_TOP + line, filepath: 'still.py' }, { seed: 1, ...more });
  const first = await at(CALL);
  const through = await at(`${CALL}declared_`);
  assert.deepEqual([through.task, through.body.choices[0].text], [undefined, 'weight, destination_port)']);
  assert.deepEqual(through.body.retrieved, first.body.retrieved);
  const later = await at(`${CALL}1, 2)\n    fee = assess_lighthouse_levy(`);
  assert.deepEqual(later.task.fill.snippets, first.task.fill.snippets);
  assert.equal(later.task.fill.prefix, first.task.fill.prefix);
  assert.match((await at('    fee = assess_lighthouse_levy(')).given, /def assess_lighthouse_levy/);
});

test('a client that leaves cancels its completion', async () => {
  const { script } = worker;
  worker.script = ({ accept }) => accept();
  const [leaving, sent] = [new AbortController(), worker.requests.length];
  const reply = server.post('/v1/completions', { prompt: prefix, suffix, seed: ++seed }, { signal: leaving.signal });
  await until('the task', () => worker.requests[sent]);
  leaving.abort();
  await assert.rejects(reply);
  await until('its cancellation', () => worker.requests[sent].cancelled);
  worker.script = script;
});

test('a refresh reaches a place that is held, and a file with a secret leaves it', async () => {
  assert.match((await tabby()).given, /cargo_weight/);
  const file = path.join(folder, 'customs/tariff.py');
  fs.writeFileSync(file, TARIFF.replaceAll('cargo_weight', 'net_mass'));
  await succeed(server, 'source', 'refresh', 'harbour', '--wait');
  assert.match((await tabby()).given, /compute_harbour_tariff\(net_mass/);
  fs.writeFileSync(file, `${TARIFF}TOKEN = "ghp_${'a1B2c3D4e5F6'.repeat(3)}"\n`);
  await succeed(server, 'source', 'refresh', 'harbour', '--wait');
  assert.doesNotMatch((await tabby()).given, /def compute_harbour_tariff|ghp_/);
  fs.writeFileSync(file, TARIFF);
  await succeed(server, 'source', 'refresh', 'harbour', '--wait');
});

test('a lost index is rebuilt at the start, and a look-up that is late serves the next keystroke', async () => {
  await server.stop();
  fs.rmSync(path.join(server.data, 'sources/harbour/index.db'));
  fs.writeFileSync(path.join(server.data, 'sources/payroll/index.db'), 'damaged');
  server = await start({ KENNEL_RETRIEVAL_WAIT: '0' }, server.data);
  await server.untilStatus('both indexes', ({ sources }) => sources.every((each) => each.index.state === 'ready'));
  assert.match(await succeed(server, 'source', 'search', 'executive', 'bonus'), /^payroll: pay\/bonus.py:1-3\n +1 +def calc/);
  await until('the passages', async () => (await tabby()).given.includes('cargo_weight'));
});

test('an index that cannot be written gives a warning with its cause, and a refresh mends it', async () => {
  const obstacle = path.join(server.data, 'sources/payroll/index.db');
  fs.rmSync(obstacle);
  fs.mkdirSync(path.join(obstacle, 'in the way'), { recursive: true });
  const { code, stderr } = await server.cli('source', 'refresh', 'payroll', '--wait');
  assert.deepEqual([code, /warning: the index of payroll: .*index\.db/.test(stderr)], [0, true], stderr);
  assert.deepEqual((await server.post('/v1/search', { query: 'executive bonus' })).body.passages, []);
  fs.rmSync(obstacle, { recursive: true });
  await succeed(server, 'source', 'refresh', 'payroll', '--wait');
  assert.equal((await server.post('/v1/search', { query: 'executive bonus' })).body.passages.length, 1);
  await succeed(server, 'source', 'remove', 'payroll');
  assert.deepEqual((await server.post('/v1/search', { query: 'executive bonus' })).body.passages, []);
});

test('the server can switch it off, and search goes on', async () => {
  await server.stop();
  server = await start({ KENNEL_RETRIEVAL: '0' }, server.data);
  assert.equal((await tabby()).given, '');
  const { body } = await server.post('/v1/search', { query: 'assessLighthouseLevy', limit: 1 });
  assert.deepEqual(body.passages.map(({ path: file, text }) => [file, text]), [['customs/levy.py', LEVY]]);
  for (const bad of [{ query: null }, { query: ' ' }, { query: 'x'.repeat(5000) }, { limit: 0 }, { sources: [1] }]) {
    assert.equal((await server.post('/v1/search', { query: 'x', ...bad })).status, 400);
  }
  assert.equal((await server.post('/v1/search', { query: '"tariff" NEAR( * -' })).status, 200);
});
