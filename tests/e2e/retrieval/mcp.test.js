// /mcp through the official SDK.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { harbour, payroll, TARIFF } from '../../support/repositories.js';
import { Server } from '../../support/server.js';
import { succeed } from '../../support/tuning.js';

const OTHERS = {
  'docs/fees.md': '# Fees\n\nSee compute_harbour_tariff for what a ship owes at the quay.\n',
  'tests/test_tariff.py':
    'def test_rounding():\n    assert compute_harbour_tariff(1, None) == compute_harbour_tariff_v2()\n',
  'boats.py': 'class Tug:\n    def berth(self):\n        return 1\n\n\nclass Ferry:\n    pass\n\n\n\n\n'
    + '    def berth(self):\n        return 2\n',
  'leak.py': `quay_token = "ghp_${'u8Kq2Zr5Lm9Xw3Vt7Nb1Hc6Yd4Fg0Js8Pe2A'}"\n`,
};
let server, clerk, bursar, key;

async function connect(secret, options) {
  const client = new Client({ name: 'test', version: '1' }, options);
  const requestInit = { headers: { Authorization: `Bearer ${secret}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { requestInit }));
  return client;
}

before(async () => {
  server = await Server.ready({ models: [] });
  const keyOf = async (name) => (await server.admin('POST', '/keys', { name })).body.key;
  key = await keyOf('clerk');
  const bursarsKey = await keyOf('bursar');
  await Promise.all([succeed(server, 'source', 'add', harbour(OTHERS), '--wait'),
    succeed(server, 'source', 'add', payroll(), '--only-key', 'bursar', '--wait')]);
  [clerk, bursar] = await Promise.all([connect(key), connect(bursarsKey, { versionNegotiation: { mode: 'auto' } })]);
});
after(() => server.stop());

async function use(client, name, given, isError = false) {
  const result = await client.callTool({ name, arguments: given });
  assert.equal(result.isError, isError, result.content[0].text);
  return result.content[0].text;
}

test('the four tools are listed as read-only, and each answers', async () => {
  const { tools } = await clerk.listTools();
  assert.deepEqual(tools.map((tool) => [tool.name, tool.annotations.readOnlyHint]),
    ['search', 'find_definition', 'find_references', 'read_file'].map((name) => [name, true]));
  assert.match(await use(clerk, 'search', { query: 'lighthouse levies' }), /^harbour: customs\/levy\.py:1-3\n1\tdef assess_/);
  assert.match(await use(clerk, 'find_definition', { name: 'compute_harbour_tariff' }),
    /^harbour: customs\/tariff\.py:[^]*\n4\tdef compute_harbour_tariff/);
  const uses = await use(clerk, 'find_references', { name: 'compute_harbour_tariff' });
  assert.deepEqual(uses.match(/(?<=^harbour: )\S+:\d+/gm).map((place) => place.split(':')[0]),
    ['customs/tariff.py', 'office/manifest.py', 'office/manifest.py', 'tests/test_tariff.py', 'docs/fees.md']);
  const whole = await use(clerk, 'read_file', { source: 'harbour', path: 'customs/tariff.py' });
  assert.equal(whole.replace(/^.*\n/, '').replace(/^\d+\t/gm, ''), `${TARIFF}\n`);
});

test('a type picks among definitions, and what a limit cuts off is said', async () => {
  assert.match(await use(clerk, 'find_definition', { name: 'berth' }), /return 1[^]*return 2/);
  assert.doesNotMatch(await use(clerk, 'find_definition', { name: 'Ferry.berth' }), /return 1/);
  assert.match(await use(clerk, 'find_references', { name: 'berth', limit: 1 }), /^.*\nThat is the limit/);
  const part = { source: 'harbour', path: './boats.py', first_line: 2, limit: 1 };
  assert.equal(await use(clerk, 'read_file', part),
    'harbour: boats.py:2-2\n2\t    def berth(self):\nIt has 13 lines; go on with first_line 3.\n\n');
  assert.match(await use(clerk, 'read_file', { ...part, first_line: 14 }), /has only 13 lines/);
});

test('a person without access finds nothing through any tool, and is not told of the source', async () => {
  const name = 'calculate_executive_bonus';
  const calls = { search: { query: name }, find_definition: { name }, find_references: { name } };
  for (const [tool, given] of Object.entries(calls)) {
    assert.match(await use(bursar, tool, given), /^payroll: pay\/bonus\.py/);
    assert.doesNotMatch(await use(clerk, tool, given), /payroll|bonus/);
    assert.equal(await use(clerk, tool, { ...given, sources: ['payroll'] }, true),
      (await use(clerk, tool, { ...given, sources: ['nothing'] }, true)).replace('nothing', 'payroll'));
  }
  const file = { source: 'payroll', path: 'pay/bonus.py' };
  assert.match(await use(bursar, 'read_file', file), /0\.0731/);
  assert.match(await use(clerk, 'read_file', file, true), /^there is no source "payroll"; you may use harbour$/);
  assert.match(bursar.getInstructions(), /payroll/);
  assert.doesNotMatch(clerk.getInstructions(), /payroll/);
  await assert.rejects(connect('not-a-key'));
});

test('only indexed files can be read', async () => {
  for (const path of ['leak.py', '../payroll/pay/bonus.py', 'customs']) {
    assert.match(await use(clerk, 'read_file', { source: 'harbour', path }, true), /^No such file is indexed/);
  }
});

test('bad calls get the errors of the protocol', async () => {
  assert.match(await use(clerk, 'search', { query: ' ' }, true), /"query" must be/);
  assert.match(await use(clerk, 'search', { query: 'x', limit: 101 }, true), /limit/);
  assert.match(await use(clerk, 'find_references', { name: '"*' }), /^No line/);
  await assert.rejects(clerk.callTool({ name: 'write_file' }), { code: -32602 });
  const post = (body, headers) => server.post('/mcp', body, { key, headers });
  const ping = { jsonrpc: '2.0', id: 'a', method: 'ping' };
  assert.deepEqual((await post(ping)).body, { jsonrpc: '2.0', id: 'a', result: {} });
  assert.equal((await post({ ...ping, method: 'resources/list' })).body.error.code, -32601);
  assert.equal((await post('{"jsonrpc')).status, 400);
  assert.equal((await post(ping, { 'MCP-Protocol-Version': '1999-01-01' })).status, 400);
  assert.equal((await post({ ...ping, id: undefined })).status, 202);
  assert.equal((await server.call('/mcp', { key })).status, 405);
});
