// Requests that do not fit the KV cache at once, and caches that outnumber the slots.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { assertSameScores, assertSameText, chat, complete, filler, serve, workerPid } from '../../support/inference.js';
import { tinyModel } from '../../support/server.js';

const model = tinyModel('tiny', '--type', 'f32');
const tight = { context: 512, cache_tokens: 512, parallel: 3 };
let roomy, cramped;

before(async () => {
  [roomy, cramped] = await Promise.all([serve(null, model), serve(null, model, tight)]);
});
after(() => Promise.all([roomy.stop(), cramped.stop()]));

test('Hugging Face: seven sequences of one prompt run in parts, whoever else is there', async () => {
  const pid = await workerPid(cramped);
  const seven = complete(cramped, filler(1, 300), { n: 7, max_tokens: 150, temperature: 1, logprobs: 0 });
  const others = [2, 3, 4].map((seed) => chat(cramped, filler(seed, 300), { max_tokens: 100 }));
  const [inParts] = await Promise.all([seven, ...others]);
  assert.equal(new Set(inParts.texts).size, 7);
  for (const choice of inParts.choices) await assertSameScores(roomy, filler(1, 300), choice);
  assert.deepEqual([inParts.usage.prompt_tokens, inParts.usage.completion_tokens], [300, 7 * 150]);
  assert.equal(await workerPid(cramped), pid);
});

test('Hugging Face: a request that can never fit gets 400 with the limit that would work', async () => {
  const refusal = await cramped.post('/v1/completions', { prompt: filler(5, 600), n: 7 });
  assert.equal(refusal.status, 400);
  assert.match(refusal.body.error.code, /context_length/);
  assert.match(refusal.body.error.message, /600.*51[12]/);
  assert.equal((await complete(cramped, filler(5, 511), { n: 7 })).usage.completion_tokens, 7);
});

test('max_tokens is a ceiling, and replies that outgrow the cache are paused, not failed', async () => {
  const prompts = [6, 7, 8, 9, 10].map((seed) => filler(seed, 50));
  const replies = await Promise.all(prompts.map((prompt) => complete(cramped, prompt, { max_tokens: 4096 })));
  for (const [i, reply] of replies.entries()) {
    assert.equal(reply.choices[0].finish_reason, 'length');
    assert.equal(reply.usage.total_tokens, 512);
    const prompt = prompts[i];
    await assertSameText(roomy, prompt, reply.text, (await complete(roomy, prompt, { max_tokens: 462 })).text);
  }
});

test('more files than slots stay cached in host memory, up to its size', async (t) => {
  const server = await serve(t, model, { ...tight, parallel: 2, host_cache_bytes: 1 << 20 });
  const visit = (file) => complete(server, filler(100 + file, 400));
  const first = [];
  for (let file = 0; file < 4; file++) first.push(await visit(file));
  for (let file = 0; file < 4; file++) {
    const again = await visit(file);
    assert.equal(again.cached_tokens, 399);
    await assertSameText(roomy, filler(100 + file, 400), again.text, first[file].text);
  }
  for (let file = 4; file < 30; file++) await visit(file);
  assert.ok((await visit(0)).cached_tokens < 10);
});

test('one user\'s cache never serves another', async (t) => {
  const server = await serve(t, model, { host_cache_bytes: 1 << 20 });
  const keyOf = async (name) => ({ key: (await server.admin('POST', '/keys', { name })).body.key });
  const [desk, laptop] = [await keyOf('desk'), await keyOf('laptop')];
  const cached = async (user) => (await complete(server, filler(11, 200), {}, user)).cached_tokens;
  assert.deepEqual([await cached(desk), await cached(laptop), await cached(desk)], [0, 0, 199]);
});
