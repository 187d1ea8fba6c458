// vLLM as Kennel's engine, against a mock. vllm-real.test.js runs the real one.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { fakeGpu, fakeGpus } from '../../support/fake-gpus.js';
import { MockHub } from '../../support/hub-mock.js';
import { importAdapter, loraFile } from '../../support/lora.js';
import { bin, run, Server, tempDir, tinyModel, until } from '../../support/server.js';
import { mockVllm, vllmModel } from '../../support/vllm.js';
import { issueToken, serves, untilHost, WorkerHost } from '../../support/worker-host.js';
import {
  add, assertError, assertOk, change, chat, complete, eventsOf, isAlive, killWebProcess, modelOf, named, serve,
  untilModel, untilPhase,
} from '../fleet/helpers.js';

const vllm = mockVllm();
const valueOf = ({ words }, flag) => words[words.indexOf(flag) + 1];
const idsOf = async (content) => (await assertOk(server.post('/tokenize', { model: 'fast', content }))).tokens;
const fill = (prompt, more) => assertOk(complete(server, 'fast', { prompt, suffix: '\n', max_tokens: 50, ...more }));
const answerer = async () => (await assertOk(chat(server, 'team'))).model;
let server, hub;

before(async () => {
  hub = (await MockHub.start()).add('acme/fast', vllmModel('fast')).add('acme/packed', tinyModel('packed-Q8_0'));
  const env = { KENNEL_THREADS: '1', HF_ENDPOINT: hub.url, HF_TOKEN: 'hf_secret' };
  server = await Server.ready({ models: [tinyModel('small')], args: ['--vllm', vllm.program], env });
});
after(() => server.stop());

test('a model on disk moves to it without a second conversion, and a fallback answers through its start', async () => {
  await add(server, 'acme/fast', { roles: ['completion', 'chat'] });
  assert.equal((await untilPhase(server, 'fast', 'serving')).engine, 'kennel');
  assert.equal((await server.cli('alias', 'set', 'team', 'fast', '--fallback', 'small')).code, 0);
  assert.equal(await answerer(), 'fast');
  const gguf = path.join(server.data, 'models/fast/model-Q8_0.gguf');
  const converted = fs.statSync(gguf).mtimeMs;

  vllm.set({ hold: true });
  await change(server, 'fast', { engine: 'vllm' });
  const loading = await untilModel(server, 'fast', ({ detail }) => detail === 'vLLM is reading the weights');
  assert.ok(loading.progress > 0.45 && loading.progress < 0.5, `${loading.progress}`);
  assert.equal(await answerer(), 'small');
  vllm.set({});
  assert.match((await untilPhase(server, 'fast', 'serving')).notes.join(), /Served by vLLM/);
  assert.equal(await answerer(), 'fast');
  assert.equal(fs.statSync(gguf).mtimeMs, converted);
});

test('it starts in private, offline, with the plan\'s figures and the downloaded weights', async () => {
  const [start] = vllm.seen('start');
  assert.ok(fs.existsSync(path.join(start.weights, 'model.safetensors')) && start.weights.startsWith(server.data));
  assert.equal(fs.statSync(path.join(server.data, 'run/vllm/fast')).mode & 0o777, 0o700);
  const { VLLM_NO_USAGE_STATS: quiet, HF_HUB_OFFLINE: offline, HF_TOKEN: token } = start.env;
  assert.deepEqual([quiet, offline, token], ['1', '1', undefined]);
  assert.ok(start.env.VLLM_CACHE_ROOT.startsWith(server.data));
  const { context } = await modelOf(server, 'fast');
  assert.equal(valueOf(start, '--max-model-len'), `${context}`);
  assert.ok(valueOf(start, '--kv-cache-memory-bytes') > context * 2 * 2 * 32 * 2);
});

test('a suggestion is one request, cut off once it is decided, and typing through it is none', async () => {
  vllm.set({ writes: await idsOf('total = first + second\nmore = 1\n') });
  vllm.forget();
  assert.equal((await fill('a = 1\nto')).choices[0].text, 'tal = first + second');
  assert.equal((await fill('a = 1\ntotal = f')).choices[0].text, 'irst + second');
  const [request, ...others] = vllm.seen('completion');
  assert.deepEqual([others, request.priority], [[], 0]);
  assert.match(request.structured_outputs.grammar, /^TEXT: "to"/m);
  await until('the hang-up', () => vllm.seen('hang-up').length === 1);
});

