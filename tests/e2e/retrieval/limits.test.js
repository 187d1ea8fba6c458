// A source that is limited to certain groups, people or keys does not exist for anyone else.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { harbour, payroll } from '../../support/repositories.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tinyModel } from '../../support/server.js';
import { succeed } from '../../support/tuning.js';

// It repeats what it is given, as a model may, so a leak of any kind shows in the reply.
const worker = await scriptedWorker(({ say, task }) => say(JSON.stringify([task.fill?.snippets, task.messages])));
const options = {
  models: [tinyModel('tiny', '--fim')],
  jobs: worker.jobs,
  env: { KENNEL_RETRIEVAL_WAIT: '1m' },
  args: ['--trusted-proxy', '127.0.0.1', '--admin-group', 'leads', '--viewer-group', 'ops'],
};
const folder = payroll(30);
let server;
before(async () => {
  server = await Server.ready(options);
  await succeed(server, 'source', 'add', harbour(), '--wait');
  await succeed(server, 'source', 'add', folder, '--only-admins', '--wait');
});
after(() => server.stop());

const EDITOR = { complete: '/v1/completions', chat: '/v1/chat/completions', search: '/v1/search', list: '/v1/sources' };
const LOGIN = {
  complete: '/admin/api/playground/completions',
  chat: '/admin/api/playground/chat',
  search: '/admin/api/search',
  list: '/admin/api/playground/sources',
};
const prefix = 'from pay.bonus import calculate_executive_bonus\n\nowed = calculate_executive_bonus(';
const issue = async (name) => ({ key: (await server.admin('POST', '/keys', { name })).body.key });
const person = (name, groups = '') => ({
  headers: { 'x-forwarded-user': name, 'x-forwarded-groups': groups, 'x-kennel-request': '1' },
});

/** Every way of drawing on payroll must agree, and the same requests are sent each time. */
async function assertDraws(expected, credential, routes = EDITOR) {
  const ask = (route, body) => server.call(route, { body, ...credential });
  const replies = [
    await ask(routes.complete, { segments: { prefix, filepath: `${folder}/new.py` } }),
    await ask(routes.complete, { prompt: prefix, suffix: '\n', temperature: 0, retrieval: { source: 'payroll' } }),
    await ask(routes.chat, { messages: [{ role: 'user', content: 'The executive bonus in @payroll?' }] }),
    await ask(routes.search, { query: 'executive bonus' }),
    await ask(routes.search, { query: 'executive bonus', sources: ['payroll'] }),
  ];
  assert.deepEqual(replies.map(({ text }) => /seniority_years|bonus\.py/.test(text)), replies.map(() => expected));
  const named = expected ? 200 : 404;
  assert.deepEqual(replies.map(({ status }) => status), [200, named, 200, 200, named]);
  assert.equal((await ask(routes.list)).text.includes('payroll'), expected);
  if (expected) return;
  const unknown = await ask(routes.search, { query: 'executive bonus', sources: ['nowhere'] });
  assert.equal(replies[4].text, unknown.text.replace('nowhere', 'payroll'));
  assert.doesNotMatch(replies[0].text + replies[3].text + unknown.text, /payroll/);
  assert.doesNotMatch(replies[2].text, /Sources/);
}

test('a caller with no key may use it only while it is open, whatever is remembered', async () => {
  await assertDraws(false, {});
  await succeed(server, 'source', 'set', 'payroll', '--all-keys');
  await assertDraws(true, {});
  await succeed(server, 'source', 'set', 'payroll', '--only-admins');
  await assertDraws(false, {});
});

