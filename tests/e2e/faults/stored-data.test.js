// What earlier versions stored opens whole, and what a later one stored is refused untouched.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { writeTree } from '../../support/corpus.js';
import { EndpointMock } from '../../support/endpoint-mock.js';
import { MockHub } from '../../support/hub-mock.js';
import { bin, run, Server, tempDir, until } from '../../support/server.js';
import { ENDPOINT, fixtureNames, hashesUnder, logIn, proxyTo, sql, unpackFixture } from '../../support/stored-data.js';
import { codeBase, houseStyle, reach, succeed } from '../../support/tuning.js';

const args = ['--threads', '1'];
const endpoint = await EndpointMock.start();
after(() => endpoint.close());

/** Messages may be reworded, an index is looked over again at each start, and a source after an upgrade. */
const PASSING = ['message', 'detail', 'warning', 'last_used_ms', 'index', 'tried_ms', 'scanned_ms'];

/** Later versions may add members. */
function assertHolds(found, stored, place) {
  if (Array.isArray(stored)) {
    assert.equal(found?.length, stored.length, place);
    stored.forEach((item, index) => assertHolds(found[index], item, `${place}[${index}]`));
  } else if (stored && typeof stored === 'object') {
    for (const key of Object.keys(stored).filter((each) => !PASSING.includes(each)))
      assertHolds(found?.[key], stored[key], `${place}.${key}`);
  } else {
    assert.equal(found, stored, place);
  }
}

async function assertViews(server, views) {
  for (const [route, stored] of Object.entries(views)) {
    const { text } = await server.admin('GET', route);
    assertHolds(JSON.parse(text.replaceAll(server.data, '%DATA%')), stored, route);
  }
}

async function assertAccess(server, { key, revokedKey, session, answeredBy }) {
  const complete = (secret) => server.post('/v1/completions', { prompt: 'def ', max_tokens: 1 }, { key: secret });
  assert.equal((await complete(key)).body.model, answeredBy);
  assert.deepEqual([(await complete(revokedKey)).status, (await complete()).status], [401, 401]);
  assert.equal(server.token('admin'), 'test-only-admin-token');
  assert.equal(server.token('hub'), 'test-only-hub-token');
  const cookie = `${(await logIn(server))[0]}=${session}`;
  assert.equal((await server.call('/admin/api/session', { headers: { cookie } })).body.role, 'admin');
}

async function assertFleet(server, { key }) {
  const chat = { model: 'gpt-5', messages: [{ role: 'user', content: 'Who are you?' }] };
  assert.match((await server.post('/v1/chat/completions', chat, { key })).text, /I am acme\/coder/);
  assert.equal(endpoint.requests.at(-1).headers.authorization, `Bearer ${ENDPOINT.key}`);
  const { body } = await server.admin('PATCH', '/models/tiny/placement', {});
  assert.deepEqual([body.hosts, body.replicas], [['server', 'rack-*'], 1]);
}

async function assertWhole(server, facts) {
  await reach(server, 'sources', 'shop', (source) => source.index.state === 'ready');
  await assertViews(server, facts.views);
  await assertAccess(server, facts);
  const model = (await server.status()).models.find(({ name }) => name === 'tiny');
  assert.deepEqual([model.context, model.pinned], [2048, true]);
  await until('the operator\'s job', () => fs.existsSync(path.join(server.data, 'run/reported')));
  assert.match(await succeed(server, 'source', 'search', 'zorblax'), /shop\/part_/);
  if (facts.views['/aliases']) await assertFleet(server, facts);
}

for (const name of fixtureNames) {
  test(`the data directory of ${name} opens whole with no hub, and its work goes on`, async (t) => {
    const { data, facts } = unpackFixture(name);
    const server = await Server.ready({ data, args, env: proxyTo(endpoint) });
    t.after(() => server.stop());
    await assertWhole(server, facts);

    const { step } = await reach(server, 'runs', 'stopped', 'stopped');
    await succeed(server, 'finetune', 'resume', 'stopped', '--wait');
    assert.match(server.output, new RegExp(`from step ${step}\\b`));
    assert.equal((await server.admin('GET', '/runs/stopped')).body.history.length, 60);
    const { summary } = await reach(server, 'sources', 'shop', 'ready');
    await succeed(server, 'source', 'refresh', 'shop', '--wait');
    assertHolds((await reach(server, 'sources', 'shop', 'ready')).summary, summary, 'the new scan');
  });

  test(`the backup of ${name} is restored whole, and its model is downloaded again`, async (t) => {
    const { data: original, backup, facts } = unpackFixture(name);
    const hub = (await MockHub.start()).add('acme/tiny-GGUF', path.join(original, 'models/tiny/tiny-Q8_0.gguf'));
    const data = tempDir();
    assert.equal((await run(bin('kennel'), ['restore', backup, '--data', data])).code, 0);
    const server = await Server.ready({ data, args, env: { HF_ENDPOINT: hub.url, ...proxyTo(endpoint) } });
    t.after(() => server.stop());
    await assertWhole(server, facts);
  });
}

