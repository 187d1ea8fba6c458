// Usage figures: of stopped and refused requests, by group, and the estimate of acceptance.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Server, tinyModel, until } from '../../support/server.js';
import { says, Stage } from '../dialects/stage.js';

let stage, server;
before(async () => {
  stage = await Stage.start({ alone: true });
  server = stage.server;
});
after(() => stage.stop());

const issue = async (name, more) => (await server.admin('POST', '/keys', { name, ...more })).body.key;
const rows = async (by, from = server) => (await from.admin('GET', `/usage?by=${by}`)).body.usage;
const usageOf = async (user) => (await rows('user')).find((row) => row.user === user);

test('a stream that is stopped counts the tokens that the real engine made', async (t) => {
  const real = await Server.ready({ models: [tinyModel()] });
  t.after(() => real.stop());
  const body = { prompt: 'one two', stream: true, ignore_eos: true, max_tokens: -1, logprobs: 0, n: 4 };
  let text = '';
  for await (const chunk of (await real.fetch('/v1/completions', { body })).body) {
    text += Buffer.from(chunk);
    if (text.split('"token_logprobs"').length > 60) break;
  }
  const [row] = await until('the request to end', async () => (await rows('kind', real)).length && rows('kind', real));
  assert.ok(row.prompt_tokens > 0 && row.completion_tokens >= 60, JSON.stringify(row));
});

test('a stopped or broken stream counts what the worker had reported, or else its pieces', async () => {
  const key = await issue('stopper');
  const accepted = { type: 'accepted', usage: { prompt_tokens: 10 } };
  stage.script = (task, send) => send(accepted, { type: 'text', text: 'seven tokens', generated: 7 });
  const body = { messages: [{ role: 'user', content: 'Hello' }], stream: true };
  for await (const chunk of (await server.fetch('/v1/chat/completions', { body, key })).body)
    if (Buffer.from(chunk).includes('seven')) break;
  await until('the cancellation', () => usageOf('stopper'));
  const pieces = ['a', 'b'].map((text) => ({ type: 'text', text }));
  stage.script = (task, send) => send(accepted, ...pieces, { type: 'error', code: 'internal_error', message: 'broke' });
  await server.post('/v1/chat/completions', body, { key });
  const row = await usageOf('stopper');
  assert.deepEqual([row.cancelled, row.failed, row.prompt_tokens, row.completion_tokens], [1, 1, 20, 9]);
});

test('each refusal counts once as failed, and a stranger or an unknown name makes no row', async () => {
  const key = await issue('refused', { requests_per_minute: 1 });
  const ask = async (route, body) => (await server.post(route, body, { key })).status;
  stage.script = says('text');
  const statuses = [
    await ask('/v1/completions', { prompt: 'x' }),
    await ask('/v1/completions', { prompt: 'x' }),
    await ask('/v1/completions', { prompt: 'x', model: 'private-name' }),
    await ask('/v1/messages', { messages: 7 }),
    await ask('/api/chat', '{"cut short'),
    await ask('/v1/events', {}),
    (await server.post('/v1/completions', { prompt: 'x' }, { key: 'wrong' })).status,
  ];
  assert.deepEqual(statuses, [200, 429, 404, 400, 400, 400, 401]);
  const all = await rows('user,model,kind');
  assert.deepEqual(
    all.filter((row) => row.refused).map((row) => [row.user, row.model, row.kind, row.requests, row.failed]),
    [['refused', '', 'chat', 2, 2], ['refused', '', 'completion', 1, 1], ['refused', 'coder', 'completion', 2, 1]],
  );
  const metrics = (await server.call('/metrics', { key: server.token('metrics') })).text;
  assert.match(metrics, /kennel_requests_total\{model="coder",kind="completion",outcome="refused"\} 1\n/);
});

test('the keys of a person count together, and in each of their groups', async () => {
  for (const name of ['web', 'ops']) await server.admin('POST', '/groups', { name });
  await server.admin('POST', '/people', { name: 'ann', groups: ['web', 'ops'] });
  await server.admin('POST', '/people', { name: 'bo', groups: ['web'] });
  for (const [person, name] of [['ann', 'desk'], ['ann', 'laptop'], ['bo', 'laptop']])
    await stage.ask('/v1/completions', { prompt: 'x' }, says('text'), { key: await issue(name, { owner: person }) });
  assert.equal((await usageOf('ann')).requests, 2);
  const groups = (await rows('group')).map((row) => [row.group, row.requests]);
  assert.deepEqual(groups.filter(([name]) => name), [['ops', 2], ['web', 3]]);
});

test('acceptance is estimated from the next text, apart from what plugins report, and no code is kept', async () => {
  const options = { key: await issue('typist') };
  const type = (prefix, answer) => stage.ask('/infill', { input_prefix: prefix }, says(answer), options);
  await type('total = ', 'private_sum(items)');
  await sleep(350); // nobody accepts sooner
  await type('total = private_sum(items)\nmean = ', 'total / count');
  await type('total = private_sum(items)\nmean = 0', '');
  const row = await usageOf('typist');
  assert.deepEqual([row.estimated_acceptance, row.estimated_from, row.acceptance], [0.5, 2, null]);
  assert.ok(!fs.readFileSync(path.join(server.data, 'kennel.db-wal'), 'latin1').includes('private_sum'));
});
