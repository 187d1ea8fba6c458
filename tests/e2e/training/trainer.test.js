// kennel-finetune by itself, on tiny models.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { folderSource, mapValues, modules, pythonModule, readCorpus, writeTree } from '../../support/corpus.js';
import { bin, readJson, run, sanitized, tempDir, testEnv, tinyModel, tool, until } from '../../support/server.js';
import { houseStyle } from '../../support/tuning.js';

const data = tempDir();
const addSource = (name, files) => folderSource(files, { data, name }).scan();
const addModel = (name, ...flags) =>
  run(bin('kennel-models'), ['--data', data, 'pull', tinyModel(name, ...flags), '--name', name]);

const seven = await addSource('seven', modules(7));
await addSource('many', modules(200));
await addModel('fim', '--arch', 'qwen2', '--fim', '--type', 'q8_0', '--layers', '2');

class Run {
  constructor(name, settings) {
    this.args = ['--data', data, 'train', name];
    this.file = (file) => path.join(data, 'adapters', name, file);
    this.status = () => readJson(path.join(data, 'run/finetune', `${name}.json`));
    const all = { model: 'fim', sources: ['seven'], steps: 40, row_tokens: 128, rank: 4, threads: 1, ...settings };
    writeTree({ 'settings.json': JSON.stringify(all) }, this.file(''));
  }

  async train() {
    const { code, stderr } = await run(bin('kennel-finetune'), this.args);
    return { code, stderr, status: this.status() };
  }

  /** The lines that have this key: "loss" for steps, and "exact" for checks. */
  history(key = 'loss') {
    const lines = fs.readFileSync(this.file('history.jsonl'), 'utf8').trim().split('\n').map(JSON.parse);
    return lines.filter((line) => key in line);
  }

  /** Trains until the status says that `step` is done, and then sends the signal. */
  async interrupt(step, signal) {
    const child = spawn(bin('kennel-finetune'), this.args, { env: testEnv(), stdio: 'ignore' });
    const exited = once(child, 'exit');
    await until(`step ${step}`, () => this.status()?.pid === child.pid && this.status().step >= step);
    child.kill(signal);
    return (await exited)[0];
  }
}

const mean = (steps) => steps.reduce((sum, { loss }) => sum + loss, 0) / steps.length;

test('Finetune: control: a run that was stopped, and then killed, ends as an unbroken one', async () => {
  const settings = { steps: 200, learning_rate: 0.01 };
  const [whole, broken] = [new Run('whole', settings), new Run('broken', settings)];
  assert.equal((await whole.train()).code, 0);
  assert.ok(mean(whole.history().slice(-10)) < 0.8 * mean(whole.history().slice(0, 5)));

  assert.equal(await broken.interrupt(10, 'SIGTERM'), 0);
  const stopped = broken.status();
  assert.equal(stopped.phase, 'stopped');
  assert.ok(stopped.eta_ms > 0 && !fs.existsSync(broken.file('adapter.gguf')));
  await broken.interrupt(stopped.step + 3, 'SIGKILL');
  const { stderr, status } = await broken.train();
  assert.ok(Number(stderr.match(/from step (\d+)/)[1]) >= stopped.step);
  assert.deepEqual([status.phase, status.step, status.progress], ['done', 200, 1]);
  assert.deepEqual(broken.history().map(({ loss }) => loss), whole.history().map(({ loss }) => loss));
  assert.ok(fs.readFileSync(broken.file('adapter.gguf')).equals(fs.readFileSync(whole.file('adapter.gguf'))));
});

test('the adapter is that of the best check, and time that brings nothing is not used', async () => {
  await addSource('shop', Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`${i}.py`, houseStyle(i)])));
  await addModel('learner', '--fim', '--any-token');
  const settings = { model: 'learner', sources: ['shop'], row_tokens: 256, rank: 16, learning_rate: 0.01 };
  const long = new Run('long', { ...settings, steps: 200 });
  const { status } = await long.train();
  const checks = long.history('exact');
  const peak = Math.max(...checks.map(({ exact }) => exact));
  assert.ok(checks.length > 3 && peak > checks[0].exact, JSON.stringify(checks));
  assert.equal(status.best_step, checks.findLast(({ exact }) => exact >= peak - 0.015).step);

  const idle = new Run('idle', { ...settings, steps: 0, minutes: 600, learning_rate: 0 });
  assert.equal((await idle.train()).status.phase, 'done');
  assert.equal(idle.history('exact').length, 4);
});

test('rows in a batch learn as they do one at a time', async () => {
  const runs = [1, 4].map((batch_rows) => new Run(`batch-${batch_rows}`, { steps: 8, rows_per_step: 4, batch_rows }));
  for (const each of runs) assert.equal((await each.train()).code, 0);
  const [single, batched] = runs.map((each) => each.history().map(({ loss }) => loss));
  assert.equal(batched.length, 8);
  batched.forEach((loss, i) => assert.ok(Math.abs(loss - single[i]) < 0.01, `${batched} against ${single}`));
});

