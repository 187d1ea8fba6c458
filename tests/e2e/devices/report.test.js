import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { fakeGpu, fakeGpus } from '../../support/fake-gpus.js';
import { bin, readJson, run, tempDir } from '../../support/server.js';

const MIB = 2 ** 20;

async function report(env) {
  const { code, stdout, stderr } = await run(bin('kennel-devices'), [], { env });
  assert.equal(code, 0, stderr);
  const { devices: [cpu, ...gpus], ...rest } = JSON.parse(stdout);
  assert.ok(cpu.cores >= 1 && cpu.free_bytes > 0 && cpu.free_bytes <= cpu.total_bytes);
  return { ...rest, cpu, gpus, ids: gpus.filter((gpu) => gpu.nvidia).map((gpu) => gpu.id) };
}

test('the engine loads, and a software Vulkan device is not offered unasked', async () => {
  const { engine_version: version, gpus } = await report();
  assert.match(version, /^\d+\.\d+/);
  assert.deepEqual(gpus.filter((gpu) => gpu.software), []);
});

test('NVML gives identity, memory, processes and sensors', async () => {
  const processes = [{ pid: 42, used_mib: 4000 }];
  const busy = fakeGpu('a', 24000, { name: 'RTX', utilization: 93, temperature: 71, processes });
  const { env } = fakeGpus([busy, fakeGpu('b', 8000)]);
  const { gpus: [first, second], driver_version: driver, gpu_error: error } = await report(env);
  assert.deepEqual([driver, error], ['575.57.08', '']);
  assert.deepEqual([first.id, first.name, first.backend], ['GPU-a', 'RTX', 'CUDA']);
  assert.deepEqual([first.total_bytes, first.free_bytes], [24000 * MIB, 20000 * MIB]);
  assert.deepEqual([first.utilization_percent, first.temperature_c], [93, 71]);
  assert.deepEqual(first.processes, [{ pid: 42, used_bytes: 4000 * MIB }]);
  assert.deepEqual([second.index, second.utilization_percent, second.temperature_c], [1, null, null]);
});

test('CUDA_VISIBLE_DEVICES narrows the report, by index or by the start of a UUID', async () => {
  const { env } = fakeGpus(['aa11', 'bb22', 'cc33'].map((name) => fakeGpu(name, 8000)));
  assert.deepEqual((await report({ ...env, CUDA_VISIBLE_DEVICES: '0,GPU-cc' })).ids, ['GPU-aa11', 'GPU-cc33']);
  assert.deepEqual((await report({ ...env, CUDA_VISIBLE_DEVICES: '' })).ids, []);
});

test('a lost GPU is named, and the others keep their indices', async () => {
  const { env } = fakeGpus([fakeGpu('a', 8000, { lost: true }), fakeGpu('b', 8000)]);
  const { gpus, gpu_error: error } = await report(env);
  assert.deepEqual([gpus[0].id, gpus[0].index], ['GPU-b', 1]);
  assert.match(error, /GPU 0 does not answer: GPU is lost; .*reboot/);
});

test('a GPU that a cgroup keeps for others is no fault, unless none is left', async () => {
  const theirs = fakeGpu('a', 8000, { forbidden: true });
  const shared = await report(fakeGpus([theirs, fakeGpu('b', 8000)]).env);
  assert.deepEqual([shared.ids, shared.gpu_error], [['GPU-b'], '']);
  assert.match((await report(fakeGpus([theirs]).env)).gpu_error, /let this user open/);
});

test('a GPU with unified memory has the host\'s, and one that is cut by MIG says so', async () => {
  const { env } = fakeGpus([fakeGpu('a', 0, { unified: true }), fakeGpu('b', 8000, { mig: true })]);
  const { cpu, gpus: [unified], ids, gpu_error: error } = await report(env);
  assert.deepEqual([ids, unified.integrated, unified.total_bytes], [['GPU-a'], true, cpu.total_bytes]);
  assert.match(error, /GPU 1 does not answer.*MIG/);
});

for (const [fault, reason, timeout] of [
  ['crash', /NVIDIA driver crashed/],
  ['hang', /NVIDIA driver did not answer within 500 ms/, '500ms'],
  ['mismatch', /version mismatch; .*reboot/],
]) {
  test(`a driver's ${fault} costs only its GPUs`, async () => {
    const { env } = fakeGpus([fakeGpu('a', 8000)], { fault });
    const { ids, gpu_error: error } = await report({ ...env, KENNEL_DRIVER_TIMEOUT: timeout ?? '60s' });
    assert.deepEqual(ids, []);
    assert.match(error, reason);
  });
}

test('a GPU that the engine cannot drive is listed with the remedy', async () => {
  const { gpus, gpu_error: error } = await report(fakeGpus([fakeGpu('a', 8000)], { cuda: false }).env);
  assert.equal(gpus[0].backend, '');
  assert.match(error, /cannot drive GPU 0 .*KENNEL_ENGINE=cuda/);
});

test('a periodic run follows memory without starting the engine again, and logs a fault once', async () => {
  const data = tempDir();
  const machine = fakeGpus([fakeGpu('a', 8000)]);
  const publish = async () => {
    const { stderr } = await run(bin('kennel-devices'), ['--data', data], { env: machine.env });
    return { stderr, ...readJson(path.join(data, 'run/devices.json')) };
  };
  const first = await publish();
  machine.set([fakeGpu('a', 8000, { processes: [{ pid: 1, used_mib: 3000 }] })]);
  const second = await publish();
  assert.deepEqual([second.devices[1].free_bytes, second.devices[1].backend], [5000 * MIB, 'CUDA']);
  assert.equal(second.engine_time_ms, first.engine_time_ms);

  machine.set([fakeGpu('a', 8000)], { fault: 'unknown' });
  assert.match((await publish()).stderr, /needs a restart/);
  assert.equal((await publish()).stderr, '');
});
