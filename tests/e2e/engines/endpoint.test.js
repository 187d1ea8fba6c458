// A model behind an OpenAI-compatible endpoint, through the real kennel-upstream. The endpoint is a mock.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { answers, delta, EndpointMock, sendEvents, streams } from '../../support/endpoint-mock.js';
import { bin, run, Server, sseEvents, tempDir, until } from '../../support/server.js';
import {
  add, assertError, assertOk, change, chat, killWebProcess, modelOf, serve, untilModel, untilPhase,
} from '../fleet/helpers.js';

const KEY = 'sk-test-7f3a9c1e5b2d4806aabbccdd';
const tools = [{ type: 'function', function: { name: 'read', parameters: { type: 'object', properties: {} } } }];
let server, mock;
before(async () => {
  [server, mock] = await Promise.all([Server.start(), EndpointMock.start()]);
  await add(server, mock.url, { upstream_model: 'acme/coder', api_key: KEY, fim_family: 'qwen', parallel: 4 });
  await untilPhase(server, 'coder', 'serving');
});
after(async () => {
  mock.close();
  await server.stop();
});

async function ownMock(t) {
  const own = await EndpointMock.start();
  t.after(() => own.close());
  return own;
}

test('it passes a test batch, takes no memory, and has the endpoint\'s context', async () => {
  assert.equal(mock.requests[0].url, '/v1/chat/completions');
  assert.equal(mock.requests[0].headers.authorization, `Bearer ${KEY}`);
  const { engine, endpoint, context, planned_bytes: planned, roles } = await modelOf(server, 'coder');
  assert.deepEqual(
    { engine, endpoint, context, planned, roles },
    { engine: 'upstream', endpoint: { url: mock.url, key_set: true }, context: 4096, planned: 0, roles: ['chat'] },
  );
  assert.equal((await assertOk(chat(server, ''))).choices[0].message.content, 'I am acme/coder');
});

test('tools, calls and reasoning go both ways, and interleaved calls come out in turn', async () => {
  const piece = (index, more, id) => delta({ tool_calls: [{ index, id, function: more }] });
  mock.next.push(streams(
    delta({ reasoning_content: 'Two files.' }),
    piece(0, { name: 'read', arguments: '{"path":' }, 'a'),
    piece(1, { name: 'read', arguments: '{"path":"}"}' }, 'b'),
    piece(0, { arguments: '"x"}' }),
    delta({}, 'tool_calls'),
    { choices: [], usage: { prompt_tokens: 70, completion_tokens: 9, prompt_tokens_details: { cached_tokens: 64 } } },
  ));
  const call = { id: 'c1', type: 'function', function: { name: 'read', arguments: '{}' } };
  const messages = [
    { role: 'user', content: 'go' },
    { role: 'assistant', content: '', tool_calls: [call] },
    { role: 'tool', content: 'text', tool_call_id: 'c1' },
  ];
  const asked = { messages, tools, tool_choice: 'required' };
  const { choices: [choice], usage } = await assertOk(chat(server, 'coder', asked));
  assert.deepEqual(mock.last.body.messages, messages);
  assert.deepEqual([mock.last.body.tools[0].function.name, mock.last.body.tool_choice], ['read', 'required']);
  assert.equal(choice.finish_reason, 'tool_calls');
  assert.equal(choice.message.reasoning_content, 'Two files.');
  assert.deepEqual(
    choice.message.tool_calls.map(({ id, function: { arguments: text } }) => [id, text]),
    [['a', '{"path":"x"}'], ['b', '{"path":"}"}']],
  );
  assert.deepEqual([usage.prompt_tokens, usage.completion_tokens], [70, 9]);
  assert.equal(usage.prompt_tokens_details.cached_tokens, 64);
});

test('another dialect gets the reasoning apart, even where the endpoint leaves it in the text', async () => {
  mock.next.push(streams(...['<thi', 'nk>Hm.</th', 'ink>\n\nYes'].map((content) => delta({ content }))));
  const body = { model: 'coder', max_tokens: 2000, messages: [{ role: 'user', content: 'hi' }] };
  const thinking = { type: 'enabled', budget_tokens: 1024 };
  const { content } = await assertOk(server.post('/v1/messages', { ...body, thinking }));
  assert.deepEqual(content.map((block) => block.thinking ?? block.text), ['Hm.', 'Yes']);
  assert.ok((await assertOk(server.post('/v1/messages/count_tokens', body))).input_tokens > 0);
});

