// What the images rely on, with no container engine. A lost GPU is in fleet/gpus.test.js.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { bin, build, root, run, Server, tempDir, tinyModel, until } from '../../support/server.js';
import { container, skip } from './confine.js';

test('Docker: privileges. An earlier volume is served by an unprivileged, read-only PID 1', { skip }, async (t) => {
  const earlier = await Server.start();
  const { data } = earlier;
  const key = (await earlier.cli('key', 'add', 'laptop')).stdout.trim();
  await earlier.stop();

  const env = { container: 'oci', KENNEL_DATA: data };
  const server = await Server.start({ data, env, wrapper: container(data), models: [tinyModel()] });
  t.after(() => server.process.kill('SIGKILL'));
  await server.untilReady();
  const init = Number(fs.readFileSync(`/proc/${server.process.pid}/task/${server.process.pid}/children`, 'utf8'));
  assert.match(fs.readFileSync(`/proc/${init}/status`, 'utf8'), /^NSpid:.*\t1$[^]*^CapEff:\t0+$/m);
  assert.equal((await server.post('/v1/completions', { prompt: 'a', max_tokens: 1 }, { key })).status, 200);
  await until('the banner', () => /Admin UI.*http[^]*docker exec CONTAINER kennel key add/.test(server.output));

  const health = async () => (await run(path.join(root, 'deploy/docker/health'), [], { env })).code;
  assert.equal(await health(), 0);
  process.kill(init, 'SIGTERM');
  assert.deepEqual(await server.exited, [0, null]);
  assert.equal(await health(), 1);
});

test('Docker: privileges. An unwritable volume is named, with the user', { skip }, async () => {
  const data = tempDir();
  fs.chmodSync(data, 0o555);
  const [program, ...args] = container(data);
  const { code, stderr } = await run(program, [...args, bin('kennel'), 'serve', '--data', data]);
  assert.equal(code, 78);
  assert.ok(stderr.includes(`${data} as user 1000`), stderr);
});

test('Docker: portability. The CUDA image takes the CPU engine, and says so, until there is a driver', async (t) => {
  const trees = tempDir(), driver = tempDir();
  const at = (name) => {
    fs.mkdirSync(path.dirname(path.join(trees, name)), { recursive: true });
    return path.join(trees, name);
  };
  fs.copyFileSync(path.join(root, 'deploy/docker/kennel'), at('bin/kennel'));
  fs.symlinkSync(build, at('cpu'));
  fs.writeFileSync(at('cuda/bin/kennel'), '#!/bin/sh\necho "cuda $*"\n', { mode: 0o755 });
  const empty = ['-shared', '-Wl,--no-as-needed', '-x', 'c', '/dev/null'];
  const library = (file, ...flags) => run('cc', [...empty, '-o', file, ...flags]);
  await library(`${driver}/libtest-driver.so`);
  await library(at('cuda/lib/kennel/engine/lib/libllama.so'), `-L${driver}`, '-ltest-driver');

  const withDriver = await run(at('bin/kennel'), ['serve'], { env: { LD_LIBRARY_PATH: driver } });
  assert.deepEqual([withDriver.stdout, withDriver.stderr], ['cuda serve\n', '']);

  const wrapper = ['sh', '-c', 'shift; exec "$0" "$@"', at('bin/kennel')];
  const server = await Server.ready({ wrapper, models: [tinyModel()] });
  t.after(() => server.stop());
  assert.match(server.output, /^Kennel is running on the CPU/);
  assert.equal((await server.post('/v1/completions', { prompt: 'a', max_tokens: 1 })).status, 200);
  assert.equal((await server.call('/admin/')).status, 200);
});
