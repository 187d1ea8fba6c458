// A restore over live data gives back nothing that was taken away since the backup.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { pythonModule } from '../../support/corpus.js';
import { EndpointMock } from '../../support/endpoint-mock.js';
import { MockForge } from '../../support/forges.js';
import { harbour, payroll } from '../../support/repositories.js';
import { Server, tempDir } from '../../support/server.js';
import { logIn, unpackFixture } from '../../support/stored-data.js';
import { codeBase, reach, succeed } from '../../support/tuning.js';

const [blank, backup] = ['blank', 'backup'].map((name) => path.join(tempDir(), name));
let server, endpoint, keys, joinToken, cookie, oldAdminToken;
before(async () => {
  endpoint = await EndpointMock.start();
  server = await Server.start({ data: path.join(tempDir(), 'Zoë\'s data?') });
  await succeed(server, 'source', 'add', harbour(), '--wait');
  await succeed(server, 'backup', blank);
  keys = {};
  for (const name of ['gone', 'ann', 'bob']) keys[name] = (await server.admin('POST', '/keys', { name })).body.key;
  joinToken = (await server.admin('POST', '/join-tokens', { name: 'rack' })).body.token;
  await succeed(server, 'source', 'add', payroll(2), '--wait');
  for (const name of ['shop', 'depot']) await succeed(server, 'source', 'add', codeBase(name, 2), '--wait');
  await server.admin('PATCH', '/sources/shop', { keys: ['ann', 'bob'] });
  for (const name of ['denied', 'allowed'])
    await server.admin('POST', '/models', { source: endpoint.url, name, api_key: 'the-old-key', allow_sources: true });
  for (const name of ['pay', 'audit']) await server.admin('POST', '/groups', { name });
  for (const [name, group] of [['cy', 'pay'], ['di', 'pay'], ['ed', 'audit'], ['flo', 'pay']]) {
    await server.admin('POST', '/people', { name, groups: [group], role: 'admin' });
    keys[name] = (await server.admin('POST', '/keys', { name: 'laptop', owner: name })).body.key;
  }
  await server.admin('PATCH', '/sources/shop', { groups: ['pay', 'audit'] });
  cookie = (await logIn(server)).join('=');
  oldAdminToken = server.token('admin');
  await succeed(server, 'backup', backup);
});
after(() => Promise.all([server.stop(), endpoint.close()]));

async function restore(file) {
  await server.stop();
  const printed = await succeed(server, 'restore', file);
  server = await Server.start({ data: server.data, args: ['--port', new URL(server.url).port] });
  return printed;
}

const sourcesOf = async (name) =>
  (await server.call('/v1/sources', { key: keys[name] })).body.sources.map((each) => each.name);
const bonusPaths = async () =>
  (await server.admin('POST', '/search', { query: 'calculate_executive_bonus' })).body.passages.map((hit) => hit.path);

async function assertNothingCameBack() {
  assert.ok(!(await bonusPaths()).includes('pay/bonus.py'));
  assert.equal((await server.call('/v1/sources', { key: keys.gone })).status, 401);
  assert.equal((await server.call('/admin/api/session', { headers: { cookie } })).status, 401);
  assert.equal((await server.call('/admin/api/status', { key: oldAdminToken })).status, 401);
  assert.equal((await server.post('/infengine-v1/host-poll', {}, { key: joinToken })).status, 401);
  assert.deepEqual([await sourcesOf('ann'), await sourcesOf('bob')], [['harbour', 'payroll', 'shop'], ['payroll']]);
  assert.equal((await server.admin('GET', '/sources/depot')).status, 404);
  assert.equal((await server.admin('GET', '/exclusions')).body.patterns.at(-1), '/billing/');
  assert.equal((await server.call('/v1/sources', { key: keys.cy })).status, 401);
  const theirs = await Promise.all(['di', 'ed', 'flo'].map(sourcesOf));
  assert.deepEqual(theirs, [['payroll'], ['payroll'], ['payroll', 'shop']]);
  const { people } = (await server.admin('GET', '/people')).body;
  assert.deepEqual(
    people.map((each) => [each.disabled, each.role, each.tokens_per_day]),
    [[true, 'admin', null], [false, null, 5000], [false, 'admin', null], [false, 'admin', null]],
  );
  const mayUse = async (name) => (await server.call('/v1/models/allowed', { key: keys[name] })).status;
  assert.deepEqual([await mayUse('flo'), await mayUse('di')], [200, 403]);
  const allowed = (await server.status()).models.filter(({ options }) => options.allow_sources);
  assert.deepEqual(allowed.map(({ name }) => name), ['allowed']);
  const messages = [{ role: 'user', content: 'ping' }];
  await server.post('/v1/chat/completions', { model: 'denied', messages }, { key: keys.ann });
  const { headers } = endpoint.requests.findLast(({ body }) => body.messages[0].content === 'ping');
  assert.equal(headers.authorization, 'Bearer the-new-key');
  await reach(server, 'sources', 'payroll', ({ state, index }) => state === 'ready' && index.state === 'ready');
  assert.ok(!(await bonusPaths()).includes('pay/bonus.py'));
}

