// OpenAI's Responses API, through its SDK and in the shapes that Codex sends.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import OpenAI from 'openai';
import { Stage, fails, says } from './stage.js';
import {
  SCHEMA, TOOL, assertRoundTrip, namedEvents, overflows, readsTwoFiles, runsOutInCall, sends, streamUntil,
} from './tool-scripts.js';

const ROUTE = '/v1/responses';
const tools = [{ type: 'function', ...TOOL }];
const input = [{ role: 'user', content: 'Compare them' }];
const eventsOf = (text) => namedEvents(text, 'keepalive');
let stage, client;
before(async () => {
  stage = await Stage.start({ alone: true });
  client = new OpenAI({ baseURL: `${stage.server.url}/v1`, apiKey: 'any', maxRetries: 0 });
});
after(() => stage.stop());

for (const stream of [false, true]) {
  test(`the SDK finishes a round trip of parallel calls${stream ? ', streamed' : ''}`, async () => {
    const ask = (body) => stream ? client.responses.stream(body).finalResponse() : client.responses.create(body);
    stage.script = readsTwoFiles;
    const { output, usage, status } = await ask({ model: '', input, tools });
    assert.equal(status, 'completed');
    assert.deepEqual(output.map(({ type }) => type), ['reasoning', 'message', 'function_call', 'function_call']);
    assert.deepEqual(usage, {
      input_tokens: 10, input_tokens_details: { cached_tokens: 4, cache_write_tokens: 0 },
      output_tokens: 9, output_tokens_details: { reasoning_tokens: 2 }, total_tokens: 19,
    });

    const ids = output.slice(2).map((call) => call.call_id);
    const results = ids.map((id, i) => ({ type: 'function_call_output', call_id: id, output: `file ${i}` }));
    stage.script = says('Same.');
    assert.equal((await ask({ model: '', tools, input: [...input, ...output, ...results] })).output_text, 'Same.');
    assertRoundTrip(stage.task, ids);
  });
}

test('a stream has exactly these events, numbered, and ends with the items that it announced', async () => {
  const { text } = await stage.ask(ROUTE, { input, tools, stream: true }, readsTwoFiles);
  const numbers = namedEvents(text).map((event) => event.sequence_number);
  assert.deepEqual(numbers, numbers.map((_, i) => i));
  const events = eventsOf(text);
  const brief = (event) => [event.type.replace('response.', ''), event.output_index, event.delta ?? event.text
    ?? event.arguments].filter((field) => field !== undefined).join(' ');
  assert.deepEqual(events.map(brief), [
    'created', 'in_progress',
    'output_item.added 0', 'content_part.added 0', 'reasoning_text.delta 0 Both ', 'reasoning_text.delta 0 matter.',
    'reasoning_text.done 0 Both matter.', 'content_part.done 0', 'output_item.done 0',
    'output_item.added 1', 'content_part.added 1', 'output_text.delta 1 Looking.', 'output_text.done 1 Looking.',
    'content_part.done 1', 'output_item.done 1',
    'output_item.added 2', 'function_call_arguments.delta 2 {"path":', 'function_call_arguments.delta 2 "a.c"}',
    'function_call_arguments.done 2 {"path":"a.c"}', 'output_item.done 2',
    'output_item.added 3', 'function_call_arguments.delta 3 {"path":"é.c"}',
    'function_call_arguments.done 3 {"path":"é.c"}', 'output_item.done 3',
    'completed',
  ]);
  const { output } = events.at(-1).response;
  assert.deepEqual(events.filter(({ type }) => type.endsWith('item.done')).map(({ item }) => item), output);
  assert.ok(events.every((event) => !event.item_id || event.item_id === output[event.output_index].id));
  assert.equal(new Set(output.map(({ id }) => id)).size, 4);
});

test('custom and namespace tools are functions to the model, and themselves to the client', async () => {
  const offered = [
    { type: 'custom', name: 'patch', format: { type: 'grammar', syntax: 'lark', definition: 'start: "***"' } },
    { type: 'namespace', name: 'files', description: 'Files', tools },
    { type: 'web_search' },
  ];
  const script = sends([
    { type: 'call', call: 0, name: 'patch', text: '{"input":"***\\' },
    { type: 'call', call: 0, text: 'n+\\"a\\""}' },
    { type: 'call', call: 1, name: 'files__read', text: '{}' },
  ]);
  const { text, task } = await stage.ask(ROUTE, { input, tools: offered, stream: true }, script);
  assert.deepEqual(task.tools.map(({ name }) => name), ['patch', 'files__read']);
  assert.match(task.tools[0].description, /start: "\*\*\*"/);
  assert.deepEqual(JSON.parse(task.tools[0].parameters).required, ['input']);
  const events = eventsOf(text);
  assert.deepEqual(events.filter(({ type }) => type.endsWith('input.delta')).map(({ delta }) => delta), ['***\n+"a"']);
  const [patch, read] = events.at(-1).response.output;
  assert.deepEqual([patch.type, patch.name, patch.input], ['custom_tool_call', 'patch', '***\n+"a"']);
  assert.deepEqual([read.type, read.namespace, read.name], ['function_call', 'files', 'read']);

  const result = { type: 'custom_tool_call_output', call_id: patch.call_id, output: 'applied' };
  const choice = { type: 'function', namespace: 'files', name: 'read' };
  const next = await stage.ask(ROUTE, { input: [...input, patch, read, result], tools: offered, tool_choice: choice });
  assert.deepEqual(next.task.messages[1].calls.map((call) => [call.name, call.arguments]), [
    ['patch', '{"input":"***\\n+\\"a\\""}'], ['files__read', '{}'],
  ]);
  assert.deepEqual(next.task.messages[2], { role: 'tool', content: 'applied', tool_call_id: patch.call_id });
  assert.equal(next.task.chosen_tool, 'files__read');
});

