// Loading, failing to load, and stopping.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { complete, countRequests, cpuTicks, filler, serve, workerJobs, workerPid } from '../../support/inference.js';
import { bin, readJson, run, sanitized, Server, tempDir, tinyModel, until } from '../../support/server.js';

/** Runs the worker by itself on a model whose card was written before `damage` was done to its file. */
async function loadAlone({ damage, settings = {}, prelude = ':' }) {
  const data = tempDir(), file = tinyModel();
  const pulled = await run(bin('kennel-models'), ['--data', data, 'pull', file, '--name', 'tiny']);
  assert.equal(pulled.code, 0, pulled.stderr);
  damage?.(file);
  const args = ['--data', data, '--model', 'tiny', '--job', 'tiny', '--settings', JSON.stringify(settings)];
  const { code, stderr } = await run('/bin/sh', ['-c', `${prelude}; exec "$0" "$@"`, bin('kennel-infer'), ...args]);
  assert.equal(code, 78, stderr);
  return stderr.trim().split('\n').at(-1);
}

function giveUnknownTensorType(file) {
  const bytes = fs.readFileSync(file), name = 'token_embd.weight';
  // A tensor's entry is its name, its number of dimensions, two sizes and then its type.
  bytes.writeUInt32LE(200, bytes.indexOf(name) + name.length + 4 + 2 * 8);
  fs.writeFileSync(file, bytes);
}

const cutShort = (file) => fs.truncateSync(file, fs.statSync(file).size - 5000);
const makeWebPage = (file) => fs.writeFileSync(file, '<html>'.repeat(99));
const onMissingGpu = { gpus: ['GPU-1234'], split: [1], gpu_layers: 3 };

const failures = {
  'an unsupported tensor type': [{ damage: giveUnknownTensorType }, /holds a tensor type.*another quantization/],
  'a truncated file': [{ damage: cutShort }, /tiny\.gguf is truncated.*again/],
  'a file that is gone': [{ damage: fs.rmSync }, /tiny\.gguf cannot be opened/],
  'another kind of file': [{ damage: makeWebPage }, /tiny\.gguf is not a GGUF/],
  'a missing GPU': [{ settings: onMissingGpu }, /GPU-1234 is missing.*kennel doctor/],
};
for (const [name, [setup, expected]] of Object.entries(failures)) {
  test(`Fit, wrong diagnosis: ${name} has its own cause and remedy, and no memory advice`, async () => {
    const lastLine = await loadAlone(setup);
    assert.match(lastLine, expected);
    assert.doesNotMatch(lastLine, /memory/i);
  });
}

const skip = sanitized && 'ASan cannot run under RLIMIT_AS';
const tooLarge = {
  'KV cache': { cache_tokens: 8000000 },
  'compute buffer': { context: 65536, micro_batch: 32768 },
  'host cache': { host_cache_bytes: 2 ** 32 },
};
for (const [name, settings] of Object.entries(tooLarge)) {
  test(`a ${name} past the address space is out of memory`, { skip }, async () => {
    const lastLine = await loadAlone({ settings, prelude: 'ulimit -v 1500000' });
    assert.match(lastLine, /^out of memory: the host could not give [\d.]+ [MG]iB/);
  });
}

test('a failure to load reaches the status with its remedy', async (t) => {
  const server = await Server.start({ models: [tinyModel()], jobs: workerJobs(onMissingGpu) });
  t.after(() => server.stop());
  const model = await server.untilStatus('the failure', ({ models }) => models.find(({ phase }) => phase === 'failed'));
  assert.match(model.cause, /GPU-1234 is missing/);
  assert.match(model.remedy, /kennel doctor/);
});

test('the worker drops its requests and keeps its model and cache when the web process restarts', async (t) => {
  const server = await serve(t, tinyModel('tiny', '--context', '65536'), { context: 65536 });
  const pid = await workerPid(server);
  const endless = server.post('/v1/completions', { prompt: 'one', max_tokens: 65000 }).catch(() => 'cut off');
  await until('the request to run', () => countRequests(server, 'running'));
  const before = await complete(server, filler(1, 200));

  const web = server.address.pid;
  process.kill(web, 'SIGKILL');
  assert.equal(await endless, 'cut off');
  await until('a new web process', () => server.address && server.address.pid !== web);
  await server.untilReady();
  await until('the worker to rest', async () => {
    const ticks = cpuTicks(pid);
    return await sleep(200, ticks) === cpuTicks(pid);
  }, 10_000);
  const again = await complete(server, filler(1, 200));
  assert.deepEqual([await workerPid(server), again.cached_tokens, again.text], [pid, 199, before.text]);
});

test('SIGTERM ends a busy worker cleanly', async (t) => {
  const server = await serve(t, tinyModel('tiny', '--context', '65536'), { context: 65536 });
  const stream = await server.fetch('/v1/completions', { body: { prompt: 'one', max_tokens: 65000, stream: true } });
  const pid = await workerPid(server);
  process.kill(pid, 'SIGTERM');
  const job = path.join(server.data, 'run/jobs/kennel-infer-tiny.json');
  const exit = await until('the exit', () => readJson(job).last_exit);
  assert.deepEqual([exit.pid, exit.code], [pid, 0]);
  await stream.body.cancel();
});