test('a token that strays from the healed text is asked for again among those that do not', async () => {
  vllm.set({ writes: await idsOf('!\n\n') });
  vllm.forget();
  const { choices: [{ text }] } = await fill('b = 2\nretur', { stop: ['\n'] });
  assert.equal(text, '!');
  const [first, correction] = vllm.seen('completion');
  assert.deepEqual([correction.prompt, correction.max_tokens], [first.prompt, 1]);
  assert.ok(correction.allowed_token_ids.length > 0);
});

test('several choices, a limit of none and an overflow are as with the own worker', async () => {
  vllm.set({});
  const { choices, usage } = await assertOk(chat(server, 'fast', { n: 3, seed: 5 }));
  assert.deepEqual([choices.length, usage.completion_tokens], [3, 12]);
  assert.deepEqual(vllm.seen('completion').slice(-3).map(({ seed }) => seed), [5, 6, 7]);
  assert.equal((await assertOk(complete(server, 'fast', { max_tokens: 0 }))).choices[0].text, '');
  await assertError(chat(server, 'fast', { messages: [{ role: 'user', content: '7 '.repeat(9000) }] }), 400, /8192/);
  await assertError(complete(server, 'fast', { prompt: [5000] }), 400, /token 5000/);
});

test('while somebody waits for a completion, a long chat is read in slices, and only once', async () => {
  const stall = await idsOf('wait');
  vllm.set({ stall });
  vllm.forget();
  const waiting = complete(server, 'fast', { prompt: stall });
  await until('the completion', () => vllm.seen('completion').length === 1);
  const messages = [{ role: 'user', content: '7 '.repeat(3900) }];
  const { usage } = await assertOk(chat(server, 'fast', { messages }));
  const chats = () => vllm.seen('completion').filter(({ priority }) => priority === 1);
  const lengths = chats().map(({ prompt }) => prompt.length);
  assert.ok(lengths.length > 1 && lengths.every((length, i) => i === 0 || length > lengths[i - 1]), `${lengths}`);
  assert.equal(lengths.at(-1), usage.prompt_tokens);
  const again = await assertOk(chat(server, 'fast', { messages }));
  assert.equal(chats().length, lengths.length + 1);
  assert.ok(again.usage.prompt_tokens_details.cached_tokens >= usage.prompt_tokens - 32);
  vllm.set({});
  await assertOk(waiting);
});

test('an adapter is loaded once and has its own cache, and one that vLLM cannot hold is refused', async () => {
  await importAdapter(server, 'fast', 'style', loraFile());
  await importAdapter(server, 'fast', 'wide', loraFile({ rank: 65 }));
  vllm.forget();
  for (const model of ['fast:style', 'fast:style', 'fast']) await assertOk(complete(server, model));
  const [[load, ...more], [first, second, base]] = [vllm.seen('/v1/load_lora_adapter'), vllm.seen('completion')];
  assert.deepEqual([more, first.model, second.cache_salt, base.model], [[], load.lora_name, first.cache_salt, 'fast']);
  assert.notEqual(base.cache_salt, first.cache_salt);
  await assertError(complete(server, 'fast:wide'), 503, /rank is 65, and vLLM has room for 64/);
});

test('when its engine dies under a request, nothing is left, and out of memory it steps down', async () => {
  const { engine_pid: pid } = await modelOf(server, 'fast');
  const core = Number(fs.readdirSync('/proc').find((name) => isAlive(name)
    && fs.readFileSync(`/proc/${name}/stat`, 'utf8').includes(`(sleep) S ${pid} `)));
  const stall = await idsOf('wait');
  const fail = 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB. GPU 0 has a total capacity of';
  vllm.forget();
  vllm.set({ stall, fail, starts: 1 });
  const waiting = complete(server, 'fast', { prompt: stall });
  await until('the completion', () => vllm.seen('completion').length === 1);
  process.kill(core, 'SIGKILL');
  await until('the next start', () => vllm.seen('start').length > 0);
  vllm.set({ fail, starts: 1 });
  await assertOk(waiting);
  await untilModel(server, 'fast', (model) => model.phase === 'serving' && vllm.seen('start').length === 2);
  const [starved, lowered] = vllm.seen('start');
  assert.deepEqual([pid, starved.core].filter(isAlive), []);
  assert.ok(Number(valueOf(lowered, '--max-num-seqs')) < Number(valueOf(starved, '--max-num-seqs')));
  assert.match((await eventsOf(server, 'out_of_memory'))[0].message, /planned .*could not give 1.5 GiB.*stepped down/);
});

