// Forges through the real server and real git. bench/forge.js does the like with a real Gitea.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { pythonModule, writeTree } from '../../support/corpus.js';
import { MockForge } from '../../support/forges.js';
import { bin, run, Server, tempDir, until } from '../../support/server.js';
import { succeed } from '../../support/tuning.js';

let server;
before(async () => {
  server = await Server.start();
});
after(() => server.stop());

let seed = 0;
const defining = (name) => ({ [`${name}.py`]: `${pythonModule(++seed)}def ${name}():\n    return 1\n` });
const tokenFile = (text) => path.join(writeTree({ token: text }), 'token');
const connect = ({ url, owner, kind, token }, settings) =>
  server.admin('POST', '/forges', { url: `${url}/${owner}`, kind, token, ...settings });
const sourceNamed = async (name) => (await server.admin('GET', `/sources/${name}`)).body;
const secretOf = async (name) => (await succeed(server, 'forge', 'webhook', name)).split('\n')[0];
const deliver = (name, delivery) => fetch(`${server.url}/hooks/${name}`, delivery);
const searchable = (source, word) => until(`${word} in ${source}`, async () =>
  (await server.cli('source', 'search', word, '--source', source)).stdout.includes(`${word}.py`));

for (const [kind, owner] of [['github', 'hub'], ['gitlab', 'group/lab'], ['gitea', 'tea']]) {
  test(`${kind}: repositories are listed and picked, and a signed push refreshes one`, async (t) => {
    const [forge, name] = [await MockForge.start(t, kind, owner), path.basename(owner)];
    const main = forge.create(`${name}-main`, defining('quokka'));
    forge.create('copy', null, { fork: true });
    forge.create('old', null, { archived: true, isPrivate: false });
    const token = tokenFile(`\ufeff${forge.token}\r\n`);
    const url = `${forge.url}/${owner}/`;
    const listed = await succeed(server, 'forge', 'add', url, '--kind', kind, '--token-file', token);
    assert.match(listed, /old +archived.*\n.*copy +private, fork.*\n.*main +private/);
    await succeed(server, 'forge', 'pick', name, '--all', '--wait');
    assert.equal((await server.admin('GET', `/forges/${name}`)).body.n_sources, 1);

    assert.equal((await deliver(name, forge.delivery(main, 'whsec_'))).status, 401);
    const [stale, secret] = [await secretOf(name), await secretOf(name)];
    const signed = forge.delivery(main, secret);
    const altered = { ...signed, body: `${signed.body} ` };
    for (const wrong of [forge.delivery(main, stale), altered, { ...signed, headers: {} }])
      assert.equal((await deliver(name, wrong)).status, 401);
    assert.equal((await deliver('nobody', signed)).status, 401);
    const refreshedBy = async (delivery) => (await (await deliver(name, delivery)).json()).refreshed;
    assert.deepEqual(await refreshedBy(forge.delivery(main, secret, { ref: 'refs/heads/side' })), []);
    forge.push(main, defining('wombat'));
    const large = forge.delivery(main, secret, { asForm: kind === 'github', commits: ['a b+c'.repeat(40_000)] });
    assert.deepEqual(await refreshedBy(large), [main.name]);
    await searchable(main.name, 'wombat');
    const byToken = await deliver(name, { ...signed, headers: { 'x-gitlab-token': secret } });
    assert.equal(byToken.status, kind === 'gitlab' ? 202 : 401);
  });
}

test('new repositories add themselves once, private ones for admins, and a renamed one is followed', async (t) => {
  const forge = await MockForge.start(t, 'gitea', 'growing');
  forge.isUser = true;
  forge.create('unpicked', defining('skunk'));
  assert.equal((await connect(forge, { adds_new: true })).status, 201);
  const [secret, fresh] = [await secretOf('growing'), forge.create('fresh')];
  forge.create('open', defining('numbat'), { isPrivate: false });
  const sources = async () =>
    (await server.admin('POST', '/forges/growing/refresh')).body.repositories.map((each) => each.source);
  assert.deepEqual(await sources(), ['open', null, null]);
  forge.push(fresh, defining('bilby'));
  await deliver('growing', forge.delivery(fresh, secret));
  await searchable('fresh', 'bilby');
  assert.deepEqual([(await sourceNamed('fresh')).limited, (await sourceNamed('open')).limited], [true, false]);

  await server.admin('DELETE', '/sources/open');
  fresh.name = 'renamed';
  forge.push(fresh, defining('dunnart'));
  assert.deepEqual(await sources(), [null, 'fresh', null]);
  await searchable('fresh', 'dunnart');

  await succeed(server, 'forge', 'set', 'growing', '--all-keys', '--refresh-every', '1s');
  forge.create('later', defining('potoroo'));
  await until('the schedule', async () => (await sourceNamed('later')).limited === false);
  assert.match(await succeed(server, 'forge', 'remove', 'growing'), /Its sources stay/);
  const { has_token: hasToken, refresh_every_ms: everyMs } = await sourceNamed('later');
  assert.deepEqual([hasToken, everyMs, fs.existsSync(path.join(server.data, 'forges/growing'))], [false, 0, false]);
});

