// A database's version counts the files that it has run, so their order must never be in doubt.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { root } from '../../support/server.js';

test('migrations are numbered from 1, each number once', () => {
  const numbers = fs.readdirSync(path.join(root, 'webgui/store/migrations')).sort().map((name) => parseInt(name, 10));
  assert.deepEqual(numbers, numbers.map((_, index) => index + 1));
});
