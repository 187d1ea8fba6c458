// Requests in the shapes that editor plugins send, and the points on which each is strict.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { sseEvents } from '../../support/server.js';
import { BASE, beforeCursor, CHAT, CODER, EMBEDDER, jsonLines, says, Stage } from './stage.js';

let stage;
before(async () => {
  stage = await Stage.start();
});
after(() => stage?.stop());

const marked = (prefix, suffix) => `<|fim_prefix|>${prefix}<|fim_suffix|>${suffix}<|fim_middle|>`;
const around = (task) => [task.kind, beforeCursor(task), task.fill.suffix];

describe('llama.vim and llama.vscode', () => {
  const timings = ['prompt', 'predicted'].flatMap((stage) =>
    ['n', 'ms', 'per_token_ms', 'per_second'].map((figure) => `timings/${stage}_${figure}`));
  const common = {
    model: '', id_slot: 0, top_k: 40, top_p: 0.9, samplers: ['top_k', 'top_p', 'infill'], stream: false, stop: [],
    cache_prompt: true, t_max_prompt_ms: 500, input_extra: [{ filename: 'b.c', text: 'int b;\n', time: [1, 2] }],
  };

  test('llama.vim gets compact JSON with the fields that it named', async () => {
    const { text, body, task } = await stage.ask('/infill', {
      ...common, input_prefix: 'void f() {\n', prompt: '  ret', input_suffix: '\n}\n', n_predict: 128, n_indent: 2,
      t_max_predict_ms: 250, response_fields: ['content', 'truncated', 'tokens_cached', ...timings],
    }, says('urn;'), { headers: { authorization: 'Bearer' } });
    assert.deepEqual(around(task), ['fill', 'void f() {\n  ret', '\n}\n']);
    assert.deepEqual(task.fill.snippets, [{ path: 'b.c', text: 'int b;\n' }]);
    assert.deepEqual([task.fill.min_indent, task.fill.soft_limit_ms, task.max_tokens], [2, 250, 128]);
    assert.match(text, /^\{"content":"urn;",[^\n ]*\}$/);
    assert.deepEqual(Object.keys(body), ['content', 'truncated', 'tokens_cached', ...timings]);
    assert.deepEqual(timings.map((key) => body[key]), [6, 30, 5, 200, 1, 50, 50, 20]);
  });

  test('a warm-up fills the cache and generates nothing', async () => {
    const { status, task } = await stage.ask('/infill', {
      ...common, input_prefix: '', prompt: '', input_suffix: '', n_predict: 0, samplers: [], temperature: 0,
      t_max_prompt_ms: 1, t_max_predict_ms: 1, response_fields: [''],
    }, says());
    assert.deepEqual([status, task.kind, task.max_tokens, task.fill.snippets.length], [200, 'fill', 0, 1]);
    const chat = { model: '', messages: [{ role: 'system', content: 's' }], n_predict: 0, id_slot: 9 };
    assert.equal((await stage.ask('/v1/chat/completions', chat, says())).task.max_tokens, 0);
  });

  test('llama.vscode gets one object with the settings that it reads unguarded', async () => {
    const request = { ...common, input_prefix: 'let a', prompt: '', input_suffix: '', n_cmpl: 3 };
    const { body } = await stage.ask('/infill', request, says(' = 1'));
    const props = await stage.server.call('/props');
    assert.deepEqual([body.content, body.timings.predicted_n], [' = 1', 1]);
    assert.ok(body.generation_settings.n_ctx > 0);
    assert.equal(props.body.default_generation_settings.n_ctx, body.generation_settings.n_ctx);
  });

  test('a full queue gives an empty suggestion and no pop-up', async () => {
    const overloaded = (task, send) => send({ type: 'error', code: 'overloaded', message: 'too many' });
    const { status, body } = await stage.ask('/infill', { input_prefix: 'busy' }, overloaded);
    assert.deepEqual([status, body.content, body.error.code], [200, '', 'overloaded']);
  });

  test('wrong fields are refused by name', async () => {
    await stage.assertRefused('/infill', { input_prefix: '' }, [
      { input_prefix: null }, { input_suffix: 1 }, { input_extra: {} }, { input_extra: [{ filename: 'a' }] },
      { n_indent: -1 }, { response_fields: 'content' }, { grammar: 'root ::= "a"' },
    ]);
    await stage.assertRefused('/completion', { prompt: 'p' }, [{ prompt: ['a', 'b'] }, { json_schema: 7 }]);
    await stage.assertRefused('/detokenize', {}, [{ tokens: 'a' }, { tokens: [1, 'a'] }]);
  });
});