test('a split model gives the adapter that the whole one does', async () => {
  const folder = tempDir();
  const parts = [1, 2].map((number) => path.join(folder, `halves-0000${number}-of-00002.gguf`));
  await run(tool('split_model'), [readJson(path.join(data, 'models/fim/card.json')).path, ...parts]);
  // A model's name is in its adapter, so this one's is as long as the other's.
  await run(bin('kennel-models'), ['--data', data, 'pull', parts[0], '--name', 'two']);
  const adapterOf = async (model) => {
    const training = new Run(`parts-${model}`, { model, steps: 2 });
    assert.equal((await training.train()).code, 0);
    return fs.readFileSync(training.file('adapter.gguf'), 'latin1');
  };
  assert.ok((await adapterOf('two')).replace('two', 'fim') === await adapterOf('fim'));
});

test('a damaged checkpoint is refused', async () => {
  const damaged = new Run('damaged', { steps: 1_000_000 });
  await damaged.interrupt(1, 'SIGTERM');
  const bytes = fs.readFileSync(damaged.file('checkpoint'));
  bytes[bytes.length >> 1] ^= 1;
  fs.writeFileSync(damaged.file('checkpoint'), bytes);
  const { code, status } = await damaged.train();
  assert.deepEqual([code, status.cause, status.remedy], [78, 'the run\'s checkpoint is damaged', 'start a new run']);
});

test('Finetune: data: training uses the files that the scan counted, and refuses too few', async () => {
  const { status } = await new Run('counted', { steps: 1 }).train();
  const { train_files, held_out_files } = seven.status.summary;
  assert.deepEqual([status.train_files, status.held_out_files], [train_files, held_out_files]);
  assert.equal(train_files + held_out_files, 7);
  await addSource('few', modules(1));
  const refused = await new Run('few', { sources: ['few'], gpu: 'absent' }).train();
  assert.equal(refused.code, 78);
  assert.match(refused.status.cause, /too little data: 1 files/);
});

test('held-out files have no effect on the adapter', async () => {
  const changed = mapValues(seven.files, (file) => (file.held_out ? pythonModule(99, 30) : file.text));
  await addSource('changed', changed);
  const runs = ['seven', 'changed'].map((source) => new Run(`on-${source}`, { sources: [source], steps: 20 }));
  for (const each of runs) await each.train();
  assert.ok(fs.readFileSync(runs[0].file('adapter.gguf')).equals(fs.readFileSync(runs[1].file('adapter.gguf'))));
});

test('a file that two sources have is used once', async () => {
  await addSource('with-copies', { 'copy.py': `${pythonModule(1, 20)}# copied\n`, 'own.py': pythonModule(50) });
  const both = new Run('both', { sources: ['with-copies', 'seven'], steps: 1 });
  await both.train();
  assert.deepEqual(Object.keys(readCorpus(both.file('corpus'))), [...Object.keys(modules(7)), 'own.py']);
});

test('a model without markers trains on plain text, for the time that it is given', async () => {
  await addModel('plain', '--arch', 'llama', '--type', 'f16', '--layers', '2');
  const timed = new Run('timed', { model: 'plain', sources: ['many'], steps: 0, minutes: 0.005, checkpointing: true });
  const { status } = await timed.train();
  assert.equal(status.phase, 'done');
  assert.ok(status.elapsed_ms >= 300);
  assert.deepEqual(timed.history().slice(0, -1).filter((step) => step.elapsed_ms >= 300), []);
});

test('rows of little more than one line still train', async () => {
  const longLines = (text) => text.replace(/.+/g, (line) => `${line}  # ${line}`);
  await addSource('wide', mapValues(modules(3), longLines));
  assert.equal((await new Run('wide', { sources: ['wide'], steps: 20 }).train()).status.phase, 'done');
});

test('another architecture is refused', async () => {
  await addModel('bert', '--arch', 'bert');
  assert.match((await new Run('bert', { model: 'bert' }).train()).status.remedy, /llama, qwen2, qwen3 or granite/);
});

const skip = sanitized && 'ASan cannot run under RLIMIT_AS';

test('Finetune: OOM: a lack of memory is reported as such', { skip }, async () => {
  await addModel('deep', '--fim', '--layers', '24');
  const large = new Run('large', { model: 'deep', row_tokens: 4096 });
  const { code, stderr } = await run('prlimit', [`--as=${1500 * 2 ** 20}`, bin('kennel-finetune'), ...large.args]);
  assert.deepEqual([code, large.status().phase], [78, 'out of memory']);
  assert.match(stderr, /^out of memory: .*4096 tokens; the run needs about .* GiB/m);
});

test('what was excluded after the last scan that ended is not trained on', async () => {
  const source = folderSource(modules(9), { data, name: 'nine' });
  await source.scan();
  const later = { overrides: [{ pattern: 'm1.py', action: 'exclude' }], exclusions: ['m[23].py', '!m3.py'] };
  source.write({ 'source.json': JSON.stringify({ ...source.settings, ...later }) });
  const narrowed = new Run('narrowed', { sources: ['nine'], steps: 1 });
  assert.equal((await narrowed.train()).code, 0);
  assert.deepEqual(Object.keys(readCorpus(narrowed.file('corpus'))), [0, 3, 4, 5, 6, 7, 8].map((i) => `m${i}.py`));
});
