// What a worker does so as not to read a long prompt: chats' pages on disk, and a first glance at a file.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { chat, complete, filler, serve, workerPid } from '../../support/inference.js';
import { tinyModel, until } from '../../support/server.js';
import { filesUnder } from '../../support/stored-data.js';

const PAGE = 256;
const model = tinyModel('tiny', '--fim', '--context', '4096');
const settings = { context: 4096, cache_tokens: 4096, parallel: 2, micro_batch: 256, host_cache_bytes: 0 };
const read = (reply) => reply.usage.prompt_tokens - reply.cached_tokens;
const scores = (reply) => reply.choices[0].logprobs.content.map(({ logprob }) => logprob);
const pagesOf = (server) => {
  const folder = path.join(server.data, 'run/chats');
  return fs.existsSync(folder) ? filesUnder(folder, `${folder}/`) : [];
};

async function killWorker(server) {
  const pid = await workerPid(server);
  process.kill(pid, 'SIGKILL');
  await server.untilStatus('another worker', ({ models: [own] }) => own.phase === 'serving' && own.pid !== pid);
}

test('a long chat reads only what is new after others took its place, and after its worker ended', async (t) => {
  const server = await serve(t, model, settings);
  const keys = [];
  for (const name of ['ann', 'bob', 'cyd']) keys.push((await server.admin('POST', '/keys', { name })).body.key);
  const turn = (who, length, seed = who) =>
    chat(server, filler(seed + 1, length), { max_tokens: 1, logprobs: true }, { key: keys[who] });
  for (const who of keys.keys()) assert.ok(read(await turn(who, 3000)) > 3000);
  for (const who of keys.keys()) assert.ok(read(await turn(who, 3100)) < PAGE + 200);
  await killWorker(server);
  const restored = await turn(0, 3200);
  assert.ok(read(restored) < PAGE + 200);

  const another = await turn(1, 3200, 0);
  assert.ok(read(another) > 3100, 'nobody is answered from the pages of someone else');
  assert.ok(Math.abs(scores(restored)[0] - scores(another)[0]) < 0.02);
});

test('pages are sealed, a damaged one is read again, and a limit of 0 keeps none', async (t) => {
  const server = await serve(t, model, settings);
  const turn = (on) => chat(on, filler(1, 1500), { max_tokens: 1, logprobs: true });
  const first = await turn(server);
  assert.equal(pagesOf(server).length, 5);
  for (const file of pagesOf(server)) {
    const bytes = fs.readFileSync(file);
    assert.equal(fs.statSync(file).mode & 0o77, 0);
    assert.ok(!bytes.includes(Buffer.alloc(6)), 'a state in the clear has runs of zeros');
    fs.writeFileSync(file, bytes.reverse());
  }
  await killWorker(server);
  const again = await turn(server);
  assert.deepEqual([again.cached_tokens, scores(again)], [0, scores(first)]);

  const without = await serve(t, model, settings, { KENNEL_CHAT_CACHE: '0' });
  await turn(without);
  assert.deepEqual(pagesOf(without), []);
});

test('a file that would take too long is answered from a glance, and read whole for later keystrokes', async (t) => {
  const server = await serve(t, model, settings, { KENNEL_GLANCE_TOKENS: '300' });
  const lines = (seed, count) => Array.from({ length: count }, (_, i) => `${filler(seed + i, 19)}\n`).join('');
  let seed = 0;
  const type = (above) => complete(server, `${above}x`, { suffix: `\n${lines(900, 15)}`, max_tokens: 2, seed: ++seed });
  assert.ok((await type(lines(1, 10))).usage.prompt_tokens > 500, 'a short file is read whole');
  assert.ok((await type(lines(100, 60))).usage.prompt_tokens <= 300);
  const later = await until('the whole file', async () => {
    const reply = await type(lines(100, 60));
    return reply.usage.prompt_tokens > 1500 && reply;
  });
  assert.ok(read(later) < 150);
});
