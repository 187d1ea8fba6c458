// Long conversations on a real worker: in each dialect, a longer history must give a prompt with the same start.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { Server, tinyModel } from '../../support/server.js';
import { SCHEMA, TOOL } from './tool-scripts.js';

const TURNS = 20;
const tools = [{ type: 'function', function: TOOL }];

/** These give a list of `{ question, text, id }` as each protocol's history. A turn with an `id` made a call. */
const chatMessages = (system, turns, toArguments = JSON.stringify) => [
  { role: 'system', content: system },
  ...turns.flatMap(({ question, text, id }) => {
    const calls = id && [{ id, type: 'function', function: { name: 'read', arguments: toArguments({ path: id }) } }];
    return [
      { role: 'user', content: question },
      ...text === undefined ? [] : [{ role: 'assistant', content: text, tool_calls: calls }],
      ...id ? [{ role: 'tool', tool_call_id: id, content: 'int a;' }] : [],
    ];
  }),
];

const responsesItems = (turns) => turns.flatMap(({ question, text, id }) => [
  { role: 'user', content: [{ type: 'input_text', text: question }] },
  ...text === undefined ? [] : [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }],
  ...id ? [{ type: 'function_call', call_id: id, name: 'read', arguments: JSON.stringify({ path: id }) }] : [],
  ...id ? [{ type: 'function_call_output', call_id: id, output: 'int a;' }] : [],
]);

const anthropicMessages = (turns) => turns.flatMap(({ question, text, id }) => [
  { role: 'user', content: question },
  ...text === undefined
    ? []
    : [{
        role: 'assistant',
        content: [{ type: 'text', text }, ...id ? [{ type: 'tool_use', id, name: 'read', input: { path: id } }] : []],
      }],
  ...id ? [{ role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: 'int a;' }] }] : [],
]);

const openaiAt = (route) => async (post, system, turns) => {
  const { choices, usage } = await post(route, { messages: chatMessages(system, turns), tools, max_tokens: 3 });
  return [choices[0].message.content, usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens];
};

/** Each asks for the next turn, and gives its text, the prompt's tokens, and how many of them were cached. */
const DIALECTS = {
  'OpenAI and Tabby': openaiAt('/v1/chat/completions'),
  Refact: openaiAt('/v1/completions'),
  async Ollama(post, system, turns) {
    const messages = chatMessages(system, turns, (value) => value);
    const reply = await post('/api/chat', { messages, tools, stream: false, options: { num_predict: 3 } });
    return [reply.message.content, reply.prompt_eval_count, reply.prompt_eval_cached_count];
  },
  async 'llama.cpp'(post, system, turns) {
    const { prompt } = await post('/apply-template', { messages: chatMessages(system, turns), tools });
    const reply = await post('/completion', { prompt, n_predict: 3 });
    return [reply.content, reply.tokens_evaluated, reply.timings.cache_n];
  },
  async Responses(post, instructions, turns) {
    const body = { instructions, input: responsesItems(turns), tools: [{ type: 'function', ...TOOL }] };
    const { output, usage } = await post('/v1/responses', { ...body, max_output_tokens: 3 });
    assert.equal((await post('/v1/responses/input_tokens', body)).input_tokens, usage.input_tokens);
    return [output[0]?.content[0].text, usage.input_tokens, usage.input_tokens_details.cached_tokens];
  },
  async Messages(post, words, turns) {
    const system = [`x-anthropic-billing-header: cch=${randomUUID()}`, words].map((text) => ({ type: 'text', text }));
    const body = { system, messages: anthropicMessages(turns), tools: [{ name: 'read', input_schema: SCHEMA }] };
    const { content, usage } = await post('/v1/messages?beta=true', { ...body, max_tokens: 3 });
    const tokens = usage.input_tokens + usage.cache_read_input_tokens;
    assert.equal((await post('/v1/messages/count_tokens?beta=true', body)).input_tokens, tokens);
    return [content[0]?.text, tokens, usage.cache_read_input_tokens];
  },
};

test('each turn computes only its last exchange, in every dialect, with the others between its turns', async (t) => {
  const server = await Server.ready({ models: [tinyModel('tiny', '--context', '4096')] });
  t.after(() => server.stop());
  const post = async (route, body) => {
    const reply = await server.post(route, body);
    assert.equal(reply.status, 200, reply.text);
    return reply.body;
  };
  const conversations = Object.entries(DIALECTS).map(([name, ask]) => ({ name, ask, turns: [], tokens: 0 }));
  for (let turn = 1; turn <= TURNS; turn++) {
    for (const conversation of conversations) {
      const { name, ask, turns, tokens: before } = conversation;
      turns.push({ question: `Step ${turn}?` });
      const [text, tokens, cached] = await ask(post, `${name} asks.`, turns);
      const figures = `${name}, turn ${turn}: ${cached} of ${tokens} cached, after a prompt of ${before}`;
      assert.ok(tokens > before && cached >= before, figures);
      if (turn === TURNS) t.diagnostic(`${name}: ${tokens - cached} of ${tokens} tokens computed`);
      Object.assign(turns.at(-1), { text: text ?? '', id: turn % 5 === 4 ? `c${turn}` : undefined });
      conversation.tokens = tokens;
    }
  }

  await t.test('and one that outgrows the context is refused with its figures', async () => {
    const { context_length: context } = (await server.call('/v1/models')).body.data[0];
    const messages = [{ role: 'user', content: 'a 1 '.repeat(context) }];
    const counted = (await post('/v1/messages/count_tokens', { messages })).input_tokens;
    const { status, body } = await server.post('/v1/messages', { messages, max_tokens: 1 });
    assert.equal(status, 400);
    assert.equal(body.error.message, `prompt is too long: ${counted} tokens > ${context - 1} maximum`);

    const long = [{ role: 'user', content: messages[0].content.slice(0, -(counted - context) - 4) }];
    const { stop_reason: reason } = await post('/v1/messages', { messages: long, max_tokens: 999, ignore_eos: true });
    assert.equal(reason, 'model_context_window_exceeded');
  });
});
