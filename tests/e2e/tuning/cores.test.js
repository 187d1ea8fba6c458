// A run and a model on the same cores.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cpuTicks, naps, workerJobs, workerPid } from '../../support/inference.js';
import { Server, tinyModel, until } from '../../support/server.js';
import { codeBase, reach, startRun, succeed } from '../../support/tuning.js';

test('a run gives way to a completion, and keeps a minimum share', async (t) => {
  const models = [tinyModel('tiny', '--fim', '--context', '65536')];
  const server = await Server.ready({ models, jobs: workerJobs({ context: 65536 }) });
  t.after(() => server.stop());
  await succeed(server, 'source', 'add', codeBase('shop', 12), '--wait');
  await startRun(server, { name: 'long', steps: 1_000_000 });
  await reach(server, 'runs', 'long', (run) => run.step > 0);
  const trainer = (await server.status()).jobs.find((job) => job.name === 'kennel-finetune-long').pid;
  async function napsPerStep() {
    const { step: first } = await reach(server, 'runs', 'long', 'training');
    const before = naps(trainer);
    const { step: last } = await reach(server, 'runs', 'long', (run) => run.step >= first + 5);
    return (naps(trainer) - before) / (last - first);
  }
  const alone = await napsPerStep();

  const typist = await workerPid(server, 'tiny');
  const ticks = cpuTicks(typist);
  const stream = await server.fetch('/v1/completions', { body: { prompt: 'one', max_tokens: 65000, stream: true } });
  await until('the completion to run', () => cpuTicks(typist) > ticks + 2);
  process.kill(typist, 'SIGSTOP');
  const beside = await napsPerStep();
  process.kill(typist, 'SIGKILL');
  await stream.text();
  assert.ok(beside > 3 * Math.max(alone, 1), `naps a step: ${alone} and ${beside}`);
});
