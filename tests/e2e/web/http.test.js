// What the HTTP layer does with requests that are wrong, and with the wrong scheme.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { rawExchange, rawRequest, selfSigned } from '../../support/raw-http.js';
import { bin, run, Server, tempDir, until } from '../../support/server.js';

let server;
before(async () => {
  server = await Server.start({ args: ['--base-path', '/ai/'] });
});
after(() => server.stop());

const warning = (from, kind) => until(kind, async () => {
  const { warnings } = JSON.parse((await from.cli('status', '--json')).stdout);
  return warnings.find((each) => each.kind === kind);
});

test('the first lines give the address, the admin link and a request to try, and no log keeps the link', async () => {
  await until('the welcome', () => server.output.includes('Try: curl'));
  assert.ok(server.output.includes(`curl ${server.url}/v1/completions`));
  const [, code] = server.output.match(/\/ai\/admin\/#code=(\w+)/);
  const logs = path.join(server.data, 'logs');
  for (const name of fs.readdirSync(logs)) assert.ok(!fs.readFileSync(path.join(logs, name), 'utf8').includes(code));
  for (const name of ['admin.token', 'worker.token', 'metrics.token', 'kennel.db']) {
    assert.equal(fs.statSync(path.join(server.data, name)).mode & 0o777, 0o600, name);
  }
});

test('a base path may be kept or stripped, and a browser is led to the UI under it', async () => {
  const { origin } = new URL(server.url);
  for (const route of ['/ai/health', '/health', '/ai//health']) assert.ok((await fetch(origin + route)).ok, route);
  assert.equal((await fetch(`${origin}/aim/health`)).status, 404);
  for (const route of ['/ai', '/ai/']) {
    const { headers } = await rawRequest(origin + route, { headers: { accept: 'text/html' } });
    assert.equal(new URL(headers.location, origin + route).pathname, '/ai/admin/');
  }
});

test('a wrong route, method or body is told what is wrong', async () => {
  assert.match((await server.call('/v1/v1/models')).body.error.message, /no route \/v1\/v1\/models/);
  const wrongMethod = await server.call('/v1/completions');
  assert.deepEqual([wrongMethod.status, wrongMethod.headers.get('allow')], [405, 'POST']);
  assert.match((await server.post('/v1/completions', '{\n"prompt": }')).body.error.message, /line 2, column 11/);
  assert.match((await server.post('/v1/completions', '[]')).body.error.message, /must be a JSON object/);
});

test('a body past the limit is refused, unread if it is huge', async () => {
  const reply = await server.post('/v1/completions', ' '.repeat(33 << 20));
  assert.equal(reply.status, 413);
  assert.match(reply.body.error.message, /limit of 32 MiB/);
  const head = 'POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n';
  assert.match(await rawExchange(server.url, head), /^HTTP\/1.1 413/);
});

test('TLS on the plain port is named in the log and in the status', async () => {
  await assert.rejects(rawRequest(`${server.url.replace('http:', 'https:')}/health`));
  assert.match((await warning(server, 'tls_on_plain_port')).message, /sent TLS.*Change its address to http:/);
  await until('the log line', () => /sent TLS/.test(server.output));
});

test('Plugin: an untrusted certificate, plain HTTP, a bad key and no model each get their own remedy', async (t) => {
  const { cert, key } = selfSigned();
  const secure = await Server.start({ args: ['--tls-cert', cert, '--tls-key', key] });
  t.after(() => secure.stop());
  const personal = (await secure.cli('key', 'add', 'laptop')).stdout.match(/kennel_\w+/)[0];
  const ask = (secret) => rawRequest(`${secure.url}/v1/completions`, {
    ca: fs.readFileSync(cert), body: { prompt: 'x' }, headers: { authorization: `Bearer ${secret}` },
  });

  assert.match((await ask('wrong')).text, /unknown or has been revoked.*kennel key add/);
  assert.match((await ask(personal)).text, /model_not_found/);
  assert.match((await ask(personal)).text, /kennel model add/);
  assert.match((await rawRequest(`${secure.url.replace('https:', 'http:')}/health`)).text, /Change its address to https:/);
  assert.doesNotMatch(secure.output, /trust the certificate/);
  await assert.rejects(rawRequest(`${secure.url}/health`), /self.signed/);
  assert.match((await warning(secure, 'certificate_rejected')).message, /NODE_EXTRA_CA_CERTS/);
});

test('a start that cannot work ends, with the cause and the remedy', async () => {
  const cases = [
    [['--port', new URL(server.url).port], /already in use; choose another with --port/],
    [['--port', '0', '--tls-cert', selfSigned().cert, '--tls-key', selfSigned().key], /its own PEM key/],
    [['--port', '0', '--admin-group', 'leads'], /add --trusted-proxy/],
  ];
  for (const [args, message] of cases) {
    const ended = await run(bin('kennel'), ['serve', '--data', tempDir(), '--no-default-model', ...args]);
    assert.notEqual(ended.code, 0);
    assert.match(ended.stdout + ended.stderr, message);
  }
});

test('a wrong method under /admin/api is told the right ones, and a wrong route is not', async () => {
  const wrongMethod = await server.admin('PUT', '/keys');
  assert.deepEqual([wrongMethod.status, wrongMethod.headers.get('allow')], [405, 'GET, POST']);
  assert.equal((await server.admin('GET', '/keys/1')).status, 405);
  for (const method of ['GET', 'POST']) assert.equal((await server.admin(method, '/nothing')).status, 404);
});
