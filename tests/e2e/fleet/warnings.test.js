// An engine that cannot use the hardware is said at start-up, and stays in the status.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { fakeGpu, fakeGpus } from '../../support/fake-gpus.js';
import { tinyModel } from '../../support/server.js';
import { assertOk, serve, serveReady } from './helpers.js';

test('a card that the engine cannot drive is told before any model serves', async (t) => {
  const { env } = fakeGpus([fakeGpu('a', 8000)], { cuda: false });
  const server = await serveReady(t, { models: [tinyModel()], env });
  assert.match(server.output, /cannot drive GPU 0[^]*tiny is serving/);
  assert.match((await server.cli('status')).stdout, /Warning: the engine cannot drive GPU 0.*KENNEL_ENGINE=cuda/);
});

test('CPU kernels that are off under another ggml are a warning', async (t) => {
  const server = await serve(t, {});
  const { devices: [cpu], warnings } = await server.untilStatus('a report',
    (status) => status.devices.length > 0 && status);
  assert.deepEqual(warnings, []);
  // The next report reuses what the last one found out about the engine.
  const file = path.join(server.data, 'run/devices.json');
  fs.writeFileSync(file, JSON.stringify({ ...JSON.parse(fs.readFileSync(file, 'utf8')), engine_version: '0.0.1' }));
  await assertOk(server.admin('POST', '/jobs/devices/restart'));
  if (!cpu.features.includes('AVX2')) return t.skip('this CPU has no kernels to lose');
  await server.untilStatus('the warning', (status) => status.warnings.some(({ message }) => /kernels are off.*0\.0\.1/.test(message)));
});
