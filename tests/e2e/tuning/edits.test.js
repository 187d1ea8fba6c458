// Learning a team's edits from its history, and training again as the code changes.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { readCorpus, writeTree } from '../../support/corpus.js';
import { Server, tempDir, tinyModel, until } from '../../support/server.js';
import { codeBase, houseStyle, reach, startRun, succeed } from '../../support/tuning.js';

const N_COMMITS = 20;
const TOKEN = 'd41f6c0e9b7a35c8e2f1904ab6d7c358';
const folder = codeBase('shop', N_COMMITS);
const author = ['-c', 'user.name=t', '-c', 'user.email=t@example.com'];
const git = (...args) => execFileSync('git', ['-C', folder, ...author, ...args]);
function commit(files) {
  writeTree(files, folder);
  git('add', '.');
  git('commit', '-qm', 'change');
}
const calls = (name, seed) => [0, 1, 2, 3, 4].map((i) => `${name}(${seed}, ${i})\na\nb\nc\nd\ne\nf\n`).join('');

let server;
before(async () => {
  git('init', '-q');
  commit({ 'key.py': `${calls('old', 98)}api_token = "${TOKEN}"\n`, 'hidden.py': calls('old', 99) });
  commit({ 'key.py': calls('leaked', 98), 'hidden.py': calls('private', 99) });
  for (let i = 0; i < N_COMMITS; i++) commit({ [`use_${i}.py`]: houseStyle(100 + i) + calls('old', i) });
  for (let i = 0; i < N_COMMITS; i++) commit({ [`use_${i}.py`]: houseStyle(100 + i) + calls(`new${i}`, i) });
  server = await Server.ready({ models: [tinyModel('tiny', '--fim')], args: ['--threads', '1'] });
  await succeed(server, 'source', 'add', folder, '--exclude', 'hidden.py', '--wait');
});
after(() => server.stop());

const answeredBy = async (body) => (await server.post('/v1/completions', { max_tokens: 1, ...body })).body.model;
const runs = async () => (await server.status()).runs;

test('an edit adapter learns from earlier commits, is judged on later ones, and serves only edits', async () => {
  const output = await succeed(server, 'finetune', 'start', '--task', 'edit', '--name', 'edits', '--steps', '4',
    '--rank', '4', '--eval-lines', '12', '--threads', '1', '--wait');
  assert.match(output, /false alarms[^]*no edit[^]*the last replacement again[^]*not active/i);
  const { rivals: [still, repeat], tuned } = (await server.admin('GET', '/runs/edits')).body;
  assert.deepEqual([still.edits_right, still.false_alarms, tuned.edits_right], [0, 0, 0]);
  assert.ok(repeat.edits_right > 0.5);

  const file = path.join(server.data, 'adapters/edits/corpus');
  const [examples, files] = [fs.readFileSync(file, 'utf8'), readCorpus(file)];
  assert.match(examples, /edit_history[^]*<<<<<<< CURRENT[^]*>>>>>>> UPDATED/);
  assert.doesNotMatch(examples, new RegExp(`${TOKEN}|private|hidden`));
  assert.deepEqual([files['use_0.py'].held_out, files[`use_${N_COMMITS - 1}.py`].held_out], [false, true]);

  assert.match(await succeed(server, 'finetune', 'activate', 'edits'), /no adapter, and predicts edits with edits/);
  const prompt = '<[fim-suffix]>\n<[fim-prefix]><filename>a.py\n<<<<<<< CURRENT\nx\n=======\n<[fim-middle]>';
  assert.equal(await answeredBy({ prompt }), 'tiny:edits');
  assert.equal(await answeredBy({ prompt: 'x', suffix: '\n' }), 'tiny');
  const sweep = { file_path: 'a.py', file_contents: 'x\n', cursor_position: 1, use_bytes: true };
  assert.equal((await server.post('/backend/next_edit_autocomplete', sweep)).status, 200);
  await succeed(server, 'finetune', 'rollback');
  assert.equal(await answeredBy({ prompt }), 'tiny');
  await succeed(server, 'finetune', 'remove', 'edits');
});

test('a source with no history, or with too little to judge by, is said to be so', async () => {
  await succeed(server, 'source', 'add', codeBase('bare', 8), '--wait');
  const { stderr } = await server.cli('finetune', 'start', '--task=edit', '--source=bare', '--name=none', '--wait');
  assert.match(stderr, /gives 0 edits to train on.*needs 50/);
  await succeed(server, 'finetune', 'remove', 'none');
  const { doubt } = (await server.admin('POST', '/run-plan', { sources: ['bare'] })).body;
  assert.match(doubt, /too little to judge it by: about \d+ lines in 3 held-out files/);
});

test('a partial clone is named as the reason that its history cannot be read', async () => {
  const partial = path.join(tempDir(), 'partial');
  git('config', 'uploadpack.allowFilter', 'true');
  git('clone', '-q', '--filter=blob:none', `file://${folder}`, partial);
  await succeed(server, 'source', 'add', partial, '--wait');
  const { stderr } = await server.cli('finetune', 'start', '--task=edit', '--source=partial', '--name=part', '--wait');
  assert.match(stderr, /made with --filter[^]*by its URL/);
  await succeed(server, 'finetune', 'remove', 'part');
});

test('a schedule trains again only when the code has changed, until it is stopped', async () => {
  await startRun(server, {
    name: 'weekly', sources: ['shop'], steps: 1, learning_rate: 0, eval_lines: 2, every_ms: 1000,
  });
  const { renew_at_ms: first } = await reach(server, 'runs', 'weekly', 'done');
  await until('a turn to pass', async () => (await runs())[0].renew_at_ms > first);
  assert.equal((await runs()).length, 1);

  commit({ 'more.py': houseStyle(500) });
  const next = await until('the next run', async () => (await runs()).slice(1).find((run) => run.verdict));
  assert.deepEqual([next.every_ms, next.active, next.steps], [1000, false, 1]);
  assert.match(await succeed(server, 'finetune', 'stop', next.name), /will not be repeated/);
  assert.deepEqual((await runs()).filter((run) => run.every_ms), []);
});
