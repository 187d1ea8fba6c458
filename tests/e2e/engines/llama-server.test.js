// The real llama-server: started by Kennel, and started by hand as an endpoint.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { functionTool } from '../../support/chat-models.js';
import {
  build, readJson, sanitized, Server, sseEvents, tempDir, testEnv, tinyModel, until,
} from '../../support/server.js';
import {
  add, assertError, assertOk, change, chat, complete, eventsOf, isAlive, modelOf, serve, untilModel, untilPhase,
} from '../fleet/helpers.js';

const packaged = path.join(build, 'engine/bin');
const env = { KENNEL_THREADS: '1' };
const FOREIGN = '{% for m in messages %}[{{ m.role }}] {{ m.content }}\n{% endfor %}[assistant] ';
const foreignModel = (name) => tinyModel(name, '--template', FOREIGN, '--context', '65536');
const procFile = (pid, name) => fs.readFileSync(`/proc/${pid}/${name}`, 'latin1');

let server;
before(async () => {
  server = await Server.ready({ models: [foreignModel('foreign')], env: { ...env, HF_TOKEN: 'hf_secret' } });
});
after(() => server.stop());

/** Kills a process once a long reply has begun, and gives the error that ends the stream. */
async function killMidReply(kennel, model, pid) {
  const body = { model, stream: true, ignore_eos: true, messages: [{ role: 'user', content: 'hi' }] };
  let text = '';
  for await (const chunk of (await kennel.fetch('/v1/chat/completions', { body })).body) {
    const had = /"content":"[^"]/.test(text);
    text += Buffer.from(chunk);
    if (!had && /"content":"[^"]/.test(text)) process.kill(pid, 'SIGKILL');
  }
  return sseEvents(text).find((event) => event.error).error;
}

/** An admin's own llama-server: a script that ends by running the packaged one. */
function ownServer(prelude) {
  const file = path.join(tempDir(), 'my llama-server');
  const run = `LD_LIBRARY_PATH='${packaged}' exec '${packaged}/llama-server' "$@"`;
  fs.writeFileSync(file, `#!/bin/sh\n${prelude}\n${run}\n`, { mode: 0o755 });
  return file;
}

test('a template that the own worker does not handle goes to llama-server, and the status says so', async () => {
  const model = await modelOf(server, 'foreign');
  assert.equal(model.engine, 'llama-server');
  assert.match(model.notes.join(), /Served by llama-server.*chat template/);
  const { choices: [choice], usage } = await assertOk(chat(server, 'foreign'));
  assert.deepEqual([choice.message.content.length, choice.finish_reason, usage.completion_tokens], [4, 'length', 4]);
  const messages = [{ role: 'user', content: 'hi' }];
  assert.equal((await assertOk(server.post('/apply-template', { messages }))).prompt, '[user] hi\n[assistant] ');
  const counted = await assertOk(server.post('/v1/messages/count_tokens', { model: 'foreign', messages }));
  assert.equal(counted.input_tokens, usage.prompt_tokens);
  assert.deepEqual((await assertOk(server.post('/tokenize', { content: 'ab' }))).tokens, [97, 98]);
  assert.equal((await assertOk(server.post('/detokenize', { tokens: [97, 98] }))).content, 'ab');
  await untilModel(server, 'foreign', ({ used_bytes: used, planned_bytes: planned }) => used > 0 && used < planned);
  if (!sanitized) assert.ok(procFile(model.engine_pid, 'maps').includes('kennel-kernels.so'));
});

test('it keeps a conversation\'s cache, enforces a schema, and refuses an overflow with figures', async () => {
  const messages = [{ role: 'user', content: 'a long question '.repeat(20) }];
  const first = await assertOk(chat(server, 'foreign', { messages }));
  const next = [...messages, first.choices[0].message, { role: 'user', content: 'more' }];
  const { usage } = await assertOk(chat(server, 'foreign', { messages: next }));
  assert.ok(usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens - 1, JSON.stringify(usage));

  const schema = { type: 'object', properties: { a: { const: 'x' } }, required: ['a'], additionalProperties: false };
  const format = { type: 'json_schema', json_schema: { name: 'r', schema } };
  const { choices } = await assertOk(chat(server, 'foreign', { response_format: format, max_tokens: 200 }));
  assert.deepEqual(JSON.parse(choices[0].message.content), { a: 'x' });

  const { context } = await modelOf(server, 'foreign');
  const long = { model: 'foreign', max_tokens: 4, messages: [{ role: 'user', content: 'x'.repeat(context + 10) }] };
  await assertError(server.post('/v1/messages', long), 400, /prompt is too long: \d+ tokens > \d+ maximum/);
});

