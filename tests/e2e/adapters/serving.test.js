// Adapters by name, their activation, and what is refused, through the real worker.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { complete, filler, workerPid } from '../../support/inference.js';
import { importAdapter, loraFile } from '../../support/lora.js';
import { run, sanitized, Server, tinyModel, until } from '../../support/server.js';

const BASE = 'tiny:1b';
const NAMES = ['one', 'two', 'three', 'four', 'five', 'six'];
const PROMPT = filler(1, 120);
const otherModel = tinyModel('other', '--arch', 'qwen2');
const scores = {};
let server;

/** A reply whose `score`, the log-probabilities of six forced tokens, shows which weights and cache computed it. */
async function probe(model, prompt = PROMPT) {
  const reply = await complete(server, prompt, { model, max_tokens: 6, logprobs: 0, logit_bias: { 97: 100 } });
  return { ...reply, score: reply.choices[0].logprobs.token_logprobs };
}
const distance = (a, b) => Math.max(...a.map((value, i) => Math.abs(value - b[i])));
const nearest = (score) =>
  Object.keys(scores).sort((a, b) => distance(scores[a], score) - distance(scores[b], score))[0];

function assertComputedAsNamed(reply) {
  assert.equal(nearest(reply.score), reply.model);
  assert.ok(distance(reply.score, scores[reply.model]) < 0.15, `${reply.score} is not ${scores[reply.model]}`);
}

async function change(route, status = 200, method = 'POST') {
  const reply = await server.admin(method, route);
  assert.equal(reply.status, status, reply.text);
  return reply.body;
}

before(async () => {
  server = await Server.start({ models: [otherModel] });
  const added = await server.admin('POST', '/models', { source: tinyModel('tiny', '--fim'), name: BASE });
  assert.ok(added.status < 300, added.text);
  const serves = (model) => model.phase === 'serving';
  await server.untilStatus('both models', ({ models }) => models.filter(serves).length === 2);
  scores[BASE] = (await probe(BASE)).score;
  for (const [i, name] of NAMES.entries()) {
    await importAdapter(server, BASE, name, loraFile({ seed: i + 1 }));
    scores[`${BASE}:${name}`] = (await probe(`${BASE}:${name}`)).score;
  }
});
after(() => server.stop());

test('each adapter changes the output, and one of zeros does not', async () => {
  for (const [a, b] of Object.keys(scores).flatMap((one, i, all) => all.slice(0, i).map((other) => [one, other]))) {
    assert.ok(distance(scores[a], scores[b]) > 0.3, `${a} is like ${b}`);
  }
  await importAdapter(server, BASE, 'zeros', loraFile({ strength: 0 }));
  assert.ok(distance((await probe(`${BASE}:zeros`)).score, scores[BASE]) < 0.01);
});

test('a cache serves only the adapter that made it', async () => {
  const prompt = filler(2, 200);
  const cached = [];
  for (const name of ['base', 'one', 'two', 'one', 'base']) {
    cached.push((await probe(`${BASE}:${name}`, prompt)).cached_tokens > 100);
  }
  assert.deepEqual(cached, [false, false, false, true, true]);
});

test('every dialect takes the name, and says which adapter answered', async () => {
  const model = `${BASE}:one`;
  const messages = [{ role: 'user', content: 'hi' }];
  const calls = {
    '/v1/completions': { prompt: 'a', suffix: 'b', max_tokens: 2 },
    '/v1/chat/completions': { messages, max_tokens: 2 },
    '/infill': { input_prefix: 'a', input_suffix: 'b', n_predict: 2 },
    '/api/generate': { prompt: 'a', stream: false, options: { num_predict: 2 } },
    '/api/chat': { messages, stream: false, options: { num_predict: 2 } },
  };
  for (const [route, body] of Object.entries(calls)) {
    const reply = await server.post(route, { model: model.toUpperCase(), ...body });
    const named = [reply.body.model, reply.headers.get('x-kennel-adapter')];
    assert.deepEqual([reply.status, ...named], [200, model, 'one'], route);
  }
  assert.equal((await probe('tiny/1b:one')).model, model);
  const several = await complete(server, ['a', 'b'], { model, max_tokens: 2 });
  assert.deepEqual([several.model, several.texts.length], [model, 2]);
  assert.ok((await server.call('/v1/models')).body.data.some((entry) => entry.id === model && entry.parent === BASE));
  assert.ok((await server.call('/api/tags')).body.models.some((entry) => entry.name === model));
  assert.equal((await server.call(`/v1/models/${model}`)).body.id, model);
});

