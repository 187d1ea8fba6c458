// A next edit: a region of 300 tokens, in which a name has been changed in one of its two places.
import fs from 'node:fs';
import path from 'node:path';
import { timed } from './requests.js';
import { startKennel, startLlamaServer } from './servers.js';

const [N_REGIONS, REGION_TOKENS] = [5, 300];
const CLOSING = '>>>>>>> UPDATED';
const PEERS = { 'llama-server': '', 'with n-grams': '--spec-type ngram-simple --spec-ngram-simple-size-n 4' };

/** @typedef {{ file: string, region: string, name: string }} Scene */

/**
 * The first region of each of some files that uses a name on just two lines.
 * @param {string} sources
 * @param {(text: string) => Promise<number>} count tokens
 * @returns {Promise<Scene[]>}
 */
async function scenesIn(sources, count) {
  const scenes = [];
  for (const file of fs.readdirSync(sources).filter((name) => /^[m-z].*\.(py|go|c)$/.test(name)).sort()) {
    const lines = fs.readFileSync(path.join(sources, file), 'utf8').split(/(?<=\n)/).slice(200, 280);
    let region = '';
    while (lines.length > 0 && await count(region) < REGION_TOKENS) region += lines.shift();
    const uses = (/** @type {string} */ word) => region.split('\n').filter((line) => line.includes(word)).length;
    const name = region.match(/\b[a-z_]{4,}(?= :?= )/g)
      ?.find((word) => uses(word) === 2 && region.split(word).length === 3);
    if (name && lines.length > 0 && scenes.push({ file, region, name }) === N_REGIONS) break;
  }
  return scenes;
}

/**
 * Zeta 2's prompt, once `typed` has been added to the name's first place.
 * @param {Scene} scene
 * @param {string} typed
 */
function promptOf({ file, region, name }, typed) {
  const line = region.split('\n').find((each) => each.includes(name)) ?? '';
  return `<[fim-suffix]>\n<[fim-prefix]><filename>edit_history\n--- a/${file}\n+++ b/${file}\n@@ -1,1 +1,1 @@\n`
    + `-${line}\n+${line.replace(name, name + typed)}\n\n<filename>${file}\n<<<<<<< CURRENT\n`
    + `${region.replace(name, `${name}${typed}<|user_cursor|>`)}=======\n<[fim-middle]>`;
}

/**
 * ADAPTER names an edit adapter of the model, as a GGUF, unless the model predicts edits by itself.
 * @param {import('./typing.js').Inputs} inputs
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureEdits({ model, sources }) {
  const { ADAPTER: adapter, LLAMA_SERVER: peer } = process.env;
  const setup = { model, context: 8192 };
  const kennel = await startKennel(setup);
  if (adapter) {
    await kennel.server.cli('finetune', 'import', adapter, '--name', 'edits');
    kennel.model += ':edits';
  }
  /** @type {import('./servers.js').Contender[]} */
  const contenders = [kennel];
  for (const [label, flags] of peer ? Object.entries(PEERS) : []) {
    const command = [peer, flags, adapter && `--lora ${adapter}`].filter(Boolean).join(' ');
    contenders.push({ ...await startLlamaServer(command, setup), label });
  }
  const count = async (/** @type {string} */ content) =>
    (await timed(`${kennel.url}/tokenize`, { content })).reply.tokens.length;
  /** @type {Record<string, number[]>[]} */
  const [times, same, right] = [{}, {}, {}];
  for (const scene of await scenesIn(sources, count)) {
    let own;
    for (const { label, url, model: name } of contenders) {
      const ask = (/** @type {string} */ typed, max_tokens = 400) => timed(`${url}/v1/completions`, {
        model: name, prompt: promptOf(scene, typed), temperature: 0, stop: [CLOSING], max_tokens,
      });
      await ask('_ne', 1); // the keystroke before
      const { reply, ms } = await ask('_new');
      const [{ text }] = reply.choices;
      own ??= text;
      (times[label] ??= []).push(ms);
      (same[label] ??= [0])[0] += Number(text === own);
      (right[label] ??= [0])[0] += Number(text === scene.region.replaceAll(scene.name, `${scene.name}_new`));
    }
  }
  await Promise.all(contenders.map((contender) => contender.stop()));
  return [
    { measure: 'a rewrite after a keystroke, ms', runs: times, better: 'lower' },
    { measure: 'the same text as Kennel', runs: same },
    { measure: 'the name is changed, and nothing else', runs: right },
  ];
}