test('a limit follows the key and not its name, and outlasts a restart', async () => {
  const [laptop, other] = [await issue('laptop, spare'), await issue('other')];
  await succeed(server, 'source', 'set', 'payroll', '--only-key', 'laptop, spare');
  assert.match(await succeed(server, 'source', 'list'), /payroll .* 1 key /);
  await assertDraws(true, laptop);
  await assertDraws(false, other);
  await server.stop();
  server = await Server.ready({ ...options, data: server.data });
  await assertDraws(true, laptop);
  await assertDraws(false, other);

  await succeed(server, 'key', 'revoke', 'laptop, spare');
  await assertDraws(false, await issue('laptop, spare'));
  await succeed(server, 'source', 'set', 'payroll', '--refresh-every', '1d');
  const { limited, keys } = (await server.admin('GET', '/sources/payroll')).body;
  assert.deepEqual([limited, keys], [true, []]);
  await assertDraws(false, other);
});

test('of those who log in, admins and the owners of its keys may use it', async () => {
  assert.equal((await server.post('/admin/api/keys', { name: 'desk' }, person('ann'))).status, 201);
  await server.admin('PATCH', '/sources/payroll', { keys: ['desk'] });
  await assertDraws(true, { key: server.token('admin') }, LOGIN);
  await assertDraws(true, person('ann'), LOGIN);
  await assertDraws(false, person('desk'), LOGIN);
  await assertDraws(false, person('bob', 'ops'), LOGIN);
});

test('a bad limit is refused and changes nothing', async () => {
  for (const body of [{ keys: ['nobody'] }, { keys: [1] }, { keys: 'desk' }, { keys: ['desk'], limited: false }]) {
    assert.equal((await server.admin('PATCH', '/sources/payroll', body)).status, 400);
  }
  assert.equal((await server.cli('source', 'set', 'payroll', '--all-keys', '--only-key', 'desk')).code, 1);
  assert.deepEqual((await server.admin('GET', '/sources/payroll')).body.keys, ['ann/desk']);
});

test('a group opens it to every key of a member, and to none once they leave, whatever is remembered', async () => {
  await succeed(server, 'group', 'add', 'finance');
  await succeed(server, 'person', 'add', 'cy', '--group', 'finance');
  await succeed(server, 'grant', 'set', 'source', 'payroll', '--only-group', 'finance');
  const keyFor = async (name) =>
    ({ key: (await succeed(server, 'key', 'add', name, '--for', 'cy')).match(/kennel_\w+/)[0] });
  const [first, second] = [await keyFor('desk'), await keyFor('tablet')];
  await assertDraws(true, first);
  await assertDraws(true, second);
  await succeed(server, 'person', 'set', 'cy', '--drop-group', 'finance');
  await assertDraws(false, first);

  await succeed(server, 'person', 'set', 'cy', '--group', 'finance');
  await succeed(server, 'group', 'remove', 'finance');
  await succeed(server, 'group', 'add', 'finance');
  await succeed(server, 'person', 'set', 'cy', '--group', 'finance');
  await assertDraws(false, second);
});

test('what the proxy last said of a person\'s groups holds for their keys', async () => {
  const { key } = (await server.post('/admin/api/keys', { name: 'desk' }, person('di', 'staff, finance'))).body;
  await server.admin('PATCH', '/sources/payroll', { groups: ['finance'] });
  await assertDraws(true, { key });
  await assertDraws(false, person('di', 'staff'), LOGIN);
  await assertDraws(false, { key });
  await succeed(server, 'source', 'set', 'payroll', '--only-admins');
  await assertDraws(false, person('di', 'finance'), LOGIN);
});

test('a search counts against its key', async () => {
  const { key } = (await server.admin('POST', '/keys', { name: 'slow', requests_per_minute: 1 })).body;
  const search = async () => (await server.post('/v1/search', { query: 'tariff' }, { key })).status;
  assert.deepEqual([await search(), await search()], [200, 429]);
});

test('a plan to train on it says whom the adapter will answer', async () => {
  const plan = async (name) => (await server.admin('POST', '/run-plan', { sources: [name] })).body.warning;
  assert.match(await plan('payroll'), /only people who may read payroll/);
  assert.equal(await plan('harbour'), null);
});
