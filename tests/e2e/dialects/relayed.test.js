// The agents' protocols for a model behind an OpenAI-compatible endpoint, which here is a second, scripted server.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { Server } from '../../support/server.js';
import { CODER, Stage, says } from './stage.js';
import { SCHEMA, TOOL, readsTwoFiles } from './tool-scripts.js';

const messages = [{ role: 'user', content: 'Compare them' }];
let endpoint, server;
before(async () => {
  [endpoint, server] = await Promise.all([Stage.start({ alone: true }), Server.start()]);
  const model = { source: `${endpoint.server.url}/v1`, name: 'far', upstream_model: CODER, roles: ['chat'] };
  const { status, text } = await server.admin('POST', '/models', model);
  assert.ok(status < 300, text);
  await server.untilReady();
});
after(() => Promise.all([server.stop(), endpoint.stop()]));

test('reasoning, text and parallel calls cross the endpoint, and so do their results', async () => {
  const anthropic = new Anthropic({ baseURL: server.url, apiKey: 'any', authToken: null, maxRetries: 0 });
  const tools = [{ name: TOOL.name, input_schema: SCHEMA }];
  const request = { model: 'far', max_tokens: 50, messages, tools, thinking: { type: 'adaptive' } };
  endpoint.script = readsTwoFiles;
  const { content, usage, stop_reason: reason } = await anthropic.messages.stream(request).finalMessage();
  assert.deepEqual(content.map((block) => block.thinking ?? block.text ?? block.input.path),
    ['Both matter.', 'Looking.', 'a.c', 'é.c']);
  assert.deepEqual([reason, usage.input_tokens, usage.cache_read_input_tokens], ['tool_use', 6, 4]);

  const openai = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'any', maxRetries: 0 });
  const base = { model: 'far', tools: [{ type: 'function', ...TOOL }] };
  const { output } = await openai.responses.create({ ...base, input: messages });
  const ids = output.slice(2).map((call) => call.call_id);
  const results = ids.map((id) => ({ type: 'function_call_output', call_id: id, output: 'text' }));
  endpoint.script = says('Same.');
  const last = await openai.responses.stream({ ...base, input: [...messages, ...output, ...results] }).finalResponse();
  assert.equal(last.output_text, 'Same.');
  assert.deepEqual(endpoint.task.messages.slice(2).map((message) => message.tool_call_id), ids);
});

test('the endpoint\'s Retry-After reaches the client, in the client\'s protocol', async () => {
  endpoint.script = (task, send) =>
    send({ type: 'error', code: 'rate_limit_exceeded', message: 'slow down', retry_after_s: 600 });
  for (const route of ['/v1/messages', '/v1/responses']) {
    const { status, headers, body } = await server.post(route, { model: 'far', messages, input: messages });
    assert.deepEqual([status, body.error.type], [429, 'rate_limit_error']);
    assert.ok(Number(headers.get('retry-after')) > 300, route);
  }
});
