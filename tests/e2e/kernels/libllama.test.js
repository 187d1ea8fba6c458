// The kernels inside libllama: whole models, against ggml's own CPU back end.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';

import { smolLm2 } from '../../support/hub-models.js';
import { run, tinyModel, tool } from '../../support/server.js';

const flags = fs.readFileSync('/proc/cpuinfo', 'utf8');
const sets = Object.entries({ avx2: 'AVX2', avx512: 'AVX-512' }).filter(([setting]) =>
  flags.includes(setting === 'avx2' ? ' avx2' : ' avx512_vnni'),
);
const skip = sets.length === 0 && 'this CPU has no AVX2';

async function probe(kernels, args, env = {}) {
  const { code, stdout, stderr } = await run(tool('kernel_probe'), args, { env: { KENNEL_KERNELS: kernels, ...env } });
  assert.equal(code, 0, stderr);
  return args[0] === 'placement' ? stdout : JSON.parse(stdout);
}

/** The error's length is a small share of the expected values' spread. NaN fails. */
function assertClose(actual, expected, share) {
  const mean = expected.reduce((sum, value) => sum + value) / expected.length;
  const error = Math.hypot(...expected.map((value, i) => value - actual[i]));
  const spread = Math.hypot(...expected.map((value) => value - mean));
  assert.ok(error < share * spread, `the error is ${error / spread} of the spread`);
}

async function assertSameOutputs(model, share, env) {
  const expected = await probe('off', ['outputs', model], env);
  assert.equal(expected.kernels, '');
  for (const [setting, name] of sets) {
    const actual = await probe(setting, ['outputs', model], env);
    assert.equal(actual.kernels, name);
    assertClose(actual.prompt, expected.prompt, share);
    assertClose(actual.steps, expected.steps, share);
  }
}

/**
 * Each node of the graphs that a new context plans, for a full batch and for a step, with its back end.
 * The log cuts names to five letters.
 */
async function placement(kernels, args, env) {
  const log = await probe(kernels, ['placement', ...args], env);
  const nodes = [...log.matchAll(/^node # *(\d+) \( *(\w+)\): +(.*?) \(.*?\) \[ *(\w+)/gm)];
  assert.ok(nodes.length > 20, log);
  return nodes.map(([, index, op, name, backend]) => ({ node: `${index} ${op} ${name}`, op, backend }));
}

async function assertAllOurs(model, env) {
  const elsewhere = (await placement('avx2', [model], env)).filter(({ backend }) => backend !== 'Kenne');
  assert.deepEqual(elsewhere, []);
}

for (const options of ['llama', 'qwen2', 'qwen3', 'granite', 'bert', 'llama --experts 4']) {
  test(`${options} runs wholly on our kernels, with ggml's results`, { skip }, async () => {
    const model = tinyModel('model', '--width', '128', '--type', 'f16', '--arch', ...options.split(' '));
    await assertAllOurs(model);
    await assertSameOutputs(model, 0.01);
  });
}

test('so do quantized weights with a quantized KV cache', { skip }, async () => {
  const model = tinyModel('model', '--width', '128');
  // Both sides round their activations, and on AVX2 ours have half a bit less.
  for (const [type, share] of Object.entries({ q8_0: 0.065, q4_0: 0.2 })) {
    await assertAllOurs(model, { PROBE_CACHE_TYPE: type });
    await assertSameOutputs(model, share, { PROBE_CACHE_TYPE: type });
  }
});

test('a trained model gives close results', { skip: skip || smolLm2().skip }, async () => {
  await assertSameOutputs(smolLm2().path, 0.1);
});

test('either callback stops a batch, and the next is unharmed', { skip }, async () => {
  const model = tinyModel('model', '--width', '256', '--layers', '8');
  const { between_ops: betweenOps, abort, ...after } = await probe('avx2', ['stops', model]);
  const aborted = 2;
  assert.deepEqual([betweenOps, abort], [aborted, aborted]);
  assert.deepEqual(after, await probe('avx2', ['outputs', model]));
});

// Lavapipe, Mesa's Vulkan on the CPU, is the GPU. It is too slow to run the graphs, so they are only planned.
const lavapipe = '/usr/share/vulkan/icd.d/lvp_icd.x86_64.json';
const noGpu = skip || (!fs.existsSync(lavapipe) && 'lavapipe is not installed');

test('a GPU keeps its products and attention, with any share of the layers', { skip: noGpu }, async () => {
  const model = tinyModel('model', '--layers', '4');
  // The driver never frees some of what it allocates.
  const env = { VK_ICD_FILENAMES: lavapipe, GGML_VK_VISIBLE_DEVICES: '0', ASAN_OPTIONS: 'detect_leaks=0' };
  const isHeavy = ({ op }) => op === 'MUL_MAT' || op.startsWith('FLASH');
  for (const layers of ['0', '3', '99']) {
    const before = (await placement('off', [model, layers], env)).filter(isHeavy);
    const after = (await placement('avx2', [model, layers], env)).filter(isHeavy);
    assert.ok(before.some(({ backend }) => backend === 'Vulka'));
    assert.deepEqual(
      after,
      before.map((node) => (node.backend === 'CPU' ? { ...node, backend: 'Kenne' } : node)),
    );
  }
});
