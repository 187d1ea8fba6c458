// The real kennel-infer behind the real server, with load settings that a test may dictate.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { Server } from './server.js';

const small = { context: 1024, cache_tokens: 2048, parallel: 4, micro_batch: 64, max_outputs: 16, threads: 1 };

/** The job template of a worker that takes these settings instead of the planned ones. */
export function workerJobs(settings) {
  const script = 'settings=$1; shift; exec "$0" "$@" --settings "$settings"';
  const command_line = ['/bin/sh', '-c', script, '%BIN%/kennel-infer', JSON.stringify({ ...small, ...settings })];
  return { infer: { unfinished: true, policy: 'always_on', command_line } };
}

/** A ready server of one model, stopped when the test `t` ends. */
export async function serve(t, model, settings = {}, env = {}) {
  const server = await Server.start({ models: [model], jobs: workerJobs(settings), env });
  t?.after(() => server.stop());
  // A software GPU compiles its shaders first.
  await server.untilReady(settings.gpus ? 300_000 : undefined);
  return server;
}

/** Seeded lower-case text, which the tiny model reads as a token a character. */
export function filler(seed, length) {
  let state = seed;
  const next = () => (state = (state * 48271 + 11) % 2147483647);
  return Array.from({ length }, () => 'bcgjkmpqvwxyz'[next() % 13]).join('');
}

async function answer(server, route, fields, options) {
  const reply = await server.post(route, { temperature: 0, max_tokens: 16, ...fields }, options);
  assert.equal(reply.status, 200, reply.text);
  const texts = reply.body.choices.map((choice) => choice.text ?? choice.message.content);
  return { ...reply.body, ...reply.body.timings, texts, text: texts[0] };
}

/** A greedy raw completion: its body and timings in one object, with `text` and every choice's `texts`. */
export const complete = (server, prompt, fields, options) =>
  answer(server, '/v1/completions', { prompt, ...fields }, options);

export const chat = (server, content, fields, options) =>
  answer(server, '/v1/chat/completions', { messages: [{ role: 'user', content }], ...fields }, options);

/** Another batch sums in another order, so greedy texts may part, but only where two tokens tie. */
export async function assertSameText(server, prompt, actual, expected) {
  if (actual === expected) return;
  const at = [...actual].findIndex((character, i) => character !== expected[i]);
  const ids = (await server.post('/tokenize', { content: prompt })).body.tokens;
  const next = await complete(server, [...ids, ...Buffer.from(expected.slice(0, at))], { max_tokens: 1, logprobs: 5 });
  const [rivals] = next.choices[0].logprobs.top_logprobs;
  assert.ok(Math.abs(rivals[actual[at]] - rivals[expected[at]]) < 0.02, `"${actual}" is not "${expected}"`);
}

/** Reading the prompt and a choice afresh gives the log-probabilities that the choice was written with. */
export async function assertSameScores(server, prompt, choice) {
  const ids = [...Buffer.from(prompt + choice.text)];
  const echo = await complete(server, ids, { max_tokens: 0, echo: true, logprobs: 0 });
  const scores = echo.choices[0].logprobs.token_logprobs.slice(prompt.length);
  assert.equal(scores.length, choice.text.length);
  scores.forEach((score, i) => assert.ok(Math.abs(score - choice.logprobs.token_logprobs[i]) < 0.02, `token ${i}`));
}

export async function workerPid(server, name) {
  return (await server.status()).models.find((model) => !name || model.name === name).pid;
}

/** The clock ticks that a process has computed for. */
export function cpuTicks(pid) {
  const fields = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return Number(fields[11]) + Number(fields[12]);
}

/** How often the thread that computes has gone to sleep. */
export function naps(pid) {
  return Number(fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/^voluntary_ctxt_switches:\s*(\d+)/m)[1]);
}

/** How many requests are "waiting" or "running", by the web process's metrics. */
export async function countRequests(server, state) {
  const { text } = await server.call('/metrics', { key: server.token('metrics') });
  const rows = text.split('\n').filter((row) => row.startsWith('kennel_queue_requests{') && row.includes(`"${state}"`));
  return rows.reduce((sum, row) => sum + Number(row.split(' ').at(-1)), 0);
}
