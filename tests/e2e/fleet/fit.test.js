// Whether a model fits: planned before it loads, and judged when the plan proves wrong.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { sanitized, tinyModel, until } from '../../support/server.js';
import {
  add, assertError, assertOk, chat, complete, during, eventsOf, memoryOf, MiB, modelOf, press, serve, serveReady,
  untilModel, untilPhase,
} from './helpers.js';

const tiny = tinyModel();
const long = tinyModel('long', '--layers', '6', '--width', '256', '--context', '1048576');
const plan = (server, body) => assertOk(server.admin('POST', '/plan', body));
const runOut = (child) => {
  child.status({ phase: 'out of memory', cause: 'the cache did not fit', wanted_bytes: 64 * MiB });
  child.exit(78, 'out of memory: the cache did not fit');
};

test('Fit: the largest context that is offered answers when full, and a larger one is refused unloaded', async (t) => {
  const least = await during({ args: ['--memory', '1M'] }, (server) => plan(server, { source: long, context: 512 }));
  const server = await serve(t, { args: ['--memory', `${least.needed_bytes}`] });
  const { largest_context: context } = await plan(server, { source: long });
  assert.equal(context, 512);
  const tooLong = server.admin('POST', '/models', { source: long, context: context + 128 });
  await assertError(tooLong, 503, /needs \d+ MiB.* \d+ MiB.*largest that fits/);

  await add(server, long, { context });
  const model = await untilPhase(server, 'long', 'serving');
  const prompts = ['a', 'b', 'c'].map((letter) => letter.toUpperCase().repeat(context - 8));
  await Promise.all(prompts.map((prompt) => assertOk(complete(server, 'long', { prompt, exact: true }))));
  assert.equal((await modelOf(server, 'long')).pid, model.pid);
  if (!sanitized) assert.ok(memoryOf(model.pid, 'VmHWM') <= model.planned_bytes);
});

test('Fit: at 2k and 32k the plan is within 15% of real use, and two models in 80% of memory stay', async (t) => {
  const contexts = [2048, 32768];
  const planBoth = (server) => Promise.all(contexts.map((context) => plan(server, { source: long, context })));
  const [small, large] = await during({}, planBoth);
  const memory = Math.round((small.needed_bytes + large.needed_bytes) / 0.8);
  const server = await serve(t, { args: ['--memory', `${memory}`] });
  for (const context of contexts) await add(server, long, { name: `c${context}`, context });
  await server.untilReady();
  for (const { phase, degraded, planned_bytes: planned, used_bytes: used } of (await server.status()).models) {
    assert.deepEqual([phase, degraded], ['serving', false]);
    if (!sanitized) assert.ok(used <= planned && planned <= 1.15 * used, `${planned} planned, ${used} used`);
  }
});

test('Fit: an unsupported tensor type gets no memory advice; a failed allocation does, and it works', async (t) => {
  const worker = await scriptedWorker();
  const startServing = worker.load;
  worker.load = (child) => {
    const cause = 'tensor type 99 is not supported';
    child.status({ phase: 'failed', code: 'model_invalid', cause, remedy: 'use another file' });
    child.exit(78, cause);
  };
  const server = await serve(t, { models: [tiny], jobs: worker.jobs });
  const wrongType = await untilPhase(server, 'tiny', 'failed');
  assert.match(wrongType.error, /tensor type 99.*use another file/);
  assert.doesNotMatch(wrongType.error, /memory/);
  assert.equal(worker.children.length, 1);

  worker.load = (child) => (child.settings.micro_batch > 64 ? runOut : startServing)(child);
  await press(server, wrongType.action);
  await assertOk(chat(server));
  const [{ details }] = await eventsOf(server, 'out_of_memory');
  assert.equal(details.wanted_bytes, 64 * MiB);
  assert.match(details.remedy, /memory/);
  assert.match(details.done, /micro-batch of 64/);
});

test('a request in flight is retried a step lower, and the step back up is tried ever more rarely', async (t) => {
  const worker = await scriptedWorker(({ attempt, child, say }) => attempt === 1 ? runOut(child) : say('again'));
  const server = await serveReady(t, { models: [tiny], jobs: worker.jobs, env: { KENNEL_STEP_UP_AFTER: '50ms' } });
  const [{ settings: full }] = worker.children;
  const startServing = worker.load;
  const tries = [];
  worker.load = (child) => {
    const isFull = JSON.stringify(child.settings) === JSON.stringify(full);
    if (isFull) tries.push(child);
    (isFull && tries.length < 2 ? runOut : startServing)(child);
  };
  assert.equal((await assertOk(chat(server))).choices[0].message.content, 'again');

  await until('two tries', () => tries.length === 2);
  await untilModel(server, 'tiny', (model) => model.phase === 'serving' && !model.degraded);
  assert.deepEqual(worker.children[3].settings, worker.children[1].settings, 'a failed try returns to what served');
  const [[secondTry], [secondFailure]] = [await eventsOf(server, 'step_up'), await eventsOf(server, 'out_of_memory')];
  assert.ok(secondTry.time_ms - secondFailure.time_ms >= 4 * 6 * 50 - 10);
});
