// Which models a start serves, and what is said while they get there.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { MockHub } from '../../support/hub-mock.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { bin, root, run, tempDir, tinyModel, until } from '../../support/server.js';
import { codeBase, succeed } from '../../support/tuning.js';
import {
  add, assertError, assertOk, change, chat, complete, during, modelOf, namesOf, press, serve, serveReady, untilModel,
  untilPhase, workerPids,
} from './helpers.js';

const plain = tinyModel('plain');
const coder = tinyModel('coder', '--fim');
const catalogue = JSON.parse(fs.readFileSync(path.join(root, 'lib/card/catalogue.json'), 'utf8'));
const entries = catalogue.models;
const standIn = entries.find((entry) => entry.stand_in);
const repositoryOf = (entry) => entry.repository.split(':')[0];

/** Has the hub serve `file` as each catalogue model of a family. */
function offer(hub, family, file) {
  const bytes = fs.readFileSync(file);
  for (const entry of entries.filter(({ name }) => name.startsWith(family))) {
    hub.add(repositoryOf(entry), { 'model-Q8_0.gguf': bytes, 'model-Q4_K_M.gguf': bytes });
  }
}

test('--model holds for its own start, and an added model for every start', async () => {
  const data = tempDir();
  await during({ data, models: [plain, plain] }, async (server) => {
    assert.deepEqual(await namesOf(server), ['plain']);
    await change(server, 'plain', { context: 256 });
    await add(server, coder, { name: 'kept' });
  });
  assert.deepEqual(await during({ data, models: [tinyModel('other')] }, namesOf), ['kept', 'other']);
  await during({ data, models: [plain] }, async (server) => {
    assert.equal((await modelOf(server, 'plain')).context, 256);
    await assertOk(server.admin('DELETE', '/models/kept'));
  });
  assert.deepEqual(await during({ data }, namesOf), []);
});

test('a --model that does not exist stops the start, and says why', async () => {
  const args = ['serve', '--data', tempDir(), '--port', '0', '--model', '/no/such.gguf'];
  const { code, stdout, stderr } = await run(bin('kennel'), args);
  assert.notEqual(code, 0);
  assert.match(stdout + stderr, /cannot find the model \/no\/such\.gguf/);
});

test('models are found by name or role, and an unknown one gets 404 with the names that exist', async (t) => {
  const models = [plain, coder, tinyModel('plain', '--seed', '2')];
  const server = await serveReady(t, { models });
  await assertError(complete(server, 'nope'), 404, /"nope".*plain, coder, plain-2/);
  await assertError(server.post('/v1/embeddings', { input: 'a' }), 404, /no model has the role embedding/);
  await assertError(server.post('/v1/embeddings', { model: 'plain', input: 'a' }), 400, /not an embedding model/);
  assert.equal((await assertOk(complete(server, ''))).model, 'coder');
  await assertOk(chat(server, 'PLAIN:latest'));

  const model = await modelOf(server, 'plain');
  assert.deepEqual(model.roles, ['completion', 'chat']);
  assert.equal(model.plan.settings.threads, 1);
  assert.match(model.notes.join(), /No FIM/);
  assert.deepEqual((await modelOf(server, 'coder')).notes, []);
  assert.equal(workerPids(server).length, 3);
});

test('/ready, kennel status and a request give the phase and percentage of a download and of a load', async (t) => {
  const hub = (await MockHub.start()).add('team/tiny', plain);
  hub.holdAt = 0.605;
  const load = (child) => child.status({ phase: 'loading', progress: 0.4 });
  const worker = await scriptedWorker(undefined, { load });
  const server = await serve(t, { models: ['team/tiny'], env: { HF_ENDPOINT: hub.url }, jobs: worker.jobs });

  async function assertEverywhere(phase, percent) {
    await untilModel(server, 'tiny', (model) => model.phase === phase && Math.floor(model.progress * 100) === percent);
    const ready = await server.call('/ready');
    assert.equal(ready.status, 503);
    assert.deepEqual([ready.body.models[0].phase, ready.body.models[0].percent], [phase, percent]);
    assert.match((await server.cli('status')).stdout, new RegExp(`${phase}.* ${percent}%`));
    await assertError(complete(server, 'tiny'), 503, new RegExp(`tiny is ${phase}, ${percent}%.*last progress .* ago`));
  }
  await assertEverywhere('downloading', 60);
  hub.holdAt = 1;
  await assertEverywhere('loading', 40);

  const waiting = chat(server, 'tiny');
  await untilModel(server, 'tiny', (model) => model.busy);
  worker.children[0].status({ phase: 'serving' });
  await assertOk(waiting);
});