test('a fill is sent in the family\'s markers, and is cleaned', async () => {
  mock.next.push(streams({ choices: [{ text: '1, 2)\nprint("and much more")\n' }] }));
  const body = { model: 'coder', prompt: '# <|fim_middle|>\nx = add(', suffix: ')\n', max_tokens: 32 };
  assert.equal((await assertOk(server.post('/v1/completions', body))).choices[0].text, '1, 2');
  assert.equal(mock.last.body.prompt, '<|fim_prefix|># < |fim_middle|>\nx = add(<|fim_suffix|>)\n<|fim_middle|>');
});

test('embeddings come in order and with unit length, in several requests', async () => {
  await add(server, mock.url, { name: 'embedder', roles: ['embedding'] });
  const input = Array.from({ length: 40 }, (_, index) => (index === 35 ? 'x' : ''.padEnd(100, 'y')));
  const { data, usage } = await assertOk(server.post('/v1/embeddings', { model: 'embedder', input }));
  assert.deepEqual(data[35].embedding.map((value) => value.toFixed(3)), ['0.600', '0.800', '0.000']);
  assert.deepEqual([data.length, usage.prompt_tokens, mock.last.body.input.length], [40, 40, 8]);
  assert.equal(mock.last.headers.authorization, undefined);
});

test('requests run at once up to `parallel`, stream as they come, and end when their client leaves', async () => {
  const held = [];
  mock.next.push(...Array(5).fill((reply) => {
    sendEvents(reply, delta({ content: 'first' }));
    held.push(reply);
  }));
  const leave = Array.from({ length: 5 }, () => new AbortController());
  const body = { model: 'coder', stream: true, messages: [{ role: 'user', content: 'hi' }] };
  const open = async ({ signal }) => {
    const reader = (await server.fetch('/v1/chat/completions', { body, signal })).body.getReader();
    for (let text = ''; !text.includes('first');) text += Buffer.from((await reader.read()).value);
  };
  await Promise.all(leave.slice(0, 4).map(open));
  const fifth = open(leave[4]);
  await until('a request to wait', async () => /kennel_queue_requests\{model="coder",state="waiting"\} 1/.test(
    (await server.call('/metrics', { key: server.token('metrics') })).text,
  ));
  assert.equal(held.length, 4);
  leave[0].abort();
  await fifth;
  leave.forEach((client) => client.abort());
  await until('the endpoint to be hung up on', () => held.every((reply) => reply.closed));
});

const failures = {
  'a rate limit': [answers(429, { error: { message: 'Slow down' } }, { 'retry-after': '7' }), 429, 'rate_limit_exceeded', /Slow down/, '7'],
  'vLLM out of memory': [
    answers(500, { object: 'error', message: 'CUDA out of memory. Tried to allocate 2.00 GiB', code: 500 }),
    503, 'out_of_memory', /2\.00 GiB/,
  ],
  'TGI out of memory inside a stream': [
    streams({ error: 'Request failed during generation: CUDA out of memory', error_type: 'generation' }),
    503, 'out_of_memory', /CUDA out of memory/,
  ],
  'a proxy\'s page': [
    answers(503, '<html><head><title>503 Service Unavailable</title>', { 'retry-after': '12' }),
    503, 'overloaded', /answered 503: 503 Service Unavailable$/, '12',
  ],
  'a refused key': [answers(401, { error: { message: `Incorrect key ${KEY}` } }), 502, 'upstream_error', /Incorrect key \*\*\*;/],
  'a stream that breaks off': [
    (reply) => reply.end(`data: ${JSON.stringify(delta({ content: 'Hel' }))}\n\n`),
    502, 'upstream_error', /in the middle/,
  ],
};
for (const [what, [answer, status, code, pattern, retryAfter]] of Object.entries(failures)) {
  test(`${what} reaches the client and the status, until a request succeeds`, async () => {
    mock.next.push(answer);
    const reply = await chat(server, 'coder');
    await assertError(reply, status, pattern);
    assert.equal(reply.body.error.code, code);
    if (retryAfter) assert.equal(reply.headers.get('retry-after'), retryAfter);
    const model = await untilModel(server, 'coder', ({ error }) => error);
    assert.deepEqual([model.error, model.error_code], [reply.body.error.message, code]);
    assert.equal(model.retry_after_s, retryAfter ? Number(retryAfter) : null);
    await assertOk(chat(server, 'coder'));
    await untilModel(server, 'coder', ({ error }) => !error);
  });
}

test('an error after the first text ends the stream with that error', async () => {
  mock.next.push(streams(delta({ content: 'Hel' }), { error: { message: 'EngineDeadError', code: 500 } }));
  const events = sseEvents((await chat(server, 'coder', { stream: true })).text);
  assert.match(events.find((event) => event.error).error.message, /EngineDeadError/);
  await assertOk(chat(server, 'coder'));
});