test('an unknown name, or the adapter of another model, is 404 with the names that exist', async () => {
  const unknown = await server.post('/v1/completions', { model: `${BASE}:nine`, prompt: 'a' });
  assert.equal(unknown.status, 404);
  assert.match(unknown.body.error.message, /no adapter "nine".*tiny:1b:base.*tiny:1b:one/);
  const foreign = await server.post('/v1/completions', { model: 'other:one', prompt: 'a' });
  assert.equal(foreign.status, 404);
  assert.match(foreign.body.error.message, /made for tiny:1b/);
});

test('more adapters at once than the worker holds are each computed as named', async () => {
  const replies = await Promise.all([...Object.keys(scores), ...Object.keys(scores)].map((model) => probe(model)));
  replies.forEach(assertComputedAsNamed);
});

test('activating and rolling back under load fails no request and restarts nothing', async () => {
  const pid = await workerPid(server, BASE);
  const replies = [];
  let busy = true;
  const users = Array.from({ length: 6 }, async () => {
    while (busy) replies.push(await probe(BASE));
  });
  const steps = [
    ['/adapters/one/activate', 'one'],
    ['/adapters/two/activate', 'two'],
    ['/adapters/two/activate', 'two'],
    [`/models/${BASE}/deactivate`, null],
    [`/models/${BASE}/rollback`, 'two'],
    [`/models/${BASE}/rollback`, 'one'],
    [`/models/${BASE}/rollback`, null],
  ];
  try {
    for (const [route, active] of steps) {
      assert.deepEqual(await change(route), { model: BASE, active });
      assert.equal((await probe(BASE)).model, active ? `${BASE}:${active}` : BASE);
      assert.equal((await probe(`${BASE}:base`)).model, BASE);
      const count = replies.length;
      await until('more replies', () => replies.length > count + 12);
    }
  } finally {
    busy = false;
    await Promise.all(users);
  }
  replies.forEach(assertComputedAsNamed);
  assert.equal(new Set(replies.map((reply) => reply.model)).size, 3);
  assert.equal(await workerPid(server, BASE), pid);
  await change(`/models/${BASE}/rollback`, 409);
});

test('a remembered suggestion does not outlive an activation', async () => {
  const suggest = async (prompt) =>
    (await complete(server, prompt, { model: BASE, suffix: '\n', max_tokens: 24 })).text;
  const plain = await suggest(PROMPT);
  await change('/adapters/one/activate');
  assert.notEqual(await suggest(PROMPT), plain);
  assert.notEqual((await suggest(PROMPT + plain.slice(0, 3))).slice(0, 12), plain.slice(3, 15));
  await change(`/models/${BASE}/rollback`);
});

test('a file that would change nothing, or is damaged, or is for another model, is refused', async () => {
  const refusals = [
    [loraFile({ weights: [] }), /no tensors/],
    [loraFile({ weights: ['blk.7.attn_v'] }), /blk\.7\.attn_v\.weight, which matches no tensor/],
    [loraFile({ halves: ['a'] }), /only one of the two/],
    [loraFile({ width: 128 }), /another model: .* 128 by 64, .* 64 by 32/],
    [loraFile({ metadata: { 'general.architecture': 'qwen2' } }), /another model.*"qwen2"/],
    [loraFile({ metadata: { 'kennel.base_digest': '0'.repeat(32) } }), /trained on another model/],
    [loraFile({ metadata: { 'adapter.lora.alpha': 'text' } }), /alpha is damaged/],
    [loraFile({ strength: NaN }), /finite/],
    [loraFile({ edit: (bytes) => bytes.subarray(0, -100) }), /cut short/],
    [loraFile({ edit: (bytes) => bytes.subarray(0, 100) }), /header is damaged/],
    [loraFile({ edit: () => '' }), /not a GGUF/],
    [otherModel, /not a LoRA adapter/],
    [server.data, /not a file/],
    [path.join(server.data, 'absent.gguf'), /No such file/],
  ];
  for (const [file, message] of refusals) {
    const reply = await server.admin('POST', '/adapters', { name: 'bad', model: BASE, path: file });
    assert.equal(reply.status, 400, `${message}: ${reply.text}`);
    assert.match(reply.body.error.message, message);
  }
  assert.ok(!fs.existsSync(path.join(server.data, 'adapters/bad')));
  for (const [name, status] of [['../up', 400], ['a:b', 400], ['Base', 400], ['x'.repeat(65), 400], ['ONE', 409]]) {
    const reply = await server.admin('POST', '/adapters', { name, model: BASE, path: loraFile() });
    assert.equal(reply.status, status, name);
  }
});

