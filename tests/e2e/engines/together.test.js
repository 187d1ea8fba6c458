// Where aliases and other engines meet adapters, sources, viewers and Refact.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { answers, EndpointMock } from '../../support/endpoint-mock.js';
import { importAdapter, loraFile } from '../../support/lora.js';
import { payroll } from '../../support/repositories.js';
import { Server, tinyModel, until } from '../../support/server.js';
import { QUICK, succeed } from '../../support/tuning.js';
import {
  add, assertError, assertOk, change, chat, complete, modelOf, named, serve, untilModel, untilPhase,
} from '../fleet/helpers.js';

const FOREIGN = '{% for m in messages %}[{{ m.role }}] {{ m.content }}\n{% endfor %}[assistant] ';
const viewer = { headers: { 'x-forwarded-user': 'vera', 'x-forwarded-groups': 'ops' } };
let server, mock;
before(async () => {
  const args = ['--trusted-proxy', '127.0.0.1', '--viewer-group', 'ops', '--threads', '1'];
  mock = await EndpointMock.start();
  server = await Server.ready({ models: [tinyModel('own', '--fim')], args, env: { KENNEL_RETRIEVAL_WAIT: '1m' } });
  await add(server, mock.url, { name: 'remote', allow_sources: true });
  await succeed(server, 'source', 'add', payroll(30), '--wait');
  await untilPhase(server, 'remote', 'serving');
});
after(async () => {
  mock.close();
  await server.stop();
});

test('no source\'s code goes to an endpoint, by any path, until an admin allows it', async () => {
  await add(server, mock.url, { name: 'hosted', roles: ['completion', 'chat'], fim_family: 'qwen' });
  await untilPhase(server, 'hosted', 'serving');
  await succeed(server, 'alias', 'set', 'fast', 'hosted', '--wait');
  const question = { role: 'user', content: 'The executive bonus in @payroll?' };
  const prompt = 'from pay.bonus import calculate_executive_bonus\n\nowed = calculate_executive_bonus(';
  let turn = 0; // The same text would be answered from memory.
  const fill = (model, retrieval) =>
    server.post('/v1/completions', { model, prompt: `# ${turn++}\n${prompt}`, suffix: `\n# ${turn}\n`, retrieval });
  const naming = (model) => [
    () => chat(server, model, { messages: [question] }),
    () => chat(server, model, { messages: [{ role: 'user', content: 'executive bonus' }],
      retrieval: { source: 'payroll' } }),
    () => fill(model, { source: 'payroll' }),
  ];
  const unnamed = (model) => [
    () => fill(model),
    () => chat(server, model, { messages: [question, { role: 'assistant', content: 'Hm.' },
      { role: 'user', content: 'So?' }] }),
  ];
  async function assertBarred() {
    const since = mock.requests.length;
    for (const ask of [...naming('hosted'), ...naming('fast')]) await assertError(ask(), 403, /hosted --allow-sources/);
    for (const ask of [...unnamed('hosted'), ...unnamed('fast')]) await assertOk(ask());
    assert.doesNotMatch(JSON.stringify(mock.requests.slice(since)), /seniority_years/);
  }
  await assertBarred();
  await succeed(server, 'model', 'set', 'hosted', '--allow-sources');
  for (const ask of [...naming('fast'), ...unnamed('fast')]) {
    const since = mock.requests.length;
    await assertOk(ask());
    assert.match(JSON.stringify(mock.requests.slice(since)), /seniority_years/, `${ask}`);
  }
  await succeed(server, 'model', 'set', 'hosted', '--deny-sources');
  await assertBarred();
  await assertOk(server.admin('DELETE', '/aliases/fast'));
  await assertOk(server.admin('DELETE', '/models/hosted'));
});

test('an endpoint\'s error that quotes a prompt reaches admins, but no viewer and no bug report', async () => {
  mock.next.push((reply, { body }) => answers(500, { error: { message: body.messages[0].content } })(reply));
  const messages = [{ role: 'user', content: 'The executive bonus in @payroll?' }];
  await assertError(chat(server, 'remote', { messages }), 502, /seniority_years/);
  assert.match((await untilModel(server, 'remote', ({ error }) => error)).error, /seniority_years/);

  const shown = await server.call('/admin/api/status', viewer);
  assert.equal(named(shown.body.models, 'remote').error_code, 'upstream_error');
  let live = '';
  for await (const chunk of (await server.fetch('/admin/api/live', viewer)).body) {
    live += Buffer.from(chunk);
    if (live.includes('event: activity')) break;
  }
  for (const text of [shown.text, live, (await server.admin('GET', '/diagnostics')).text, server.output]) {
    assert.match(text, /has failed a request/);
    assert.doesNotMatch(text, /seniority_years/);
  }
});

