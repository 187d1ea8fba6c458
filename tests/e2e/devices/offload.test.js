// Real offload through ggml's Vulkan back end, on Mesa's software driver.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { Server, bin, run, tempDir, tinyModel } from '../../support/server.js';

const MIB = 2 ** 20;
const LAYERS = 8;
const driver = '/usr/share/vulkan/icd.d/lvp_icd.x86_64.json';
const skip = !process.env.CI && !fs.existsSync(driver) && 'needs lavapipe: mesa-vulkan-drivers';
// LLVM takes minutes to compile the fused shaders, and seconds for the plain ones.
const env = { VK_DRIVER_FILES: driver, GGML_VK_VISIBLE_DEVICES: '0', GGML_VK_DISABLE_FUSION: '1' };
// The driver never frees a few bytes of each shader.
const knownLeaks = path.join(tempDir(), 'leaks');
fs.writeFileSync(knownLeaks, 'leak:libvulkan_lvp.so\n');
env.LSAN_OPTIONS = `suppressions=${knownLeaks}`;
const model = tinyModel('tiny', '--layers', `${LAYERS}`, '--width', '256', '--context', '64', '--type', 'f16');

/** A job that reports the real devices, but for the GPU's free memory. */
async function devicesWith(freeBytes) {
  const report = JSON.parse((await run(bin('kennel-devices'), [], { env })).stdout);
  Object.assign(report.devices[1], { total_bytes: freeBytes, free_bytes: freeBytes });
  const file = path.join(tempDir(), 'devices.json');
  fs.writeFileSync(file, JSON.stringify(report));
  const publish = 'cp "$1" "$2.new" && mv "$2.new" "$2"';
  return { command_line: ['sh', '-c', publish, 'sh', file, '%DATA%/run/devices.json'], policy: 'single_shot' };
}

/** The model's status, and the log-probability of each token of a fixed text. */
async function serve(options) {
  const infer = { unfinished: true, command_line: ['%BIN%/kennel-infer'], policy: 'always_on', stall_timeout: 600 };
  const server = await Server.start({ models: [model], env: options.env, jobs: { infer, ...options.jobs } });
  try {
    await server.untilReady(600_000);
    const request = { prompt: 'def add(a, b): return a + b', echo: true, logprobs: 0, max_tokens: 1, temperature: 0 };
    const { body, text } = await server.post('/v1/completions', request);
    assert.ok(body.choices, text);
    return { ...(await server.status()).models[0], logprobs: body.choices[0].logprobs.token_logprobs.slice(1, -1) };
  } finally {
    await server.stop();
  }
}

let reference;
async function assertComputesAsTheCpu({ logprobs }) {
  reference ??= await serve({ env: { VK_DRIVER_FILES: driver } });
  assert.match(reference.device, /^CPU/, 'lavapipe was used unasked');
  assert.ok(logprobs.length > 10);
  const errors = logprobs.map((value, i) => Math.abs(value - reference.logprobs[i]) / (1 + Math.abs(value)));
  assert.ok(Math.max(...errors) < 0.1, `${logprobs} against ${reference.logprobs}`);
}

test('a model that fits runs wholly on the GPU', { skip }, async () => {
  const served = await serve({ env });
  assert.match(served.device, /^llvmpipe[^+]*$/);
  assert.equal(served.plan.settings.gpu_layers, LAYERS + 1);
  await assertComputesAsTheCpu(served);
});

test('a model that does not fit runs partly on it, and says so', { skip }, async () => {
  const served = await serve({ env, jobs: { devices: await devicesWith(521 * MIB) } });
  const layers = served.plan.settings.gpu_layers;
  assert.ok(layers > 1 && layers <= LAYERS, `${layers} layers`);
  assert.match(served.device, /^llvmpipe.* \+ CPU/);
  assert.match(served.notes.join(' '), new RegExp(`${LAYERS + 1 - layers} of ${LAYERS} layers run on the CPU`));
  await assertComputesAsTheCpu(served);
});
