// Who may use which route: tokens, sessions, single sign-on, and the walk over the whole route table.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { rawRequest } from '../../support/raw-http.js';
import { bin, root, Server, until } from '../../support/server.js';

const PROXY = '127.0.0.2';
const GUARD = { 'x-kennel-request': '1' };
let server, key;
before(async () => {
  server = await Server.start({ args: ['--trusted-proxy', PROXY, '--admin-group', 'leads', '--viewer-group', 'ops'] });
  key = (await server.admin('POST', '/keys', { name: 'editor' })).body.key;
});
after(() => server.stop());

const api = (route, options) => rawRequest(`${server.url}/admin/api${route}`, options);
const bearer = (secret) => ({ headers: { authorization: `Bearer ${secret}` } });
const signedOn = (name, groups, headers) => ({
  localAddress: PROXY, headers: { 'x-forwarded-user': name, 'x-forwarded-groups': groups, ...GUARD, ...headers },
});
const logIn = (body, options) => api('/session', { body, headers: GUARD, ...options });
const cookieOf = (reply) => ({ cookie: reply.headers['set-cookie'][0].split(';')[0] });
const newSession = async () => cookieOf(await logIn({ token: server.token('admin') }));
const audit = async () => (await server.admin('GET', '/audit')).body.audit;

test('outside the documented public routes, each route refuses every credential but its own', async () => {
  const routes = JSON.parse(execFileSync(bin('kennel-web'), ['--routes']));
  const manual = fs.readFileSync(path.join(root, 'docs/access.md'), 'utf8');
  const section = manual.split('## Public routes')[1].split('\n## ')[0];
  const documented = [...section.matchAll(/`((?:GET|POST) \S+)`/g)].map((match) => match[1]);
  const open = routes.filter((route) => route.access === 'public').map((route) => `${route.method} ${route.path}`);
  assert.deepEqual(open.sort(), documented.sort());

  await server.admin('POST', '/groups', { name: 'readers', role: 'viewer' });
  const people = { plain: {}, reader: { groups: ['readers'] }, chief: { role: 'admin' }, gone: { role: 'admin' } };
  const [logins, keys] = [{}, {}];
  const loginBy = async (body) => ({ headers: { ...cookieOf(await logIn(body)), ...GUARD } });
  for (const [name, grants] of Object.entries(people)) {
    await server.admin('POST', '/people', { name, ...grants });
    logins[name] = await loginBy({ code: (await server.admin('POST', `/invitations/${name}`)).body.url.split('=')[1] });
    keys[name] = (await server.admin('POST', '/keys', { name: 'desk', owner: name })).body.key;
  }
  const goneByKey = await loginBy({ token: keys.gone });
  await server.admin('PATCH', '/people/gone', { disabled: true });

  const credentials = {
    'an invited user': [logins.plain, ['member']],
    'a viewer by group': [logins.reader, ['member', 'viewer']],
    'an admin by grant': [logins.chief, ['member', 'viewer', 'admin']],
    'an admin\'s key': [bearer(keys.chief), ['editor']],
    'a login by an admin\'s key': [await loginBy({ token: keys.chief }), ['member']],
    'a login by a service\'s key': [await loginBy({ token: key }), ['member']],
    'a disabled admin': [logins.gone, []],
    'a disabled admin\'s login by key': [goneByKey, []],
    'a disabled admin at the proxy': [signedOn('gone', 'leads'), []],
    'an admin at the proxy': [signedOn('lead', 'leads'), ['member', 'viewer', 'admin']],
    nothing: [{}, []],
    unknown: [bearer('wrong'), []],
    key: [bearer(key), ['editor']],
    worker: [bearer(server.token('worker')), ['worker', 'host']],
    join: [bearer((await server.admin('POST', '/join-tokens', { name: 'walker' })).body.token), ['host']],
    metrics: [bearer(server.token('metrics')), ['metrics']],
    user: [signedOn('user', 'staff'), ['member']],
    viewer: [signedOn('viewer', 'staff, ops'), ['member', 'viewer']],
    admin: [bearer(server.token('admin')), ['member', 'viewer', 'admin']],
    session: [{ headers: { ...await newSession(), ...GUARD } }, ['member', 'viewer', 'admin']],
  };
  const guarded = routes.filter((route) => route.access !== 'public');
  const endsSession = (route) => route.method === 'DELETE' && route.path.endsWith('/session');
  for (const route of guarded.sort((a, b) => endsSession(a) - endsSession(b))) {
    const url = server.url + route.path.replace(/\{.*\}/, 'none');
    for (const [name, [options, allowed]] of Object.entries(credentials)) {
      // HEAD reaches a GET route without waiting for the end of a stream.
      const { status } = await rawRequest(url, { ...options, method: route.method === 'GET' ? 'HEAD' : route.method });
      const refused = status === 401 || status === 403;
      assert.equal(refused, !allowed.includes(route.access), `${route.method} ${route.path} as ${name}: ${status}`);
    }
  }
});

