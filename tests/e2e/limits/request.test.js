// Each limit on one request, from docs/limits.md: the largest is served, and one more is refused.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { rawExchange } from '../../support/raw-http.js';
import { root, Server, tinyModel } from '../../support/server.js';

let server;
before(async () => {
  server = await Server.ready({ models: [tinyModel(), tinyModel('vectors', '--arch', 'bert')] });
});
after(() => server.stop());

const manual = fs.readFileSync(path.join(root, 'docs/limits.md'), 'utf8');
const list = (count, item) => Array.from({ length: count }, (_, i) => typeof item === 'function' ? item(i) : item);
const complete = (more) => ['/v1/completions', { prompt: 'a', max_tokens: 1, ...more }];
const llama = (more) => ['/completion', { prompt: 'a', n_predict: 1, ...more }];
const nested = (depth) => depth === 0 ? 0 : [nested(depth - 1)];

/** By the first column of its row in the manual: the request for a count. */
const counted = {
  'JSON nesting': (depth) => complete({ ignored: nested(depth - 1) }),
  'Choices (`n`)': (n) => complete({ n }),
  'Prompts in one `/v1/completions`': (count) => complete({ prompt: list(count, 'a') }),
  'Inputs to embed': (count) => ['/v1/embeddings', { input: list(count, 'a') }],
  Messages: (count) => ['/apply-template', { messages: list(count, { role: 'user', content: 'a' }) }],
  'Items in the `input` of `/v1/responses`': (count) => ['/v1/responses', {
    max_output_tokens: 1,
    input: [...list(count - 1, { type: 'reasoning', summary: [] }), { role: 'user', content: 'a' }],
  }],
  'Snippets from other files': (count) => ['/infill', {
    input_prefix: 'a', input_suffix: '', n_predict: 1,
    input_extra: list(count, (i) => ({ filename: `${i}`, text: 'b' })),
  }],
  'Stop strings': (count) => complete({ stop: list(count, (index) => `stop ${index}`) }),
  'Bytes in a stop string': (count) => complete({ stop: 'x'.repeat(count) }),
  '`logit_bias` entries': (count) => llama({ logit_bias: list(count, [1, 0.5]) }),
  'Alternatives for each token': (logprobs) => complete({ logprobs }),
  '`response_fields`': (count) => llama({ response_fields: list(count, 'content') }),
};

function statedLimit(name) {
  const row = manual.split('\n').find((line) => line.startsWith(`| ${name} |`));
  return parseInt(row.split('|')[2].replaceAll(',', ''));
}

for (const [name, request] of Object.entries(counted)) {
  test(`${name}: the stated limit is served, and the refusal of one more names it`, async () => {
    const limit = statedLimit(name);
    const [within, past] = [await server.post(...request(limit)), await server.post(...request(limit + 1))];
    assert.equal(within.status, 200, within.text);
    assert.equal(past.status, 400);
    assert.match(past.body.error.message, new RegExp(`\\b${limit}\\b`));
  });
}

test('a small body of too many JSON values is refused', async () => {
  const limit = statedLimit('JSON values in a body');
  const reply = await server.post('/v1/completions', `{"ignored":[${'0,'.repeat(limit)}0]}`);
  assert.equal(reply.status, 413);
  assert.ok(reply.body.error.message.includes(`the limit is ${limit}`));
});

const exchange = (start, headers, body = '') =>
  rawExchange(server.url, `${start} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n${headers}\r\n${body}`);

test('a chunked body is refused once it passes the limit', async () => {
  const chunks = `10000\r\n${' '.repeat(1 << 16)}\r\n`.repeat(2);
  const reply = await exchange('POST /admin/api/session', 'Transfer-Encoding: chunked\r\n', `${chunks}0\r\n\r\n`);
  assert.match(reply, /^HTTP\/1.1 413.*limit of 64 KiB/s);
});

test('headers are limited by size and by number, and so is the address', async () => {
  assert.match(await exchange('GET /health', `X: ${'a'.repeat(59 << 10)}\r\n`), /^HTTP\/1.1 200/);
  const half = 'a'.repeat(30 << 10);
  for (const headers of [`X: ${half}${half}\r\n`, 'X: a\r\n'.repeat(900), `Cookie: a=${half}\r\n`]) {
    assert.match(await exchange('GET /health', headers), /^HTTP\/1.1 431.*limit of 60 KiB/s);
  }
  assert.match(await exchange(`GET /health?${'a&'.repeat(2000)}`, ''), /^HTTP\/1.1 414.*limit of 60 KiB/s);
});

test('a body whose end is in doubt is refused', async () => {
  assert.match(await exchange('POST /v1/completions', 'Transfer-Encoding: gzip\r\n'), /^HTTP\/1.1 400.*chunked/s);
  const lengths = 'Content-Length: 2\r\nContent-Length: 3\r\n';
  assert.match(await exchange('POST /v1/completions', lengths), /^HTTP\/1.1 400.*two different/s);
});
