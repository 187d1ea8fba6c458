// Forced calls and response formats on the real worker, with every reply checked by a JSON Schema validator.
import Ajv from 'ajv';
import assert from 'node:assert/strict';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { biases, chatFormats, chatModel, functionTool } from '../../support/chat-models.js';
import { chat, serve, workerPid } from '../../support/inference.js';
import { readJson, root, sseEvents } from '../../support/server.js';

const { enforced, loosened } = readJson(path.join(root, 'tests/fixtures/chat/schemas.json'));
const servers = {};
const move = {
  type: 'object',
  properties: {
    steps: { type: 'integer', minimum: -3, maximum: 120 },
    way: { enum: ['up', 'down'] },
    run: { type: 'boolean' },
  },
  required: ['steps', 'way'],
  additionalProperties: false,
};
const tools = [functionTool('move', move), functionTool('rest')];
const messages = [{ role: 'user', content: 'Go' }];
const named = (name) => ({ type: 'function', function: { name } });
const shaped = (schema) => ({ type: 'json_schema', json_schema: { name: 'reply', schema } });
const many = { temperature: 2, seed: 1, n: 4, max_tokens: 900 };
// Random weights would seldom close a string or a list.
const closing = { 34: 7, 93: 5, 125: 5 };

before(() => Promise.all(chatFormats.map(async (format) => {
  servers[format] = await serve(null, chatModel(format), { context: 4096, cache_tokens: 8192 });
})));
after(() => Promise.all(Object.values(servers).map((server) => server.stop())));

function assertValid(schema, text) {
  const ajv = new Ajv({ unknownFormats: 'ignore', logger: false });
  assert.ok(ajv.validate(schema, JSON.parse(text)), `${text}: ${ajv.errorsText()}`);
}

async function deltas(server, fields) {
  const body = { messages, temperature: 0, max_tokens: 300, stream: true, ...fields };
  const events = sseEvents((await server.post('/v1/chat/completions', body)).text);
  return events.flatMap((event) => event.choices ?? []).map((choice) => choice.delta);
}

for (const format of chatFormats) {
  test(`${format}: each choice makes one valid call of a named tool, streamed or not`, async () => {
    const fields = { tools, tool_choice: named('move') };
    for (const { message, finish_reason } of (await chat(servers[format], 'Go', { ...fields, ...many })).choices) {
      assert.deepEqual([finish_reason, message.content || null, message.tool_calls.length], ['tool_calls', null, 1]);
      assert.equal(message.tool_calls[0].function.name, 'move');
      assertValid(move, message.tool_calls[0].function.arguments);
    }
    const pieces = (await deltas(servers[format], fields)).flatMap((delta) => delta.tool_calls ?? []);
    assert.ok(pieces.length > 2);
    assertValid(move, pieces.map((piece) => piece.function.arguments).join(''));
  });

  test(`${format}: required calls go on in parallel until the model ends, unless only one is allowed`, async () => {
    const server = servers[format], fields = { tools, tool_choice: 'required', ...many, max_tokens: 400 };
    const endless = await chat(server, 'Go', { ...fields, logit_bias: await biases(server, { '\n': 100 }) });
    const calls = endless.choices.flatMap(({ message }) => message.tool_calls.slice(0, -1))
      .map((call) => call.function);
    assert.deepEqual(new Set(calls.map((call) => call.name)), new Set(['move', 'rest']));
    for (const call of calls) assertValid(call.name === 'move' ? move : { maxProperties: 0 }, call.arguments);

    const ending = await biases(server, { '<|im_end|>': 100 });
    for (const more of [{ parallel_tool_calls: false }, { logit_bias: ending }]) {
      const [choice] = (await chat(server, 'Go', { ...fields, ...more, n: 1 })).choices;
      assert.deepEqual([choice.finish_reason, choice.message.tool_calls.length], ['tool_calls', 1]);
    }
  });
}

test('every reply fits its schema', async () => {
  for (const schema of Object.values(enforced)) {
    const reply = await chat(servers.qwen25, 'Go', { ...many, response_format: shaped(schema), logit_bias: closing });
    const whole = reply.choices.filter((choice) => choice.finish_reason === 'stop');
    assert.ok(whole.length > 0, reply.text);
    for (const choice of whole) assertValid(schema, choice.message.content);
  }
});

test('a schema outside the subset is refused for a response, and loosened for a tool', async () => {
  for (const [cause, schema] of Object.entries(loosened)) {
    const body = { messages, response_format: shaped(schema) };
    const refused = await servers.qwen25.post('/v1/chat/completions', body);
    assert.equal(refused.status, 400);
    assert.ok(refused.body.error.message.includes(cause), refused.text);
    for (const server of [servers.qwen25, servers.coder]) {
      const fields = { tools: [functionTool('odd', schema)], tool_choice: 'required', max_tokens: 20 };
      assert.equal((await chat(server, 'Go', fields)).choices[0].message.tool_calls[0].function.name, 'odd');
    }
  }
});

test('JSON stays JSON when the model would rather write broken bytes, control tokens or its end', async () => {
  const server = servers.qwen25, pid = await workerPid(server);
  const bytes = [0, 0x80, 0xa0, 0xbf, 0xc0, 0xe0, 0xed, 0xf0, 0xf4, 0xff];
  const broken = Object.fromEntries(bytes.map((byte) => [byte, 100]));
  const logit_bias = { ...broken, ...await biases(server, { '<|im_start|>': 100, '<|im_end|>': 100 }) };
  const schema = { type: 'string', minLength: 20, maxLength: 20 };
  const reply = await chat(server, 'Go', { ...many, response_format: shaped(schema), logit_bias });
  for (const text of reply.texts) assert.match(JSON.parse(text), /^[^\0-\x7f\ufffd]{20}$/u);
  const any = await chat(server, 'Go', { ...many, response_format: { type: 'json_object' }, logit_bias: closing });
  for (const text of any.texts) assertValid({ type: 'object' }, text);
  assert.equal(await workerPid(server), pid);
});

test('drafts are checked against the grammar too', async () => {
  const schema = { type: 'array', items: { const: 'the same again' }, minItems: 30, maxItems: 30 };
  const fields = { response_format: shaped(schema), max_tokens: 2000, logit_bias: { 34: 100 } };
  const reply = await chat(servers.qwen25, 'Go', fields);
  assertValid(schema, reply.text);
  assert.ok(reply.accepted_draft_tokens > 0);
});

test('reasoning stays apart, and JSON starts after it', async () => {
  const server = servers.qwen3;
  const thinking = await chat(server, 'Go', { logit_bias: await biases(server, { '<think>': 100 }), max_tokens: 3 });
  assert.equal(thinking.choices[0].message.reasoning_content, '<think><think>');
  assert.equal(thinking.usage.completion_tokens_details.reasoning_tokens, 2);

  const logit_bias = await biases(server, { '</think>': 100 });
  const fields = { logit_bias, reasoning_effort: 'high', response_format: shaped(move), max_tokens: 300 };
  const reply = await chat(server, 'Go', fields);
  assertValid(move, reply.text);
  assert.equal(reply.usage.completion_tokens_details.reasoning_tokens, 1);
});

test('a call that goes wrong is text, and tool_choice none keeps one from starting', async () => {
  const server = servers.qwen25;
  const fields = { tools, logit_bias: await biases(server, { '<tool_call>': 100 }), max_tokens: 2 };
  assert.equal((await chat(server, 'Go', fields)).text, '<tool_call>'); // The limit cuts the second.
  assert.equal((await chat(server, 'Go', { ...fields, tool_choice: 'none' })).text.length, 2);
});
