// What the real worker answers, and that batching, caching and drafting leave it unchanged.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, test } from 'node:test';
import { assertSameScores, assertSameText, chat, complete, filler, serve } from '../../support/inference.js';
import { sanitized, Server, sseEvents, tinyModel } from '../../support/server.js';

const model = tinyModel('tiny', '--fim', '--type', 'f32');
const prompts = [5, 70, 130, 200, 333, 64, 65, 1].map((length, seed) => filler(seed + 1, length));
let server, plain;

before(async () => {
  [server, plain] = await Promise.all([serve(null, model), serve(null, model, { parallel: 1 }, { KENNEL_DRAFT: '0' })]);
});
after(() => Promise.all([server.stop(), plain.stop()]));

test('batched equals alone', async () => {
  const alone = [];
  for (const prompt of prompts) alone.push((await complete(plain, prompt, { max_tokens: 40 })).text);
  const together = await Promise.all(prompts.map((prompt) => complete(server, prompt, { max_tokens: 40 })));
  for (const [i, prompt] of prompts.entries()) await assertSameText(plain, prompt, together[i].text, alone[i]);
  assert.equal(new Set(alone).size, prompts.length);
});

test('cached equals uncached', async () => {
  const start = filler(20, 300);
  await complete(server, `${start}one ending`);
  const cached = await complete(server, `${start}another`);
  const uncached = await complete(plain, `${start}another`);
  assert.deepEqual([cached.cached_tokens, uncached.cached_tokens], [300, 0]);
  await assertSameText(plain, `${start}another`, cached.text, uncached.text);
});

test('a long file stays cached after an edit far above the cursor', async () => {
  const code = Array.from({ length: 2000 }, (_, i) => `total_${i} = add(${i})\n`).join('');
  const ask = async (prompt) => (await server.post('/v1/completions', { prompt, suffix: '\n', max_tokens: 1 })).body;
  await ask(code);
  const { usage } = await ask(code.replace('add(100)', `add(${'1 + '.repeat(40)}1)`));
  assert.ok(usage.prompt_tokens > 200);
  assert.equal(usage.prompt_tokens_details.cached_tokens, usage.prompt_tokens - 1);
});

test('drafted equals undrafted', async (t) => {
  const fresh = await serve(t, model);
  await complete(fresh, 'def draft', { max_tokens: 12 });
  const drafted = await complete(fresh, 'def draft', { max_tokens: 300 });
  const undrafted = await complete(plain, 'def draft', { max_tokens: 300 });
  await assertSameText(plain, 'def draft', drafted.text, undrafted.text);
  assert.ok(drafted.accepted_draft_tokens > 0);
  assert.equal(undrafted.drafted_tokens, 0);

  const sampled = await complete(fresh, filler(9, 300), { max_tokens: 300, temperature: 1, logprobs: 0 });
  await assertSameScores(plain, filler(9, 300), sampled.choices[0]);
});

test('streamed equals unstreamed, and ends before a stop string', async () => {
  const { text } = await complete(server, 'def stop', { max_tokens: 30 });
  const stop = text.slice(20, 24), expected = text.slice(0, text.indexOf(stop));
  const fields = { prompt: 'def stop', temperature: 0, max_tokens: 30, stop: [stop], logprobs: 0 };
  const whole = await complete(server, fields.prompt, fields);
  assert.deepEqual([whole.text, whole.choices[0].finish_reason], [expected, 'stop']);
  assert.equal(whole.choices[0].logprobs.tokens.join(''), expected);
  const stream = await server.post('/v1/completions', { ...fields, stream: true });
  const pieces = sseEvents(stream.text).flatMap((event) => event.choices ?? []);
  assert.equal(pieces.map((piece) => piece.text).join(''), expected);
  assert.equal(pieces.flatMap((piece) => piece.logprobs?.tokens ?? []).join(''), expected);
});