describe('Continue', () => {
  const stop = ['<|endoftext|>', '<|fim_prefix|>', '<|fim_middle|>', '<|fim_suffix|>', '<|fim_pad|>', '<|repo_name|>',
    '<|file_sep|>', '<|im_start|>', '<|im_end|>', '/src/', '#- coding: utf-8', '```'];
  const common = { model: CODER, temperature: 0.01, stream: true, stop };
  const joined = (text, pick) => sseEvents(text).filter((frame) => frame !== '[DONE]').map(pick).join('');

  test('its openai provider\'s own template becomes a fill, with all twelve stops', async () => {
    const request = { ...common, prompt: marked('one = ', '\nuse(one)'), max_tokens: 4096 };
    const { text, task } = await stage.ask('/v1/completions', request, says('1', '1'));
    assert.deepEqual(around(task), ['fill', 'one = ', '\nuse(one)']);
    assert.deepEqual(task.stops, stop);
    assert.equal(joined(text, (frame) => frame.choices[0].text), '11');
  });

  test('its llama.cpp provider reads content, and the last event says stop', async () => {
    const request = { ...common, prompt: marked('two = ', ''), n_predict: 4096 };
    const { text } = await stage.ask('/completion', request, says('2', '2'));
    assert.deepEqual(sseEvents(text).map((frame) => [frame.content, frame.stop]), [
      ['2', false], ['2', false], ['', true],
    ]);
  });

  test('its mistral provider reads deltas, and its deepseek provider text', async () => {
    const mistral = await stage.ask('/v1/fim/completions', { ...common, prompt: 'three = ' }, says('3'));
    assert.deepEqual(around(mistral.task), ['fill', 'three = ', '']);
    assert.equal(joined(mistral.text, (frame) => frame.choices[0].delta.content), '3');
    const deepseek = await stage.ask('/beta/completions', { ...common, prompt: 'four = ', suffix: ';' }, says('4'));
    assert.equal(joined(deepseek.text, (frame) => frame.choices[0].text), '4');
  });

  test('its ollama provider learns of suffixes, and the sections that it leaks become snippets', async () => {
    const { body } = await stage.server.post('/api/show', { name: CODER });
    assert.match(body.template, /\.Suffix/);
    assert.match(body.parameters, /^num_ctx \d+$/);
    const prompt = '<|repo_name|>r\n<|file_sep|>a.py\nA = 1\n<|file_sep|>main.py'
      + '<|system_separator_istruction_repository_level|>five = ';
    const options = { num_predict: 4096, num_ctx: 8192, stop, top_p: null };
    const request = { model: CODER, prompt, suffix: '\n', keep_alive: 1800, options };
    const { task } = await stage.ask('/api/generate', request);
    assert.deepEqual([...around(task), task.fill.path], ['fill', 'five = ', '\n', 'main.py']);
    assert.deepEqual(task.fill.snippets.map((snippet) => snippet.path), ['a.py']);
  });
});

