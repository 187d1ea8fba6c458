// People and groups: what is granted to them, how it is taken away, and the record of both.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { importAdapter, loraFile } from '../../support/lora.js';
import { payroll } from '../../support/repositories.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tinyModel, until } from '../../support/server.js';
import { sql, unpackFixture } from '../../support/stored-data.js';
import { reach, succeed } from '../../support/tuning.js';

const GUARD = { 'x-kennel-request': '1' };
// It names its adapter, uses 5 + 1 tokens, and never ends the prompt "wait".
const worker = await scriptedWorker(({ say, accept, text, task }) => {
  if (!JSON.stringify(task).includes('"wait"')) return say(task.adapter ?? 'plain');
  accept();
  text('and');
});
const options = { models: [tinyModel('big', '--fim'), tinyModel('small', '--fim')], jobs: worker.jobs };
let server;
before(async () => {
  server = await Server.ready(options);
});
after(() => server.stop());

async function change(method, route, body) {
  const reply = await server.admin(method, route, body);
  assert.ok(reply.status < 300, reply.text);
  return reply.body;
}

async function restart(meanwhile) {
  await server.stop();
  meanwhile?.(path.join(server.data, 'kennel.db'));
  server = await Server.ready({ ...options, data: server.data, args: ['--port', new URL(server.url).port] });
}

const keyFor = async (owner, name = 'laptop', more = {}) =>
  (await change('POST', '/keys', { name, owner, ...more })).key;
