// A run's memory, beside that of the models.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { bin, sanitized, Server, tinyModel, until } from '../../support/server.js';
import { codeBase, reach, startRun, succeed } from '../../support/tuning.js';
import { noCgroup, withMemoryLimit } from '../fleet/cgroup.js';

const MIB = 2 ** 20;
const model = tinyModel('tiny', '--fim');

async function serve(context, options) {
  const server = await Server.ready({ models: [model], ...options });
  context.after(() => server.stop());
  await succeed(server, 'source', 'add', codeBase('shop', 12), '--wait');
  return server;
}

const complete = (server) => server.post('/v1/completions', { prompt: 'def', max_tokens: 1 });

test('Finetune: OOM: a run above the budget is refused up front, with settings that fit', async (context) => {
  const server = await serve(context, { args: ['--memory', '400M'] });
  const order = { row_tokens: 2048, rank: 256, checkpointing: false, steps: 1, eval_lines: 2 };
  const { status, body } = await server.admin('POST', '/runs', order);
  assert.deepEqual([status >= 400, body.error.code], [true, 'out_of_memory']);
  assert.match(body.error.message, /needs .* can have 400 MiB; these settings fit, .*: --rank \d+ --row-tokens/);
  assert.deepEqual((await server.status()).runs, []);
  const { fitting_settings: fitting } = (await server.admin('POST', '/run-plan', order)).body;
  const run = await startRun(server, { ...fitting, minutes: null, eval_lines: 2 });
  assert.ok(run.planned_bytes <= 400 * MIB);
});

test('a run unloads an idle model only where both cannot fit, and counts in the budget', async (context) => {
  const roomy = await serve(context);
  const { planned_bytes: runBytes } = await startRun(roomy, { name: 'long', steps: 1_000_000 });
  await reach(roomy, 'runs', 'long', 'training');
  const { models: [served], devices: [cpu] } = await roomy.status();
  assert.equal(served.phase, 'serving');
  assert.ok(cpu.available_bytes <= cpu.total_bytes - cpu.other_bytes - served.planned_bytes - runBytes);
  await succeed(roomy, 'finetune', 'stop');

  const tight = await serve(context, { args: ['--memory', `${Math.max(runBytes, served.planned_bytes) + MIB}`] });
  await startRun(tight, { name: 'short', steps: 2, eval_lines: 2 });
  await reach(tight, 'runs', 'short', 'done');
  assert.ok((await tight.status()).events.some((event) => /tiny is unloaded, since the run short/.test(event.message)));
  assert.equal((await complete(tight)).status, 200);
});

const skip = sanitized && 'ASan cannot run under RLIMIT_AS';
test('Finetune: OOM: running out fails clearly, serving goes on, and the run resumes', { skip }, async (context) => {
  const limited = ['prlimit', `--as=${150 * MIB}`, bin('kennel-finetune')];
  const finetune = { unfinished: true, policy: 'single_shot', command_line: limited };
  const server = await serve(context, { jobs: { finetune } });
  await startRun(server, { name: 'greedy', row_tokens: 2048, rank: 256, steps: 1, eval_lines: 2 });
  const { error } = await reach(server, 'runs', 'greedy', 'failed');
  assert.equal(error.code, 'out_of_memory', error.cause);
  assert.ok(error.remedy);
  assert.equal((await complete(server)).status, 200);
  fs.rmSync(path.join(server.data, 'jobs.d/finetune.cfg'));
  assert.match(await succeed(server, 'finetune', 'resume', '--wait'), /Verdict: /);
});

test('Finetune: OOM: mid-run, the kernel takes the trainer and not the model', { skip: noCgroup }, async () => {
  await withMemoryLimit(600 * MIB, async (wrapper) => {
    const server = await Server.ready({ models: [model], wrapper });
    let hog;
    try {
      await succeed(server, 'source', 'add', codeBase('shop', 12), '--wait');
      await startRun(server, { name: 'long', steps: 1_000_000 });
      await reach(server, 'runs', 'long', (run) => run.step > 40);
      const { models: [{ pid }], jobs } = await server.status();
      const trainer = jobs.find((job) => job.name === 'kennel-finetune-long').pid;
      // Far larger than the trainer, so the kernel would choose it if the trainer did not volunteer.
      const grow = `for (const held = []; /\\) [RSD]/.test(fs.readFileSync('/proc/${trainer}/stat')); )
        held.push(Buffer.alloc(${MIB}, 1));`;
      hog = spawn(wrapper[0], [...wrapper.slice(1), process.execPath, '-e', grow], { stdio: 'ignore' });
      const { error } = await reach(server, 'runs', 'long', 'failed');
      assert.equal(error.code, 'out_of_memory', error.cause);
      assert.match(error.remedy, /free some memory/);
      assert.equal((await complete(server)).status, 200);
      assert.equal((await server.status()).models[0].pid, pid);

      await until('the memory to return', () => hog.exitCode !== null || hog.signalCode);
      await succeed(server, 'finetune', 'resume');
      await reach(server, 'runs', 'long', 'training');
    } finally {
      hog?.kill('SIGKILL');
      await server.stop();
    }
  });
});
