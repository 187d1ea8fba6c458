// Personal keys, the keyless server's guards, and usage by key.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { rawRequest } from '../../support/raw-http.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tinyModel, until } from '../../support/server.js';

const ALLOWED_PAGE = 'https://tools.example';
let server, worker;
before(async () => {
  worker = await scriptedWorker();
  const args = ['--allow-origin', ALLOWED_PAGE];
  server = await Server.ready({ models: [tinyModel('tiny', '--fim')], jobs: worker.jobs, args });
});
after(() => server.stop());

const issue = async (name, limits) => (await server.admin('POST', '/keys', { name, ...limits })).body.key;
const complete = (key) => server.post('/v1/completions', { prompt: 'x' }, { key });
const usageOf = async (user, by = 'user') => {
  return (await server.admin('GET', `/usage?by=${by}`)).body.usage.filter((row) => row.user === user);
};

test('a keyless server serves local editors, and no web page that was not allowed', async () => {
  const statusWith = async (headers) => (await rawRequest(`${server.url}/v1/models`, { headers })).status;
  assert.equal(await statusWith({}), 200);
  assert.equal(await statusWith({ authorization: 'Bearer any-will-work' }), 200);
  assert.equal(await statusWith({ origin: server.url }), 200);
  assert.equal(await statusWith({ origin: 'https://other.example' }), 403);
  assert.equal(await statusWith({ origin: 'null' }), 403);
  assert.equal(await statusWith({ host: 'rebound.example', origin: 'http://rebound.example' }), 401);

  const preflight = (origin) => rawRequest(`${server.url}/v1/completions`, { method: 'OPTIONS', headers: { origin } });
  assert.equal((await preflight(ALLOWED_PAGE)).headers['access-control-allow-origin'], ALLOWED_PAGE);
  assert.equal((await preflight('https://other.example')).headers['access-control-allow-origin'], undefined);
});

test('Auth: a revoked key gets 401 at once, and the other works and has its own usage', async () => {
  const [first, second] = [await issue('first'), await issue('second é/2')];
  assert.equal((await complete()).status, 401);
  assert.equal((await complete(first)).status, 200);
  assert.equal((await server.admin('DELETE', '/keys/first')).status, 200);
  assert.equal((await complete(first)).body.error.code, 'invalid_api_key');
  for (let i = 0; i < 2; i++) assert.equal((await complete(second)).status, 200);
  assert.equal((await usageOf('first'))[0].requests, 1);
  assert.equal((await usageOf('second é/2'))[0].requests, 2);

  assert.equal((await server.admin('DELETE', `/keys/${encodeURIComponent('second é/2')}`)).status, 200);
  assert.equal((await complete()).status, 401, 'revoking the last key must not open the server');
});

test('a key is shown once and stored nowhere, and its name is checked', async () => {
  const key = await issue('hidden');
  const listed = await server.admin('GET', '/keys');
  assert.equal(listed.body.keys.find((each) => each.name === 'hidden').hint, key.slice(-4));
  const stored = ['kennel.db', 'kennel.db-wal'].map((name) => fs.readFileSync(path.join(server.data, name), 'latin1'));
  for (const text of [listed.text, server.output, ...stored]) assert.ok(!text.includes(key));
  for (const [name, status] of [['hidden', 409], ['', 400], ['a\nb', 400], ['x'.repeat(101), 400]]) {
    assert.equal((await server.admin('POST', '/keys', { name })).status, status);
  }
});

test('a key expires, and keeps to its rate and its number of requests at once', async () => {
  const brief = await issue('brief', { expires_in_ms: 1 });
  await until('the expiry', async () => /expired at/.test((await complete(brief)).text));

  const slow = await issue('slow', { requests_per_minute: 1 });
  assert.equal((await complete(slow)).status, 200);
  const refused = await complete(slow);
  assert.equal(refused.status, 429);
  assert.ok(Number(refused.headers.get('retry-after')) > 1);

  const single = await issue('single', { max_concurrent: 1 });
  const { script } = worker;
  const held = new Promise((resolve) => {
    worker.script = resolve;
  });
  const running = complete(single);
  const request = await held;
  worker.script = script;
  assert.match((await complete(single)).body.error.message, /1 requests at once/);
  request.say('done');
  await running;
  assert.equal((await complete(single)).status, 200);
});

test('acceptance is counted where a plugin reports it, and is unknown elsewhere', async () => {
  const [key, other] = [await issue('=SUM(A1)'), await issue('other')];
  const suggest = async (language, prefix) => {
    return (await server.post('/v1/completions', { language, segments: { prefix } }, { key })).body.id;
  };
  const report = (type, id, as = key) => {
    return server.post('/v1/events', { type, completion_id: id, choice_index: 0 }, { key: as });
  };
  const [taken, passed] = [await suggest('python', 'private_name = '), await suggest('python', 'b = ')];
  await suggest('go', 'c := ');
  for (const type of ['view', 'select', 'select']) await report(type, taken);
  await report('view', passed);
  await report('select', passed, other);

  const rows = await usageOf('=SUM(A1)', 'user,language');
  assert.deepEqual(rows.map((row) => [row.language, row.requests, row.shown, row.accepted, row.acceptance]),
    [['go', 1, null, null, null], ['python', 2, 2, 1, 0.5]]);
  const csv = (await server.admin('GET', '/usage?by=user,language&format=csv')).text;
  assert.match(csv, /\r\n"'=SUM\(A1\)","go",1,.*"unknown",0,1,0\r\n/);
  assert.ok(!fs.readFileSync(path.join(server.data, 'kennel.db-wal'), 'latin1').includes('private_name'));
  assert.equal((await server.admin('GET', '/usage?by=user;DROP')).status, 400);
});

test('with anonymous usage, no person is kept', async (t) => {
  const args = ['--anonymous-usage'];
  const anonymous = await Server.ready({ models: [tinyModel()], args });
  t.after(() => anonymous.stop());
  await anonymous.post('/v1/completions', { prompt: 'x', max_tokens: 3 });
  assert.equal((await anonymous.admin('GET', '/usage?by=user')).status, 403);
  const [row] = (await anonymous.admin('GET', '/usage')).body.usage;
  assert.deepEqual([row.user, row.requests, row.completion_tokens], [undefined, 1, 3]);
});