test('a seed repeats its text, and each choice has the next seed', async () => {
  const sample = (fields) => complete(server, 'def seed', { temperature: 1.5, ...fields });
  const { texts } = await sample({ seed: 7, n: 3 });
  assert.equal(new Set(texts).size, 3);
  assert.equal((await sample({ seed: 9 })).text, texts[2]);
  assert.notEqual((await sample({ max_tokens: 60 })).text, (await sample({ max_tokens: 60 })).text);
});

test('an echoed prompt is scored as it was when it was generated', async () => {
  const start = filler(30, 100);
  const first = await complete(server, start, { max_tokens: 20, logprobs: 3, presence_penalty: 1 });
  const { tokens, top_logprobs: rivals } = first.choices[0].logprobs;
  assert.equal(tokens.join(''), first.text);
  assert.ok(rivals.every((top) => Object.keys(top).length >= 3));
  await assertSameScores(server, start, first.choices[0]);

  const echo = await complete(server, start, { max_tokens: 0, echo: true, logprobs: 0, n: 2 });
  assert.deepEqual(echo.texts, [start, start]);
  assert.equal(echo.choices[1].logprobs.token_logprobs[0], null);
});

test('biases and penalties steer the text', async () => {
  assert.equal((await complete(server, 'def bias', { max_tokens: 4, logit_bias: { 65: 100 } })).text, 'AAAA');
  const distinct = async (fields) => {
    const { text } = await complete(server, 'def many', { max_tokens: 120, ...fields });
    return new Set(text).size;
  };
  assert.ok(await distinct({ frequency_penalty: 2, presence_penalty: 2 }) > await distinct({}));
});

test('a token that the model does not have is refused', async () => {
  for (const fields of [{ prompt: [65, 999999] }, { prompt: 'a', logit_bias: { 999999: 1 } }]) {
    const reply = await server.post('/v1/completions', fields);
    assert.equal(reply.status, 400);
    assert.match(reply.body.error.message, /999999.*0 to \d+/);
  }
});

test('max_tokens 0 only warms the cache', async () => {
  const warm = await complete(server, filler(40, 200), { max_tokens: 0 });
  assert.deepEqual([warm.text, warm.usage.completion_tokens], ['', 0]);
  assert.equal((await complete(server, `${filler(40, 200)}x`)).cached_tokens, 200);
});

test('a chat is its template, completed', async () => {
  const messages = [{ role: 'user', content: 'hello' }];
  const { prompt } = (await server.post('/apply-template', { messages })).body;
  assert.match(prompt, /<\|im_start\|>user\nhello<\|im_end\|>\n<\|im_start\|>assistant\n$/);
  assert.equal((await chat(server, 'hello')).text, (await complete(plain, prompt)).text);
});

test('the longest text is tokenized within the memory that was planned', async (t) => {
  const own = await Server.ready({ models: [tinyModel()] });
  t.after(() => own.stop());
  for (const unit of ['a b ', 'abab']) {
    const content = unit.repeat(128 << 10);
    const { tokens } = (await own.post('/tokenize', { content, add_special: true, with_pieces: true })).body;
    assert.ok(tokens.map(({ piece }) => piece).join('').endsWith(content));
  }
  const { models: [model], jobs } = await own.status();
  const { pid } = jobs.find((job) => job.name.includes('infer') && job.pid);
  const peakBytes = 1024 * fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1];
  // ASan's own memory is no part of the plan.
  assert.ok(sanitized || peakBytes <= model.planned_bytes, `${peakBytes} of ${model.planned_bytes}`);
});

test('tokens turn back into their text, however long', async () => {
  const content = 'def größe(self):\n    return "歪🙂"\n'.repeat(1500);
  const { tokens } = (await server.post('/tokenize', { content })).body;
  const once = (await server.post('/tokenize', { content: content.slice(0, content.length / 1500) })).body.tokens;
  assert.equal(tokens.length, 1500 * once.length);
  assert.equal((await server.post('/detokenize', { tokens })).body.content, content);
  const tooLong = await server.post('/tokenize', { content: content.repeat(10) });
  assert.match(tooLong.body.error.message, /at most 524288/);
});
