// An adapter trained on a made-up identifier, served and scored by kennel-eval.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { complete, filler } from '../../support/inference.js';
import { importAdapter, loraFile } from '../../support/lora.js';
import { bin, readJson, run, Server, tempDir, tinyModel } from '../../support/server.js';

const IDENTIFIER = 'zorblax';
let server;

function write(file, content) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
}

async function succeed(program, ...args) {
  const result = await run(bin(program), ['--data', server.data, ...args]);
  assert.equal(result.code, 0, result.stderr);
  return result.stdout;
}

const program = (seed) =>
  Array.from({ length: 30 }, (_, line) => `${IDENTIFIER}(${filler(seed * 1000 + line * 37, 3)})\n`).join('');

/** Scans 60 programs. Which of them are held out depends on the folder's name. */
async function addSource(name, folder) {
  const location = tempDir();
  for (let i = 1; i <= 60; i++) write(path.join(location, folder, `f${i}.py`), program(i));
  write(path.join(server.data, 'sources', name, 'source.json'), { format: 1, kind: 'folder', location });
  await succeed('kennel-sources', 'scan', name);
}

const compare = async (base, tuned, source = 'ours') =>
  JSON.parse(await succeed('kennel-eval', '--source', source, '--base', base, '--tuned', tuned, '--lines', '45'));

before(async () => {
  server = await Server.ready({ models: [tinyModel('tiny', '--fim')] });
  await addSource('ours', 'app');
  const folder = path.join(server.data, 'adapters/trained');
  const settings = { format: 1, model: 'tiny', sources: ['ours'], steps: 400, row_tokens: 128, rows_per_step: 1 };
  write(path.join(folder, 'settings.json'), { ...settings, learning_rate: 0.003, threads: 1 });
  await succeed('kennel-finetune', 'train', 'trained');
  // The server did not start this run, so its adapter is imported, and its other files put back around it.
  const kept = path.join(tempDir(), 'run');
  fs.renameSync(folder, kept);
  await importAdapter(server, 'tiny', 'trained', path.join(kept, 'adapter.gguf'));
  for (const name of ['corpus', 'settings.json']) fs.renameSync(path.join(kept, name), path.join(folder, name));
});
after(() => server.stop());

test('the identifier is produced with the adapter, and not without', async () => {
  const [prefix, suffix] = [program(99).slice(-52), `\n${program(98).slice(0, 26)}`];
  const suggest = async (model) => (await complete(server, prefix, { model, suffix })).text;
  assert.ok((await suggest('tiny:trained')).includes(IDENTIFIER), await suggest('tiny:trained'));
  assert.ok(!(await suggest('tiny')).includes(IDENTIFIER));
});

test('the trained adapter is refused for another model of the same shape', async () => {
  await server.admin('POST', '/models', { source: tinyModel('twin', '--fim', '--seed', '2') });
  await server.untilStatus('the twin', ({ models }) => models.find(({ name }) => name === 'twin')?.phase === 'serving');
  const file = path.join(server.data, 'adapters/trained/adapter.gguf');
  const reply = await server.admin('POST', '/adapters', { name: 'misplaced', model: 'twin', path: file });
  assert.match(reply.text, /trained on another model/);
});

test('a run\'s verdict is better, with figures and examples, and counts as nobody\'s usage', async () => {
  const usage = async () => (await server.call('/metrics', { key: server.token('metrics') })).text.match(/^kennel_requests.*/gm);
  const counted = await usage();
  assert.ok(counted);
  await succeed('kennel-eval', '--run', 'trained', '--lines', '45');
  const verdict = readJson(path.join(server.data, 'adapters/trained/verdict.json'));
  assert.deepEqual(
    [verdict.format, verdict.verdict, verdict.base.model, verdict.tuned.model, verdict.files_left_out],
    [1, 'better', 'tiny:base', 'tiny:trained', 0],
  );
  const { low, mean, high } = verdict.difference.loss;
  assert.ok(low <= mean && mean <= high && high < 0 && Math.abs(verdict.tuned.loss - verdict.base.loss - mean) < 1e-6);
  assert.ok(verdict.tuned.edit_similarity > verdict.base.edit_similarity && verdict.lines > 10 && verdict.lines <= 45);
  assert.equal(verdict.examples.length, 12);
  for (const example of verdict.examples) {
    const line = program(Number(/f(\d+)/.exec(example.path)[1])).split('\n')[example.line - 1];
    assert.equal(example.before.split('\n').at(-1) + example.expected, line);
  }
  const status = readJson(path.join(server.data, 'run/eval/trained.json'));
  assert.deepEqual([status.phase, status.progress, status.lines], ['done', 1, verdict.lines]);
  assert.deepEqual(await usage(), counted);
});

test('the loss of a line is what the same tokens score through the public API', async () => {
  const body = { model: 'tiny:trained', prefix: 'zorblax(x)\n', line: 'zorblax(q)', suffix: '\nzorblax(y)\n' };
  const { loss, tokens } = (await server.post('/infengine-v1/score-line', body, { key: server.token('worker') })).body;
  const prompt = `<|fim_prefix|>${body.prefix}<|fim_suffix|>${body.suffix}<|fim_middle|>${body.line}`;
  const echo = await complete(server, prompt, { model: body.model, echo: true, logprobs: 0, max_tokens: 0 });
  const expected = -echo.choices[0].logprobs.token_logprobs.slice(-body.line.length).reduce((a, b) => a + b);
  assert.equal(tokens, body.line.length);
  assert.ok(Math.abs(loss - expected) < 0.1, `${loss} is not ${expected}`);
  assert.equal((await server.post('/infengine-v1/score-line', body)).status, 401);
});

test('an adapter of zeros reads "no change", and a damaged one "worse"', async () => {
  await importAdapter(server, 'tiny', 'zeros', loraFile({ strength: 0 }));
  assert.equal((await compare('tiny', 'tiny:zeros')).verdict, 'no change');
  await importAdapter(server, 'tiny', 'damaged', loraFile({ strength: 1e30 }));
  assert.equal((await compare('tiny', 'tiny:damaged')).verdict, 'worse');
});

test('an adapter is not scored on its training files, under whatever name they come', async () => {
  await addSource('moved', 'elsewhere');
  const args = ['--data', server.data, '--source', 'moved', '--base', 'tiny', '--tuned', 'tiny:trained'];
  const result = await run(bin('kennel-eval'), args);
  if (result.code === 0) assert.ok(JSON.parse(result.stdout).files_left_out > 0);
  else assert.match(result.stderr, /an adapter was trained on/);
  assert.equal((await compare('tiny', 'twin', 'moved')).files_left_out, 0);
});

test('an unknown name fails with its cause in the status', async () => {
  const file = path.join(tempDir(), 'status.json');
  const args = ['--data', server.data, '--source', 'ours', '--base', 'tiny', '--tuned', 'tiny:nine', '--status', file];
  assert.equal((await run(bin('kennel-eval'), args)).code, 78);
  assert.deepEqual([readJson(file).phase, readJson(file).code], ['failed', 'model_not_found']);
});
