// OpenAI's dialect, with a scripted worker: what reaches the worker, and what the client reads.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import OpenAI from 'openai';
import { sseEvents, until } from '../../support/server.js';
import { BASE, beforeCursor, CHAT, CODER, EMBEDDER, fails, says, Stage } from './stage.js';

let stage, client;
before(async () => {
  stage = await Stage.start();
  client = new OpenAI({ baseURL: `${stage.server.url}/v1`, apiKey: 'any', maxRetries: 0 });
});
after(() => stage?.stop());

const hello = [{ role: 'user', content: 'hello' }];

test('models are listed, and found one by one', async () => {
  const { data } = await client.models.list();
  assert.deepEqual(data.map((model) => model.id).sort(), [BASE, CODER, CHAT, EMBEDDER]);
  const coder = await client.models.retrieve(CODER);
  assert.equal(coder.object, 'model');
  assert.ok(Number.isInteger(coder.created) && coder.context_length > 0);
  await assert.rejects(client.models.retrieve('gpt-9'), { status: 404, code: 'model_not_found', message: /coder/ });
});

test('a completion has text, usage, timings and its id as a header', async () => {
  const { body, headers, task } = await stage.ask('/v1/completions', { prompt: 'once', novelty: 1 }, says(' up', 'on'));
  assert.deepEqual([task.kind, task.max_tokens, task.sampling.temperature], ['raw', 16, 0]);
  assert.deepEqual(body.choices, [
    { index: 0, text: ' upon', logprobs: null, finish_reason: 'stop', finish_detail: 'end' },
  ]);
  assert.deepEqual([body.object, body.model, body.id], ['text_completion', BASE, headers.get('x-request-id')]);
  assert.deepEqual(body.usage, {
    prompt_tokens: 10, completion_tokens: 2, total_tokens: 12, prompt_tokens_details: { cached_tokens: 4 },
  });
  assert.deepEqual([body.timings.prefill_ms, body.timings.decode_ms, body.timings.cached_tokens], [30, 50, 4]);
  assert.ok(body.timings.total_ms >= body.timings.queue_ms);
});

test('a chat leaves to the model the sampling that it does not name', async () => {
  const messages = [{ role: 'user', content: 'a' }];
  const unset = async (more) => (await stage.ask('/v1/chat/completions', { messages, ...more })).task.sampling.unset;
  assert.deepEqual([await unset(), await unset({ temperature: 1 }), await unset({ top_k: 0 })], [127, 126, 119]);
});

test('a last turn of the assistant is continued where its API says so', async () => {
  const turns = (more) => [{ role: 'user', content: 'a' }, { role: 'assistant', content: 'b', ...more }];
  const continues = async (route, more) => (await stage.ask(route, { messages: turns(), ...more })).task.continues;
  assert.deepEqual([
    await continues('/v1/chat/completions'),
    await continues('/v1/chat/completions', { continue_final_message: true, add_generation_prompt: false }),
    await continues('/v1/chat/completions', { messages: turns({ prefix: true }) }),
    await continues('/v1/messages'),
    await continues('/api/chat'),
  ], [false, true, true, true, true]);
});

test('a batch of megabytes is embedded in parts, and comes back whole and in order', async () => {
  const input = ['a', 'b', 'c'].map((letter) => letter.repeat(900_000));
  const { task, body } = await stage.ask('/v1/embeddings', { input });
  assert.deepEqual(task.inputs, input.slice(2));
  assert.deepEqual(body.data.map(({ index, embedding }) => [index, Math.sign(embedding[0])]),
    [[0, 1], [1, -1], [2, 1]]);
});

test('every sampling field reaches the worker', async () => {
  const sampling = {
    temperature: 0.5, top_p: 0.9, min_p: 0.1, top_k: 7, seed: 42,
    repeat_penalty: 1.25, presence_penalty: -1, frequency_penalty: 2,
  };
  const { task } = await stage.ask('/v1/completions', {
    ...sampling, prompt: 'p', logit_bias: { 65: -100, 66: 2.5 }, stop: 'END', max_tokens: 5, max_completion_tokens: 9,
  });
  const { biases, ...received } = task.sampling;
  assert.deepEqual(received, { ...sampling, unset: 0 });
  assert.deepEqual(biases.map(Object.values), [[65, -100], [66, 2.5]]);
  assert.deepEqual([task.stops, task.max_tokens], [['END'], 9]);
});

test('a 64-bit seed is usable, and the same each time', async () => {
  const ask = async () => (await stage.ask('/v1/completions', '{"prompt":"p","seed":18446744073709551615}')).task;
  const { seed } = (await ask()).sampling;
  assert.ok(seed >= 0);
  assert.equal((await ask()).sampling.seed, seed);
});

test('a suffix, even an empty one, makes a fill, and null does not', async () => {
  const { task } = await stage.ask('/v1/completions', { prompt: 'a = ', suffix: '', exact: true });
  assert.deepEqual([task.kind, beforeCursor(task), task.fill.suffix, task.exact], ['fill', 'a = ', '', true]);
  assert.deepEqual([task.max_tokens, task.sampling.temperature], [256, 0]);
  assert.equal((await stage.ask('/v1/completions', { prompt: 'a = ', suffix: null })).task.kind, 'raw');
});

