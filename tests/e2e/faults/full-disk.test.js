import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { build, root, run } from '../../support/server.js';
import { skip } from '../install/confine.js';

test('a full disk loses nothing that was acknowledged, and serving outlasts crashes', { skip }, async () => {
  const story = [process.execPath, path.join(root, 'tests/faults/full-disk.js')];
  const env = { KENNEL_BUILD: build };
  const { code, stderr } = await run('unshare', ['--user', '--map-root-user', '--mount', ...story], { env });
  assert.equal(code, 0, stderr);
});
