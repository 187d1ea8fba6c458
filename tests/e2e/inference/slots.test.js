// Separate slots, as a GPU's plan has them: their answers, and what the engine is counted to do for each.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { assertSameScores, complete, filler, serve } from '../../support/inference.js';
import { lavapipeEnv, withoutLavapipe } from '../../support/lavapipe.js';
import { tempDir, tinyModel, tool } from '../../support/server.js';

const LAYERS = 2, CELL_BYTES = LAYERS * 2 * 32 * 2;
const model = tinyModel('tiny', '--type', 'f32');
const separate = {
  separate: true, context: 1024, parallel: 8, short_slots: 6, short_context: 512, max_outputs: 32,
  host_cache_bytes: 1 << 22,
};
const onGpu = { gpus: ['Vulkan0'], split: [1], gpu_layers: LAYERS + 1 };
let reference, server;

before(async () => {
  [reference, server] = await Promise.all([serve(null, model), counted(null, separate)]);
});
after(() => Promise.all([reference.stop(), server.stop()]));

/** A server whose `count(work)` gives what the engine did meanwhile. */
async function counted(t, settings, env = {}) {
  const log = path.join(tempDir(), 'counts');
  const started = await serve(t, model, settings, {
    ...env, LD_PRELOAD: tool('engine-counts.so'), ENGINE_COUNTS: log, KENNEL_DRAFT: '0',
    ASAN_OPTIONS: `${env.ASAN_OPTIONS ?? ''}:verify_asan_link_order=0`,
  });
  started.count = async (work) => {
    fs.writeFileSync(log, '');
    const result = await work();
    const rows = fs.readFileSync(log, 'utf8').split('\n').filter(Boolean).map((row) => JSON.parse(row));
    const of = (kind) => rows.filter((row) => row.kind === kind);
    return { result, passes: of('pass'), saves: of('save'), restores: of('restore') };
  };
  return started;
}

const scored = (server, prompt, fields) => complete(server, prompt, { temperature: 1, logprobs: 0, ...fields });
const together = (count, work) => Promise.all(Array.from({ length: count }, (_, i) => work(i)));

test('a token visits the cells of its own sequence, however full the other slots are', async () => {
  for (let i = 0; i < 7; i++) await complete(server, filler(i, i < 2 ? 600 : 300), { max_tokens: 1 });
  const { passes } = await server.count(() => complete(server, filler(50, 200), { max_tokens: 8 }));
  assert.deepEqual([...new Set(passes.map(({ cells }) => cells))], [256]);
});

test('a keystroke takes one step for each token of its suggestion', async () => {
  const { passes } = await server.count(() => complete(server, `${filler(50, 200)}abc`, { max_tokens: 5 }));
  assert.deepEqual(passes.map(({ height }) => height), [3, 1, 1, 1, 1]);
});

test('replies that are written together share steps, and each is what it would be alone', async () => {
  const prompts = [40, 41, 90, 42, 43, 530].map((length, i) => filler(60 + i, length));
  const write = (i) => scored(server, prompts[i], { max_tokens: 20 + 20 * i });
  const { result, passes } = await server.count(() => together(6, write));
  assert.ok(passes.some(({ width }) => width > 1));
  for (const [i, reply] of result.entries()) await assertSameScores(reference, prompts[i], reply.choices[0]);
});

test('a swap takes two copies for each layer, and the bytes of its own cells', async () => {
  const prompt = filler(70, 600);
  await together(2, (i) => complete(server, i ? prompt : filler(71, 600), { max_tokens: 12 }));
  for (const seed of [72, 73]) await complete(server, filler(seed, 600), { max_tokens: 1 });
  const { result, saves, restores } = await server.count(() => scored(server, prompt));
  assert.equal(result.cached_tokens, 599);
  assert.deepEqual([...saves, ...restores].map(({ copies }) => copies), [2 * LAYERS, 2 * LAYERS]);
  assert.ok(restores[0].bytes > 611 * CELL_BYTES && restores[0].bytes < 611 * CELL_BYTES * 1.1);
  await assertSameScores(reference, prompt, result.choices[0]);
});

test('choices start from a copy of their prompt, while other slots are being swapped', async () => {
  const { result, passes } = await server.count(() => scored(server, filler(80, 150), { n: 8 }));
  assert.ok(passes.reduce((sum, { height }) => sum + height, 0) < 2 * 150);
  for (const choice of result.choices) await assertSameScores(reference, filler(80, 150), choice);
});

test('a reply that outgrows a short slot goes on in a long one', async () => {
  const reply = await scored(server, filler(90, 380), { max_tokens: 150 });
  assert.equal(reply.usage.completion_tokens, 150);
  await assertSameScores(reference, filler(90, 380), reply.choices[0]);
});

test('drafts in separate slots change no answer', async (t) => {
  const drafting = await serve(t, model, separate);
  const write = (i) => complete(drafting, filler(i, 20), { max_tokens: 80, logprobs: 0 });
  await write(0);
  assert.ok((await write(0)).accepted_draft_tokens > 0);
  const replies = await together(3, write);
  for (const [i, reply] of replies.entries()) await assertSameScores(reference, filler(i, 20), reply.choices[0]);
});

/** Five replies at once, of which the second and fourth end early and leave gaps, and then each alone. */
async function assertSameAsAlone(crowded, alone, length, tolerance) {
  const write = (of, i) => complete(of, filler(i, length + i), { max_tokens: i % 2 ? 2 : length, logprobs: 0 });
  const scores = async (of, i) => (await write(of, i)).choices[0].logprobs.token_logprobs;
  for (const [i, actual] of (await together(5, (person) => scores(crowded, person))).entries()) {
    const expected = await scores(alone, i);
    assert.ok(expected.length > 1);
    expected.forEach((score, at) => assert.ok(Math.abs(score - actual[at]) < tolerance, `reply ${i}, token ${at}`));
  }
}

test('a recurrent model gets no filler, which it could not forget', async (t) => {
  const mamba = tinyModel('mamba', '--arch', 'mamba', '--type', 'f32');
  const [crowded, alone] = await Promise.all([serve(t, mamba, separate), serve(t, mamba)]);
  await assertSameAsAlone(crowded, alone, 30, 0.02);
});

test('a GPU computes blocks of slots as the CPU does each alone', { skip: withoutLavapipe }, async (t) => {
  const gpu = await counted(t, { ...separate, ...onGpu, micro_batch: 8 }, lavapipeEnv);
  const { passes } = await gpu.count(() => assertSameAsAlone(gpu, reference, 4, 0.1));
  assert.ok(passes.some(({ width }) => width > 1));
  assert.ok(passes.every(({ cells }) => cells === 256));
});

test('cells that slots share come back one copy at a time, which only a CPU can afford', async (t) => {
  const shared = await counted(t, { context: 512, cache_tokens: 1024, parallel: 2, host_cache_bytes: 1 << 22 });
  const { restores } = await shared.count(async () => {
    await together(2, (i) => complete(shared, filler(i, 40), { max_tokens: 400 }));
    for (const seed of [2, 0, 1]) await complete(shared, filler(seed, 40), { max_tokens: 1 });
  });
  assert.ok(restores.some(({ copies }) => copies > 400 * 2 * LAYERS));
});