test('a link logs in once, to a cookie that scripts and other sites cannot use', async () => {
  const code = (await server.cli('admin', 'link')).stdout.match(/#code=(\w+)/)[1];
  assert.equal((await logIn({ code }, { headers: {} })).status, 403);
  const login = await logIn({ code });
  assert.match(login.headers['set-cookie'][0], /HttpOnly; SameSite=Strict$/);
  assert.equal((await logIn({ code })).status, 401);

  const cookie = cookieOf(login);
  assert.equal((await api('/status', { headers: cookie })).status, 200);
  assert.equal((await api('/keys', { headers: cookie, body: { name: 'forged' } })).status, 403);
  assert.equal((await api('/session', { method: 'DELETE', headers: { ...cookie, ...GUARD } })).status, 200);
  assert.equal((await api('/status', { headers: cookie })).status, 401);
  const actions = (await audit()).slice(0, 4).map((entry) => entry.action);
  assert.deepEqual(actions, ['logout', 'login_failed', 'login', 'login_link_issued']);
});

test('guessing is throttled by address, at the login and by bearer token', async () => {
  const from = { localAddress: '127.0.0.3' };
  for (let i = 0; i < 10; i++) {
    assert.equal((await logIn({ token: 'wrong' }, from)).status, 401);
    assert.equal((await api('/status', { ...bearer(`guess ${i}`), ...from })).status, 401);
  }
  const blocked = await logIn({ token: server.token('admin') }, from);
  assert.equal(blocked.status, 429);
  assert.ok(blocked.headers['retry-after'] > 0);
  assert.equal((await api('/status', { ...bearer(server.token('admin')), ...from })).status, 429);
  assert.equal((await logIn({ token: server.token('admin') })).status, 200);
});

test('only a listed proxy may say who a person is, and where they are', async () => {
  assert.equal((await api('/session', { headers: signedOn('lead', 'leads').headers })).status, 401);
  const reply = await api('/session', signedOn('lead', 'staff,leads', { 'x-forwarded-for': '192.0.2.1, 192.0.2.7' }));
  assert.equal(JSON.parse(reply.text).role, 'admin');
  assert.equal(JSON.parse((await api('/session', signedOn('other', 'leads-2'))).text).role, 'user');
  const login = (await audit()).find((entry) => entry.actor === 'lead');
  assert.deepEqual([login.action, login.address], ['login', '192.0.2.7']);
});

test('a user sees and revokes only their own keys', async () => {
  const user = signedOn('user', '');
  assert.equal((await api('/keys', { ...user, body: { name: 'mine' } })).status, 201);
  assert.deepEqual(JSON.parse((await api('/keys', user)).text).keys.map((each) => each.name), ['mine']);
  assert.equal((await api('/keys/editor', { ...user, method: 'DELETE' })).status, 404);
  assert.equal((await api('/keys/mine', { ...signedOn('viewer', 'ops'), method: 'DELETE' })).status, 404);
  assert.equal((await api('/keys/mine', { ...user, method: 'DELETE' })).status, 200);
});

test('a session and a key outlive the web process', async () => {
  const headers = await newSession();
  await audit(); // the database has caught up once it answers
  const { pid } = server.address;
  process.kill(pid, 'SIGKILL');
  await until('a new web process', () => server.address.pid !== pid);
  assert.equal((await api('/status', { headers })).status, 200);
  assert.equal((await server.call('/v1/models', { key })).status, 200);
});

test('Auth: after a reset the new admin token works, old sessions end, and keys remain', async () => {
  const [old, headers] = [server.token('admin'), await newSession()];
  assert.equal((await server.cli('admin', 'reset')).code, 0);
  assert.equal((await api('/status', bearer(old))).status, 401);
  assert.equal((await api('/status', { headers })).status, 401);
  assert.equal((await api('/status', bearer(server.token('admin')))).status, 200);
  assert.equal((await server.call('/v1/models', { key })).status, 200);
});

test('every admin route refuses a field that it does not know by name, before it does anything', async () => {
  const takesAnything = /\/(upload|file|playground\/\w+)$/;
  for (const route of JSON.parse(execFileSync(bin('kennel-web'), ['--routes']))) {
    const [, rest] = route.path.replace(/\{.*\}/, 'none').split('/admin/api');
    if (!rest || route.method === 'GET' || takesAnything.test(rest)) continue;
    const { status, text } = await server.admin(route.method, rest, { no_such_thing: 1 });
    assert.deepEqual([status, /no_such_thing/.test(text)], [400, true], `${route.method} ${route.path}: ${text}`);
  }
  const misspelt = await server.admin('POST', '/keys', { name: 'brief', expires: '1d' });
  assert.match(misspelt.body.error.message, /no field "expires".*expires_in_ms/);
  assert.doesNotMatch((await server.admin('GET', '/keys')).text, /brief/);
  const overrides = [{ pattern: 'a', action: 'exclude', deep: true }];
  assert.match((await server.admin('POST', '/sources', { name: 'a', overrides })).text, /overrides\.deep/);
});
