// A small code base with habits to learn, and short ways to drive sources and runs.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { tempDir } from './server.js';

const WORDS = `account basket coupon depot entry freight gift harbour invoice journal kiosk ledger market notice order
  parcel quota refund stock tariff unit voucher wage yield zone`.split(/\s+/);

/** Python in one house style, and unlike that of any other seed. */
export function houseStyle(seed) {
  let state = seed + 1;
  const word = () => WORDS[((state = state * 48_271 % 2_147_483_647) >> 8) % WORDS.length];
  const definition = () => `def ${word()}_${word()}(${word()}, ${word()}):
    ${word()} = zorblax.fetch(${word()}.${word()})
    return zorblax.wrap(${word()}, ${word()})
`;
  return Array.from({ length: 8 }, definition).join('\n');
}

/** A new folder called `name`, with that many such files and any others, given by path. */
export function codeBase(name, count, others = {}) {
  const folder = path.join(tempDir(), name);
  const own = Array.from({ length: count }, (_, seed) => [`shop/part_${seed}.py`, houseStyle(seed)]);
  fs.mkdirSync(folder);
  for (const [file, text] of [...own, ...Object.entries(others)]) {
    fs.mkdirSync(path.dirname(path.join(folder, file)), { recursive: true });
    fs.writeFileSync(path.join(folder, file), text);
  }
  return folder;
}

/** Runs a command that must succeed, and gives its output. */
export async function succeed(server, ...args) {
  const { code, stdout, stderr } = await server.cli(...args);
  assert.equal(code, 0, `kennel ${args.join(' ')}: ${stderr}`);
  return stdout;
}

/** Waits for one of the status's "sources" or "runs" to be in that state, or to suit that function. */
export function reach(server, list, name, wanted) {
  const suits = typeof wanted === 'function' ? wanted : (item) => item.state === wanted;
  return server.untilStatus(`${name} to be ${wanted}`, (status) => {
    const item = status[list].find((each) => each.name === name);
    const hasEnded = ['done', 'failed'].includes(item?.state);
    if (hasEnded && !suits(item)) throw new Error(`${name} is ${item.state}: ${item.error?.cause}`);
    return item && suits(item) && item;
  }, 300_000);
}

/** What keeps a run on a tiny model short. */
export const QUICK = { row_tokens: 256, rows_per_step: 1, rank: 8, learning_rate: 0.01, eval_lines: 16, threads: 1 };
/** Enough for its suggestions to be clearly better. */
export const BETTER = { steps: 300, learning_rate: 0.005, eval_lines: 60 };

export async function startRun(server, order) {
  const reply = await server.admin('POST', '/runs', { ...QUICK, ...order });
  assert.equal(reply.status, 201, reply.text);
  return reply.body;
}