test('/ready, which anyone may ask, does not give the address of an endpoint that is lost', async () => {
  mock.close();
  await assertError(chat(server, 'remote'), 502, /cannot reach/);
  await untilPhase(server, 'remote', 'waiting');
  const { message } = named((await server.call('/ready')).body.models, 'remote');
  await mock.listen();
  assert.match(message, /for its endpoint to answer again/);
  assert.doesNotMatch(message, /127\.0\.0\.1/);
});

test('an alias says that its adapter is gone, and no adapter takes an alias\'s name', async () => {
  await importAdapter(server, 'own', 'brief', loraFile());
  await assertOk(server.admin('PUT', '/aliases/team', { target: 'own:brief' }));
  await assertOk(server.admin('DELETE', '/adapters/brief'));
  assert.match(named((await server.status()).aliases, 'team').error, /own has no adapter "brief"/);

  await assertOk(server.admin('PUT', '/aliases/own:next', { target: 'own' }));
  await assertError(server.admin('POST', '/adapters', { name: 'next', model: 'own', path: loraFile() }), 409, /taken/);
  for (const name of ['team', 'own:next']) await assertOk(server.admin('DELETE', `/aliases/${name}`));
});

test('no change leaves an active adapter on an engine that would refuse every request', async () => {
  const moveTo = (engine) => server.admin('PATCH', '/models/own', { engine });
  await importAdapter(server, 'own', 'house', loraFile());
  await assertOk(server.admin('POST', '/adapters/house/activate'));
  await assertError(moveTo('llama-server'), 409, /house is active on own/);
  await assertOk(server.admin('POST', '/models/own/deactivate'));
  await assertOk(moveTo('llama-server'));
  await assertError(server.admin('POST', '/adapters/house/activate'), 409, /--engine kennel/);
  await assertError(server.admin('POST', '/models/own/rollback'), 409, /--engine kennel/);
  await assertError(server.admin('POST', '/runs', { ...QUICK, model: 'own' }), 409, /--engine kennel/);
  await assertError(server.admin('POST', '/runs', { ...QUICK, model: 'remote' }), 409, /an endpoint serves remote/);

  await assertOk(moveTo(null));
  await assertOk(server.admin('POST', '/models/own/rollback'));
  await assertOk(server.admin('DELETE', '/models/own'));
  await assertError(server.admin('POST', '/models', { source: mock.url, name: 'own' }), 409, /house is active on own/);
});

test('a model that has adapters is not moved to llama-server unasked', async () => {
  await add(server, tinyModel('tuned', '--template', FOREIGN), { roles: ['completion'], context: 512 });
  await untilPhase(server, 'tuned', 'serving');
  await importAdapter(server, 'tuned', 'habits', loraFile());
  await assertOk(server.admin('POST', '/adapters/habits/activate'));
  await change(server, 'tuned', { roles: ['completion', 'chat'] });
  assert.equal((await modelOf(server, 'tuned')).engine, 'kennel');
  await untilPhase(server, 'tuned', 'serving');
  assert.equal((await assertOk(complete(server, 'tuned'))).model, 'tuned:habits');
});

test('with only endpoints, Refact is told why it has none, and "dimensions" waits for the test batch', async (t) => {
  const own = await serve(t, {});
  const held = [];
  mock.next.push((...call) => held.push(call));
  await add(own, mock.url, { name: 'vectors', roles: ['embedding'] });
  await until('the test batch', () => held.length);
  const asked = own.post('/v1/embeddings', { input: 'a', dimensions: 2 });
  let hasEnded = false;
  asked.finally(() => hasEnded = true);
  await until('the request to wait', async () => hasEnded || (await modelOf(own, 'vectors')).busy);
  mock.usual(...held[0]);
  assert.equal((await assertOk(asked)).data[0].embedding.length, 2);

  await add(own, mock.url, { name: 'talker' });
  await assertError(own.call('/refact-caps'), 404, /needs a model's tokenizer/);
});

test('an endpoint is evaluated beside a local model, without the loss that it cannot give', async () => {
  const options = ['--retrieval', 'off', '--lines', '3', '--context-bytes', '100'];
  await change(server, 'remote', { allow_sources: false });
  await assertError(server.admin('POST', '/evaluations', { source: 'payroll', models: ['remote'] }), 403, /--allow-sources/);
  await change(server, 'remote', { allow_sources: true });
  const printed = await succeed(server, 'eval', 'payroll', '--model', 'tuned:base', '--model', 'remote', ...options);
  assert.match(printed, /remote:base/);
  const { entries, examples } = (await server.admin('GET', '/evaluations/eval-1')).body.result;
  assert.equal(examples[0].suggestions[1], 'pass:', 'cleaned as the head of the body that follows');
  assert.deepEqual(entries.map(({ all, verdict }) => [all.loss, verdict]), Array(2).fill([undefined, undefined]));
  assert.equal(entries[1].all.exact_match.mean, 0);
  assert.ok(entries[1].all.edit_similarity.mean > 0);
});
