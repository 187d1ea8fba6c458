// Tool calls, formats and reasoning in OpenAI's chat, which Refact and Tabby use too, and in Ollama's and llama.cpp's.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Ollama } from 'ollama';
import OpenAI from 'openai';
import { chatModel } from '../../support/chat-models.js';
import { sseEvents, until } from '../../support/server.js';
import { CODER, Stage, jsonLines, says } from './stage.js';
import { SCHEMA, TASK_TOOL, TOOL, assertRoundTrip, readsTwoFiles, runsOutInCall, sends } from './tool-scripts.js';

const CHAT_ROUTE = '/v1/chat/completions';
const tools = [{ type: 'function', function: TOOL }];
const messages = [{ role: 'user', content: 'Compare them' }];
const resultsOf = (calls) => calls.map(({ id }, i) => ({ role: 'tool', tool_call_id: id, content: `file ${i}` }));
let stage;
before(async () => {
  stage = await Stage.start({ alone: true });
});
after(() => stage.stop());

for (const stream of [false, true]) {
  test(`the openai SDK finishes a round trip of parallel calls${stream ? ', streamed' : ''}`, async () => {
    const { completions } = new OpenAI({ baseURL: `${stage.server.url}/v1`, apiKey: 'any', maxRetries: 0 }).chat;
    // The SDK keeps only the last delta of a field that it does not know.
    let reasoning = '';
    const onChunk = (chunk) => reasoning += chunk.choices[0].delta.reasoning_content ?? '';
    const ask = (body) =>
      stream ? completions.stream(body).on('chunk', onChunk).finalChatCompletion() : completions.create(body);
    stage.script = readsTwoFiles;
    const [{ message, finish_reason: reason }] = (await ask({ model: '', messages, tools })).choices;
    assert.equal(reason, 'tool_calls');
    const turn = stream ? { ...message, reasoning_content: reasoning } : message;

    stage.script = says('Same.');
    const last = await ask({ model: '', tools, messages: [...messages, turn, ...resultsOf(message.tool_calls)] });
    assert.deepEqual([last.choices[0].message.content, last.choices[0].finish_reason], ['Same.', 'stop']);
    assertRoundTrip(stage.task, message.tool_calls.map(({ id }) => id));
  });

  test(`the ollama SDK finishes a round trip of parallel calls${stream ? ', streamed' : ''}`, async () => {
    const client = new Ollama({ host: stage.server.url });
    stage.script = readsTwoFiles;
    const reply = await client.chat({ model: '', messages, tools, stream, think: true });
    const turn = { role: 'assistant', content: '', thinking: '', tool_calls: [] };
    for await (const { message } of stream ? reply : [reply]) {
      turn.content += message.content;
      turn.thinking += message.thinking ?? '';
      turn.tool_calls.push(...message.tool_calls ?? []);
    }
    assert.equal(stage.task.reasoning, 'on');
    assert.deepEqual(turn.tool_calls[1].function, { index: 1, name: 'read', arguments: { path: 'é.c' } });

    stage.script = says('Same.');
    const last = await client.chat({ model: '', tools, messages: [...messages, turn, ...resultsOf(turn.tool_calls)] });
    assert.deepEqual(last.message, { role: 'assistant', content: 'Same.' });
    assertRoundTrip(stage.task, turn.tool_calls.map(({ id }) => id));
  });
}

test('a streamed call has its name once, and no frame has an empty list of calls, as Refact needs', async () => {
  const body = { messages, tools, stream: true, stream_options: { include_usage: true } };
  const frames = sseEvents((await stage.ask(CHAT_ROUTE, body, readsTwoFiles)).text).slice(0, -1);
  const deltas = frames.slice(0, -1).map((frame) => frame.choices[0].delta);
  const [first, second] = deltas.flatMap((delta) => delta.tool_calls?.[0].id ?? []);
  const calling = (call) => ({ content: null, tool_calls: [call] });
  assert.deepEqual(deltas, [
    { role: 'assistant', content: null, reasoning_content: 'Both ' },
    { content: null, reasoning_content: 'matter.' },
    { content: 'Looking.' },
    calling({ index: 0, id: first, type: 'function', function: { name: 'read', arguments: '' } }),
    calling({ index: 0, function: { arguments: '{"path":' } }),
    calling({ index: 0, function: { arguments: '"a.c"}' } }),
    calling({ index: 1, id: second, type: 'function', function: { name: 'read', arguments: '{"path":"é.c"}' } }),
    { content: '' },
  ]);
  assert.deepEqual(frames.at(-1).usage.completion_tokens_details, { reasoning_tokens: 2 });
});