test('revocations, limits, exclusions and removals survive a restore, and a second', async () => {
  assert.ok((await bonusPaths()).includes('pay/bonus.py'));
  await succeed(server, 'key', 'revoke', 'gone');
  await succeed(server, 'host', 'revoke', 'rack');
  for (const name of ['harbour', 'shop']) await server.admin('PATCH', `/sources/${name}`, { keys: ['ann'] });
  await succeed(server, 'source', 'set', 'payroll', '--exclude', 'pay/bonus.py', '--wait');
  assert.equal((await server.admin('DELETE', '/sources/depot')).status, 200);
  await server.admin('PATCH', '/models/denied', { allow_sources: false, api_key: 'the-new-key' });
  await succeed(server, 'person', 'disable', 'cy');
  await succeed(server, 'person', 'set', 'di', '--drop-group', 'pay', '--role', 'none', '--tokens', '5000');
  await succeed(server, 'grant', 'set', 'source', 'shop', '--drop-group', 'audit');
  await succeed(server, 'grant', 'set', 'model', 'allowed', '--only-group', 'pay');
  await succeed(server, 'exclusion', 'add', '/billing/');
  await succeed(server, 'admin', 'reset');

  const printed = await restore(backup);
  for (const line of [
    /keys stay revoked: gone, cy\/laptop\./, /stay limited: harbour, shop\./, /exclusions.*: payroll\./,
    /removed.*: depot\./,
  ]) assert.match(printed, line);
  assert.match(printed, /stay disabled: cy\.[^]*adapters stay limited: allowed\./);
  await assertNothingCameBack();
  await restore(backup);
  await assertNothingCameBack();
});

test('a backup from before the first key does not open the server, nor make it forget a revocation', async () => {
  await restore(blank);
  assert.equal((await server.call('/v1/sources')).status, 401);
  await restore(backup);
  assert.equal((await server.call('/v1/sources', { key: keys.gone })).status, 401);
  assert.equal((await server.call('/v1/sources', { key: keys.ann })).status, 200);
});

test('a damaged database does not stand in the way, and the admin is told', async () => {
  await server.stop();
  for (const ending of ['-wal', '-shm']) fs.rmSync(path.join(server.data, `kennel.db${ending}`), { force: true });
  fs.writeFileSync(path.join(server.data, 'kennel.db'), 'rubbish '.repeat(1000));
  assert.match(await restore(backup), /is damaged.*Check the keys/);
});

test('a new installation takes the backup whole, its tokens too', async () => {
  await server.stop();
  server = await Server.start();
  assert.doesNotMatch(await restore(backup), /stay|still/);
  assert.equal(server.token('admin'), oldAdminToken);
  assert.deepEqual(await sourcesOf('bob'), ['harbour', 'payroll', 'shop', 'depot']);
});

test('a newer backup after an older one brings its people whole, but for those removed since', async () => {
  const newer = path.join(tempDir(), 'newer');
  await server.admin('POST', '/people', { name: 'gus' });
  await server.admin('PATCH', '/people/di', { role: 'user' });
  await server.admin('PATCH', '/people/ed', { disabled: true });
  await succeed(server, 'backup', newer);
  await server.stop();
  server = await Server.start();
  await restore(backup);
  await succeed(server, 'person', 'remove', 'flo');
  await succeed(server, 'person', 'set', 'ed', '--role', 'viewer');
  assert.match(await restore(newer), /people and groups stay removed: flo\./);
  assert.deepEqual(
    (await server.admin('GET', '/people')).body.people.map(({ name, role, disabled }) => [name, role, disabled]),
    [['cy', 'admin', false], ['di', 'user', false], ['ed', 'viewer', true], ['gus', null, false]],
  );
  assert.equal((await server.call('/v1/sources', { key: keys.flo })).status, 401);
});

