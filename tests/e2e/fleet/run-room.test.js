// A training run beside a model that has grown.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tinyModel } from '../../support/server.js';
import { codeBase, succeed } from '../../support/tuning.js';
import { assertOk, complete, during, eventsOf, MiB, modelOf, serveReady, untilModel } from './helpers.js';

test('a grown model shrinks for a run instead of leaving, and grows back afterwards', async (t) => {
  const tiny = tinyModel('tiny', '--fim', '--layers', '4', '--width', '256', '--context', '2048');
  const order = { row_tokens: 2048, rank: 256, checkpointing: false, steps: 1_000_000, eval_lines: 2 };
  const { data, bytes } = await during({ models: [tiny] }, async (server) => {
    await succeed(server, 'source', 'add', codeBase('shop', 12), '--wait');
    const model = await assertOk(server.admin('POST', '/plan', { source: tiny }));
    const run = await assertOk(server.admin('POST', '/run-plan', order));
    return { data: server.data, bytes: model.needed_bytes + run.planned_bytes };
  });
  const env = { KENNEL_STEP_UP_AFTER: '100ms' };
  const server = await serveReady(t, { data, models: [tiny], env, args: ['--memory', `${bytes + 2 * MiB}`] });
  const grown = await modelOf(server, 'tiny');

  await assertOk(server.admin('POST', '/runs', order));
  const shrunk = await untilModel(server, 'tiny', ({ warm_people: people }) => people && people < grown.warm_people);
  assert.equal(shrunk.degraded, false);
  await assertOk(complete(server));
  await succeed(server, 'finetune', 'stop');
  await untilModel(server, 'tiny', ({ warm_people: people }) => people === grown.warm_people);
  assert.deepEqual([(await eventsOf(server, 'shrunk')).length, await eventsOf(server, 'evicted')], [1, []]);
});
