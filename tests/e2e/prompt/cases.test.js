// Faults that suggestions are prone to, provoked in a real model. SmolLM2 has no FIM markers and never sees the
// suffix, so it runs into it, and it copies any pattern that the prefix sets.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { smolLm2 } from '../../support/hub-models.js';
import { Server, sseEvents, tinyModel } from '../../support/server.js';

const { path: smol, skip } = smolLm2();
// The name is another family's on purpose.
const tiny = 'starcoder2';
let server;

before(async () => {
  const models = [tinyModel(tiny, '--fim'), ...skip ? [] : [smol]];
  server = await Server.ready({ models, env: { KENNEL_TYPE_THROUGH: '0' } });
});
after(() => server.stop());

/** Completes at the ▮, and gives the reply's choice and usage. */
async function fill(file, options = {}) {
  const [prompt, suffix] = file.split('▮');
  const body = { model: 'smollm2', prompt, suffix, temperature: 0, max_tokens: 24, ...options };
  const reply = await server.post('/v1/completions', body);
  assert.equal(reply.status, 200, reply.text);
  if (body.stream) return sseEvents(reply.text).map((event) => event.choices?.[0]?.text ?? '');
  return { ...reply.body.choices[0], usage: reply.body.usage };
}

const sum = 'def total_of(xs):\n    total = 0\n    for x in xs:\n        total += x\n    return total\n';

test('FIM: repeats suffix', { skip }, async () => {
  const lines = `${sum}\n\n${sum.replace('\n    for x in xs:\n        total += x', '▮')}`;
  assert.match((await fill(lines, { exact: true })).text, /return total/);
  assert.equal((await fill(lines)).text, '\n    for x in xs:\n        total += x');

  const call = 'show(len(xs))\nshow(len(xs))\nshow(▮)\n';
  assert.equal((await fill(call)).text, 'len(xs)');
});

test('FIM: never stops', { skip }, async () => {
  const looping = await fill(`${'print("again")\n'.repeat(8)}▮`, { max_tokens: 4096 });
  assert.equal(looping.text, 'print("again")');
  assert.equal(looping.finish_detail, 'loop');
  assert.ok(looping.usage.completion_tokens < 25);

  const rows = [1, 2, 3, 4, 5].map((row) => `    (${row}, "row"),\n`).join('');
  const table = await fill(`rows = [\n${rows}▮`, { max_tokens: 40 });
  assert.match(table.text, /^ {4}\(6, "row"\),\n {4}\(7, "row"\),\n {4}\(8, "row"\),\n {4}\(9, "row"\),/);
});

test('FIM: wrong template', async () => {
  // The tiny model has a token for each of these characters, and for each of its own markers.
  const { text, usage } = await fill('@@@▮~~', { model: tiny, exact: true });
  assert.equal(usage.prompt_tokens, 5 + 3);
  assert.doesNotMatch(text, /fim_|@@@/);

  const spelt = await fill('<|fim_middle|>▮~~', { model: tiny, exact: true });
  assert.ok(spelt.usage.prompt_tokens > 10);
});

test('FIM: wrong template, for a model without markers', { skip }, async () => {
  const [alone, withSuffix] = [await fill('print(▮'), await fill(`print(▮\n\n\n${sum}`)];
  assert.equal(withSuffix.usage.prompt_tokens, alone.usage.prompt_tokens);
  assert.ok(alone.usage.prompt_tokens <= 2);
  assert.match(alone.text, /^(?!print)(?!.*fim_)\S/s);
});

test('FIM: UTF-8 out', { skip }, async () => {
  const file = `${'a = "歪🙂"\n'.repeat(3)}a = "▮\n`;
  const texts = new Set();
  for (let limit = 1; limit <= 6; limit++) texts.add((await fill(file, { max_tokens: limit, stream: true })).join(''));
  assert.deepEqual([...texts].slice(0, 3), ['', '歪', '歪🙂']);
});

test('FIM: mid-word cursor', { skip }, async () => {
  const name = 'calculate_total';
  const head = `def ${name}(items):\n    return sum(items)\n\n\nprices = [1, 2]\nresult = `;
  for (let typed = 'calc'.length; typed < name.length; typed++) {
    const { text } = await fill(`${head}${name.slice(0, typed)}▮\n`, { max_tokens: 5 });
    assert.ok(text.startsWith(`${name.slice(typed)}(`), `after ${name.slice(0, typed)}: ${text}`);
  }
});

test('a CRLF file gets CRLF', { skip }, async () => {
  const file = `${sum}\n\n${sum.replace('for x in xs:\n        total += x', '▮')}`.replaceAll('\n', '\r\n');
  assert.equal((await fill(file)).text, 'for x in xs:\r\n        total += x');
});

test('after a keystroke on a new line, the worker reads only what is new', async () => {
  const lines = (from, to) => Array.from({ length: to - from }, (_, i) => `v${from + i} = f();\n`).join('');
  await fill(`${lines(0, 20)}a▮\n${lines(50, 70)}`, { model: tiny });
  const { usage } = await fill(`${lines(1, 21)}b▮\n${lines(50, 70)}`, { model: tiny });
  assert.ok(usage.prompt_tokens > 400);
  assert.ok(usage.prompt_tokens - usage.prompt_tokens_details.cached_tokens < 20);
});

test('a file far longer than the context is cut, and a chat that is too long is refused', async () => {
  const long = 'x = 1;\n'.repeat(100_000);
  assert.ok((await fill(`${long}▮${long}`, { model: tiny, max_tokens: 1 })).usage.prompt_tokens > 100);

  const messages = [{ role: 'user', content: long.slice(0, 100_000) }];
  const { status, body } = await server.post('/v1/chat/completions', { model: tiny, messages });
  assert.equal(status, 400);
  assert.equal(body.error.code, 'context_length_exceeded');
  assert.match(body.error.message, /has \d+ tokens, but the model's context is \d+/);
});
