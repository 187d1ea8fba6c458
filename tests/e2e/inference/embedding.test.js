import assert from 'node:assert/strict';
import { test } from 'node:test';
import { filler, serve, workerJobs } from '../../support/inference.js';
import { Server, tinyModel } from '../../support/server.js';

const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);

async function embed(server, input) {
  const reply = await server.post('/v1/embeddings', { input });
  assert.equal(reply.status, 200, reply.text);
  return reply.body.data.map((item) => item.embedding);
}

async function assertBatchedEqualsAlone(batching, alone, inputs) {
  const [together] = await Promise.all([embed(batching, inputs), embed(batching, inputs.slice(2))]);
  assert.equal(together.length, inputs.length);
  for (const [i, input] of inputs.entries()) {
    const [single] = await embed(alone, input);
    assert.ok(Math.abs(dot(single, single) - 1) < 1e-5);
    assert.ok(dot(single, together[i]) > 0.9999, `input ${i}`);
    assert.ok(dot(single, together[(i + 1) % inputs.length]) < 0.9999);
  }
}

test('an encoder embeds a batch as it does each input, and cuts a long one only when asked', async (t) => {
  const settings = { context: 128, micro_batch: 128, max_outputs: 128, embedding: true };
  const server = await serve(t, tinyModel('encoder', '--arch', 'bert', '--type', 'f32'), settings);
  const inputs = [3, 60, 1, 126, 9, 2, 4, 5, 6, 70].map((count, i) => filler(i + 1, count));
  await assertBatchedEqualsAlone(server, server, inputs);

  for (const count of [200, 100000]) {
    const refusal = await server.post('/v1/embeddings', { input: ['fine', filler(1, count)] });
    assert.equal(refusal.status, 400);
    assert.match(refusal.body.error.message, /input 1 has (200|more than \d+) tokens.*at most 128/);
  }
  const cut = await server.post('/api/embed', { input: filler(1, 200), truncate: true });
  assert.ok(dot(cut.body.embeddings[0], (await embed(server, filler(1, 128)))[0]) > 0.9999);
});

test('a decoder embeds an input that is longer than its batch', async (t) => {
  const source = tinyModel('decoder', '--arch', 'qwen3', '--type', 'f32');
  const [inParts, whole] = await Promise.all([32, 512].map(async (batch) => {
    const jobs = workerJobs({ micro_batch: batch, max_outputs: batch, embedding: true });
    const server = await Server.start({ jobs });
    t.after(() => server.stop());
    const added = await server.admin('POST', '/models', { source, roles: ['embedding'] });
    assert.equal(added.status, 201, added.text);
    await server.untilReady();
    return server;
  }));
  await assertBatchedEqualsAlone(inParts, whole, [5, 100, 7, 32, 33, 300, 2].map((length, i) => filler(i + 1, length)));
});