test('a forced call starts at once, and the next turn takes its result', async () => {
  const parameters = (value) => ({
    $defs: { [value]: { const: value } },
    properties: { path: { $ref: `#/$defs/${value}` } },
    required: ['path'],
    additionalProperties: false,
  });
  const tools = ['read', 'list'].map((name) => functionTool(name, parameters(name)));
  for (const choice of ['required', { type: 'function', function: { name: 'list' } }]) {
    const asked = { tools, tool_choice: choice, max_tokens: 300, temperature: 0 };
    const [{ message, finish_reason: reason }] = (await assertOk(chat(server, 'foreign', asked))).choices;
    const [{ id, function: { name, arguments: text } }] = message.tool_calls;
    assert.deepEqual([reason, name, JSON.parse(text)], ['tool_calls', choice.function?.name ?? name, { path: name }]);
    const messages = [{ role: 'user', content: 'hi' }, message, { role: 'tool', tool_call_id: id, content: 'done' }];
    await assertOk(chat(server, 'foreign', { tools, messages }));
  }
});

test('nobody reaches it past Kennel: a private socket, a key outside argv, no UI and no slots', async () => {
  const { engine_pid: pid } = await modelOf(server, 'foreign');
  const folder = path.join(server.data, 'run/llama-server/foreign');
  assert.equal(fs.statSync(folder).mode & 0o777, 0o700);
  const sockets = fs.readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    const info = fs.statSync(`/proc/${pid}/fd/${fd}`, { throwIfNoEntry: false });
    return info?.isSocket() ? info.ino : [];
  });
  assert.ok(sockets.length > 0);
  assert.deepEqual(sockets.filter((inode) => procFile(pid, 'net/tcp').includes(` ${inode} `)), []);

  const key = procFile(pid, 'environ').match(/LLAMA_API_KEY=(\w{32})/)[1];
  assert.ok(!procFile(pid, 'cmdline').includes(key) && !procFile(pid, 'environ').includes('hf_secret'));
  const statusOf = async (route, headers) => {
    const socketPath = path.join(folder, 'engine.sock');
    const [reply] = await once(http.get({ socketPath, path: route, headers }), 'response');
    return reply.resume().statusCode;
  };
  const keyed = { authorization: `Bearer ${key}` };
  const statuses = [await statusOf('/props'), await statusOf('/slots', keyed), await statusOf('/', keyed)];
  assert.deepEqual(statuses, [401, 501, 404]);
});

test('killing it gives a clear error and a recovery, and killing its worker leaves no orphan', async () => {
  const { engine_pid: first } = await modelOf(server, 'foreign');
  const error = await killMidReply(server, 'foreign', first);
  assert.equal(error.code, 'worker_lost');
  assert.match(error.message, /foreign: its llama-server was ended by signal 9/);
  await assertOk(chat(server, 'foreign'));

  const { pid, engine_pid: second, last_failure: failure } = await modelOf(server, 'foreign');
  assert.deepEqual([failure.kind, second === first], ['crashed', false]);
  process.kill(pid, 'SIGKILL');
  await until('llama-server to go with its worker', () => !isAlive(second));
  await assertOk(chat(server, 'foreign'));
  const { engine_pid: third } = await modelOf(server, 'foreign');
  await assertOk(server.admin('POST', '/models/foreign/unload'));
  await untilPhase(server, 'foreign', 'idle');
  assert.equal(isAlive(third), false);
});

test('the engine option moves a model there and back, with the same greedy text', async () => {
  assert.equal((await add(server, tinyModel('both', '--fim', '--type', 'f32'), { context: 512 })).engine, 'kennel');
  await untilPhase(server, 'both', 'serving');
  const texts = () => Promise.all([{}, { suffix: ')\n', exact: true }].map(async (more) => {
    return (await assertOk(complete(server, 'both', more))).choices[0].text;
  }));
  const own = await texts();
  assert.equal((await server.cli('model', 'set', 'both', '--engine', 'llama-server')).code, 0);
  await untilModel(server, 'both', (model) => model.engine_pid && model.phase === 'serving');
  assert.deepEqual(await texts(), own);
  assert.equal((await change(server, 'both', { engine: null })).engine, 'kennel');
  await assertOk(server.admin('DELETE', '/models/both'));
});

test('it embeds too', async () => {
  await add(server, tinyModel('encoder', '--arch', 'bert', '--context', '512'), { engine: 'llama-server' });
  await untilPhase(server, 'encoder', 'serving');
  const { data } = await assertOk(server.post('/v1/embeddings', { input: ['one', 'two'] }));
  assert.deepEqual(data.map(({ embedding }) => Math.hypot(...embedding).toFixed(3)), ['1.000', '1.000']);
});