test('a picked private repository is for admins, unless one of them says who may read it', async (t) => {
  const forge = await MockForge.start(t, 'gitea', 'choosy');
  for (const name of ['shut', 'named', 'opened', 'by-rule']) forge.create(name);
  forge.create('public', null, { isPrivate: false });
  await connect(forge);
  await server.admin('POST', '/keys', { name: 'ann' });
  const pick = (...args) => succeed(server, 'forge', 'pick', 'choosy', ...args);
  assert.match(await pick('shut', 'public'), /private ones are for admins only/);
  assert.match((await server.cli('forge', 'pick', 'choosy', 'named', '--only-key', 'nobody')).stderr, /nobody/);
  assert.match(await pick('named', '--only-key', 'ann'), /are for admins, the key ann\./);
  assert.match(await pick('opened', '--all-keys'), /are for everyone\./);
  await succeed(server, 'forge', 'set', 'choosy', '--all-keys');
  assert.match(await pick('by-rule'), /are for everyone\./);
  const sources = await Promise.all(['shut', 'public', 'named', 'opened', 'by-rule'].map(sourceNamed));
  assert.deepEqual(sources.map(({ limited, keys }) => limited && keys), [[], false, ['ann'], false, false]);
});

test('a forge that cannot be listed is refused with the cause, and nothing is kept', async (t) => {
  const forge = await MockForge.start(t, 'github', 'refusing');
  const refusal = async (settings) => (await connect(forge, settings)).body.error.message;
  assert.match(await refusal({ token: 'expired' }), /refused the token \(401: Bad credentials\).*scope repo/);
  assert.match(await refusal({ token: 'a\r\nX-Other: b' }), /one word/);
  assert.match(await refusal({ url: `${forge.url}/other` }), /shows no other/);
  assert.match(await refusal({ url: forge.url }), /names no organisation/);
  assert.match(await refusal({ url: `${forge.url}/a/..` }), /names no organisation/);
  assert.match(await refusal({ url: 'http://forge.invalid/a' }), /in clear/);
  assert.match(await refusal({ kind: undefined }), /github, gitlab or gitea/);
  forge.refusals.push([301, { location: `${forge.url}/new` }, {}], [200, {}, { html: 1 }], [503, {}, {}]);
  for (const cause of [/has moved to .*new/, /no list of repositories \(200/, /\(503/]) assert.match(await refusal(), cause);
  assert.equal(fs.existsSync(path.join(server.data, 'forges/refusing')), false);
  assert.equal((await connect(forge)).status, 201);
  const picked = await server.admin('POST', '/forges/refusing/sources', { repositories: ['absent'] });
  assert.match(picked.body.error.message, /lists no repository "absent"/);
});

test('a rate limit is waited out, and half a list is never taken', async (t) => {
  const inAnHour = `${Math.floor(Date.now() / 1000) + 3600}`;
  const limits = [
    ['github', [403, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': inAnHour }, {}], 3600],
    ['github', [403, {}, { message: 'You have exceeded a secondary rate limit' }], 60],
    ['gitlab', [429, { 'retry-after': '900' }, 'Retry later'], 900],
  ];
  for (const [kind, refusal, seconds] of limits) {
    const forge = await MockForge.start(t, kind, `limited${seconds}`);
    for (const name of ['a', 'b', 'c']) forge.create(name);
    await connect(forge);
    forge.refusals.push(undefined, refusal);
    for (let i = 0; i < 2; i++)
      assert.equal((await server.admin('POST', `/forges/${forge.owner}/refresh`)).status, 429);
    const { body } = await server.admin('GET', `/forges/${forge.owner}`);
    assert.deepEqual([forge.asked.length, body.n_repositories], [4, 3]);
    const waitS = (body.not_before_ms - body.tried_ms) / 1000;
    assert.ok(waitS > seconds * 0.9 && waitS <= seconds + 1, `${waitS}`);
  }
  const forge = await MockForge.start(t, 'gitea', 'brief');
  await connect(forge);
  forge.refusals.push([429, { 'retry-after': '1' }, {}]);
  forge.create('after');
  await server.admin('POST', '/forges/brief/refresh');
  await until('a second try', async () => (await server.admin('GET', '/forges/brief')).body.n_repositories === 1);
});

test('secrets show nowhere, a new token reaches the sources, a backup has both, and offline asks nobody', async (t) => {
  const forge = await MockForge.start(t, 'gitlab', 'kept');
  const main = forge.create('kept', defining('echidna'));
  await connect(forge);
  await succeed(server, 'forge', 'pick', 'kept', 'kept', '--wait');
  const secret = await secretOf('kept');
  forge.token = 'made-up-second-token';
  forge.push(main, defining('platypus'));
  await succeed(server, 'forge', 'set', 'kept', '--token-file', tokenFile(forge.token));
  await searchable('kept', 'platypus');
  const routes = ['/forges', '/forges/kept', '/audit', '/status'];
  const replies = await Promise.all(routes.map((route) => server.admin('GET', route)));
  const stored = ['kennel.db', 'kennel.db-wal'].map((file) => fs.readFileSync(path.join(server.data, file), 'latin1'));
  assert.doesNotMatch(`${JSON.stringify(replies.map(({ body }) => body))}${stored}${server.output}`, /made-up|whsec_/);

  const [backup, data] = [path.join(tempDir(), 'backup'), tempDir()];
  await succeed(server, 'backup', backup);
  await server.stop();
  assert.equal((await run(bin('kennel'), ['restore', backup, '--data', data])).code, 0);
  const token = path.join(data, 'forges/kept/token');
  assert.deepEqual([fs.readFileSync(token, 'utf8'), fs.statSync(token).mode & 0o777], [forge.token, 0o600]);
  forge.asked = [];
  server = await Server.start({ data, args: ['--offline'] });
  assert.equal((await deliver('kept', forge.delivery(main, secret, { ref: '' }))).status, 202);
  assert.match((await server.cli('forge', 'show', 'kept')).stderr, /offline/);
  assert.deepEqual(forge.asked, []);
});
