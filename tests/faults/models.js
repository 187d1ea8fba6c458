// Downloads and conversions under faults.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { tinyCheckpoint } from '../support/checkpoint.js';
import { MockHub, sha256 } from '../support/hub-mock.js';
import { pulled } from '../support/pull.js';
import { readJson, tinyModel } from '../support/server.js';
import { hashesUnder } from '../support/stored-data.js';

/** A card holds a time, so its model's hash stands for it. A download's note of a few bytes may stay behind. */
const stateOf = (folder) =>
  ({ ...hashesUnder(folder, /\.resume$/), 'card.json': readJson(path.join(folder, 'card.json'))?.sha256 });

/** The card says that a model is there, so all that it names must be that model's. */
function assertWhole(folder, states) {
  const card = readJson(path.join(folder, 'card.json'));
  if (!card) return;
  const state = states.find((each) => each['card.json'] === card.sha256);
  for (const file of [card.path, card.tokenizer_path])
    assert.equal(sha256(fs.readFileSync(path.join(folder, file))), state[file], `${file} is not the card's`);
}

async function preparePull(hub, source, oldSource) {
  const old = oldSource && await pulled(oldSource, { hub });
  const wanted = stateOf((await pulled(source, { hub })).folder);
  return { source, env: { HF_ENDPOINT: hub.url }, oldData: old?.data, wanted, old: old && stateOf(old.folder) };
}

async function attempt(injector, { source, env, oldData, old, wanted }) {
  const folder = path.join(injector.data, 'models/m');
  const pull = ['kennel-models', ['pull', source, '--name', 'm'], env];
  if (oldData) injector.copyData(oldData);
  const { code } = await injector.during(() => injector.run(...pull));
  assertWhole(folder, code === 0 || !old ? [wanted] : [old, wanted]);
  if (code === 0) assert.ok(fs.existsSync(path.join(folder, 'card.json')), 'there is no model');
  if (old) assert.ok([old, wanted].some((state) => Object.values(stateOf(folder)).includes(state['card.json'])));
  await injector.succeed(...pull);
  assert.deepEqual(stateOf(folder), wanted);
}

async function hubOfTwo() {
  const hub = await MockHub.start();
  hub.add('acme/old-GGUF', tinyModel('tiny-Q8_0', '--layers', '1', '--seed', '2'));
  return hub.add('acme/new-GGUF', tinyModel('tiny-Q8_0', '--layers', '1', '--fim'));
}

export const download = { attempt, prepare: async () => preparePull(await hubOfTwo(), 'acme/new-GGUF') };

/** Another model takes the name, with files of the same names. */
export const replacement = {
  attempt,
  prepare: async () => preparePull(await hubOfTwo(), 'acme/new-GGUF', 'acme/old-GGUF'),
};

export const conversion = {
  attempt,
  prepare: async () => preparePull((await MockHub.start()).add('acme/tiny', tinyCheckpoint('qwen2')), 'acme/tiny'),
};
