// What refact-lsp fetches and posts, by the rules of its parsers.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Server, sseEvents, tinyModel, until } from '../../support/server.js';
import { BASE, beforeCursor, CHAT, CODER, EMBEDDER, fails, says, Stage } from './stage.js';

let stage, caps;
const fetchCaps = async (route = '/refact-caps') => (await stage.server.call(route)).body;
before(async () => {
  stage = await Stage.start();
  caps = await fetchCaps();
});
after(() => stage?.stop());

const BASE_ALIAS = BASE.replace(':', '/');

test('the nested caps have every key that the parser needs, and one scratchpad a model', () => {
  assert.equal(caps.cloud_name, 'Refact Self-Hosted');
  assert.ok(Number.isInteger(caps.caps_version));
  for (const section of [caps.completion, caps.chat, caps.embedding]) {
    assert.match(section.endpoint, /^v1\//);
    assert.ok(section.default_model in section.models);
    for (const [name, record] of Object.entries(section.models)) {
      assert.ok(Number.isInteger(record.n_ctx) && name in caps.tokenizer_endpoints && !name.includes(':'));
    }
  }
  assert.ok(Number.isInteger(caps.embedding.models[EMBEDDER].size));
  assert.ok(caps.completion.models[CODER].n_ctx >= 2048);
  const scratchpads = (record) => Object.keys(record.supports_scratchpads);
  assert.deepEqual(scratchpads(caps.completion.models[BASE_ALIAS]), ['FIM-PSM']);
  assert.deepEqual(scratchpads(caps.completion.models[CHAT]), ['REPLACE_PASSTHROUGH']);
  assert.deepEqual(scratchpads(caps.chat.models[CHAT]), ['PASSTHROUGH']);
  assert.equal(caps.chat.models[CHAT].supports_tools, true);
});

test('the flat caps are in the same document, and no report goes to another host', async () => {
  assert.deepEqual(await fetchCaps('/coding_assistant_caps.json'), caps);
  assert.ok(caps.running_models.includes(caps.code_completion_default_model));
  assert.deepEqual(caps.code_completion_models, caps.completion.models);
  assert.deepEqual([caps.telemetry_basic_dest, caps.telemetry_basic_retrieve_my_own], ['stats/telemetry-basic', '']);
  assert.deepEqual(caps.telemetry_endpoints, {
    telemetry_basic_endpoint: 'stats/telemetry-basic',
    telemetry_corrected_snippets_endpoint: '',
    telemetry_basic_retrieve_my_own_endpoint: '',
  });
});

test('each marker is one token of the tokenizer, which both forms of caps locate', async () => {
  const url = caps.tokenizer_endpoints[BASE_ALIAS];
  assert.equal(caps.tokenizer_path_template.replace('$MODEL', caps.tokenizer_rewrite_path[BASE_ALIAS]), url);
  const { body: tokenizer } = await stage.server.call(`/${url}`);
  const settings = caps.completion.models[BASE_ALIAS].supports_scratchpads['FIM-PSM'];
  const special = tokenizer.added_tokens.map((token) => token.content);
  for (const key of ['fim_prefix', 'fim_suffix', 'fim_middle', 'eot']) assert.ok(special.includes(settings[key]), key);

  for (const name of ['unknown', '..%2Fadmin.token']) {
    const { status, text } = await stage.server.call(`/tokenizer/${name}`);
    assert.equal(status, 404);
    assert.ok(!text.includes(CODER));
  }
});

const completion = (prefix, more) => ({
  model: BASE_ALIAS, prompt: `<|fim_prefix|>${prefix}<|fim_suffix|>}\n<|fim_middle|>`, echo: false,
  stop: ['<|endoftext|>', '\n\n', '\n'], temperature: 0.20000000298023224, max_completion_tokens: 50, ...more,
});

test('a completion names the model as the caps do, and carries their version', async () => {
  const { body, task } = await stage.ask('/v1/completions', completion('int add() {'), says('return'));
  assert.deepEqual([task.kind, beforeCursor(task), task.max_tokens], ['fill', 'int add() {', 50]);
  assert.deepEqual([body.model, body.choices[0].text, body.caps_version], [BASE, 'return', caps.caps_version]);
});

test('a streamed fill never has empty text without a finish reason', async () => {
  const request = completion('int sub() {', { stream: true, stream_options: { include_usage: true } });
  const frames = sseEvents((await stage.ask('/v1/completions', request, says('a', '', 'b'))).text);
  assert.equal(frames.pop(), '[DONE]');
  assert.deepEqual([frames.at(-1).choices, frames.pop().usage.total_tokens], [[], 13]);
  assert.ok(frames.every(({ choices: [choice] }) => choice.text || choice.finish_reason));
});

test('a passthrough chat has a delta in every choice, and never an empty list of tool calls', async () => {
  const messages = [{ role: 'user', content: 'file' }, { role: 'user', content: 'question', thinking_blocks: [] }];
  const request = { model: CHAT, messages, stream: true, tools: null, temperature: null, enable_thinking: false };
  const frames = sseEvents((await stage.ask('/v1/chat/completions', request, says('He', 'y'))).text).slice(0, -1);
  assert.deepEqual(frames.map((frame) => frame.choices[0].delta), [
    { role: 'assistant', content: 'He' }, { content: 'y' }, { content: '' },
  ]);
});

test('a model without markers completes through messages sent to the completion route', async () => {
  const request = { model: CHAT, messages: [{ role: 'user', content: 'rewrite' }], stream: false };
  const { body } = await stage.ask('/v1/completions', request, says('done'));
  assert.equal(body.choices[0].message.content, 'done');
});

test('an error has the detail that the plugin shows', async () => {
  const tooLong = fails('context_length_exceeded', 'no');
  const { status, body } = await stage.ask('/v1/completions', completion('long'), tooLong);
  assert.deepEqual([status, body.detail, body.caps_version], [400, 'no', caps.caps_version]);
});

test('accepted suggestions are counted, and other reports only acknowledged', async () => {
  const record = { file_extension: '.rs', model: BASE_ALIAS, robot_characters: 120, completions_cnt: 7 };
  for (const teletype of ['robot_human', 'network']) {
    const { body } = await stage.server.post('/stats/telemetry-basic', { teletype, records: [record, { model: 1 }] });
    assert.deepEqual(body, { retcode: 'OK' });
  }
  const row = await until('the count', () => stage.usageOf('rust'));
  assert.deepEqual([row.model, row.accepted], [BASE, 7]);
});

test('the version grows when a model is added', async () => {
  await stage.server.admin('POST', '/models', { source: tinyModel('later') });
  await until('the model', async () => 'later' in (await fetchCaps()).chat.models);
  const { body } = await stage.ask('/v1/completions', completion('int mul() {'));
  assert.ok(body.caps_version > caps.caps_version);
});

test('until there is a model, the plugin is told why, and caches no empty list', async (context) => {
  const server = await Server.start();
  context.after(() => server.stop());
  const empty = await server.call('/refact-caps');
  assert.equal(empty.status, 404);
  assert.match(empty.body.detail, /kennel model add/);

  await server.admin('POST', '/models', { source: 'smollm2:135m' });
  const waiting = await server.call('/refact-caps');
  assert.equal(waiting.status, 503);
  assert.match(waiting.body.detail, /smollm2:135m/);
});