test('a source of an earlier version is judged again, and serves nothing until then', async (t) => {
  const { data } = unpackFixture('0.1.0-schema-9');
  const location = path.join(tempDir(), 'mounted later');
  const rule = (action) => (pattern) => ({ pattern, action });
  const excluded = ['conf/*.py', 'private.py'].map(rule('exclude'));
  const overrides = [...excluded, ...['vendor', 'keys.py'].map(rule('include'))];
  const settings = JSON.stringify({ format: 1, kind: 'folder', location, overrides });
  sql(path.join(data, 'kennel.db'), `UPDATE sources SET record = json_set(record, '$.settings', json('${settings}'))`);
  const server = await Server.start({ data, args: [...args, '--offline'] });
  t.after(() => server.stop());
  const search = async () => {
    const { body } = await server.admin('POST', '/search', { query: 'zorblax', sources: ['shop'], limit: 100 });
    return [...new Set(body.passages.map((passage) => passage.path))].sort();
  };
  assert.deepEqual(await search(), []);
  assert.match((await reach(server, 'sources', 'shop', 'failed')).warning, /nothing draws on it until/);
  assert.deepEqual(await search(), []);

  const names = ['a.py', 'local.py', 'conf/deep/b.py', 'x/private.py', 'vendor/c.py', 'x/vendor/d.py'];
  writeTree(Object.fromEntries(names.map((name, seed) => [name, houseStyle(seed)])), location);
  const flagged = `${houseStyle(9)}KEY = "${'AKIA'}${'Q7'.repeat(8)}"\n`;
  writeTree({ '.gitignore': 'local.py\n', 'keys.py': flagged }, location);
  await succeed(server, 'source', 'refresh', 'shop', '--wait');
  assert.deepEqual(await search(), ['a.py', 'vendor/c.py']);
});

test('a source that was added only to train on stays closed to keys until an admin opens it', async (t) => {
  const { data, facts: { key } } = unpackFixture('0.1.0');
  const start = () => Server.start({ data, args: [...args, '--offline'] });
  let server = await start();
  t.after(() => server.stop());
  const listed = async () => (await server.call('/v1/sources', { key })).body.sources.map(({ name }) => name);
  const search = () => server.post('/v1/search', { query: 'zorblax', sources: ['shop'] }, { key });
  const notice = /added for fine-tuning alone.*kennel source set shop --all-keys/;

  await succeed(server, 'source', 'add', codeBase('depot', 1), '--wait');
  await succeed(server, 'source', 'set', 'shop', '--refresh-every', '24h');
  await server.stop();
  server = await start();
  const shop = await reach(server, 'sources', 'shop', ({ index }) => index.state === 'ready');
  assert.match(shop.warning, notice);
  assert.match(server.output, notice);
  assert.deepEqual([await listed(), (await search()).status], [['depot'], 404]);

  assert.doesNotMatch(await succeed(server, 'source', 'set', 'shop', '--all-keys'), notice);
  assert.notEqual((await search()).body.passages.length, 0);
  await server.stop();
  server = await start();
  assert.ok((await listed()).includes('shop'));
});

/** Edits a fresh copy, and expects the command to fail with a word of the version, and to change no byte. */
async function assertRefused(edit, program, ...words) {
  const { data } = unpackFixture(fixtureNames.at(-1));
  edit(data);
  const everything = () => hashesUnder(data, program === 'kennel' ? /^$/ : /^run\//);
  const before = everything();
  const env = { KENNEL_OFFLINE: '1' };
  const { code, stdout, stderr } = await run(bin(program), ['--data', data, ...words], { env });
  assert.ok(code > 0, stderr);
  assert.match(stdout + stderr, /(newer|later) Kennel|upgrade Kennel/);
  assert.deepEqual(everything(), before);
}

const replacing = (file, from, to) => (data) => {
  const text = fs.readFileSync(path.join(data, file), 'latin1');
  assert.match(text, from);
  fs.writeFileSync(path.join(data, file), text.replace(from, to), 'latin1');
};
const laterFormat = (file) => replacing(file, /("format":\s*)1/, '$19');
const TRAIN = ['kennel-finetune', 'train', 'stopped'];

for (const [kind, edit, ...command] of [
  ['database', (data) => sql(`${data}/kennel.db`, 'PRAGMA user_version = 9999'), 'kennel', 'serve', '--port', '0'],
  ['card', laterFormat('models/tiny/card.json'), 'kennel-models', 'pull', 'acme/tiny-GGUF', '--name', 'tiny'],
  ['source', laterFormat('sources/shop/source.json'), 'kennel-sources', 'scan', 'shop'],
  ['run', laterFormat('adapters/stopped/settings.json'), ...TRAIN],
  ['corpus of a run', laterFormat('adapters/stopped/corpus'), ...TRAIN],
  ['checkpoint', replacing('adapters/stopped/checkpoint', /^KENLCKP1/, 'KENLCKP9'), ...TRAIN],
]) {
  test(`a later version's ${kind} is refused untouched`, () => assertRefused(edit, ...command));
}