test('another engine\'s call keeps its id, and counts as a call whatever the finish says', async () => {
  const script = sends([{ type: 'call', call: 0, name: 'read', call_id: 'theirs', text: '{}' }], 'end');
  const [choice] = (await stage.ask(CHAT_ROUTE, { messages, tools }, script)).body.choices;
  assert.deepEqual([choice.message.tool_calls[0].id, choice.message.content], ['theirs', null]);
  assert.equal(choice.finish_reason, 'tool_calls');
});

test('a call that runs out of tokens is never passed off as whole', async () => {
  const [choice] = (await stage.ask(CHAT_ROUTE, { messages, tools }, runsOutInCall)).body.choices;
  assert.equal(choice.finish_reason, 'length');
  const lines = jsonLines((await stage.ask('/api/chat', { messages, tools }, runsOutInCall)).text);
  assert.ok(lines.every(({ message }) => !message.tool_calls));
  assert.equal(lines.at(-1).done_reason, 'length');
});

test('tool_choice, formats and each client\'s switch for reasoning reach the worker', async () => {
  const schema = { response_format: 'schema', response_schema: JSON.stringify(SCHEMA) };
  const more = [{ type: 'function', function: { name: 'other' } }, { type: 'web_search' }, ...tools];
  const named = { type: 'function', function: { name: 'read' } };
  const allowed = { type: 'allowed_tools', allowed_tools: { mode: 'required', tools: [named] } };
  const cases = [
    [CHAT_ROUTE, { tool_choice: 'none' }, { tool_choice: 'none' }],
    [CHAT_ROUTE, { tool_choice: 'required' }, { tool_choice: 'required' }],
    [CHAT_ROUTE, { parallel_tool_calls: false }, { tool_choice: 'auto', single_call: true }],
    [CHAT_ROUTE, { tool_choice: named }, { tool_choice: 'named', chosen_tool: 'read' }],
    [CHAT_ROUTE, { tools: more, tool_choice: allowed }, { tool_choice: 'required', tools: [TASK_TOOL] }],
    [CHAT_ROUTE, { response_format: { type: 'json_object' } }, { response_format: 'json' }],
    [CHAT_ROUTE, { response_format: { type: 'json_object', schema: SCHEMA } }, schema],
    [CHAT_ROUTE, { response_format: { type: 'json_schema', json_schema: { name: 'n', schema: SCHEMA } } }, schema],
    [CHAT_ROUTE, { reasoning_effort: 'none' }, { reasoning: 'off' }],
    [CHAT_ROUTE, { thinking: { type: 'enabled', budget_tokens: 9 } }, { reasoning: 'on' }],
    [CHAT_ROUTE, { chat_template_kwargs: { enable_thinking: false } }, { reasoning: 'off' }],
    ['/api/chat', { format: 'json', think: false }, { response_format: 'json', reasoning: 'off' }],
    ['/api/chat', { format: SCHEMA, think: 'high' }, { ...schema, reasoning: 'on' }],
    ['/api/generate', { prompt: 'p', tools: null, format: SCHEMA, think: false }, { ...schema, reasoning: 'off' }],
    ['/completion', { prompt: 'p', tools: null, json_schema: SCHEMA }, schema],
    ['/apply-template', {}, { kind: 'template', tools: [TASK_TOOL] }],
  ];
  for (const [route, fields, expected] of cases) {
    const { task } = await stage.ask(route, { messages, tools, ...fields });
    const seen = Object.fromEntries(Object.keys(expected).map((key) => [key, task[key]]));
    assert.deepEqual(seen, expected, JSON.stringify(fields));
  }
});

