// Two workers on the same cores.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chat, cpuTicks, naps, workerJobs, workerPid } from '../../support/inference.js';
import { Server, tinyModel, until } from '../../support/server.js';

test('a chat gives way to another worker\'s completion, keeps a minimum share, and outlives that worker', async (t) => {
  const models = ['typist', 'talker'].map((name) => tinyModel(name, '--context', '65536'));
  const server = await Server.ready({ models, jobs: workerJobs({ context: 65536 }) });
  t.after(() => server.stop());
  const [typist, talker] = [await workerPid(server, 'typist'), await workerPid(server, 'talker')];
  async function napsDuringChat() {
    const before = naps(talker);
    await chat(server, 'hello', { model: 'talker', max_tokens: 400 });
    return naps(talker) - before;
  }
  const alone = await napsDuringChat();

  const ticks = cpuTicks(typist);
  const body = { model: 'typist', prompt: 'one', max_tokens: 65000, stream: true };
  const stream = await server.fetch('/v1/completions', { body });
  await until('the completion to run', () => cpuTicks(typist) > ticks + 2);
  process.kill(typist, 'SIGSTOP');
  const beside = await napsDuringChat();
  process.kill(typist, 'SIGKILL');
  await stream.text();
  const afterwards = await napsDuringChat();
  assert.ok(beside > 3 * Math.max(alone, afterwards), `naps: ${alone}, ${beside} and ${afterwards}`);
});
