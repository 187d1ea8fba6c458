// A repository with one tiny GGUF, on a mock hub.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { MockHub, sha256 } from '../../support/hub-mock.js';
import { tinyModel } from '../../support/server.js';

export const REPO = 'acme/tiny-GGUF';
export const FILE = 'tiny-Q8_0.gguf';
export const model = fs.readFileSync(tinyModel());
export const sixtyPercent = Math.floor(model.length * 0.6);

export async function hubWith(t, { files = { [FILE]: model }, listed, ...options } = {}) {
  const hub = await MockHub.start(options);
  t.after(() => hub.stop());
  return hub.add(REPO, files, listed);
}

export function assertHolds(pull, bytes) {
  assert.equal(sha256(fs.readFileSync(pull.gguf)), sha256(bytes));
  assert.equal(pull.card.sha256, sha256(bytes));
  assert.deepEqual(pull.files, ['card.json', path.basename(pull.gguf), 'tokenizer.json'].sort());
}
