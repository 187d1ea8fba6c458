// Real workers in network namespaces of their own, on a network that breaks.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { build, root, run, tinyModel } from '../../support/server.js';

const UNSHARE = ['--user', '--map-root-user', '--net'];
const probe = await run('unshare', [...UNSHARE, 'sh', '-c', 'ip link add type bridge && ip link add type veth']);
const skip = probe.code !== 0 && 'network namespaces with a bridge are not allowed here';

test('with a host cut off and another killed, each request gets one answer or one clear error', { skip }, async () => {
  const script = [process.execPath, path.join(root, 'tests/support/three-hosts.js'), tinyModel(), '2s'];
  const { code, stdout, stderr } = await run('unshare', [...UNSHARE, ...script], { env: { KENNEL_BUILD: build } });
  assert.equal(code, 0, stderr);
  const { sent, answered, errors, wrong, byServer, textBytes } = JSON.parse(stdout);
  assert.ok(textBytes > 0);
  assert.deepEqual(wrong, []);
  assert.deepEqual(byServer, { answered, failed: sent - answered, cancelled: 0 });
  for (const said of Object.keys(errors)) assert.match(said, /^(worker_lost|model_not_ready): .*tiny/);
});
