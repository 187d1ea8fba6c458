// Real workers in network namespaces of their own, on a network that breaks.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { namespacesAreAllowed, runInNamespace } from '../../support/namespaces.js';
import { root, tinyModel } from '../../support/server.js';

const skip = !namespacesAreAllowed() && 'network namespaces with a bridge are not allowed here';

test('with a host cut off and another killed, each request gets one answer or one clear error', { skip }, async () => {
  const script = path.join(root, 'tests/support/three-hosts.js');
  const { code, stdout, stderr } = await runInNamespace(script, tinyModel(), '2s');
  assert.equal(code, 0, stderr);
  const { sent, answered, errors, wrong, byServer, textBytes } = JSON.parse(stdout);
  assert.ok(textBytes > 0);
  assert.deepEqual(wrong, []);
  assert.deepEqual(byServer, { answered, failed: sent - answered, cancelled: 0 });
  for (const said of Object.keys(errors)) assert.match(said, /^(worker_lost|model_not_ready): .*tiny/);
});
