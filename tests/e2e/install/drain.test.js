// What SIGTERM does to requests.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, sseEvents, tinyModel, until } from '../../support/server.js';

const model = tinyModel();

/** A server that has been told to stop while its worker is in the middle of a stream. */
async function stoppingMidStream(t, timeout) {
  const worker = await scriptedWorker((request) => {
    request.accept();
    request.text('first');
  });
  const server = await Server.ready({ models: [model], jobs: worker.jobs, args: ['--drain-timeout', timeout] });
  t.after(() => server.stop());
  const stream = await server.fetch('/v1/completions', { body: { prompt: 'a', stream: true } });
  server.process.kill('SIGTERM');
  return { server, stream, request: worker.requests[0] };
}

test('a running request finishes, while /ready and new requests get 503', async (t) => {
  const { server, stream, request } = await stoppingMidStream(t, '10m');
  await until('/ready to fail', async () => (await server.call('/ready')).status === 503);
  const refused = await server.post('/v1/completions', { prompt: 'b' });
  assert.deepEqual([refused.status, refused.headers.get('retry-after')], [503, '5']);
  assert.match(refused.body.error.message, /Kennel is stopping/);
  assert.equal((await server.call('/health')).status, 200);

  request.text(' last');
  request.finish();
  const events = sseEvents(await stream.text());
  assert.equal(events.pop(), '[DONE]');
  assert.equal(events.map((event) => event.choices[0].text).join(''), 'first last');
  assert.deepEqual(await server.exited, [0, null]);
  assert.throws(() => process.kill(request.child.pid, 0), { code: 'ESRCH' });
});

test('a request that outlasts the time-out is told why it ends', async (t) => {
  const { server, stream } = await stoppingMidStream(t, '1s');
  assert.match(await stream.text(), /first[^]*Kennel is stopping/);
  assert.deepEqual(await server.exited, [0, null]);
});

test('an idle server waits for nothing, not even for an open connection', async () => {
  const server = await Server.ready({ models: [model], args: ['--drain-timeout', '10m'] });
  assert.equal((await server.post('/v1/completions', { prompt: 'a', max_tokens: 1 })).status, 200);
  await server.stop();
  assert.equal(server.process.exitCode, 0);
  assert.doesNotMatch(server.output, /waiting up to/);
});