test('several prompts with n give choices in order, and their usage adds up', async () => {
  const nameOf = (input) => Array.isArray(input) ? 'ids' : input;
  const numbered = (task, send) => says((index) => `${nameOf(task.inputs[0])}-${index}`)(task, send);
  const { body, task } = await stage.ask('/v1/completions', { prompt: ['a', [1, 2]], n: 2 }, numbered);
  assert.deepEqual(body.choices.map(({ index, text }) => [index, text]), [
    [0, 'a-0'], [1, 'a-1'], [2, 'ids-0'], [3, 'ids-1'],
  ]);
  assert.deepEqual(task.inputs[0], [1, 2]);
  assert.equal(body.usage.prompt_tokens, 20);
});

const token = (text, logprob, top = []) => ({ token: text, id: 1, bytes: [...Buffer.from(text)], logprob, top });
const scored = says(
  { text: 'é', logprobs: [token('é', null)] },
  { text: 'ab', logprobs: [token('ab', -2, [{ token: 'x', id: 2, bytes: [120], logprob: -1 }])] },
);

test('a completion lists log-probabilities by column, with offsets in characters', async () => {
  const request = { prompt: 'é', echo: true, logprobs: 1 };
  const { body, task } = await stage.ask('/v1/completions', request, scored);
  assert.deepEqual([task.echo, task.n_logprobs], [true, 1]);
  assert.deepEqual(body.choices[0].logprobs, {
    tokens: ['é', 'ab'], token_logprobs: [null, -2], top_logprobs: [null, { x: -1, ab: -2 }], text_offset: [0, 1],
  });
  const { text } = await stage.ask('/v1/completions', { ...request, stream: true }, scored);
  assert.deepEqual(sseEvents(text).slice(0, 2).map((frame) => frame.choices[0].logprobs.text_offset), [[0], [1]]);
});

test('a chat lists log-probabilities by token', async () => {
  const request = { messages: hello, logprobs: true, top_logprobs: 1 };
  const { body } = await stage.ask('/v1/chat/completions', request, scored);
  const { token: text, bytes, top_logprobs: top } = body.choices[0].logprobs.content[1];
  assert.deepEqual([text, bytes, top[0].token, top[0].logprob], ['ab', [97, 98], 'x', -1]);
});

test('a reply with so many log-probabilities that another thread builds it is whole', async () => {
  const top = Array.from({ length: 20 }, (_, i) => ({ token: `t${i}`, id: i, bytes: [116], logprob: -i }));
  const piece = { text: 'a'.repeat(50), logprobs: Array(50).fill(token('a', -1, top)) };
  const request = { messages: hello, logprobs: true, top_logprobs: 20 };
  const { body } = await stage.ask('/v1/chat/completions', request, says(piece, piece, piece));
  const { content } = body.choices[0].logprobs;
  assert.deepEqual([content.length, content.at(-1).top_logprobs.length, body.caps_version > 0], [150, 20, true]);
});

test('a chat takes developer roles, parts, tool history and offered tools', async () => {
  const call = { id: 'c1', type: 'function', function: { name: 'cat', arguments: '{}' } };
  const { body, task } = await stage.ask('/v1/chat/completions', {
    model: '',
    messages: [
      { role: 'developer', content: 'be brief' },
      { role: 'user', content: [{ type: 'text', text: 'one' }, { type: 'text', text: 'two' }] },
      { role: 'assistant', content: null, tool_calls: [call] },
      { role: 'tool', tool_call_id: 'c1', content: 'meow' },
    ],
    tools: [{ type: 'function', function: { name: 'cat' } }], tool_choice: 'auto', response_format: { type: 'text' },
  }, says('Hi'));
  assert.deepEqual(task.messages.map(({ role, content }) => [role, content]), [
    ['system', 'be brief'], ['user', 'one\ntwo'], ['assistant', ''], ['tool', 'meow'],
  ]);
  assert.deepEqual([body.object, body.choices[0].message],
    ['chat.completion', { role: 'assistant', content: 'Hi', refusal: null }]);
});

test('the SDK\'s stream helper assembles two choices, and an empty reply', async () => {
  stage.script = says((index) => `choice ${index}`, '!');
  const request = { model: CODER, messages: hello, n: 2, stream_options: { include_usage: true } };
  const whole = await client.chat.completions.stream(request).finalChatCompletion();
  assert.deepEqual(whole.choices.map((choice) => choice.message.content), ['choice 0!', 'choice 1!']);
  assert.equal(whole.usage.completion_tokens, 2);

  stage.script = says();
  const empty = await client.chat.completions.stream(request).finalChatCompletion();
  assert.equal(empty.choices[0].message.role, 'assistant');
});

