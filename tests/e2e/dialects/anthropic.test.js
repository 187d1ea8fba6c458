// Anthropic's Messages API, through its SDK and in the shapes that Claude Code sends.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import { CODER, Stage, fails, says } from './stage.js';
import {
  SCHEMA, TASK_TOOL, TOOL, assertRoundTrip, namedEvents, overflows, readsTwoFiles, runsOutInCall, sends, streamUntil,
} from './tool-scripts.js';

const ROUTE = '/v1/messages?beta=true';
const tools = [{ name: TOOL.name, description: TOOL.description, input_schema: SCHEMA }];
const messages = [{ role: 'user', content: 'Compare them' }];
const request = { model: CODER, max_tokens: 100, messages, tools, thinking: { type: 'enabled', budget_tokens: 50 } };
const USAGE = {
  input_tokens: 6, cache_creation_input_tokens: 0, cache_read_input_tokens: 4, output_tokens: 9, cache_creation: null,
  inference_geo: null, output_tokens_details: null, server_tool_use: null, service_tier: null, speed: null,
};
const eventsOf = (text) => namedEvents(text, 'ping');
let stage;
const client = (credential = { apiKey: 'any' }) =>
  new Anthropic({ baseURL: stage.server.url, maxRetries: 0, apiKey: null, authToken: null, ...credential });
before(async () => {
  stage = await Stage.start({ alone: true });
});
after(() => stage.stop());

for (const stream of [false, true]) {
  test(`the SDK finishes a round trip of parallel calls${stream ? ', streamed' : ''}`, async () => {
    const ask = (body) => stream ? client().messages.stream(body).finalMessage() : client().messages.create(body);
    stage.script = readsTwoFiles;
    const { content, usage, stop_reason: reason } = await ask(request);
    assert.equal(reason, 'tool_use');
    assert.deepEqual(content.map(({ type }) => type), ['thinking', 'text', 'tool_use', 'tool_use']);
    assert.ok(content[0].signature);
    assert.deepEqual(usage, USAGE);

    const ids = content.slice(2).map(({ id }) => id);
    const results = ids.map((id, i) => ({ type: 'tool_result', tool_use_id: id, content: `file ${i}` }));
    stage.script = says('Same.');
    const turns = [...messages, { role: 'assistant', content }, { role: 'user', content: results }];
    const last = await ask({ ...request, messages: turns });
    assert.deepEqual([last.content[0].text, last.stop_reason], ['Same.', 'end_turn']);
    assertRoundTrip(stage.task, ids);
  });
}