test('settings reach the worker, and what the model cannot read does not stop the session', async () => {
  const { task, body } = await stage.ask(ROUTE, {
    instructions: 'Be brief.',
    input: [
      { type: 'message', role: 'developer', content: [{ type: 'input_text', text: 'No network.' }] },
      { type: 'additional_tools', role: 'developer', tools },
      ...input,
      { type: 'reasoning', summary: [], encrypted_content: 'abc' },
      { type: 'web_search_call', id: 'ws_1' },
      { type: 'function_call', call_id: 'c', name: 'view_image', arguments: '' },
      { type: 'function_call_output', call_id: 'c', output: [{ type: 'input_image', image_url: 'data:,' }] },
    ],
    text: { format: { type: 'json_schema', name: 'n', schema: SCHEMA }, verbosity: 'low' },
    reasoning: { effort: 'none' }, max_output_tokens: 7, temperature: 0.5, parallel_tool_calls: false,
    store: false, include: ['reasoning.encrypted_content'], prompt_cache_key: 'k',
  });
  assert.deepEqual(task.messages.map(({ role, content }) => [role, content]), [
    ['system', 'Be brief.\n\nNo network.'], ['user', 'Compare them'], ['assistant', ''],
    ['tool', '[image left out: this model reads only text]'],
  ]);
  assert.deepEqual([task.tools.length, task.response_schema, task.reasoning, task.max_tokens, task.single_call],
    [1, JSON.stringify(SCHEMA), 'off', 7, true]);
  assert.deepEqual([body.instructions, body.temperature, body.tool_choice], ['Be brief.', 0.5, 'auto']);
});

test('a reply that runs out of tokens is incomplete, and so is its last item', async () => {
  const { type, response } = eventsOf((await stage.ask(ROUTE, { input, stream: true }, runsOutInCall)).text).at(-1);
  assert.deepEqual([type, response.incomplete_details, response.output[0].status],
    ['response.incomplete', { reason: 'max_output_tokens' }, 'incomplete']);
});

test('an overflow is a 400, or in a stream a failed response, and the SDK raises its code for both', async () => {
  stage.script = overflows;
  await assert.rejects(client.responses.create({ input }), { status: 400, code: 'context_length_exceeded' });
  await assert.rejects(client.responses.stream({ input }).finalResponse(), { code: 'context_length_exceeded' });
  const events = eventsOf((await stage.ask(ROUTE, { input, stream: true }, overflows)).text);
  assert.deepEqual(events.map(({ type }) => type),
    ['response.created', 'response.in_progress', 'error', 'response.failed']);
  assert.equal(events.at(-1).response.error.code, 'context_length_exceeded');
});

test('an error after some text fails the response', async () => {
  const { text } = await stage.ask(ROUTE, { input, stream: true }, fails('out_of_memory', 'no room', 'Half'));
  const { status, error } = eventsOf(text).at(-1).response;
  assert.deepEqual([status, error.code, error.message], ['failed', 'out_of_memory', 'no room']);
});

test('a long prefill is filled with events, since Codex\'s idle timer ignores comments', async () => {
  const types = namedEvents(await streamUntil(stage, ROUTE, { input }, 'keepalive')).map(({ type }) => type);
  assert.deepEqual([types[0], types[2], types.at(-1)], ['response.created', 'keepalive', 'response.completed']);
});

test('a response cannot be fetched again, and the refusal says why', () =>
  assert.rejects(client.responses.retrieve('resp_1'), { status: 404, message: /stores no responses/ }));

test('stored state and wrong fields are refused by name', () => stage.assertRefused(ROUTE, { input }, [
  { previous_response_id: 'resp_1' }, { conversation: { id: 'c' } }, { background: true }, { input: null },
  { input: [] }, { input: [7] }, { input: [{ type: 'item_reference', id: 'a' }] }, { input: [{ role: 'king' }] },
  { input: [{ type: 'function_call' }] }, { instructions: 7 }, { tools: [{ type: 'namespace' }] },
  { tool_choice: { type: 'web_search' } }, { max_output_tokens: -1 },
]));
