// The real clients, through the real worker, on tiny models.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { Ollama } from 'ollama';
import OpenAI from 'openai';
import { condaPrograms } from '../../support/conda.js';
import { run, Server, tempDir, tinyModel } from '../../support/server.js';

let server;
before(async () => {
  const models = [tinyModel('tiny', '--fim', '--context', '512'), tinyModel('vectors', '--arch', 'bert')];
  server = await Server.ready({ models });
});
after(() => server?.stop());

const messages = [{ role: 'user', content: 'hello' }];
const length = (vector) => Math.hypot(...vector).toFixed(4);

async function collect(stream, pick) {
  let text = '';
  for await (const part of await stream) text += pick(part) ?? '';
  return text;
}

describe('openai', () => {
  const client = () => new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'any', maxRetries: 0 });
  const complete = (more) => client().completions.create({ model: 'tiny', prompt: 'def f', temperature: 0, ...more });
  const textOf = async (more) => (await complete(more)).choices[0].text;
  const tokenize = async (content) => (await server.post('/tokenize', { content })).body.tokens;

  test('a completion is the same whole, streamed, from token ids and through /completion', async () => {
    const { choices: [choice], usage } = await complete();
    assert.deepEqual([choice.finish_reason, usage.completion_tokens], ['length', 16]);
    assert.equal(await collect(complete({ stream: true }), (frame) => frame.choices[0].text), choice.text);
    assert.equal(await textOf({ prompt: await tokenize('def f') }), choice.text);
    const { body } = await server.post('/completion', { prompt: 'def f', temperature: 0, n_predict: 16 });
    assert.deepEqual([body.content, body.stop_type], [choice.text, 'limit']);
  });

  test('a stop string ends the text before it', async () => {
    const text = await textOf();
    const stop = text.slice(6, 9);
    assert.equal(await textOf({ stop }), text.slice(0, text.indexOf(stop)));
    const { body } = await server.post('/completion', { prompt: 'def f', temperature: 0, stop: [stop] });
    assert.deepEqual([body.stop_type, body.stopping_word], ['word', stop]);
  });

  test('a seed repeats its choices, which differ from each other', async () => {
    const sample = async () => (await complete({ temperature: 2, seed: 7, n: 3 })).choices.map((choice) => choice.text);
    const texts = await sample();
    assert.equal(new Set(texts).size, 3);
    assert.deepEqual(await sample(), texts);
  });

  test('a bias forces its token', async () => {
    const [id] = await tokenize('Z');
    assert.equal(await textOf({ logit_bias: { [id]: 100 }, max_tokens: 3 }), 'ZZZ');
  });

  test('echo scores the prompt, and the tokens spell the text', async () => {
    const { choices: [{ text, logprobs }] } = await complete({ echo: true, logprobs: 2, max_tokens: 2 });
    assert.ok(text.startsWith('def f') && text.length > 5);
    assert.equal(logprobs.tokens.join(''), text);
    assert.equal(logprobs.token_logprobs[0], null);
    assert.ok(logprobs.token_logprobs.slice(1).every((logprob) => logprob <= 0));
    logprobs.tokens.forEach((token, i) => assert.ok(text.startsWith(token, logprobs.text_offset[i])));
  });

  test('a huge token limit shrinks to the context, and a chat that is too long gets the counts', async () => {
    const { usage } = await complete({ prompt: 'x '.repeat(220), max_tokens: 4096 });
    assert.ok(usage.completion_tokens > 0 && usage.total_tokens <= 512);
    const long = { model: 'tiny', messages: [{ role: 'user', content: 'word '.repeat(2000) }] };
    await assert.rejects(client().chat.completions.create(long), {
      status: 400, code: 'context_length_exceeded', message: /\d{4}.*51[12]/,
    });
  });

  test('a chat is the completion of its own template', async () => {
    const { prompt } = (await server.post('/apply-template', { messages })).body;
    assert.match(prompt, /<\|im_start\|>user\nhello<\|im_end\|>\n<\|im_start\|>assistant\n$/);
    const chat = await client().chat.completions.create({ model: 'tiny', messages, temperature: 0, max_tokens: 16 });
    assert.equal(chat.choices[0].message.content, await textOf({ prompt }));
  });

  test('tokens turn back into their text', async () => {
    const content = 'naïve 歪 <|fim_prefix|>';
    assert.deepEqual((await server.post('/detokenize', { tokens: await tokenize(content) })).body, { content });
    assert.deepEqual((await server.post('/detokenize', { tokens: [] })).body, { content: '' });
    assert.deepEqual(await tokenize(''), []);
    assert.equal((await tokenize('<|fim_prefix|>')).length, 1);
    const asText = { content: '<|fim_prefix|>', parse_special: false, with_pieces: true };
    const plain = await server.post('/tokenize', asText);
    assert.ok(plain.body.tokens.length > 1);
    assert.equal(plain.body.tokens.map((token) => token.piece).join(''), '<|fim_prefix|>');
    assert.equal((await server.post('/detokenize', { tokens: [2_000_000] })).status, 400);
  });
});