test('a stream has exactly these events', async () => {
  const { text, headers } = await stage.ask(ROUTE, { ...request, stream: true }, readsTwoFiles);
  const [{ message }, ...events] = eventsOf(text);
  assert.deepEqual([message.id, message.content, message.usage.input_tokens], [headers.get('request-id'), [], 6]);
  const [first, second] = text.match(/toolu_\w+/g);
  const block = (index, start, ...deltas) => [
    { type: 'content_block_start', index, content_block: start },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
  const thought = (thinking) => ({ type: 'thinking_delta', thinking });
  const use = (id) => ({ type: 'tool_use', id, name: 'read', input: {}, caller: { type: 'direct' } });
  const stop = { stop_reason: 'tool_use', stop_sequence: null, container: null, stop_details: null };
  const json = (piece) => ({ type: 'input_json_delta', partial_json: piece });
  assert.deepEqual(events, [
    ...block(0, { type: 'thinking', thinking: '', signature: '' }, thought('Both '), thought('matter.'),
      { type: 'signature_delta', signature: 'unsigned' }),
    ...block(1, { type: 'text', text: '', citations: null }, { type: 'text_delta', text: 'Looking.' }),
    ...block(2, use(first), json('{"path":'), json('"a.c"}')),
    ...block(3, use(second), json('{"path":"é.c"}')),
    { type: 'message_delta', delta: stop, usage: USAGE },
    { type: 'message_stop' },
  ]);
});

test('Claude Code\'s request loses its billing header, and keeps all that a model can read', async () => {
  const text = (words) => ({ type: 'text', text: words, cache_control: { type: 'ephemeral' } });
  const failure = { type: 'tool_result', tool_use_id: 't', is_error: true, content: [text('no')] };
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AA==' } };
  const { task } = await stage.ask(ROUTE, {
    ...request,
    system: [text('x-anthropic-billing-header: cch=1f2e'), text('One.'), text('Two.')],
    messages: [
      { role: 'user', content: [{ type: 'document', source: { type: 'text', data: 'Notes' } }, image] },
      { role: 'system', content: [text('Plan mode.')] },
      { role: 'assistant', content: [{ type: 'redacted_thinking' }, { type: 'tool_use', id: 't', name: 'read' }] },
      { role: 'user', content: [text('Go on'), failure] },
    ],
    tools: [...tools, { type: 'web_search_20250305', name: 'web_search' }],
    metadata: { user_id: 'u' }, context_management: { edits: [] }, output_config: { effort: 'high' },
  });
  assert.deepEqual(task.messages.map(({ role, content }) => [role, content]), [
    ['system', 'One.\nTwo.'], ['user', 'Notes\n[image left out: this model reads only text]'], ['system', 'Plan mode.'],
    ['assistant', ''], ['tool', 'Error:\nno'], ['user', 'Go on'],
  ]);
  assert.deepEqual(task.tools, [TASK_TOOL]);
  const plain = await stage.ask(ROUTE, { ...request, system: 'x-anthropic-billing-header: cch=9\n\nOne.' });
  assert.equal(plain.task.messages[0].content, 'One.');
});

test('choices, formats and stops reach the worker, and come back as stop reasons', async () => {
  const any = await stage.ask(ROUTE, { ...request, tool_choice: { type: 'any', disable_parallel_tool_use: true } });
  assert.deepEqual([any.task.tool_choice, any.task.single_call, any.task.max_tokens], ['required', true, 100]);
  const named = await stage.ask(ROUTE, { ...request, tool_choice: { type: 'tool', name: 'read' } }, runsOutInCall);
  assert.deepEqual([named.task.chosen_tool, named.body.stop_reason, named.body.content], ['read', 'max_tokens', []]);
  const fields = { stop_sequences: ['END'], output_config: { format: { type: 'json_schema', schema: SCHEMA } } };
  const { task, body } = await stage.ask(ROUTE, { ...request, ...fields }, sends([], 'stop', 'END'));
  assert.deepEqual([task.stops, task.response_schema], [['END'], JSON.stringify(SCHEMA)]);
  assert.deepEqual([body.stop_reason, body.stop_sequence], ['stop_sequence', 'END']);
});

test('a client that asks for no thinking gets none, whatever the model does', async () => {
  const { task, body } = await stage.ask(ROUTE, { ...request, thinking: undefined }, readsTwoFiles);
  assert.deepEqual([task.reasoning, body.content[0]], ['off', { type: 'text', text: 'Looking.', citations: null }]);
});

test('an overflow is a 400 in the words that Claude Code looks for, streamed or not', async () => {
  for (const stream of [false, true]) {
    const { status, body } = await stage.ask(ROUTE, { ...request, stream }, overflows);
    assert.deepEqual([status, body.type, body.error.type, body.error.message],
      [400, 'error', 'invalid_request_error', 'prompt is too long: 9000 tokens > 8191 maximum']);
  }
});

test('an error after some text is an event, which the SDK raises', async () => {
  stage.script = fails('overloaded', 'the engine is full', 'Half');
  await assert.rejects(client().messages.stream(request).finalMessage(), { type: 'overloaded_error', message: /the engine is full/ });
});

test('a long prefill is filled with pings', async () => {
  const types = namedEvents(await streamUntil(stage, ROUTE, request, 'ping')).map(({ type }) => type);
  assert.deepEqual([types[0], types[1], types.at(-1)], ['message_start', 'ping', 'message_stop']);
});

test('the SDK lists the models', async () => {
  const [model] = (await client().models.list()).data;
  assert.deepEqual([model.type, model.display_name, model.max_input_tokens > 0], ['model', CODER, true]);
  assert.deepEqual(await client().models.retrieve(CODER), model);
});

test('wrong fields are refused by name', () => stage.assertRefused(ROUTE, request, [
  { messages: [] }, { messages: [{ role: 'user', content: [7] }] }, { system: 7 }, { max_tokens: 'many' },
  { messages: [{ role: 'user', content: [{ type: 'tool_use', name: 'read' }] }] }, { tools: [{ input_schema: {} }] },
  { tool_choice: { type: 'tool', name: 'web_search' } }, { stop_sequences: [7] }, { thinking: { type: 7 } },
]));

// Last, since from its first key on the server wants one.
test('either header carries a key, and the shared layers\' refusals have this protocol\'s shape', async () => {
  const refusal = (credential, body = request) => client(credential).messages.create(body).then(
    () => 'answered',
    ({ status, error }) => `${status} ${error.type} ${error.error.type}`,
  );
  assert.equal(await refusal(undefined, { ...request, model: 'claude-x' }), '404 error not_found_error');
  assert.equal((await stage.server.post('/v1/messages/batches', {})).body.error.type, 'not_found_error');
  stage.script = fails('overloaded', 'full');
  assert.equal(await refusal(), '503 error overloaded_error');
  stage.script = says('Hi');
  const { key } = (await stage.server.admin('POST', '/keys', { name: 'agent', requests_per_minute: 2 })).body;
  assert.equal(await refusal({ apiKey: 'wrong' }), '401 error authentication_error');
  assert.equal(await refusal({ apiKey: key }), 'answered');
  assert.equal(await refusal({ authToken: key }), 'answered');
  const later = await Promise.all([1, 2, 3].map(() => refusal({ apiKey: key })));
  assert.ok(later.includes('429 error rate_limit_error'), later.join());
});