test('no damage to a header, and no weight however large, brings the worker down', async () => {
  const pid = await workerPid(server, BASE);
  const hurtAt = (at) => loraFile({ edit: (bytes) => bytes.fill(bytes[at] ^ 0x41, at, at + 1) });
  const files = Array.from({ length: 60 }, (_, i) => hurtAt(4 + i * 11));
  for (const [i, file] of [...files, loraFile({ strength: 1e30 })].entries()) {
    const added = await server.admin('POST', '/adapters', { name: `hurt${i}`, model: BASE, path: file });
    if (added.status === 400) continue;
    for (const temperature of [0, 1]) {
      const body = { model: added.body.id, prompt: 'a', max_tokens: 3, temperature };
      const reply = await server.post('/v1/completions', body);
      assert.ok(reply.status === 200 || /cannot be served/.test(reply.text), reply.text);
    }
    await change(`/adapters/hurt${i}`, 200, 'DELETE');
  }
  assert.equal(await workerPid(server, BASE), pid);
});

test('a file that is damaged later is an error, and cannot be activated', async () => {
  const adapter = await importAdapter(server, BASE, 'rotten', loraFile({ seed: 20 }));
  fs.copyFileSync(loraFile({ seed: 21 }), adapter.path);
  const reply = await server.post('/v1/completions', { model: adapter.id, prompt: 'a' });
  assert.equal(reply.status, 503);
  assert.match(reply.body.error.message, /rotten cannot be served: its file has changed/);
  await change('/adapters/rotten/activate', 400);
  assertComputedAsNamed(await probe(BASE));
});

const skip = sanitized && 'ASan cannot run under a limit on memory';
test('an adapter for which there is no memory says so, and is served once there is', { skip }, async (t) => {
  const own = await Server.start({ models: [tinyModel('deep', '--layers', '24')] });
  t.after(() => own.stop());
  await own.untilStatus('the model', ({ models }) => models[0]?.phase === 'serving');
  const weights = Array.from({ length: 48 }, (_, i) => `blk.${i >> 1}.attn_${'kv'[i % 2]}`);
  const { id } = await importAdapter(own, 'deep', 'large', loraFile({ rank: 1024, weights, strength: 0.01 }));
  const ask = (model) => own.post('/v1/completions', { model, prompt: 'a', max_tokens: 1 });
  const pid = await workerPid(own);
  const limit = async (bytes) => assert.equal((await run('prlimit', [`--pid=${pid}`, `--data=${bytes}:`])).code, 0);

  await limit(1024 * fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmData:\s*(\d+)/)[1] + (6 << 20));
  const refused = await ask(id);
  assert.equal(refused.status, 503);
  assert.match(refused.body.error.message, /the host has no room for its 18\S* MiB; free some memory/);
  assert.equal((await ask('deep')).status, 200);
  await limit('unlimited');
  assert.deepEqual([(await ask(id)).status, await workerPid(own)], [200, pid]);
});

test('an adapter is uploaded in pieces, none of which may be skipped', async () => {
  const bytes = fs.readFileSync(loraFile({ seed: 3 }));
  const headers = { authorization: `Bearer ${server.token('admin')}` };
  const send = async (name, offset, end, total = bytes.length) => {
    const url = `${server.url}/admin/api/adapters/${name}/file?model=${BASE}&offset=${offset}&total=${total}`;
    return (await fetch(url, { method: 'PUT', headers, body: bytes.subarray(offset, end) })).status;
  };
  assert.deepEqual([await send('sent', 0, 1000), await send('sent', 2000), await send('sent', 1000)], [200, 409, 201]);
  assert.equal(nearest((await probe(`${BASE}:sent`)).score), `${BASE}:three`);
  assert.deepEqual([await send('short', 0, 1000, 1000), await send('huge', 0, 1000, 2 ** 33)], [400, 413]);
  assert.ok(!fs.readdirSync(path.join(server.data, 'run')).some((name) => name.endsWith('upload')));
});

test('an adapter exports as it came, survives a restart, and is removed only while not active', async () => {
  const exported = await server.fetch('/admin/api/adapters/two/file', { key: server.token('admin') });
  assert.deepEqual(Buffer.from(await exported.arrayBuffer()), fs.readFileSync(loraFile({ seed: 2 })));
  await change('/adapters/one/activate');
  await change('/adapters/two/activate');
  await server.stop();
  server = await Server.ready({ data: server.data });
  const reply = await probe(BASE);
  assert.equal(reply.model, `${BASE}:two`);
  assertComputedAsNamed(reply);

  await change('/adapters/two', 409, 'DELETE');
  await change('/adapters/one', 200, 'DELETE');
  assert.ok(!fs.existsSync(path.join(server.data, 'adapters/one')));
  assert.deepEqual((await change('/adapters', 200, 'GET')).history[BASE].map((entry) => entry.adapter), ['two']);
  assert.equal((await change(`/models/${BASE}/rollback`)).active, null);
  assert.match((await server.admin('GET', '/audit')).text, /adapter_imported/);
});