describe('ollama', () => {
  const client = () => new Ollama({ host: server.url });
  const options = { temperature: 0, num_predict: 8 };

  test('lists and shows models', async () => {
    assert.deepEqual((await client().list()).models.map((model) => model.name).sort(), ['tiny', 'vectors']);
    assert.equal((await client().ps()).models.find((model) => model.name === 'tiny').context_length, 512);
    assert.deepEqual((await client().show({ model: 'tiny' })).capabilities, ['completion', 'insert', 'tools']);
    await assert.rejects(client().show({ model: 'none' }), { status_code: 404, message: /tiny/ });
  });

  test('generates and chats alike, streamed or not, with figures at the end', async () => {
    const whole = await client().generate({ model: 'tiny', prompt: 'hello', options });
    assert.deepEqual([whole.done_reason, whole.eval_count], ['length', 8]);
    assert.ok(whole.total_duration >= whole.eval_duration && whole.eval_duration > 0 && whole.prompt_eval_count > 0);
    const chat = client().chat({ model: 'tiny', messages, options, stream: true });
    assert.equal(await collect(chat, (line) => line.message.content), whole.response);
  });

  test('embeds, and cuts a long input unless told not to', async () => {
    const { embeddings } = await client().embed({ model: 'vectors', input: ['one', 'two '.repeat(9000)] });
    assert.deepEqual(embeddings.map(length), ['1.0000', '1.0000']);
    const { embedding } = await client().embeddings({ model: 'vectors', prompt: 'one' });
    assert.ok(embedding.every((value, i) => Math.abs(value - embeddings[0][i]) < 1e-2));
    const strict = { model: 'vectors', input: 'two '.repeat(9000), truncate: false };
    await assert.rejects(client().embed(strict), { status_code: 400 });
  });
});

test('the Ollama CLI', async (context) => {
  const { programs: [program] = [], skip } = await condaPrograms('ollama-0.24.0', ['ollama=0.24.0=cpu*'], ['ollama']);
  if (skip) return context.skip(skip);
  const cli = (...args) => run('sh', ['-c', 'exec "$@" </dev/null', 'sh', program, ...args], {
    env: { OLLAMA_HOST: server.url, OLLAMA_NO_CLOUD: '1', HOME: tempDir() },
  });
  const printed = async (...args) => {
    const { code, stdout, stderr } = await cli(...args);
    assert.equal(code, 0, stderr);
    return stdout;
  };
  assert.match(await printed('list'), /^tiny +[0-9a-f]{12} +[\d.]+ [KM]B/m);
  assert.match(await printed('show', 'tiny'), /architecture +llama[^]*context length +512[^]*insert/);
  assert.match(await printed('ps'), /^tiny .* 100% CPU +512 /m);
  const { stdout, stderr } = await cli('run', '--verbose', 'tiny', 'hello');
  const { prompt_eval_count: count } = (await server.post('/api/chat', { messages, stream: false })).body;
  assert.ok(stdout.trim().length > 100);
  assert.match(stderr, new RegExp(`prompt eval count: +${count} token`), 'the prompt went through the chat template');
  assert.match((await cli('run', 'none', 'hello')).stderr, /none.*tiny/);
});
