// SmolLM2 never learnt tools, so only the grammar can make it finish a round trip with the official SDKs.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { smolLm2 } from '../../support/hub-models.js';
import { Server } from '../../support/server.js';

const CITIES = ['Paris', 'Oslo'];
const properties = { city: { enum: CITIES } };
const schema = { type: 'object', properties, required: ['city'], additionalProperties: false };
const tool = { name: 'weather', description: 'Gives the weather' };
const question = { role: 'user', content: 'What is the weather in Paris?' };
const FORECAST = 'Sunny, 21 degrees';
const greedy = { model: '', temperature: 0 };
const model = smolLm2();
let server, openai, anthropic;

before(async () => {
  if (model.skip) return;
  server = await Server.ready({ models: [model.path] });
  openai = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'any', maxRetries: 0 });
  anthropic = new Anthropic({ baseURL: server.url, apiKey: 'any', authToken: null, maxRetries: 0 });
});
after(() => server?.stop());

/** Each forces a call, answers it, and gives the call's name and arguments, and the text that follows. */
const ROUND_TRIPS = {
  async chat(stream) {
    const { completions } = openai.chat;
    const base = { ...greedy, tools: [{ type: 'function', function: { ...tool, parameters: schema } }] };
    const ask = async (body) =>
      (await (stream ? completions.stream(body).finalChatCompletion() : completions.create(body))).choices[0];
    const forced = { type: 'function', function: { name: tool.name } };
    const { message, finish_reason: reason } = await ask({ ...base, messages: [question], tool_choice: forced });
    assert.equal(reason, 'tool_calls');
    const [{ id, function: call }] = message.tool_calls;
    const messages = [question, message, { role: 'tool', tool_call_id: id, content: FORECAST }];
    const last = await ask({ ...base, messages, tool_choice: 'none', max_tokens: 4 });
    return [call.name, JSON.parse(call.arguments), last.message.content];
  },
  async Responses(stream) {
    const base = { ...greedy, tools: [{ type: 'function', ...tool, parameters: schema }] };
    const ask = (body) => stream ? openai.responses.stream(body).finalResponse() : openai.responses.create(body);
    const forced = { type: 'function', name: tool.name };
    const { output: [call], status } = await ask({ ...base, input: [question], tool_choice: forced });
    assert.equal(status, 'completed');
    const input = [question, call, { type: 'function_call_output', call_id: call.call_id, output: FORECAST }];
    const last = await ask({ ...base, input, tool_choice: 'none', max_output_tokens: 4 });
    return [call.name, JSON.parse(call.arguments), last.output[0].content[0].text];
  },
  async Messages(stream) {
    const base = { ...greedy, max_tokens: 64, tools: [{ ...tool, input_schema: schema }] };
    const ask = (body) => stream ? anthropic.messages.stream(body).finalMessage() : anthropic.messages.create(body);
    const forced = { type: 'tool', name: tool.name };
    const { content, stop_reason: reason } = await ask({ ...base, messages: [question], tool_choice: forced });
    assert.equal(reason, 'tool_use');
    const result = { type: 'tool_result', tool_use_id: content[0].id, content: FORECAST };
    const messages = [question, { role: 'assistant', content }, { role: 'user', content: [result] }];
    const last = await ask({ ...base, messages, tool_choice: { type: 'none' }, max_tokens: 4 });
    return [content[0].name, content[0].input, last.content[0].text];
  },
};

for (const [name, roundTrip] of Object.entries(ROUND_TRIPS)) {
  for (const stream of [false, true]) {
    test(`a forced round trip in ${name}${stream ? ', streamed' : ''}`, { skip: model.skip }, async () => {
      const [called, { city, ...rest }, text] = await roundTrip(stream);
      assert.deepEqual([called, CITIES.includes(city), rest], [tool.name, true, {}]);
      assert.match(text, /\S/);
    });
  }
}

test('SmolLM2 keeps to a schema in Ollama\'s and llama.cpp\'s own routes', { skip: model.skip }, async () => {
  const chat = await server.post('/api/chat', { messages: [question], format: schema, stream: false });
  const raw = await server.post('/completion', { prompt: question.content, json_schema: schema, n_predict: 64 });
  for (const text of [chat.body.message.content, raw.body.content]) {
    assert.ok(CITIES.includes(JSON.parse(text).city), text);
  }
});
