// Real offload, through the Vulkan back end on Mesa's software driver.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, test } from 'node:test';
import { complete, filler, serve, workerPid } from '../../support/inference.js';
import { lavapipeEnv as env, withoutLavapipe as skip } from '../../support/lavapipe.js';
import { tinyModel } from '../../support/server.js';

const model = tinyModel('experts', '--type', 'f32', '--experts', '4');
const settings = { context: 256, cache_tokens: 256, micro_batch: 32, host_cache_bytes: 1 << 20, parallel: 1 };
let onCpu;

before(async () => {
  onCpu = await serve(null, model, settings, env);
});
after(() => onCpu.stop());

const hasDriver = async (server) => fs.readFileSync(`/proc/${await workerPid(server)}/maps`, 'utf8').includes('_lvp');

async function scores(server, seed) {
  const reply = await complete(server, filler(seed, 60), { max_tokens: 1, logprobs: 0 });
  return { cached: reply.cached_tokens, logprob: reply.choices[0].logprobs.token_logprobs[0] };
}

test('a worker that is given no GPU opens no driver', async () => {
  assert.equal(await hasDriver(onCpu), false);
});

const placements = {
  'every layer': [{ gpu_layers: 3 }, /^llvmpipe[^+]*$/],
  'all but the experts': [{ gpu_layers: 3, cpu_expert_layers: 2 }, /^llvmpipe.* \+ CPU/],
  'one layer': [{ gpu_layers: 2 }, /^llvmpipe.* \+ CPU/],
};
for (const [name, [placement, device]] of Object.entries(placements)) {
  test(`with ${name} on a GPU, answers are the CPU's, from a restored cache too`, { skip }, async (t) => {
    const server = await serve(t, model, { ...settings, gpus: ['Vulkan0'], split: [1], ...placement }, env);
    assert.match((await server.status()).models[0].device, device);
    assert.equal(await hasDriver(server), true);
    const expected = await scores(onCpu, 1), first = await scores(server, 1);
    await scores(server, 2);
    const restored = await scores(server, 1);
    assert.equal(restored.cached, 59);
    for (const { logprob } of [first, restored]) assert.ok(Math.abs(logprob - expected.logprob) < 0.1);
  });
}