test('max_tokens shrinks to what the context leaves, and a longer prompt is an overflow with figures', async () => {
  const tooLong = (tokens) => answers(400, {
    object: 'error',
    message: `This model's maximum context length is 4096 tokens. However, you requested ${tokens + 4000} tokens `
      + `(${tokens} in the messages, 4000 in the completion).`,
  });
  mock.next.push(tooLong(1000));
  await assertOk(chat(server, 'coder', { max_tokens: 4000 }));
  assert.equal(mock.last.body.max_tokens, 3096);
  mock.next.push(tooLong(5000));
  const body = { model: 'coder', max_tokens: 4000, messages: [{ role: 'user', content: 'hi' }] };
  await assertError(server.post('/v1/messages', body), 400, /prompt is too long: 5000 tokens > 4096 maximum/);
  assert.equal((await modelOf(server, 'coder')).error, null);
});

test('vLLM\'s refusals that do not count the prompt are worked around too', async () => {
  const beyond = 'max_tokens=32000 cannot be greater than max_model_len=4096. Please request fewer output tokens.';
  const atLeast = 'This model\'s maximum context length is 4096 tokens. However, you requested 4000 output tokens and '
    + 'your prompt contains at least 97 input tokens, for a total of at least 4097 tokens.';
  for (const [message, limit] of [[beyond, 32000], [atLeast, 4000]]) {
    mock.next.push(answers(400, { error: { message } }));
    await assertOk(chat(server, 'coder', { max_tokens: limit }));
    assert.equal(mock.last.body.max_tokens, undefined);
  }
  mock.next.push(answers(400, { error: { message: beyond } }));
  await assertOk(server.post('/v1/completions', { model: 'coder', prompt: 'a'.repeat(3000), max_tokens: 32000 }));
  assert.ok(mock.last.body.max_tokens > 3000 && mock.last.body.max_tokens < 3100);
});

test('a vLLM gets priorities, unless it refuses them, and a cache for each person', async (t) => {
  const vllm = await ownMock(t);
  vllm.models[0].owned_by = 'vllm';
  await add(server, vllm.url, { name: 'theirs' });
  await assertOk(chat(server, 'theirs'));
  assert.deepEqual([vllm.last.body.priority, mock.last.body.priority], [1, undefined]);
  assert.notEqual(vllm.last.body.cache_salt, vllm.requests[0].body.cache_salt);
  vllm.next.push(answers(400, { error: { message: 'Got priority 1 but Priority scheduling is not enabled.' } }));
  await assertOk(chat(server, 'theirs'));
  assert.equal(vllm.last.body.priority, undefined);
  assert.match(vllm.last.body.cache_salt, /^[0-9a-f]{32}$/);
});

test('a field that the endpoint does not take is renamed or left out from then on', async (t) => {
  const strict = await ownMock(t);
  const refusal = (message) => answers(400, { error: { message } });
  strict.next.push(
    refusal('Unsupported parameter: \'max_tokens\' is not supported. Use \'max_completion_tokens\' instead.'),
    refusal('Unrecognized request argument supplied: stream_options'),
  );
  await add(server, strict.url, { name: 'strict' });
  await assertOk(chat(server, 'strict'));
  const { max_tokens: old, max_completion_tokens: renamed, stream_options: options } = strict.last.body;
  assert.deepEqual([old, renamed, options, strict.requests.length], [undefined, 4, undefined, 4]);

  const sampled = (temperature) => server.post('/v1/chat/completions',
    { model: 'strict', messages: [{ role: 'user', content: 'a' }], top_k: 5, temperature });
  strict.next.push(...Array(2).fill(refusal('Unrecognized request argument supplied: top_k')));
  await assertError(sampled(1), 400, /top_k/);
  assert.equal(strict.last.body.top_k, 5);
  assert.deepEqual([(await sampled(0)).status, strict.last.body.top_k], [200, undefined]);
});

test('a redirect is not followed, so the key goes nowhere else', async (t) => {
  const elsewhere = await ownMock(t);
  mock.next.push(answers(307, '', { location: `${elsewhere.url}/chat/completions` }));
  await assertError(chat(server, 'coder'), 502, /follows no redirect/);
  assert.deepEqual(elsewhere.requests, []);
  await assertOk(chat(server, 'coder'));
});

test('an endpoint that goes away is named, is not ready, and serves again when it is back', async () => {
  mock.close();
  await assertError(chat(server, 'coder'), 502, /cannot reach the endpoint http:\/\/127\.0\.0\.1/);
  assert.equal((await untilPhase(server, 'coder', 'waiting')).ready, false);
  await mock.listen();
  await assertOk(chat(server, 'coder'));
  await untilPhase(server, 'coder', 'serving');
});

