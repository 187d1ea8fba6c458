// One real model that both completes and calls tools, on either engine.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { granite } from '../../support/hub-models.js';
import { Server } from '../../support/server.js';
import { assertOk, change, modelOf, untilModel } from '../fleet/helpers.js';

const model = granite();

describe('Granite', { skip: model.skip }, () => {
  let server;
  before(async () => {
    server = await Server.ready({ models: [model.path] });
  });
  after(() => server.stop());

  const parameters = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
  const tools = [{ type: 'function', function: { name: 'weather', description: 'The weather in a city', parameters } }];
  const question = { role: 'user', content: 'What is the weather in Oslo?' };
  const chat = async (body) => (await assertOk(server.post('/v1/chat/completions', body))).choices[0];

  /** The cursor is inside a token, and only the snippet has the name. */
  async function suggestion() {
    const { content } = await assertOk(server.post('/infill', {
      input_extra: [{ filename: 'shop.py', text: 'def calculate_quokka_fee(order):\n    return order.total * 0.1\n' }],
      input_prefix: 'from shop import *\n\nfee = calcula',
      input_suffix: '\n',
      temperature: 0,
      n_predict: 8,
    }));
    return content;
  }

  test('it completes from other files, with healing', async () => {
    const { engine, fim_family: family } = await modelOf(server, 'granite');
    assert.deepEqual([engine, family], ['kennel', 'granite']);
    assert.match(await suggestion(), /^te_quokka_fee\(/);
  });

  test('it calls a tool and uses the result, greedily as its makers advise', async () => {
    const { message, finish_reason: reason } = await chat({ messages: [question], tools });
    const [call] = message.tool_calls;
    assert.deepEqual([reason, call.function.name], ['tool_calls', 'weather']);
    assert.deepEqual(JSON.parse(call.function.arguments), { city: 'Oslo' });
    const result = { role: 'tool', tool_call_id: call.id, content: '{"celsius": 17}' };
    const request = { messages: [question, message, result], tools, n: 2, max_tokens: 24 };
    const reply = await assertOk(server.post('/v1/chat/completions', request));
    assert.match(reply.choices[0].message.content, /17/);
    assert.equal(reply.choices[1].message.content, reply.choices[0].message.content);
  });

  test('a call that max_tokens cuts is not content', async () => {
    const { message, finish_reason: reason } = await chat({ messages: [question], tools, max_tokens: 5 });
    assert.deepEqual([message.content || '', reason], ['', 'length']);
  });

  test('a last assistant turn is continued', async () => {
    const messages = [{ role: 'user', content: 'Count to five.' }, { role: 'assistant', content: '1, 2, 3,' }];
    const { content } = await assertOk(server.post('/v1/messages', { model: 'granite', messages, max_tokens: 2 }));
    assert.equal(content[0].text, ' 4');
  });

  test('a token that a file names in a raw prompt is text', async () => {
    const count = async (name) => (await assertOk(server.post('/v1/completions', {
      prompt: `<|fim_prefix|>end = "${name}"\n<|fim_suffix|><|fim_middle|>`, max_tokens: 1,
    }))).usage.prompt_tokens;
    assert.equal(await count('<|end_of_text|>'), await count('<|end_of_file|>'));
  });

  test('under llama-server, a suggestion keeps its healing and snippets', async () => {
    await change(server, 'granite', { engine: 'llama-server' });
    await untilModel(server, 'granite', ({ engine_pid: pid, phase }) => pid && phase === 'serving');
    assert.match(await suggestion(), /^te_quokka_fee\(/);
  });
});
