// The limits of docs/limits.md on many clients and on slow ones. Whatever they do, the admin UI answers.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { test } from 'node:test';
import { rawRequest } from '../../support/raw-http.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tinyModel, until } from '../../support/server.js';

/** A server whose worker takes two requests, and answers none by itself. */
async function start(t, options) {
  const worker = await scriptedWorker(() => {}, { capacity: 2 });
  const server = await Server.ready({ models: [tinyModel()], jobs: worker.jobs, ...options });
  const sockets = [];
  t.after(() => {
    sockets.forEach((socket) => socket.destroy());
    return server.stop();
  });
  const port = Number(new URL(server.url).port);
  /** A socket that has been sent the bytes, with all that it has read in `reply`. */
  function connect(bytes) {
    const socket = Object.assign(net.connect(port, '127.0.0.1'), { reply: '' });
    socket.on('error', () => {}).on('data', (data) => {
      socket.reply += data;
    }).write(bytes);
    sockets.push(socket);
    return socket;
  }
  return { server, worker, connect };
}

const head = (length) => `POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${length}\r\n\r\n`;
const request = (body) => head(JSON.stringify(body).length) + JSON.stringify(body);
const closed = (socket) => until('the server to close', () => socket.destroyed);
const fewDescriptors = { wrapper: ['prlimit', '--nofile=384', '--'] };

/** Each on a new connection. */
async function assertUiAnswers(server) {
  const headers = { authorization: `Bearer ${server.token('admin')}` };
  for (const route of ['/admin/', '/admin/api/status', '/health']) {
    assert.equal((await rawRequest(server.url + route, { headers })).status, 200, route);
  }
}

async function assertOverloaded(sockets, message) {
  const { reply } = await until('a refusal', () => sockets.find((socket) => socket.reply.endsWith('}')));
  assert.match(reply, /^HTTP\/1.1 503.*Retry-After: 1\r\n.*"overloaded"/s);
  assert.match(reply, message);
}

/** Opens the connections a few at a time, since those that have sent nothing have a limit of their own. */
async function crowd(count, open, step = 16) {
  const sockets = [];
  while (sockets.length < count) {
    const some = Array.from({ length: Math.min(step, count - sockets.length) }, (_, i) => open(sockets.length + i));
    await Promise.all(some.map((socket) => once(socket, 'connect')));
    sockets.push(...some);
  }
  return sockets;
}

test('a full queue refuses just the one too many, and takes requests again once clients leave', async (t) => {
  const { server, worker, connect } = await start(t);
  const sockets = await crowd(4097, (index) => connect(request({ prompt: `${index}` })), 256);
  await assertOverloaded(sockets, /limit of 4096 requests/);
  await assertUiAnswers(server);
  assert.equal(sockets.filter((socket) => socket.reply).length, 1);
  sockets.forEach((socket) => socket.destroy());
  worker.script = ({ say }) => say('again');
  await until('an answer', async () => (await server.post('/v1/completions', { prompt: 'a' })).status === 200);
});

test('editors cannot take the last of the connections', async (t) => {
  const { server, connect } = await start(t, fewDescriptors);
  const sockets = await crowd(120, (index) => connect(request({ prompt: `${index}` })));
  await assertOverloaded(sockets, /limit of 112 editors' requests/);
  await assertUiAnswers(server);
});

test('past the limit of connections, those that stall give way', async (t) => {
  const { server, worker, connect } = await start(t, fewDescriptors);
  const served = connect(request({ prompt: 'a' }));
  await until('the lease', () => worker.requests[0]);
  const sockets = [];
  // Each may have stalled for long enough to be replaced, on a busy machine.
  await until('a refusal', async () => {
    sockets.push(...await crowd(16, () => connect('GET /health HTTP/1.1\r\n')));
    return sockets.some((socket) => socket.reply);
  });
  await assertOverloaded(sockets, /limit of 128 connections/);
  const replaced = () => sockets.some((socket) => socket.destroyed && !socket.reply);
  await until('a place', async () => (await rawRequest(`${server.url}/health`).catch(() => {}))?.status === 200);
  await until('a stalled one to be closed', replaced);
  worker.requests[0].say('kept');
  await until('the answer', () => served.reply.includes('kept'));
});

test('heavy requests are refused once those in progress hold their limit, and light ones are not', async (t) => {
  const { server, worker, connect } = await start(t);
  const spaces = Buffer.alloc(30 << 20, ' ');
  const sockets = Array.from({ length: 8 }, () => connect(head(spaces.length + 1)));
  await Promise.all(sockets.map((socket) => new Promise((sent) => socket.write(spaces, sent))));
  worker.script = ({ say }) => say('served');
  const heavy = () => server.post('/v1/completions', `{"prompt": "a"}${spaces}`);
  const refusal = await heavy();
  assert.deepEqual([refusal.status, refusal.headers.get('retry-after')], [503, '1']);
  assert.match(refusal.body.error.message, /limit of 256 MiB/);
  assert.equal((await server.post('/v1/completions', { prompt: 'a' })).status, 200);
  await assertUiAnswers(server);
  sockets.forEach((socket) => socket.destroy());
  await until('room again', async () => (await heavy()).status === 200);
});

test('a client that trickles is cut off, and one that waits for its answer is not', async (t) => {
  const { worker, connect } = await start(t, { env: { KENNEL_CLIENT_TIMEOUT: '2s' } });
  const waiting = connect(request({ prompt: 'a' }));
  await until('the lease', () => worker.requests[0]);
  const [line, headers, body] = ['GET /', 'GET /health HTTP/1.1\r\nX: ', head(9999)].map(connect);
  const [silent, idle] = ['', 'GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n'].map(connect);
  const trickle = setInterval(() => [line, headers, body].forEach((socket) => socket.write('a')), 100);
  await Promise.all([line, headers, body, silent, idle].map(closed)).finally(() => clearInterval(trickle));
  for (const { reply } of [headers, body]) assert.match(reply, /^HTTP\/1.1 408.*the limit is 2 s/s);
  assert.match(idle.reply, /^HTTP\/1.1 200.*"ok"}$/s);
  worker.requests[0].say('at last');
  await until('the answer', () => waiting.reply.includes('at last'));
});

const slowReaders = [['falls 16 MiB behind', {}, 48], ['stops reading', { KENNEL_CLIENT_TIMEOUT: '1s' }, 12]];
for (const [what, env, mebibytes] of slowReaders) {
  test(`a stream whose client ${what} is dropped, and its work cancelled`, async (t) => {
    const { server, worker, connect } = await start(t, { env });
    const socket = connect(request({ prompt: 'a', stream: true })).pause();
    const leased = await until('the lease', () => worker.requests[0]);
    leased.accept();
    for (let sent = 0; sent < mebibytes; sent++) leased.text('x'.repeat(1 << 20));
    await until('the cancellation', () => leased.cancelled);
    await assertUiAnswers(server);
    await closed(socket.resume());
    assert.ok(socket.reply.startsWith('HTTP/1.1 200') && !socket.reply.endsWith('\r\n0\r\n\r\n'));
  });
}
