// Search by meaning, with the real MiniLM, and the job that embeds the passages.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { writeTree } from '../../support/corpus.js';
import { miniLm } from '../../support/hub-models.js';
import { harbour } from '../../support/repositories.js';
import { Server, until } from '../../support/server.js';
import { succeed } from '../../support/tuning.js';

const { path: model, skip } = miniLm();
const QUESTION = 'prevent automobile skidding';
const BRAKES
  = 'def pulse_brakes(car):\n    """Stops the wheels of a vehicle locking on a slippery road."""\n    car.pulse()\n';
const folder = harbour({
  'drive/abs.py': BRAKES,
  'tests/test_levy.py':
    'def test_assess_lighthouse_levy():\n    assert assess_lighthouse_levy(1, 2)  # lighthouse levy\n',
  'README.md': '# Harbour\n\nBills the ships that call at our port, and settles their manifests.\n',
});
let server;
before(async () => {
  server = await Server.ready({ models: [] });
  await succeed(server, 'source', 'add', folder, '--wait');
});
after(() => server.stop());

const search = (query, more) => server.post('/v1/search', { query, ...more });
const best = async (query, more) => (await search(query, more)).body.passages[0]?.path;
const vectors = async () => JSON.parse(await succeed(server, 'source', 'list', '--json'))[0].vectors;
const embedded = async () => (await until('the vectors', async () => {
  const now = await vectors();
  assert.equal(now.error, null);
  return now.state === 'ready' && now;
})).summary;
const refresh = () => succeed(server, 'source', 'refresh', 'harbour', '--wait');

test('with no embedding model, words answer', async () => {
  assert.equal((await vectors()).state, 'off');
  assert.equal(await best(QUESTION), undefined);
  assert.equal(await best('lighthouse levies'), 'customs/levy.py');
  assert.equal(await best('What is this repository for?'), 'README.md');
  assert.equal((await search(QUESTION, { by: 'meaning' })).status, 409);
  assert.equal((await search(QUESTION, { by: 'luck' })).status, 400);
});

test('a model that is added embeds the source, and a question then needs none of its words', { skip }, async () => {
  await succeed(server, 'model', 'add', model, '--wait');
  const first = await embedded();
  assert.ok(first.passages >= 6 && first.embedded === first.passages);
  assert.equal(await best(QUESTION), 'drive/abs.py');
  assert.equal(await best(QUESTION, { by: 'words' }), undefined);
  assert.equal(await best('lighthouse levy'), 'customs/levy.py');
  assert.equal(await best('tests of the lighthouse levy'), 'tests/test_levy.py');
  assert.equal(await best('What is this repository for?'), 'README.md');
});

test('only what has changed is embedded again, and what is gone is not found', { skip }, async () => {
  fs.rmSync(path.join(folder, 'drive/abs.py'));
  writeTree({ 'galley/oven.py': 'def bake(loaf):\n    """Heats the dough until its crust is brown."""\n' }, folder);
  await refresh();
  assert.equal((await embedded()).embedded, 1);
  assert.equal(await best('cooking bread'), 'galley/oven.py');
  assert.doesNotMatch((await search(QUESTION)).text, /abs\.py|brakes/);
});

test('vectors outlast a restart and adding the model again; a damaged file is made anew', { skip }, async () => {
  const restart = async () => {
    await server.stop();
    server = await Server.ready({ data: server.data, models: [model] });
    await refresh();
  };
  await succeed(server, 'model', 'remove', 'minilm');
  await restart();
  assert.equal((await embedded()).embedded, 0);
  const file = path.join(server.data, 'sources/harbour/vectors');
  assert.equal(fs.statSync(file).mode & 0o777, 0o600);
  fs.truncateSync(file, 500);
  await restart();
  const again = await embedded();
  assert.equal(again.embedded, again.passages);
  assert.equal(await best('cooking bread'), 'galley/oven.py');
});

test('a source is removed with its vectors', { skip }, async () => {
  await succeed(server, 'source', 'remove', 'harbour');
  assert.ok(!fs.existsSync(path.join(server.data, 'sources/harbour')));
});