test('a recurrent model goes to llama-server, but one whose card an earlier Kennel wrote stays', async () => {
  const file = tinyModel('recurrent', '--arch', 'mamba');
  await add(server, file, { context: 512 });
  assert.match((await untilPhase(server, 'recurrent', 'serving')).notes.join(), /Served by llama-server.*recurrent/);
  await assertOk(chat(server, 'recurrent'));
  await assertOk(server.admin('DELETE', '/models/recurrent'));

  const card = path.join(server.data, 'models/recurrent/card.json');
  fs.writeFileSync(card, JSON.stringify({ ...readJson(card), misfit: undefined }));
  await add(server, file, { context: 512 });
  assert.equal((await untilPhase(server, 'recurrent', 'serving')).engine, 'kennel');
});

test('an unknown architecture needs a newer binary, which only the server\'s settings name', async (t) => {
  const known = tinyModel('known');
  const zebra = path.join(tempDir(), 'zebra.gguf');
  fs.writeFileSync(zebra, Buffer.from(fs.readFileSync(known, 'latin1').replaceAll('llama', 'zebra'), 'latin1'));
  await add(server, zebra);
  assert.match((await untilPhase(server, 'zebra', 'failed')).error, /unknown model architecture.*--llama-server/);
  await assertError(server.admin('PATCH', '/models/zebra', { llama_server: '/bin/true' }), 400, /no field/);

  // It "knows" the new architecture by loading the same weights under their old name.
  const newer = ownServer(`shift 2; set -- --model '${known}' "$@"`);
  const kennel = await serve(t, { models: [zebra], args: ['--llama-server', newer] });
  const model = await untilPhase(kennel, 'zebra', 'serving');
  assert.match(model.notes.join(), /Served by llama-server.*does not know its architecture/);
  assert.ok(model.plan.devices[0].kv_cache_bytes > 0);
  await assertOk(chat(kennel, 'zebra'));
});

test('one that hangs is replaced, and its request runs again', async (t) => {
  const upstream = { ...readJson(path.join(build, 'share/kennel/jobs.d/upstream.cfg')), stall_timeout: 3 };
  const kennel = await serve(t, { models: [foreignModel('stuck')], jobs: { upstream } });
  const { engine_pid: pid } = await untilPhase(kennel, 'stuck', 'serving');
  process.kill(pid, 'SIGSTOP');
  await assertOk(chat(kennel, 'stuck'));
  assert.deepEqual([(await modelOf(kennel, 'stuck')).last_failure.kind, isAlive(pid)], ['stalled', false]);
});

test('out of memory steps down, and a missing binary is named', async (t) => {
  const tight = ownServer(`case "$*" in *"--cache-ram 0"*) ;; *)
    echo "ggml_backend_cpu_buffer_type_alloc_buffer: failed to allocate buffer of size 123456789" >&2; exit 1 ;; esac`);
  const kennel = await serve(t, { models: [foreignModel('big')], env: { KENNEL_LLAMA_SERVER: tight } });
  assert.equal((await untilPhase(kennel, 'big', 'serving')).degraded, true);
  assert.equal((await eventsOf(kennel, 'out_of_memory'))[0].details.wanted_bytes, 123456789);

  fs.rmSync(tight);
  await change(kennel, 'big', { context: 512 });
  assert.match((await untilPhase(kennel, 'big', 'failed')).error, /cannot run .*my llama-server: No such file/);
});

test('started by hand, it serves as an endpoint; killing it gives a clear error and a recovery', async (t) => {
  const model = foreignModel('theirs');
  async function startByHand(port) {
    const flags = ['--model', model, '--port', `${port}`, '--threads', '1', '--ctx-size', '65536', '--parallel', '1'];
    const variables = testEnv({ LLAMA_API_KEY: 'their-key', GGML_DISABLE_VULKAN: '1' });
    const child = spawn(ownServer(''), flags, { env: variables });
    t.after(() => child.kill('SIGKILL'));
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
    return { pid: child.pid, url: await until('llama-server', () => output.match(/listening on (http:\S+)/)?.[1]) };
  }
  const { pid, url } = await startByHand(0);
  await add(server, url, { name: 'remote', api_key: 'wrong' });
  assert.match((await untilPhase(server, 'remote', 'failed')).error, /answered 401.*--api-key-file/);
  await change(server, 'remote', { api_key: 'their-key' });
  await untilPhase(server, 'remote', 'serving');
  assert.equal((await assertOk(chat(server, 'remote'))).usage.completion_tokens, 4);

  assert.match((await killMidReply(server, 'remote', pid)).message, /lost the connection to the endpoint/);
  await assertError(chat(server, 'remote'), 502, /cannot reach the endpoint/);
  assert.match((await untilPhase(server, 'remote', 'waiting')).error, /the endpoint/);
  await startByHand(new URL(url).port);
  await untilPhase(server, 'remote', 'serving');
  await assertOk(chat(server, 'remote'));
});
