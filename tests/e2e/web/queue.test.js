// The queue and the leases, with a worker that does as each test says.
import assert from 'node:assert/strict';
import { after, before, beforeEach, test } from 'node:test';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, sseEvents, tinyModel, until } from '../../support/server.js';

let server, worker;
before(async () => {
  worker = await scriptedWorker(undefined, { capacity: 2 });
  server = await Server.ready({ models: [tinyModel()], jobs: worker.jobs });
});
after(() => server.stop());
beforeEach(async () => {
  await server.untilReady();
  worker.requests.length = 0;
  worker.script = () => {};
});

const complete = (prompt, more, options) => server.post('/v1/completions', { prompt, ...more }, options);
const chat = (content) => server.post('/v1/chat/completions', { messages: [{ role: 'user', content }] });
const textOf = ({ task }) => task.inputs[0] ?? task.messages[0].content;
const leased = (count) => until(`${count} leases`, () => worker.requests[count - 1]);

function untilWaiting(count) {
  return until(`${count} waiting`, async () => {
    const { text } = await server.call('/metrics', { key: server.token('metrics') });
    return text.includes(`state="waiting"} ${count}\n`);
  });
}

test('a place is kept for completions, and they pass waiting chats', async () => {
  const replies = [chat('chat 1')];
  await leased(1);
  replies.push(chat('chat 2'));
  await untilWaiting(1);
  replies.push(complete('fill 1'));
  await leased(2);
  replies.push(complete('fill 2'));
  await untilWaiting(2);
  worker.requests[0].say('a');
  (await leased(3)).say('b');
  (await leased(4)).say('c');
  worker.requests[1].say('d');
  assert.deepEqual(worker.requests.map(textOf), ['chat 1', 'fill 1', 'fill 2', 'chat 2']);
  assert.deepEqual((await Promise.all(replies)).map((reply) => reply.status), [200, 200, 200, 200]);
});

test('a closed socket cancels a leased request, and a queued one never runs', async () => {
  const [running, queued] = [new AbortController(), new AbortController()];
  const abandoned = ['one', 'two'].map((prompt) => complete(prompt, {}, { signal: running.signal }));
  await leased(2);
  abandoned.push(complete('never', {}, { signal: queued.signal }));
  const ends = Promise.allSettled(abandoned);
  await untilWaiting(1);
  queued.abort();
  await untilWaiting(0);
  running.abort();
  await ends;
  await until('both cancellations', () => worker.requests.every((request) => request.cancelled));
  worker.requests[0].say('too late');
  worker.script = ({ say }) => say('fresh');
  assert.equal((await complete('next')).body.choices[0].text, 'fresh');
  assert.deepEqual(worker.requests.map(textOf).sort(), ['next', 'one', 'two']);
});

test('a request whose worker dies before the client saw text runs again, and is not doubled', async () => {
  worker.script = ({ attempt, accept, text, say, child }) => {
    if (attempt === 2) return say('second try');
    accept();
    text('first try');
    return child.exit(1);
  };
  assert.equal((await complete('x')).body.choices[0].text, 'second try');
});

test('a stream whose worker dies after some text ends with an error', async () => {
  worker.script = ({ accept, text, child }) => [accept(), text('begun'), child.exit(1)];
  const events = sseEvents((await complete('x', { stream: true })).text);
  assert.equal(events[0].choices[0].text, 'begun');
  assert.equal(events.find((event) => event.error).error.code, 'worker_lost');
  assert.equal(worker.requests.length, 1);
});

test('a request that kills two workers is given up', async () => {
  worker.script = ({ child }) => child.exit(1);
  const reply = await complete('poison');
  assert.equal(reply.status, 503);
  assert.equal(reply.body.error.code, 'worker_lost');
  assert.deepEqual(worker.requests.map((request) => request.attempt), [1, 2]);
});

test('a result that was not asked for fails its request, and nothing else', async () => {
  for (const result of [{ type: 'text', index: 5, text: 'x' }, { type: 'poem' }]) {
    worker.script = ({ send }) => send(result);
    const reply = await complete('x');
    assert.equal(reply.status, 500);
    assert.match(reply.body.error.message, /the worker sent/);
  }
  worker.script = ({ say }) => say('fine');
  assert.equal((await complete('x')).body.choices[0].text, 'fine');
});

test('a worker of another version, or of no job, is refused', async () => {
  const poll = (body) => server.post('/infengine-v1/completions-wait-batch', body, { key: server.token('worker') });
  const stranger = { version: 1, incarnation: 'x', model: 'nobody', job: 'none', status: { phase: 'serving' } };
  assert.match((await poll({ ...stranger, version: 99 })).body.error.message, /version 1 of the worker protocol/);
  const greeting = await poll(stranger);
  assert.equal((await poll({ ...stranger, server: greeting.body.server })).status, 409);
});
