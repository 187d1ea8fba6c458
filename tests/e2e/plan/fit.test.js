import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { fakeGpu, fakeGpus } from '../../support/fake-gpus.js';
import { bin, run, tempDir, tinyModel } from '../../support/server.js';

const data = tempDir();
const noGpus = fakeGpus([]).env;
const kennel = (args, env = noGpus) => run(bin('kennel'), [...args, '--data', data], { env });
const fit = async (args, env) => JSON.parse((await kennel(['model', 'fit', '--json', ...args], env)).stdout);

test('a local file is measured, and its plan printed part by part', async () => {
  const file = tinyModel('mon modèle', '--layers', '4');
  const { settings, devices: [cpu], ...plan } = await fit([file, '--context', '2048']);
  assert.deepEqual([plan.fits, plan.estimated, plan.largest_context, settings.context], [true, false, 8192, 2048]);
  assert.equal(cpu.kv_cache_bytes, 2 * 4 * settings.cache_tokens * 32 * 2);
  assert.ok(cpu.weights_bytes < fs.statSync(file).size && cpu.weights_bytes > fs.statSync(file).size - 16384);

  const { code, stdout } = await kennel(['model', 'fit', file]);
  assert.equal(code, 0);
  assert.match(stdout, /fits\.\n\nDEVICE +WEIGHTS +KV CACHE +COMPUTE +LOGITS[^]*largest context that fits is 8192/);
  assert.deepEqual(fs.readdirSync(data), []);
});

test('a pulled model is found by its name', async () => {
  const own = tempDir();
  const file = tinyModel('e', '--arch', 'bert', '--context', '512');
  await run(bin('kennel'), ['model', 'pull', file, '--name', 'embedder', '--data', own]);
  const { stdout } = await run(bin('kennel'), ['model', 'fit', 'embedder', '--json', '--data', own]);
  const { settings } = JSON.parse(stdout);
  assert.deepEqual([settings.embedding, settings.micro_batch], [true, 512]);
});

test('what cannot fit is refused with the figures, and the context that it suggests fits', async () => {
  const args = ['smollm2:135m', '--memory', '215M'];
  const { code, stderr } = await kennel(['model', 'fit', ...args, '--context', '8192']);
  assert.equal(code, 1);
  const [, largest] = stderr.match(/needs \d+ MiB on the CPU, where --memory leaves 215 MiB; the largest that fits is (\d+)/);
  assert.equal((await fit([...args, '--context', largest])).fits, true);
});

test('with no operand it sorts the catalogue into what fits and what needs more', async () => {
  const { stdout } = await kennel(['model', 'fit', '--memory', '400M']);
  assert.match(stdout, /^smollm2:135m +with lower settings +\d+/m);
  assert.match(stdout, /^qwen2\.5-coder:7b +needs [\d.]+ GiB more/m);
});

test('GPUs are chosen, or named by index and UUID', async () => {
  const { env } = fakeGpus([fakeGpu('a', 1500), fakeGpu('b', 8000), fakeGpu('c', 1500)]);
  const on = async (...args) => (await fit(['qwen2.5-coder:0.5b', ...args], env)).settings.gpus;
  assert.deepEqual(await on(), ['GPU-b']);
  assert.deepEqual(await on('--gpus', '2,GPU-a'), ['GPU-c', 'GPU-a']);
  assert.deepEqual(await on('--gpus', 'cpu'), []);
});

test('bad input is refused by name', async () => {
  const cut = tinyModel();
  fs.truncateSync(cut, 20000);
  for (const [args, reason] of [
    [[cut], /tiny\.gguf/],
    [['someone/unknown'], /kennel model pull someone\/unknown/],
    [['smollm2:135m', '--gpus', '7'], /no usable GPU 7/],
    [['smollm2:135m', '--context', '1'], /--context/],
    [['smollm2:135m', '--role', 'poet'], /poet/],
  ]) {
    const { code, stderr } = await kennel(['model', 'fit', ...args]);
    assert.equal(code, 1);
    assert.match(stderr, reason);
  }
});
