// The formats whose replies have marks of their own, through the real worker.
// The weights are random, so a grammar writes the reply.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { readJson, root, Server, tinyModel } from '../../support/server.js';

const { models } = readJson(path.join(root, 'tests/fixtures/chat/rendered.json'));
const TOKENS = {
  gptoss: '<|start|><|channel|><|message|><|end|><|call|><|return|>',
  gemma4_v10: '<|turn><turn|><|tool_call><tool_call|><|"|><|channel><channel|>',
};
const at = { type: 'array', items: { enum: ['a "b"'] }, minItems: 1, maxItems: 1 };
const schema = { type: 'object', properties: { at }, required: ['at'] };

test('gpt-oss and Gemma 4 are served by our own worker, and their marks stay out of replies', async (t) => {
  const files = Object.keys(TOKENS).map((name) => tinyModel(name, '--template', TOKENS[name] + models[name].cues));
  const server = await Server.ready({ models: files, args: ['--threads', '1'] });
  t.after(() => server.stop());
  for (const model of Object.keys(TOKENS)) {
    const ask = async (more) => {
      const messages = [{ role: 'user', content: TOKENS[model] }];
      const request = { model, messages, temperature: 0, max_tokens: 600, ...more };
      const { body } = await server.post('/v1/chat/completions', request);
      return body.choices?.[0] ?? assert.fail(JSON.stringify(body));
    };
    const tools = ['go', 'stay'].map((name) => ({ type: 'function', function: { name, parameters: schema } }));
    const called = await ask({ tools, tool_choice: 'required', parallel_tool_calls: false });
    assert.deepEqual([called.finish_reason, called.message.content], ['tool_calls', null]);
    assert.deepEqual(JSON.parse(called.message.tool_calls[0].function.arguments), { at: ['a "b"'] });
    const format = { type: 'json_schema', json_schema: { name: 'place', schema } };
    const answered = await ask({ response_format: format, reasoning_effort: 'none' });
    assert.deepEqual(JSON.parse(answered.message.content), { at: ['a "b"'] });
  }
});
