import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { test } from 'node:test';
import { fakeGpu, fakeGpus } from '../../support/fake-gpus.js';
import { Server, bin, run, tempDir } from '../../support/server.js';

async function listen(t, status, body) {
  const server = http.createServer((request, reply) => reply.writeHead(status).end(JSON.stringify(body)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return server.address().port;
}

async function doctor({ args = [], env, data = tempDir(), program = bin('kennel') } = {}) {
  const { code, stdout } = await run(program, ['doctor', '--json', '--data', data, '--port', '0', ...args], { env });
  const { ok, checks } = JSON.parse(stdout);
  assert.equal(code, ok ? 0 : 1);
  for (const check of checks) assert.equal(Boolean(check.remedy), check.verdict !== 'ok', check.name);
  return { ok, ...Object.fromEntries(checks.map((check) => [check.name, check])) };
}

function assertFinding(check, verdict, pattern) {
  assert.match(`${check.verdict}: ${check.finding} ${check.remedy}`, pattern);
  assert.equal(check.verdict, verdict, check.finding);
}

test('every check is printed, an absent hub is only a warning, and nothing is written', async () => {
  const data = path.join(tempDir(), 'not yet');
  const { code, stdout } = await run(bin('kennel'), ['doctor', '--data', data, '--port', '0']);
  assert.equal(code, 0, stdout);
  const names = [...stdout.matchAll(/^(?:ok|warning) +(\w+)/gm)].map((match) => match[1]);
  assert.deepEqual(names, ['driver', 'engine', 'CPU', 'memory', 'disk', 'port', 'permissions', 'hub']);
  assert.match(stdout, /warning +hub .*hub\.invalid.*\n.*--model FILE/);
  assert.equal(fs.existsSync(data), false);
});

test('a hub that answers is told from one that refuses', async (t) => {
  const listing = [{ type: 'file', path: 'model-q8_0.gguf', size: 1 }];
  const at = (port) => ({ env: { HF_ENDPOINT: `http://127.0.0.1:${port}` } });
  assertFinding((await doctor(at(await listen(t, 200, listing)))).hub, 'ok', /offers ggml-org/);
  assertFinding((await doctor(at(await listen(t, 403, {})))).hub, 'warning', /403.*stand-in/);
});

test('a port that another program has fails, and one that Kennel has does not', async (t) => {
  const port = await listen(t, 200, {});
  assertFinding((await doctor({ args: ['--port', `${port}`] })).port, 'failed', /in use.*--port/);
  const server = await Server.start();
  t.after(() => server.stop());
  const found = await doctor({ data: server.data, args: ['--port', new URL(server.url).port] });
  assertFinding(found.port, 'ok', /Kennel is running/);
  assertFinding(found.permissions, 'ok', /can write/);
});

test('a broken driver and too little memory are warnings, and a working GPU is named', async () => {
  const machine = fakeGpus([fakeGpu('a', 8000)]);
  assertFinding((await doctor(machine)).driver, 'ok', /NVIDIA 575.*GPU-a.*CUDA/);
  machine.set([], { fault: 'mismatch' });
  const found = await doctor({ env: machine.env, args: ['--memory', '100M'] });
  assertFinding(found.driver, 'warning', /mismatch.*reboot/);
  assertFinding(found.memory, 'warning', /100 MiB .*--memory/);
});

test('a missing engine fails, and the CPU is still checked', async () => {
  const folder = path.join(tempDir(), 'bin');
  fs.mkdirSync(folder);
  for (const name of ['kennel', 'kennel-devices']) fs.copyFileSync(bin(name), path.join(folder, name));
  const found = await doctor({ program: path.join(folder, 'kennel') });
  assertFinding(found.engine, 'failed', /libllama\.so.*make/);
  assert.notEqual(found.CPU.verdict, 'failed');
});

test('a readable secret is a warning, and a data directory that is a file fails', async () => {
  const data = tempDir();
  const token = path.join(data, 'admin.token');
  fs.writeFileSync(token, 'secret');
  fs.chmodSync(token, 0o644);
  assertFinding((await doctor({ data })).permissions, 'warning', /admin\.token.*chmod 600/);
  assertFinding((await doctor({ data: token })).permissions, 'failed', /not a folder/);
});
