// Cancelling, and what goes first. A worker is frozen where a test must act at a known point of its work.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { chat, complete, countRequests, cpuTicks, filler, serve, workerPid } from '../../support/inference.js';
import { tinyModel, until } from '../../support/server.js';

const LONG = 4000, CHAT = '/v1/chat/completions';
const model = tinyModel('slow', '--type', 'f32', '--layers', '3', '--width', '256', '--context', '16384');
let server, pid;

before(async () => {
  server = await serve(null, model, { context: 16384, cache_tokens: 16384, parallel: 2 }, { KENNEL_CHAT_CACHE: '0' });
  pid = await workerPid(server);
});
after(() => server.stop());

const untilRequests = (count) => until(`${count} requests`, async () =>
  await countRequests(server, 'running') + await countRequests(server, 'waiting') === count);

/** Sends a request, and gives the function that aborts it. */
function begin(prompt, fields, route = '/v1/completions') {
  const controller = new AbortController();
  const body = { prompt, temperature: 0, max_tokens: 16000, ...fields };
  const ended = server.post(route, body, { signal: controller.signal })
    .then(() => 'answered', (error) => error.name);
  return async () => {
    controller.abort();
    assert.equal(await ended, 'AbortError');
  };
}

async function untilComputing() {
  const ticks = cpuTicks(pid);
  await until('the worker to compute', () => cpuTicks(pid) >= ticks + 3);
}

async function whileFrozen(act) {
  process.kill(pid, 'SIGSTOP');
  try {
    return await act();
  } finally {
    process.kill(pid, 'SIGCONT');
  }
}

for (const stream of [false, true]) {
  const manner = stream ? 'streamed' : 'not streamed';

  test(`Cancellation: in prefill, ${manner}, stops the reading and keeps what was read`, async () => {
    const prompt = filler(1 + stream, LONG);
    const abort = begin(prompt, { stream });
    await untilComputing();
    await whileFrozen(() => abort().then(() => untilRequests(0)));
    await complete(server, 'a few steps', { max_tokens: 100 });
    const again = await complete(server, prompt, { max_tokens: 1 });
    assert.ok(again.cached_tokens >= 64 && again.cached_tokens < LONG - 64, `${again.cached_tokens} were cached`);
  });

  test(`Cancellation: in decode and in the queue, ${manner}, frees the slots and runs nothing more`, async () => {
    const running = [begin('one', { stream }), begin('two', { stream })];
    await untilRequests(2);
    await untilComputing();
    const queued = [0, 1, 2, 3].map((i) => `${i}${filler(3 + stream, 100)}`);
    const beginChat = (content) => begin(undefined, { messages: [{ role: 'user', content }], stream }, CHAT);
    const aborts = queued.map(beginChat);
    await untilRequests(6);
    for (const abort of aborts) await abort();
    await untilRequests(2);
    for (const abort of running) await abort();
    for (const prompt of queued) assert.ok((await chat(server, prompt, { max_tokens: 1 })).cached_tokens < 20);
  });
}

test('Cancellation: after 20 quick keystrokes only the last completes', async () => {
  const file = filler(5, 1000);
  for (let typed = 1; typed < 20; typed++) {
    const abort = begin(file + 'x'.repeat(typed));
    await untilRequests(1);
    await abort();
    await untilRequests(0);
  }
  const last = await complete(server, file + 'x'.repeat(20));
  assert.equal(last.usage.completion_tokens, 16);
  assert.ok(last.cached_tokens > 0);
});

test('Latency: endless replies and their choices leave room for a keystroke', async () => {
  const aborts = [begin('one', { n: 4 }), begin('two'), begin('three')];
  await untilRequests(3);
  await complete(server, 'def keystroke');
  for (const abort of aborts) await abort();
  await untilRequests(0);
});

test('Latency: completions overtake a chat that is being read, and the chat is none the worse', async () => {
  const scored = { max_tokens: 1, logprobs: true };
  const score = (reply) => reply.choices[0].logprobs.content[0].logprob;
  let chatEnded = false;
  const long = chat(server, filler(6, LONG), scored).finally(() => {
    chatEnded = true;
  });
  await untilComputing();
  const short = await whileFrozen(async () => {
    const replies = [1, 2, 3].map((user) => complete(server, `def user${user}`));
    await untilRequests(4);
    return replies;
  });
  await Promise.all(short);
  assert.equal(chatEnded, false);
  const interrupted = await long;
  await complete(server, filler(7, 50), { n: 2 });
  await complete(server, filler(8, 50), { n: 2 });
  const undisturbed = await chat(server, filler(6, LONG), scored);
  assert.ok(undisturbed.cached_tokens < 64);
  assert.ok(Math.abs(score(interrupted) - score(undisturbed)) < 0.02);
});
