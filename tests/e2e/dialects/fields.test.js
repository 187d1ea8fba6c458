// What would change an answer is honoured or refused by name, and bodies may be packed or large.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import zlib from 'node:zlib';
import { Server, tinyModel } from '../../support/server.js';

let server;
before(async () => {
  server = await Server.ready({ models: [tinyModel('tiny', '--fim', '--context', '512')] });
});
after(() => server?.stop());

const messages = [{ role: 'user', content: 'hello' }];
const valid = {
  '/v1/chat/completions': { messages, max_tokens: 1 },
  '/v1/completions': { prompt: 'a', max_tokens: 1 },
  '/v1/responses': { input: 'a', max_output_tokens: 1 },
  '/v1/messages': { messages, max_tokens: 1 },
  '/completion': { prompt: 'a', n_predict: 1 },
  '/infill': { input_prefix: 'a', n_predict: 1 },
  '/api/chat': { messages, stream: false, options: { num_predict: 1 } },
  '/api/generate': { prompt: 'a', stream: false, options: { num_predict: 1 } },
};
const ask = (route, more) => server.post(route, { ...valid[route], ...more });
const tools = [{ type: 'function', function: { name: 'f' } }];

async function assertRefused(route, more, name = Object.keys(more)[0]) {
  const { status, text } = await ask(route, more);
  assert.ok(status === 400 && text.includes(name), `${route} ${name}: ${status} ${text}`);
}

test('every API refuses by name what it would otherwise ignore', async () => {
  const everywhere = [
    { grammar: 'root ::= "a"' }, { guided_choice: ['a'] }, { functions: [{ name: 'f' }] }, { min_tokens: 3 },
    { typical_p: 0.5 }, { skip_special_tokens: false }, { lora: [{ id: 0, scale: 1 }] }, { modalities: ['audio'] },
  ];
  for (const route of Object.keys(valid)) for (const more of everywhere) await assertRefused(route, more);
  await assertRefused('/api/chat', { options: { mirostat: 2 } }, 'mirostat');
  await assertRefused('/v1/messages', { n: 2 });
  await assertRefused('/v1/messages', { tools: [{ type: 'bash_20250124', name: 'bash' }] }, 'bash_20250124');
  await assertRefused('/v1/responses', { response_format: { type: 'json_object' } });
  await assertRefused('/v1/responses', { input: [...messages, { type: 'novel', content: 'a' }] }, 'novel');
  await assertRefused('/v1/completions', { tools });
  for (const more of [{ add_generation_prompt: false }, { continue_final_message: true }, { system: 'Be brief.' }]) {
    await assertRefused('/v1/chat/completions', more);
  }
  await assertRefused('/v1/chat/completions', { chat_template_kwargs: { tone: 'dry' } }, 'tone');
});

test('hints, and fields at their neutral value, pass', async () => {
  const extras = {
    user: 'u', metadata: { a: 1 }, store: false, service_tier: 'auto', cache_prompt: true, unheard_of: 1, n: 1,
    grammar: '', functions: [], function_call: 'auto', typical_p: 1.0, mirostat: 0, modalities: ['text'], lora: null,
    echo: false, skip_special_tokens: true, response_format: { type: 'text' }, tools: [],
  };
  for (const route of Object.keys(valid)) {
    const { status, text } = await ask(route, extras);
    assert.equal(status, 200, `${route}: ${text}`);
  }
});

test('an agent\'s message is read as the user\'s', async () => {
  const count = async (input) => (await server.post('/v1/responses/input_tokens', { input })).body.input_tokens;
  const content = [{ type: 'input_text', text: 'Task:' }, { type: 'encrypted_content', encrypted_content: 'Fix it' }];
  assert.equal(await count([{ type: 'agent_message', author: '/root', recipient: '/root/a', content }]),
    await count('Task:\nFix it'));
});

test('a fill that /api/generate cuts says so', async () => {
  const cut = async (prompt) => (await ask('/api/generate', { prompt, suffix: '\n' })).body.truncated;
  assert.deepEqual([await cut('a = 1\n'), await cut('a = 1\n'.repeat(500_000))], [false, true]);
});

test('a completion that names no temperature is greedy', async () => {
  const text = async (more) => (await ask('/v1/completions', { max_tokens: 12, ...more })).body.choices[0].text;
  assert.equal(await text(), await text({ temperature: 0 }));
});

test('doubled slashes inside a path count as one', async () =>
  assert.equal((await server.post('/v1//chat/completions', valid['/v1/chat/completions'])).status, 200));

/** A Zstandard frame of the text as it is, then so many blocks of 128 KiB of spaces. */
function zstd(text, nBlocks = 1) {
  const header = (size, type, last) => Buffer.from(Uint32Array.of(size << 3 | type << 1 | last).buffer, 0, 3);
  const spaces = Array.from({ length: nBlocks }, (_, i) => [header(1 << 17, 1, i === nBlocks - 1), Buffer.from(' ')]);
  const start = Buffer.from('28b52ffd0038', 'hex');
  return Buffer.concat([start, header(text.length, 0, 0), Buffer.from(text), ...spaces.flat()]);
}

async function postPacked(encoding, body) {
  const headers = { 'content-encoding': encoding };
  const reply = await fetch(`${server.url}/v1/responses`, { method: 'POST', headers, body });
  return `${reply.status} ${await reply.text()}`;
}

test('a packed body is unpacked, up to the limit on any body', async () => {
  const text = JSON.stringify(valid['/v1/responses']);
  const packed = { gzip: zlib.gzipSync(text), deflate: zlib.deflateSync(text), zstd: zstd(text) };
  for (const [encoding, body] of Object.entries(packed)) {
    assert.match(await postPacked(encoding, body), /^200/);
    assert.match(await postPacked(encoding, body.subarray(0, -2)), new RegExp(`^400.*not whole ${encoding}`));
  }
  assert.match(await postPacked('zstd', zstd(text, 257)), /^413.*32 MiB/);
  assert.match(await postPacked('gzip', zlib.gzipSync(text + ' '.repeat(32 << 20))), /^413.*32 MiB/);
  assert.match(await postPacked('br', zlib.brotliCompressSync(text)), /^400.*is br; send gzip/);
});

test('large bodies are answered, also beside clients that leave while theirs are read', async () => {
  const ignored = Array(200_000).fill(0);
  const leave = (ms) => server.post('/v1/completions', { prompt: 'a', ignored }, { signal: AbortSignal.timeout(ms) });
  const leaving = Promise.allSettled([1, 3, 10, 30, 100].map(leave));
  const replies = await Promise.all([1, 2, 3].map(() => ask('/v1/completions', { ignored })));
  await leaving;
  assert.deepEqual(replies.map(({ status }) => status), [200, 200, 200]);
  const wide = Object.fromEntries(ignored.slice(0, 10_001).map((_, i) => [`k${i}`, 0]));
  assert.match((await ask('/v1/completions', { wide })).text, /10001 members, and the limit is 10000/);
});

test('a conversation of more than 8 MiB is too long for any model, in the words that agents know', async () => {
  const { status, text } = await ask('/v1/messages', { messages: [{ role: 'user', content: 'a'.repeat(9 << 20) }] });
  assert.match(`${status} ${text}`, /^400.*prompt is too long: \d+ tokens > 512/);
});