test('a failed test batch is told with its Retry-After, and is tried again unasked', async (t) => {
  const starting = await ownMock(t);
  starting.next.push(answers(503, { error: { message: 'Loading model' } }, { 'retry-after': '3' }));
  await add(server, starting.url, { name: 'slow' });
  assert.match((await untilPhase(server, 'slow', 'failed')).error, /test of chat failed.*Loading model.*tries again in/);
  await untilPhase(server, 'slow', 'serving');
});

test('of several models, one must be named', async (t) => {
  const router = await ownMock(t);
  router.models = [{ id: 'big' }, { id: 'small' }];
  await add(server, router.url, { name: 'routed' });
  assert.match((await untilPhase(server, 'routed', 'failed')).error, /2 models: big, small.*--upstream-model/);
  assert.equal((await server.cli('model', 'set', 'routed', '--upstream-model', 'small', '--wait')).code, 0);
  assert.equal((await assertOk(chat(server, 'routed'))).choices[0].message.content, 'I am small');
});

test('the key is in one private file and nowhere else, can be replaced, and goes with its model', async () => {
  const { pid } = await modelOf(server, 'coder');
  await killWebProcess(server);
  await assertOk(chat(server, 'coder'));
  assert.equal((await modelOf(server, 'coder')).pid, pid);
  const shown = [
    server.output,
    (await server.cli('status')).stdout,
    ...['cmdline', 'environ'].map((file) => fs.readFileSync(`/proc/${pid}/${file}`, 'latin1')),
  ];
  for (const route of ['/status', '/audit', '/diagnostics']) shown.push((await server.admin('GET', route)).text);
  assert.deepEqual(shown.filter((text) => text.includes(KEY)), []);
  const filesUnder = (folder) => fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    return entry.isDirectory() ? filesUnder(file) : file;
  });
  const holds = (key) => (file) => fs.existsSync(file) && fs.readFileSync(file).includes(key);
  const keys = path.join(server.data, 'upstream.keys');
  assert.deepEqual(filesUnder(server.data).filter(holds(KEY)), [keys]);
  assert.equal(fs.statSync(keys).mode & 0o777, 0o600);
  const [backup, restored] = [path.join(tempDir(), 'backup'), path.join(tempDir(), 'upstream.keys')];
  assert.equal((await server.cli('backup', backup)).code, 0);
  assert.equal((await run(bin('kennel'), ['restore', backup, '--data', path.dirname(restored)])).code, 0);
  assert.deepEqual([holds(KEY)(restored), fs.statSync(restored).mode & 0o777], [true, 0o600]);

  const file = path.join(tempDir(), 'my key.txt');
  fs.writeFileSync(file, '\uFEFFsk-second-key\r\n');
  assert.equal((await server.cli('model', 'set', 'coder', '--api-key-file', file)).code, 0);
  await untilModel(server, 'coder', (model) => model.phase === 'serving' && model.pid !== pid);
  assert.equal(mock.last.headers.authorization, 'Bearer sk-second-key');
  assert.equal((await change(server, 'coder', { pinned: true })).endpoint.key_set, true);
  await assertOk(server.admin('DELETE', '/models/coder'));
  assert.equal(holds('sk-second-key')(keys), false);
});

test('bad addresses and options are refused without being quoted', async () => {
  const refused = (body, pattern) => {
    return assertError(server.admin('POST', '/models', { source: mock.url, name: 'x', ...body }), 400, pattern);
  };
  await refused({ source: `http://me:hunter2@127.0.0.1:${mock.port}/v1` }, /^(?!.*hunter2).*no password/);
  await refused({ source: `${mock.url}?key=hunter2` }, /^(?!.*hunter2).*no query/);
  await refused({ source: 'http://127.0.0.1:99999' }, /valid port/);
  await refused({ api_key: 'one\r\nX-Two: hunter2' }, /^(?!.*hunter2).*no spaces/);
  await refused({ gpus: ['cpu'] }, /do not apply/);
  await refused({ fim_family: 'gpt' }, /fim_family must be .*qwen.*starcoder/);
  await refused({ source: 'smollm2:135m', upstream_model: 'x' }, /are for an endpoint/);
});

test('--offline allows only this machine, and silence has a limit', async (t) => {
  const local = await ownMock(t);
  const offline = await serve(t, { args: ['--offline'], env: { KENNEL_UPSTREAM_TIMEOUT: '1s' } });
  await assertError(offline.admin('POST', '/models', { source: 'http://endpoint.invalid/v1' }), 403, /offline/i);
  assert.equal((await offline.cli('model', 'add', `http://127.0.0.1:${local.port}`, '--name', 'near')).code, 0);
  await untilPhase(offline, 'near', 'serving');
  let hungUp;
  local.next.push((reply) => {
    hungUp = once(reply, 'close');
  });
  await assertError(chat(offline, 'near'), 504, /sent nothing for 1 s/);
  await hungUp;
});