const add = async (name, grants) => await change('POST', '/people', { name, ...grants }) && keyFor(name);
const complete = (key, more) => server.post('/v1/completions', { prompt: 'x', ...more }, { key });
const statusOf = async (key, more) => (await complete(key, more)).status;
const logIn = (body) => server.post('/admin/api/session', body, { headers: GUARD });
const codeFor = async (name) => (await succeed(server, 'person', 'invite', name)).match(/#code=(\w+)/)[1];

/** Calls to the admin API with that login's cookie. */
function browser({ headers }) {
  const cookie = headers.get('set-cookie').split(';')[0];
  return (method, route, body) => server.call(`/admin/api${route}`, { method, body, headers: { cookie, ...GUARD } });
}

test('an invitation logs in once, even after a restart, and a key\'s name is its owner\'s alone', async () => {
  await add('ann');
  await succeed(server, 'person', 'add', 'Zoë/ops');
  const code = await codeFor('Zoë/ops');
  await restart();
  const login = await logIn({ code });
  assert.deepEqual([login.body.name, login.body.role, (await logIn({ code })).status], ['Zoë/ops', 'user', 401]);
  const zoe = browser(login);
  assert.equal((await zoe('POST', '/keys', { name: 'laptop' })).status, 201);
  assert.equal((await zoe('POST', '/keys', { name: 'laptop' })).status, 409);
  assert.equal((await zoe('POST', '/keys', { name: 'theirs', owner: 'ann' })).status, 403);
  assert.deepEqual((await zoe('GET', '/keys')).body.keys.map((key) => key.owner), ['Zoë/ops']);
  assert.match((await server.cli('key', 'revoke', 'laptop')).stderr, /2 keys are called "laptop".*ann\/laptop/);
  await succeed(server, 'key', 'revoke', 'Zoë/ops/laptop');
  assert.deepEqual((await change('GET', '/keys')).keys.map((key) => key.owner), ['ann']);
});

test('a key logs in with no more than the key has, and the login ends with it', async () => {
  await add('boss', { role: 'admin' });
  const login = await logIn({ token: await keyFor('boss', 'slow', { requests_per_minute: 1 }) });
  assert.deepEqual([login.body.name, login.body.role, login.body.key.name], ['boss', 'user', 'slow']);
  const boss = browser(login);
  const play = async () => (await boss('POST', '/playground/completions', { prompt: 'x' })).status;
  assert.deepEqual([await play(), await play()], [200, 429]);
  assert.equal((await boss('POST', '/keys', { name: 'unlimited' })).status, 403);
  await change('DELETE', '/keys/boss%2Fslow');
  assert.equal((await boss('GET', '/session')).status, 401);
});

test('disabling a person ends their running requests, keys, logins and invitations, for good', async () => {
  const [key, other] = [await add('leaver'), await add('stayer')];
  const leaver = browser(await logIn({ code: await codeFor('leaver') }));
  const code = await codeFor('leaver');
  const first = worker.requests.length;
  const body = { prompt: 'wait' };
  const stream = await server.fetch('/v1/completions', { body: { ...body, stream: true }, key });
  const endings = [
    stream.text(),
    complete(key, body),
    leaver('POST', '/playground/completions', body),
  ].map((call) => call.then(({ status }) => status, () => 'cut off'));
  await until('their requests', () => worker.requests.length === first + 3);
  const staying = complete(other, body);
  await until('the other\'s request', () => worker.requests.length === first + 4);

  await succeed(server, 'person', 'disable', 'leaver');
  assert.deepEqual(await Promise.all(endings), ['cut off', 401, 401]);
  await until('the cancellations', () => worker.requests.slice(first, first + 3).every((each) => each.cancelled));
  worker.requests.at(-1).finish();
  assert.equal((await staying).status, 200);

  const tries = async () =>
    [await statusOf(key), (await leaver('GET', '/session')).status, (await logIn({ code })).status];
  assert.deepEqual(await tries(), [401, 401, 401]);
  assert.equal((await server.admin('POST', '/keys', { name: 'new', owner: 'leaver' })).status, 409);
  await succeed(server, 'person', 'enable', 'leaver');
  await restart();
  assert.deepEqual(await tries(), [401, 401, 401]);
  assert.equal(await statusOf(await keyFor('leaver')), 200);
});

test('an admin who is disabled while their change is on its way does not make it', async () => {
  await add('slow', { role: 'admin' });
  const cookie = (await logIn({ code: await codeFor('slow') })).headers.get('set-cookie').split(';')[0];
  const headers = { cookie, ...GUARD, expect: '100-continue' };
  const request = http.request(`${server.url}/admin/api/people/slow`, { method: 'PATCH', headers });
  await once(request, 'continue');
  await change('PATCH', '/people/slow', { disabled: true });
  const [reply] = await once(request.end('{"disabled": false}'), 'response');
  assert.deepEqual([reply.resume().statusCode, (await change('GET', '/people/slow')).disabled], [401, true]);
});

test('a rate and a budget are a person\'s across their keys: their own, or their groups\' highest', async () => {
  await succeed(server, 'group', 'add', 'interns', '--tokens', '6');
  await succeed(server, 'group', 'add', 'juniors', '--tokens', '12');
  const keys = [await add('ivy', { groups: ['interns', 'juniors'] }), await keyFor('ivy', 'desk')];
  assert.deepEqual([await statusOf(keys[0]), await statusOf(keys[1])], [200, 200]);
  await restart();
  const refused = await complete(keys[0]);
  assert.match(refused.body.error.message, /^ivy: the limit is 12 tokens a day, and 12 are used/);
  assert.ok(refused.status === 429 && refused.headers.get('retry-after') > 0);
  assert.equal(await statusOf(await add('ian', { groups: ['interns'] })), 200);

  await succeed(server, 'person', 'set', 'ivy', '--tokens', '1000', '--rate', '1');
  assert.equal(await statusOf(keys[0]), 200);
  assert.match((await complete(keys[1])).text, /1 requests a minute/);
  assert.equal((await server.post('/v1/search', { query: 'x' }, { key: keys[1] })).status, 429);
  assert.match(await succeed(server, 'person', 'list', '--group', 'juniors'), /\nivy +active +user +1 +- +1000 /);
});

test('a limited model is refused and unlisted under every name, and its default falls to another', async () => {
  await change('POST', '/groups', { name: 'research' });
  const [inside, outside] = [await add('rae', { groups: ['research'] }), await add('otto')];
  await importAdapter(server, 'big', 'tuned', loraFile());
  await succeed(server, 'alias', 'set', 'best', 'big');
  assert.equal((await complete(outside)).body.model, 'big');
  assert.match(await succeed(server, 'grant', 'set', 'model', 'big', '--only-group', 'research'), /the group research/);
  await restart();

  const messages = [{ role: 'user', content: 'x' }];
  for (const model of ['big', 'big:tuned', 'best']) {
    for (const [route, body] of [
      ['/v1/completions', { prompt: 'x' }],
      ['/v1/chat/completions', { messages }],
      ['/v1/messages', { messages, max_tokens: 9 }],
      ['/v1/responses', { input: 'x' }],
      ['/api/generate', { prompt: 'x', stream: false }],
      ['/infill', { input_prefix: 'x', input_suffix: '' }],
    ]) {
      const ask = async (key) => (await server.post(route, { model, ...body }, { key })).status;
      assert.deepEqual([await ask(inside), await ask(outside)], [200, 403], `${model} at ${route}`);
    }
  }
  for (const route of ['/v1/models', '/api/tags', '/v1/health']) {
    const lists = async (key) => /"(big|best)/.test((await server.call(route, { key })).text);
    assert.deepEqual([await lists(inside), await lists(outside)], [true, false], route);
  }
  assert.deepEqual([(await complete(inside)).body.model, (await complete(outside)).body.model], ['big', 'small']);
  await succeed(server, 'grant', 'set', 'model', 'big', '--all-keys');
  assert.equal(await statusOf(outside, { model: 'best' }), 200);
});

test('leaving a group loses the adapters granted to it, and those trained on its sources', async () => {
  const key = await add('ada', { groups: ['research'] });
  await succeed(server, 'source', 'add', payroll(2), '--only-group', 'research', '--wait');
  await importAdapter(server, 'big', 'paid', loraFile({ seed: 2 }));
  await succeed(server, 'grant', 'set', 'adapter', 'tuned', '--only-group', 'research');
  const trained = `INSERT INTO adapter_sources SELECT digest, '["payroll"]', ${Date.now()}
    FROM adapters WHERE name = 'paid'`;
  await restart((database) => sql(database, trained));

  for (const name of ['tuned', 'paid']) {
    await change('POST', `/adapters/${name}/activate`);
    const keystroke = async () => (await complete(key, { suffix: '\n', temperature: 0 })).body.choices[0].text;
    const seen = async () => [
      await keystroke(),
      await statusOf(key, { model: `big:${name}` }),
      (await server.call('/v1/models', { key })).text.includes(name),
    ];
    await change('PATCH', '/people/ada', { groups: ['research'] });
    assert.deepEqual(await seen(), [name, 200, true]);
    await change('PATCH', '/people/ada', { groups: [] });
    assert.deepEqual(await seen(), ['plain', 404, false]);
  }
  assert.match(await succeed(server, 'grant', 'list'), /adapter +tuned +admins, the group research\nsource +payroll /);
});

test('bad changes are refused with their cause, and change nothing', async () => {
  const before = await change('GET', '/people');
  for (const [method, route, body, status, cause] of [
    ['POST', '/people', { name: 'ann' }, 409, /exists/],
    ['POST', '/people', { name: 'admin' }, 409, /token/],
    ['POST', '/people', { name: 'a\nb' }, 400, /control/],
    ['POST', '/people', { name: 'x'.repeat(128) }, 400, /127 bytes/],
    ['POST', '/people', { name: 'new', groups: ['nowhere'] }, 404, /no group "nowhere"/],
    ['PATCH', '/people/ann', { role: 'root', disabled: true }, 400, /admin, viewer, user or none/],
    ['PATCH', '/people/ann', { role: 'admin', tokens_per_day: -1 }, 400, /tokens_per_day/],
    ['DELETE', '/groups/everyone', undefined, 409, /built in/],
    ['PATCH', '/grants/model/bgi', { groups: [] }, 404, /no model "bgi"/],
    ['PATCH', '/grants/model/big', { people: ['nobody'] }, 400, /no person "nobody"/],
    ['GET', '/audit?from=2027-02-30', undefined, 400, /must be days/],
  ]) {
    const reply = await server.admin(method, route, body);
    assert.deepEqual([reply.status, cause.test(reply.body.error.message)], [status, true], `${route}: ${reply.text}`);
  }
  assert.deepEqual(await change('GET', '/people'), before);
});

test('the audit trail says who signed in, granted and changed what, and its export holds no formula', async () => {
  await change('POST', '/people', { name: '=1+1,"x"', role: 'admin' });
  const admin = browser(await logIn({ code: await codeFor('=1+1,"x"') }));
  await admin('PATCH', '/people/otto', { groups: ['research'], role: 'viewer' });
  await admin('PATCH', '/sources/payroll', { people: ['otto'] });
  const { audit } = await change('GET', `/audit?search=${encodeURIComponent('=1+1')}&from=2020-01-01`);
  assert.deepEqual(audit.slice(0, 4).map(({ action, subject }) => `${action} ${subject}`), [
    'source_changed payroll',
    'access_granted source payroll: admins; people otto; groups research',
    'person_changed otto: joined research, role viewer',
    'login link',
  ]);
  assert.deepEqual((await change('GET', '/audit?to=2020-01-01')).audit, []);

  const rows = (await server.cli('audit', '--csv')).stdout.trimEnd().split('\r\n');
  assert.equal(rows.length - 1, audit[0].id);
  assert.match(rows[1], /^\d+,\d+,"'=1\+1,""x""","127.0.0.1","source_changed","payroll","\d{4}-.*Z"$/);
});

test('a release\'s keys and proxy sign-on keep the access that they had, and gain none', async (t) => {
  const { data, facts } = unpackFixture('0.1.0-schema-9');
  const database = path.join(data, 'kennel.db');
  for (const [id, name] of [[101, 'listed'], [102, 'unlisted']]) {
    const hash = createHash('sha256').update(name).digest('hex');
    sql(database, `INSERT INTO keys VALUES (${id}, '${name}', 'ann', '${hash}', '', 1, 0, 0, 0, 0, 0)`);
  }
  sql(database, 'UPDATE sources SET record = json_insert(record, \'$.key_ids[#]\', 101) WHERE name = \'shop\'');
  const args = ['--trusted-proxy', '127.0.0.1', '--admin-group', 'leads', '--user-group', 'staff'];
  const upgraded = await Server.start({ data, args, jobs: worker.jobs });
  t.after(() => upgraded.stop());
  await reach(upgraded, 'sources', 'shop', (source) => source.limited);

  const signedOn = (name, groups) => ({ headers: { 'x-forwarded-user': name, 'x-forwarded-groups': groups } });
  const sees = async (credential) => {
    const route = credential.key ? '/v1/sources' : '/admin/api/playground/sources';
    const { status, text } = await upgraded.call(route, credential);
    return status === 200 ? text.includes('"shop"') : status;
  };
  const keys = [facts.key, 'listed', 'unlisted', facts.revokedKey].map((key) => ({ key }));
  assert.deepEqual(await Promise.all(keys.map(sees)), [true, true, false, 401]);
  const people = [signedOn('ann', 'staff'), signedOn('test-only Zoë', 'staff'), signedOn('eve', 'guests')];
  assert.deepEqual(await Promise.all(people.map(sees)), [true, false, 403]);
  const listed = (await upgraded.admin('GET', '/keys')).body.keys;
  assert.deepEqual([listed[0].owner, listed[0].requests_per_minute, listed.at(-1).owner], [null, 6000, 'ann']);
  assert.equal((await upgraded.call('/admin/api/status', people[0])).status, 403);

  assert.equal(await sees(signedOn('ann', 'guests')), 403);
  assert.deepEqual(await Promise.all(keys.map(sees)), [true, 403, 403, 401]);
});