test('Ollama\'s generate keeps reasoning apart', async () => {
  const script = sends([{ type: 'reasoning', text: 'Hm.' }, { type: 'text', text: 'Yes.' }], 'end');
  const { body } = await stage.ask('/api/generate', { prompt: 'p', stream: false }, script);
  assert.deepEqual([body.thinking, body.response], ['Hm.', 'Yes.']);
});

test('an image is refused when a person has just sent it, and is a note to the model otherwise', async () => {
  const note = 'See\n[image left out: this model reads only text]';
  const shown = [
    [CHAT_ROUTE, { role: 'user', content: [{ type: 'text', text: 'See' }, { type: 'image_url', image_url: {} }] }],
    ['/api/chat', { role: 'user', content: 'See', images: ['AA=='] }],
  ];
  for (const [route, message] of shown) {
    await stage.assertRefused(route, {}, [{ messages: [message] }]);
    assert.equal((await stage.ask(route, { messages: [message, ...messages] })).task.messages[0].content, note);
    assert.equal((await stage.ask(route, { messages: [message], tools })).task.messages[0].content, note);
  }
});

test('wrong tools and formats are refused by name', () => stage.assertRefused(CHAT_ROUTE, { messages, tools }, [
  { tools: 'read' }, { tools: [{ type: 'function', function: {} }] }, { tools: Array(1025).fill(tools[0]) },
  { tools: [{ function: { name: 'a', parameters: 'b' } }] }, { tool_choice: 'sometimes' },
  { tool_choice: { type: 'function', function: { name: 'write' } } }, { parallel_tool_calls: 'no' },
  { response_format: { type: 'json_schema' } }, { reasoning_effort: 3 }, { function_call: { name: 'read' } },
]));

test('a wait that a worker asks for is a header, or once a stream has begun, part of the message', async () => {
  const error = { type: 'error', code: 'rate_limit_exceeded', message: 'slow down', retry_after_s: 7 };
  for (const route of [CHAT_ROUTE, '/api/chat', '/v1/responses', '/v1/messages']) {
    const body = { messages, input: 'Hi', stream: false };
    const whole = await stage.ask(route, body, (task, send) => send(error));
    assert.deepEqual([whole.status, whole.headers.get('retry-after')], [429, '7']);
    const late = await stage.ask(route, { ...body, stream: true }, (task, send) => send({ type: 'accepted' }, error));
    assert.match(late.text, /slow down \(try again in 7s\)/);
  }
});

test('each client finds which models call tools and reason, where it looks for that', async () => {
  await stage.server.admin('POST', '/models', { source: chatModel('qwen3') });
  await stage.server.untilReady();
  const get = async (route, body) => (await stage.server.call(route, { body })).body;
  for (const [model, reasons] of [[CODER, false], ['qwen3', true]]) {
    const { capabilities } = await get('/api/show', { model });
    assert.deepEqual([capabilities.includes('tools'), capabilities.includes('thinking')], [true, reasons]);
    const listed = await get(`/v1/models/${model}`);
    assert.deepEqual([listed.supports_tools, listed.supports_reasoning], [true, reasons]);
    const record = (await get('/refact-caps')).chat.models[model];
    assert.deepEqual([record.supports_agent, record.supports_reasoning], [true, reasons ? 'qwen' : undefined]);
    assert.equal((await get(`/props?model=${model}`)).chat_template_caps.supports_tool_calls, true);
  }
});

// Last, since from its first key on the server wants one.
test('`ollama stop` unloads a model on a keyless server, and not on a shared one', async () => {
  const stop = (model, key) => stage.server.post('/api/generate', { model, keep_alive: 0 }, { key });
  const phaseOf = async (model) => (await stage.server.status()).models.find(({ name }) => name === model).phase;
  await stop('qwen3');
  await until('the model to be unloaded', async () => await phaseOf('qwen3') === 'idle');

  stage.key = (await stage.server.admin('POST', '/keys', { name: 'shared' })).body.key;
  const { child } = stage.worker.requests.at(-1);
  assert.equal((await stop(CODER, stage.key)).body.done_reason, 'unload');
  await stage.ask('/api/chat', { model: 'qwen3', messages });
  await stage.ask('/api/chat', { model: CODER, messages });
  assert.equal(stage.worker.requests.at(-1).child, child);
});