test('removed forges stay so, and no replaced or removed credential comes back', async (t) => {
  await server.stop();
  server = await Server.start();
  const [older, newer] = ['older', 'newer'].map((name) => path.join(tempDir(), name));
  const secretOf = async (name) => (await server.admin('POST', `/forges/${name}/webhook`)).body.secret;
  const [kept, gone] = await Promise.all(['kept', 'gone'].map((owner) => MockForge.start(t, 'gitea', owner)));
  const oldToken = kept.token;
  for (const forge of [kept, gone]) {
    const { url, owner, kind, token } = forge;
    forge.create(`of-${owner}`, { 'a.py': pythonModule(1) });
    await server.admin('POST', '/forges', { url: `${url}/${owner}`, kind, token, adds_new: true, opens_private: true });
    await succeed(server, 'forge', 'pick', owner, '--all', '--wait');
  }
  for (const name of ['replaced', 'emptied', 'untouched']) {
    await server.admin('POST', '/sources', { location: `${kept.url}/kept/${name}.git`, token: oldToken });
    await server.admin('POST', '/models', { source: endpoint.url, name, api_key: 'the-old-key' });
  }
  const oldSecret = await secretOf('kept');
  await succeed(server, 'backup', older);

  const unwanted = kept.create('unwanted', { 'a.py': pythonModule(2) });
  await server.admin('POST', '/forges/kept/refresh');
  assert.equal((await server.admin('DELETE', '/sources/unwanted')).status, 200);
  kept.token = 'made-up-second-token';
  await server.admin('PATCH', '/forges/kept', { token: kept.token, opens_private: false, keys: [] });
  const newSecret = await secretOf('kept');
  await server.admin('DELETE', '/forges/gone');
  await server.admin('PATCH', '/sources/replaced', { token: kept.token, username: 'robot' });
  await server.admin('PATCH', '/sources/emptied', { token: '' });
  await server.admin('PATCH', '/models/replaced', { api_key: 'the-new-key' });
  await server.admin('DELETE', '/models/emptied');
  await succeed(server, 'backup', newer);

  const stored = (file) =>
    fs.existsSync(path.join(server.data, file)) && fs.readFileSync(path.join(server.data, file), 'utf8');
  async function assertLatest() {
    const tokens = ['of-kept', 'of-gone', 'replaced', 'emptied', 'untouched']
      .map((name) => stored(`sources/${name}/token`));
    assert.deepEqual(tokens, [kept.token, false, kept.token, false, oldToken]);
    assert.equal((await server.admin('GET', '/sources/replaced')).body.username, 'robot');
    assert.equal((await server.admin('GET', '/sources/of-gone')).body.refresh_every_ms, 0);
    assert.deepEqual([(await server.admin('GET', '/forges/gone')).status, stored('forges/gone/token')], [404, false]);
    const { body } = await server.admin('POST', '/forges/kept/refresh');
    assert.deepEqual([body.limited, body.opens_private, body.n_sources], [true, false, 1]);
    const deliver = async (secret) => (await fetch(`${server.url}/hooks/kept`, kept.delivery(unwanted, secret))).status;
    assert.deepEqual([await deliver(oldSecret), await deliver(newSecret)], [401, 202]);
    const endpointKeys = Object.entries(JSON.parse(stored('upstream.keys')).keys).map(([name, { key }]) => [name, key]);
    assert.deepEqual(Object.fromEntries(endpointKeys), { replaced: 'the-new-key', untouched: 'the-old-key' });
  }
  // One that was lost, and not taken away, is what a restore is for.
  fs.rmSync(path.join(server.data, 'sources/untouched/token'));
  const printed = await restore(older);
  const namesAfter = (words) => printed.match(`${words}.*: (.*)\\.`)[1].split(', ').sort();
  assert.deepEqual(
    ['forges stay removed', 'forges keep', 'sources keep', 'endpoints keep'].map(namesAfter),
    [['gone'], ['kept'], ['emptied', 'of-gone', 'of-kept', 'replaced'], ['emptied', 'replaced']],
  );
  await assertLatest();
  await restore(older);
  await assertLatest();

  await server.stop();
  server = await Server.start();
  await restore(older);
  assert.deepEqual([stored('forges/gone/token'), stored('sources/emptied/token')], [oldToken, oldToken]);
  await restore(newer);
  await assertLatest();
});

test('a backup from before there were people lets no disabled person back in, and opens no model', async () => {
  await server.stop();
  const released = unpackFixture('0.1.0-schema-9');
  server = await Server.start({ data: released.data });
  await server.admin('POST', '/people', { name: 'cy', disabled: true });
  await server.admin('POST', '/people', { name: 'zoë', requests_per_minute: 7 });
  await succeed(server, 'key', 'give', 'test-only Zoë', 'zoë');
  await succeed(server, 'grant', 'set', 'model', 'remote', '--only-admins');
  await restore(released.backup);
  const { people } = (await server.admin('GET', '/people')).body;
  assert.deepEqual(
    people.map((each) => [each.name, each.disabled, each.requests_per_minute]),
    [['cy', true, null], ['zoë', false, 7]],
  );
  assert.equal((await server.admin('GET', '/keys')).body.keys[0].owner, 'zoë');
  assert.equal((await server.call('/v1/models/remote', { key: released.facts.key })).status, 403);
});
