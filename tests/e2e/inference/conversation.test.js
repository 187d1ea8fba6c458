// An agent's conversations share a long system prompt and take turns, yet each reads only its last exchange.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chatFormats, chatModel, functionTool } from '../../support/chat-models.js';
import { chat, filler, serve } from '../../support/inference.js';

const tools = [functionTool('look', { type: 'object', properties: { deep: { type: 'boolean' } }, required: ['deep'] })];
const settings = { context: 8192, cache_tokens: 8192, parallel: 3, micro_batch: 256, host_cache_bytes: 1 << 25 };
// The tiny model reads a token a character: a call, its result, an answer, a question and their markup.
const EXCHANGE_TOKENS = 220;

/** Odd turns call a tool and even ones answer, each with reasoning that the client sends back. */
async function takeTurn(server, messages, turn, seed) {
  const calls = turn % 2 === 1;
  if (calls) messages.push({ role: 'user', content: filler(seed, 12) });
  const choice = { tool_choice: calls ? 'required' : 'auto', parallel_tool_calls: false, max_tokens: calls ? 200 : 8 };
  const reply = await chat(server, '', { messages, tools, ...choice, logit_bias: { 9: -100, 10: -100, 32: 100 } });
  const [{ message }] = reply.choices;
  messages.push({ ...message, reasoning_content: filler(seed + 1, 30) });
  if (calls) messages.push({ role: 'tool', tool_call_id: message.tool_calls[0].id, content: filler(seed + 2, 12) });
  return reply.usage.prompt_tokens - reply.cached_tokens;
}

for (const format of chatFormats) {
  test(`${format}: each of 20 turns reads only the last exchange, among more conversations than slots`, async (t) => {
    const server = await serve(t, chatModel(format, '--layers', '1'), settings);
    const conversations = Array.from({ length: 4 }, () => [{ role: 'system', content: filler(1, 1000) }]);
    const read = [];
    for (let turn = 1; turn <= 20; turn++) {
      for (const [i, messages] of conversations.entries()) {
        read.push(await takeTurn(server, messages, turn, 100 * turn + 10 * i));
      }
    }
    t.diagnostic(`tokens read: ${read[0]}, then at most ${Math.max(...read.slice(1))}, ${read.at(-1)} at turn 20`);
    assert.ok(read[0] > 1000);
    assert.deepEqual(read.slice(1).filter((count) => count > EXCHANGE_TOKENS), []);
  });
}