test('a stream has a choice in every frame unless usage is asked for, and ends with [DONE]', async () => {
  const { text, headers } = await stage.ask('/v1/completions', { prompt: 's', stream: true }, says('a', 'b'));
  const frames = sseEvents(text);
  assert.match(headers.get('content-type'), /^text\/event-stream/);
  assert.equal(frames.pop(), '[DONE]');
  assert.deepEqual(frames.map(({ choices }) => [choices[0].text, choices[0].finish_reason]), [
    ['a', null], ['b', null], ['', 'stop'],
  ]);
  assert.equal(frames.at(-1).timings.decode_ms, 50);
});

test('a stream that the worker refuses has a plain status', async () => {
  stage.script = fails('context_length_exceeded', 'the prompt has 9000 tokens');
  await assert.rejects(client.chat.completions.create({ model: CODER, messages: hello, stream: true }), {
    status: 400, code: 'context_length_exceeded', message: /9000 tokens/,
  });
});

test('an error after some text reaches the SDK as an error', async () => {
  stage.script = fails('internal_error', 'the engine gave up', 'half');
  const stream = await client.completions.create({ model: CODER, prompt: 'e', stream: true });
  const texts = [];
  await assert.rejects(async () => {
    for await (const frame of stream) texts.push(frame.choices[0].text);
  }, /the engine gave up/);
  assert.deepEqual(texts, ['half']);
});

for (const stream of [false, true]) {
  test(`closing the socket cancels the task (stream: ${stream})`, async () => {
    const abort = new AbortController();
    const before = stage.cancelled;
    stage.script = () => abort.abort();
    const request = { body: { messages: hello, stream }, signal: abort.signal };
    await assert.rejects(stage.server.call('/v1/chat/completions', request), { name: 'AbortError' });
    await until('the cancellation', () => stage.cancelled === before + 1);
  });
}

test('embeddings are the same as floats and as base64, and keep unit length when shortened', async () => {
  stage.script = says();
  const embed = async (more) => (await client.embeddings.create({ model: EMBEDDER, input: ['a', [7]], ...more })).data;
  const rounded = (data) => data.map(({ index, embedding }) => [index, embedding.map((x) => Number(x.toFixed(5)))]);
  const expected = [[0, [0.36, 0.48, 0.8]], [1, [-0.36, -0.48, -0.8]]];
  assert.deepEqual(rounded(await embed()), expected);
  assert.deepEqual(rounded(await embed({ encoding_format: 'float' })), expected);
  assert.deepEqual(rounded(await embed({ dimensions: 2 })), [[0, [0.6, 0.8]], [1, [-0.6, -0.8]]]);
});

test('what is wrong, or cannot be honoured, is refused by name', async () => {
  const image = [{ role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:,' } }] }];
  await stage.assertRefused('/v1/completions', { prompt: 'p' }, [
    { prompt: null }, { prompt: 5 }, { prompt: [] }, { prompt: [1, 'a'] }, { prompt: [-1] }, { model: 3 },
    { prompt: Array(257).fill('p') }, { suffix: 1 }, { suffix: '', prompt: [1] }, { echo: true, suffix: '' },
    { temperature: 3 }, { temperature: '0' }, { top_p: -1 }, { n: 0 }, { n: 17 }, { best_of: 2 }, { seed: 1.5 },
    { max_tokens: -5 }, { logprobs: 21 }, { stream: 'yes' }, { stream_options: true }, { stop: [1] },
    { stop: Array(65).fill('s') }, { stop: 's'.repeat(1025) }, { logit_bias: { a: 1 } }, { logit_bias: { 1: 101 } },
    { logit_bias: 'all' },
  ]);
  await stage.assertRefused('/v1/chat/completions', { messages: hello }, [
    { messages: [] }, { messages: 'hi' }, { messages: [{ role: 'king' }] }, { messages: image },
    { messages: [{ role: 'user', content: 1 }] }, { top_logprobs: 2 }, { tool_choice: 'required' },
    { tool_choice: { type: 'function', function: { name: 'cat' } } }, { response_format: { type: 'xml' } },
  ]);
  await stage.assertRefused('/v1/embeddings', { input: 'a' }, [
    { input: [] }, { input: Array(2049).fill('a') }, { encoding_format: 'int8' }, { dimensions: 0 },
    { dimensions: 100_000 },
  ]);
  const { status, body } = await stage.server.post('/v1/completions', '{"prompt": ');
  assert.deepEqual([status, Object.keys(body.error).sort()], [400, ['code', 'message', 'param', 'type']]);
});

// Last, since a server that has issued a key is no longer keyless.
test('a key that is revoked between two prompts runs no more of them', async () => {
  const { key } = (await stage.server.admin('POST', '/keys', { name: 'laptop' })).body;
  const revoking = async (task, send) => {
    await stage.server.admin('DELETE', '/keys/laptop');
    says('a')(task, send);
  };
  const { status, task } = await stage.ask('/v1/completions', { prompt: ['first', 'second'] }, revoking, { key });
  assert.deepEqual([status, task.inputs[0]], [401, 'first']);
});
