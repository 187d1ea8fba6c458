// The test runs itself again in a network namespace that has only loopback.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { MockHub } from '../../support/hub-mock.js';
import { build, run, sanitized, tinyModel } from '../../support/server.js';
import { codeBase, reach, startRun, succeed } from '../../support/tuning.js';
import { assertOk, chat, complete, during } from './helpers.js';

const isolate = ['--map-root-user', '--net', 'sh', '-c', 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', 'sh'];

function counter(protocol, name) {
  const lines = fs.readFileSync('/proc/net/snmp', 'utf8').split('\n');
  const [names, values] = lines.filter((line) => line.startsWith(`${protocol}:`)).map((line) => line.split(' '));
  return Number(values[names.indexOf(name)]);
}

async function serveOffline() {
  const hub = await MockHub.start();
  await during({ models: [tinyModel()], defaults: true, env: { HF_ENDPOINT: hub.url } }, async (server) => {
    await assertOk(complete(server));
    await assertOk(chat(server));
    await assertOk(server.admin('GET', '/catalogue'));
    await assertOk(server.call('/admin/'));
    await succeed(server, 'source', 'add', codeBase('shop', 12), '--wait');
    await startRun(server, { name: 'offline', steps: 2, eval_lines: 2 });
    await reach(server, 'runs', 'offline', 'done');
  });
  assert.deepEqual(hub.requests, []);
  assert.deepEqual([counter('Ip', 'OutNoRoutes'), counter('Udp', 'OutDatagrams')], [0, 0]);
}

if (process.argv.includes('--inside')) {
  await serveOffline();
} else {
  const skip = spawnSync('unshare', [...isolate, 'true']).status !== 0 && 'cannot create a network namespace here';
  test('Air gap: one local GGUF serves and is fine-tuned with no outbound attempt', { skip }, async () => {
    const env = { KENNEL_BUILD: build, KENNEL_SANITIZE: sanitized ? '1' : '' };
    const again = [process.execPath, fileURLToPath(import.meta.url), '--inside'];
    const { code, stderr } = await run('unshare', [...isolate, ...again], { env });
    assert.equal(code, 0, stderr);
  });
}
