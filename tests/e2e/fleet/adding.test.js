// Adding never replaces: what is there keeps its settings, and a change is asked for by name.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Server, tinyModel } from '../../support/server.js';
import { add, assertError, assertOk, change, modelOf, named } from './helpers.js';

const tiny = tinyModel('tiny', '--context', '1024');
let server;
before(async () => (server = await Server.start({ env: { KENNEL_THREADS: '1' } })));
after(() => server.stop());

const refused = (body, pattern) => assertError(server.admin('POST', '/models', body), 409, pattern);

test('a model that is added again keeps its role, context and pin', async () => {
  const { options } = await add(server, tiny, { roles: ['chat'], context: 512, pinned: true });
  const blankForm = { roles: [], context: null, gpus: [], pinned: false, idle_timeout_ms: null };
  assert.deepEqual((await add(server, tiny, blankForm)).options, options);
  assert.deepEqual((await add(server, tiny, { roles: ['chat'], context: 512 })).options, options);
  await refused({ source: tiny, context: 256 }, /already added.*context.*kennel model set tiny/);
  await refused({ source: tiny, roles: ['embedding'] }, /already added.*roles/);
  assert.deepEqual((await modelOf(server, 'tiny')).options, options);

  assert.deepEqual((await add(server, tiny, { roles: ['completion'] })).roles, ['completion', 'chat']);
  assert.equal((await change(server, 'tiny', { context: 256 })).options.context, 256);

  await add(server, tiny, { name: 'both' });
  assert.deepEqual((await add(server, tiny, { name: 'both', roles: ['chat'] })).roles, ['completion', 'chat']);
});

test('a second endpoint at one address leaves the first as it is', async () => {
  const source = `${server.url}/nothing/v1`;
  const first = await add(server, source, { upstream_model: 'a/coder', api_key: 'first', parallel: 2 });
  await refused({ source, upstream_model: 'b/coder' }, /upstream_model.*another name/);
  await refused({ source, api_key: 'second' }, /another key/);
  await add(server, source, { upstream_model: null, api_key: null, parallel: null });
  const { options, endpoint } = await modelOf(server, 'coder');
  assert.deepEqual([options, endpoint], [first.options, first.endpoint]);
  assert.equal((await add(server, source, { upstream_model: 'b/coder', name: 'other' })).name, 'other');
});

test('an alias is added once, and moved only on purpose', async () => {
  await assertOk(server.admin('POST', '/aliases', { name: 'team', target: 'tiny' }));
  await assertError(server.admin('POST', '/aliases', { name: 'TEAM', target: 'both' }), 409, /points at tiny/);
  await assertError(server.admin('POST', '/aliases', { target: 'both' }), 400, /an alias starts with/);
  const alias = named((await server.status()).aliases, 'team');
  assert.equal(alias.target ?? alias.pending, 'tiny');
});