test('a refused default gets one stand-in for both roles, and is tried again at the next start', async () => {
  const hub = (await MockHub.start()).add(repositoryOf(standIn), plain);
  const options = { data: tempDir(), defaults: true, env: { HF_ENDPOINT: hub.url } };
  await during(options, async (server) => {
    await until('the refused defaults to go', async () => (await namesOf(server)).length === 1);
    const model = await modelOf(server, standIn.name);
    assert.deepEqual(model.roles, ['completion', 'chat']);
    assert.match(model.notes[0], /stand-in.*403.*HF_TOKEN/);
    await until('the terminal', () => /stand-in for qwen.*HF_TOKEN/.test(server.output));
    await assertOk(complete(server));
    await assertOk(chat(server));
    assert.equal(workerPids(server).length, 1);
  });

  offer(hub, 'qwen2.5-coder', coder);
  await during(options, async (server) => {
    assert.match((await assertOk(complete(server))).model, /^qwen2\.5-coder/);
    const model = await modelOf(server, standIn.name);
    assert.deepEqual(model.roles, ['chat']);

    offer(hub, 'qwen3', plain);
    await press(server, model.action);
    await until('the stand-in to go', async () => !(await namesOf(server)).includes(standIn.name));
    assert.match((await assertOk(chat(server))).model, /^qwen3/);
  });
});

test('where the hub refuses the first stand-in too, the next one serves', async (t) => {
  const last = entries.findLast((entry) => entry.stand_in);
  const hub = (await MockHub.start()).add(repositoryOf(last), plain);
  const server = await serve(t, { defaults: true, env: { HF_ENDPOINT: hub.url } });
  await until('the refused models to go', async () => (await namesOf(server)).join() === last.name);
  assert.deepEqual((await untilPhase(server, last.name, 'serving')).roles, ['completion', 'chat']);
});

test('a first source brings the default embedding model, and does without it if the hub refuses', async () => {
  const embedder = entries.find((entry) => entry.default_for.includes('embedding'));
  const hub = (await MockHub.start()).add(repositoryOf(standIn), plain);
  const options = { data: tempDir(), defaults: true, env: { HF_ENDPOINT: hub.url } };
  const search = async (server) => (await server.post('/v1/search', { query: 'total' })).body;
  await during(options, async (server) => {
    await until('the stand-in', async () => (await namesOf(server)).join() === standIn.name);
    assert.doesNotMatch(server.output, /MiniLM/);
    await succeed(server, 'source', 'add', codeBase('shop', 3), '--wait');
    await until('the warning', () => /by words alone.*MiniLM.*403/.test(server.output));
    await until('the server', async () => (await server.call('/ready')).status === 200);
    assert.deepEqual(await namesOf(server), [standIn.name]);
    assert.equal((await search(server)).by_meaning, false);
  });
  hub.add(repositoryOf(embedder), tinyModel('embedder', '--arch', 'bert'));
  await during(options, (server) => until('vectors', async () => (await search(server)).by_meaning));
  await during({ ...options, defaults: false }, async (server) => {
    await until('words', async () => (await search(server)).passages);
    assert.deepEqual(await namesOf(server), []);
  });
});

test('a model that the user named is never replaced', async (t) => {
  const hub = (await MockHub.start()).add(repositoryOf(standIn), plain);
  const server = await serve(t, { models: ['qwen2.5-coder:0.5b'], defaults: true, env: { HF_ENDPOINT: hub.url } });
  assert.equal((await untilPhase(server, 'qwen2.5-coder:0.5b', 'failed')).error_code, 'hub_refused');
  await assertError(complete(server), 503, /403/);
  assert.deepEqual(await namesOf(server), ['qwen2.5-coder:0.5b']);
});

test('a user\'s GGUF that changes is read again, and one that vanishes is missed until it is back', async (t) => {
  const file = path.join(tempDir(), 'my modèle.gguf');
  const name = 'my-modèle';
  fs.copyFileSync(tinyModel('a', '--context', '512'), file);
  const server = await serveReady(t, { models: [file] });
  async function unload() {
    await assertOk(server.admin('POST', `/models/${name}/unload`));
    await untilPhase(server, name, 'idle');
  }
  await unload();
  fs.copyFileSync(tinyModel('b', '--context', '1024', '--layers', '3'), file);
  await assertOk(chat(server));
  assert.equal((await modelOf(server, name)).context, 1024);

  await unload();
  fs.renameSync(file, `${file}.away`);
  await assertError(chat(server), 503, /my modèle\.gguf: No such file.*put the file back/);
  fs.renameSync(`${file}.away`, file);
  await until('an answer', async () => (await chat(server)).status === 200);
});