test('another failure is told by its first cause, and the fallback answers until it is removed', async () => {
  vllm.set({ fail: 'ValueError: Model architectures [\'New\'] are not supported for now.' });
  await change(server, 'fast', { context: 4096 });
  assert.match((await untilPhase(server, 'fast', 'failed')).error, /vLLM could not load fast \(ValueError: Model arch/);
  assert.equal(await answerer(), 'small');
  const point = (body) => server.admin('PUT', '/aliases/team', { target: 'fast', ...body });
  assert.equal((await assertOk(point({}))).fallback, 'small');
  await assertError(point({ fallback: 'fast' }), 400, /name another model/);
  await assertError(point({ fallback: 'absent' }), 404, /a fallback must be a model/);
  await assertOk(point({ fallback: null }));
  await assertError(chat(server, 'team'), 503, /vLLM could not load/);
});

test('what vLLM cannot read is refused with the remedy', async () => {
  const order = (body) => server.admin('POST', '/models', { engine: 'vllm', ...body });
  await assertError(order({ source: tinyModel('file') }), 400, /vLLM reads safetensors, and this is a GGUF/);
  await assertError(order({ source: 'acme/other', engine: 'kennel', fp8: true }), 400, /fp8 is for the engine vllm/);
  await assertOk(order({ source: 'acme/packed' }));
  assert.match((await untilPhase(server, 'packed', 'failed')).error, /has no safetensors, which vLLM needs/);
});

test('auto chooses it on a card with room, and named cards share the layers', async (t) => {
  const own = mockVllm();
  const { env } = fakeGpus(['a', 'b'].map((name) => fakeGpu(name, 24576)));
  const kennel = await serve(t, { env: { ...env, KENNEL_VLLM: own.program } });
  await add(kennel, vllmModel('roomy'));
  assert.match((await untilPhase(kennel, 'roomy', 'serving')).notes.join(), /Served by vLLM, which is faster/);
  await killWebProcess(kennel);
  await assertOk(chat(kennel, 'roomy'));
  assert.equal(own.seen('start').length, 1);
  await change(kennel, 'roomy', { engine: 'vllm', gpus: ['0', '1'], fp8: true });
  const [one, two] = await until('a second start', () => own.seen('start').length === 2 && own.seen('start'));
  assert.deepEqual([one, two].map((start) => valueOf(start, '--tensor-parallel-size')), ['1', '2']);
  assert.deepEqual([two.env.CUDA_VISIBLE_DEVICES, valueOf(two, '--quantization')], ['GPU-a,GPU-b', 'fp8']);
});

test('a worker host copies the safetensors and runs its own vLLM', async (t) => {
  const own = mockVllm();
  const kennel = await serve(t, { args: ['--no-local-models'] });
  const options = { name: 'box', token: await issueToken(kennel), env: { KENNEL_VLLM: own.program } };
  const host = WorkerHost.join(kennel.url, options);
  t.after(() => host.stop());
  const folder = vllmModel('far');
  await add(kennel, folder, { engine: 'vllm' });
  await untilHost(kennel, 'box', serves);
  await assertOk(chat(kennel, 'far'));
  const [{ weights }] = own.seen('start');
  assert.ok(weights.startsWith(host.data));
  const contents = (from) => fs.readdirSync(from).map((name) => [name, fs.readFileSync(path.join(from, name))]);
  assert.deepEqual(contents(weights), contents(folder));
});

test('`kennel engine install` makes it present only once pip has succeeded', async (t) => {
  const tools = tempDir();
  const pip = `[ -e '${tools}/online' ] && echo "$@" && cp '${vllm.program}' "$(dirname "$0")/vllm"`;
  fs.writeFileSync(path.join(tools, 'python'), `#!/bin/sh\n${pip}\n`, { mode: 0o755 });
  fs.writeFileSync(path.join(tools, 'python3'), `#!/bin/sh\nmkdir -p "$3/bin"; cp '${tools}/python' "$3/bin"\n`, {
    mode: 0o755,
  });
  const kennel = await serve(t, {});
  const install = (more) => run(bin('kennel'), ['engine', 'install', 'vllm', '--data', kennel.data], {
    env: { PATH: `${tools}:${process.env.PATH}`, ...more },
  });
  const order = () => kennel.admin('POST', '/models', { source: vllmModel('late'), engine: 'vllm' });
  assert.match((await install({ KENNEL_OFFLINE: '1' })).stderr, /cannot install vLLM/);
  assert.match((await install()).stderr, /pip` failed.*PIP_INDEX_URL/);
  await assertError(order(), 409, /kennel engine install vllm/);
  fs.writeFileSync(path.join(tools, 'online'), '');
  assert.match((await install()).stdout, /pip install .*vllm==\d/);
  vllm.set({});
  await assertOk(order());
  await untilPhase(kennel, 'late', 'serving');
  assert.equal(named((await kennel.status()).models, 'late').engine, 'vllm');
});