describe('minuet, twinny, Zed and Copilot', () => {
  test('minuet\'s three requests at once each get the suggestion', async () => {
    stage.script = says('six');
    const request = { model: CODER, prompt: 'minuet = ', suffix: '\n', stream: true };
    const replies = await Promise.all([1, 2, 3].map(() => stage.server.post('/v1/completions', request)));
    assert.deepEqual(replies.map(({ text }) => sseEvents(text)[0].choices[0].text), ['six', 'six', 'six']);
  });

  test('twinny\'s markers get no chat template, although it does not say raw', async () => {
    const generate = async (prompt) => (await stage.ask('/api/generate', { model: CODER, prompt, stream: true })).task;
    assert.deepEqual(around(await generate(marked('twinny = ', '\n'))), ['fill', 'twinny = ', '\n']);
    assert.equal((await generate('<PRE> a <SUF>b <MID>')).kind, 'raw');
    assert.equal((await stage.ask('/completion', { prompt: 'twinny', max_tokens: 512 })).task.max_tokens, 512);
  });

  test('Zed finds every field that it parses by type', async () => {
    for (const model of (await stage.server.call('/api/tags')).body.models) {
      const { format, family, parameter_size: size, quantization_level: level } = model.details;
      assert.ok([model.name, format, family, size, level].every((text) => typeof text === 'string' && text));
      assert.match(model.digest, /^[0-9a-f]{64}$/);
      assert.ok(model.size > 0 && Date.parse(model.modified_at) > 0);
    }
    const chat = { model: CHAT, messages: [{ role: 'user', content: 'hi', images: [] }], keep_alive: -1, tools: [] };
    const lines = jsonLines((await stage.ask('/api/chat', chat, says('a'))).text);
    assert.deepEqual(lines.map(({ model, message, done }) => [model, message, done]), [
      [CHAT, { role: 'assistant', content: 'a' }, false], [CHAT, { role: 'assistant', content: '' }, true],
    ]);
    const predict = { model: CODER, prompt: marked('zed = ', ''), raw: true, stream: false };
    const { body } = await stage.ask('/api/generate', predict, says('z'));
    assert.ok(body.response === 'z' && Date.parse(body.created_at) > 0);
  });

  test('Copilot accepts the version, finds the context, and is offered tools', async () => {
    const [major, minor] = (await stage.server.call('/api/version')).body.version.split('.').map(Number);
    assert.ok(major > 0 || minor > 6);
    const show = async (model) => (await stage.server.post('/api/show', { model })).body;
    const { model_info: info, capabilities } = await show(CODER);
    const served = (await stage.server.call(`/v1/models/${CODER}`)).body.context_length;
    assert.equal(info[`${info['general.architecture']}.context_length`], served);
    assert.deepEqual(capabilities, ['completion', 'insert', 'tools']);
    assert.deepEqual((await show(EMBEDDER)).capabilities, ['embedding']);
  });
});

describe('Ollama\'s generate', () => {
  const kindOf = async (fields) => (await stage.ask('/api/generate', { model: CODER, ...fields })).task.kind;

  test('tells a fill, a raw prompt and a chat apart', async () => {
    assert.equal(await kindOf({ prompt: 'end of file', suffix: '' }), 'fill');
    assert.equal(await kindOf({ prompt: '', suffix: 'start of file' }), 'fill');
    assert.equal(await kindOf({ prompt: 'from Go', suffix: '', system: '', template: '' }), 'chat');
    assert.equal(await kindOf({ prompt: 'as it is', suffix: '', raw: true }), 'raw');
    assert.equal(await kindOf({ prompt: 'no chat role', model: BASE }), 'raw');
    const { task } = await stage.ask('/api/generate', { model: `${CHAT}:latest`, prompt: 'q', system: 's' });
    assert.deepEqual(task.messages.map(Object.values), [['system', 's'], ['user', 'q']]);
  });

  test('takes an empty request as loading or leaving', async () => {
    const reason = async (route, more) => (await stage.server.post(route, { model: CODER, ...more })).body.done_reason;
    assert.equal(await reason('/api/generate', {}), 'load');
    assert.equal(await reason('/api/generate', { keep_alive: 0 }), 'unload');
    assert.equal(await reason('/api/chat', { messages: [], keep_alive: '0s' }), 'unload');
    assert.equal((await stage.ask('/api/generate', { model: CODER, prompt: 'p' })).status, 200);
  });

  test('refuses by name, in Ollama\'s shape', async () => {
    await stage.assertRefused('/api/generate', { prompt: 'p' }, [
      { format: 'xml' }, { format: 'json', suffix: 'b' }, { images: ['AA=='] }, { template: '{{ .Prompt }}' },
      { context: [1] }, { raw: true, system: 's' }, { options: [] }, { prompt: 1 },
    ]);
    const { status, body } = await stage.server.post('/api/chat', { model: 'none', messages: [{ role: 'user' }] });
    assert.deepEqual([status, typeof body.error], [404, 'string']);
  });
});
