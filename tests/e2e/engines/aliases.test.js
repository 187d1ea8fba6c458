// Aliases, through the real programs.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { answers, EndpointMock } from '../../support/endpoint-mock.js';
import { Server, tinyModel, until } from '../../support/server.js';
import { add, assertError, assertOk, chat, named, untilPhase } from '../fleet/helpers.js';

const env = { KENNEL_THREADS: '1' };
let server, mock;
before(async () => {
  [server, mock] = await Promise.all([Server.ready({ models: [tinyModel('old')], env }), EndpointMock.start()]);
});
after(async () => {
  mock.close();
  await server.stop();
});

const point = (name, target) => server.admin('PUT', `/aliases/${encodeURIComponent(name)}`, { target });
const aliasOf = async (name) => named((await server.status()).aliases, name);
const answerer = async (name) => (await assertOk(chat(server, name))).model;
const isMock = async (name) => (await assertOk(chat(server, name))).choices[0].message.content === 'I am acme/coder';

test('a name answers in any case and dialect, and is listed; an unknown name is never replaced', async () => {
  assert.equal((await point('team-chat', 'OLD')).status, 201);
  assert.equal(await answerer('Team-Chat:latest'), 'old');
  await assertOk(server.post('/api/generate', { model: 'team-chat', prompt: 'a', options: { num_predict: 1 } }));
  assert.equal((await server.call('/v1/models')).body.data.find(({ id }) => id === 'team-chat').alias_of, 'old');
  assert.equal((await server.call('/v1/models/team-chat')).body.id, 'team-chat');
  assert.deepEqual((await server.call('/api/tags')).body.models.map(({ name }) => name), ['old', 'team-chat']);
  await assertError(chat(server, 'claude-sonnet-4-5'), 404, /no model "claude-sonnet-4-5"/);
});

test('it moves only once the new model has passed its test batch, and loses no request', async () => {
  const held = [];
  mock.next.push((...call) => held.push(call));
  await add(server, mock.url, { name: 'new' });
  await until('the test batch', () => held.length);
  const { target, pending } = await assertOk(point('team-chat', 'new'));
  assert.deepEqual([target, pending, await answerer('team-chat')], ['old', 'new', 'old']);
  assert.match((await server.cli('alias', 'list')).stdout, /team-chat +old +new +-\n.*test batch/);

  answers(500, { error: { message: 'no kernel image' } })(held[0][0]);
  mock.next.push((...call) => held.push(call));
  await server.untilStatus('the failure', ({ aliases }) => /no kernel image/.test(aliases[0].error));
  assert.equal(await answerer('team-chat'), 'old');

  await assertOk(server.admin('POST', '/models/new/retry'));
  await until('another test batch', () => held.length === 2);
  mock.usual(...held[1]);
  await until('the move', () => isMock('team-chat'));
  const moved = { name: 'team-chat', target: 'new', pending: null, fallback: null, message: null, error: null };
  assert.deepEqual(await aliasOf('team-chat'), moved);
});

test('a model wins over an alias, an alias over a pattern, and the closest pattern over the rest', async () => {
  const targets = { '*': 'new', 'claude-*': 'old', 'claude-*haiku*': 'new', 'claude-haiku-0': 'old' };
  for (const [name, target] of Object.entries(targets)) {
    assert.equal((await server.cli('alias', 'set', name, target, '--wait')).code, 0);
  }
  const names = ['old', 'claude-opus-4', 'Claude-3-Haiku-x', 'claude-haiku-0', 'openai/gpt-5:free'];
  assert.deepEqual(await Promise.all(names.map(answerer)), ['old', 'old', 'new', 'old', 'new']);
  assert.ok(!(await server.call('/v1/models')).text.includes('*'));
  assert.equal((await server.cli('alias', 'remove', '*')).code, 0);
  await assertError(chat(server, 'gpt-5'), 404, /no model/);
});

test('loops, clashes, adapters and removals have clear outcomes', async () => {
  await assertError(point('second', 'team-chat'), 400, /is an alias itself.*name its model, new/);
  await assertError(point('team-chat', 'team-chat'), 400, /is an alias itself/);
  await assertError(point('second', 'absent'), 404, /no model "absent"/);
  await assertError(point('old', 'new'), 409, /already names the model old/);
  await assertError(point('old:base', 'new'), 409, /already names an adapter/);
  await assertError(point('two words', 'old'), 400, /an alias starts with/);
  await assertError(server.admin('POST', '/models', { source: tinyModel('team-chat') }), 409, /taken by an alias/);
  await assertError(point('second', 'old:absent'), 404, /absent/);
  assert.equal((await assertOk(point('acme/plain', 'old:base'))).target, 'old:base');
  assert.equal(await answerer('acme/plain'), 'old');
  await assertError(chat(server, 'acme/plain:absent'), 404, /absent/);
  await assertError(server.admin('DELETE', '/models/new'), 409, /team-chat, claude-\*haiku\*/);
  await assertError(server.admin('DELETE', '/aliases/absent'), 404, /no alias/);
  await add(server, mock.url, { name: 'vectors', roles: ['embedding'] });
  await assertError(point('team-chat', 'vectors'), 409, /embedding model/);
});

test('removing a model that an alias only waits for cancels the move', async () => {
  mock.models = [];
  await add(server, mock.url, { name: 'broken' });
  await untilPhase(server, 'broken', 'failed');
  const { code, stderr } = await server.cli('alias', 'set', 'team-chat', 'broken', '--wait');
  assert.deepEqual([code, /lists 0 models/.test(stderr)], [1, true]);
  await assertOk(server.admin('DELETE', '/models/broken'));
  assert.equal((await aliasOf('team-chat')).pending, null);
  mock.models = [{ id: 'acme/coder' }];
});

test('aliases outlast a restart, and one whose model is gone says so', async () => {
  await server.stop();
  server = await Server.start({ data: server.data, env });
  assert.ok(await isMock('team-chat'));
  await assertError(chat(server, 'claude-opus-4'), 404, /the alias claude-\* points at old: there is no model/);
  assert.match((await aliasOf('claude-*')).error, /old is not assigned/);
});
