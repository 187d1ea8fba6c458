// Joining, leaving and being cut off, with real workers.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { importAdapter, loraFile } from '../../support/lora.js';
import { selfSigned } from '../../support/raw-http.js';
import { bin, run, tempDir, tinyModel, until } from '../../support/server.js';
import { issueToken, serves, untilHost } from '../../support/worker-host.js';
import {
  assertError, assertOk, complete, eventsOf, isAlive, killWebProcess, modelOf, serve, untilModel, untilPhase,
} from '../fleet/helpers.js';
import { join, serveForHosts, TOKEN } from './helpers.js';

const tiny = tinyModel('tiny', '--fim');
const exitCodeOf = async (host) => (await host.exited)[0];

test('a host joins, serves a model and its adapter, and is revoked', async (t) => {
  const server = await serveForHosts(t, { models: [tiny] });
  await untilModel(server, 'tiny', ({ message }) => /waiting for a worker host.*kennel host add/.test(message));
  assert.equal((await server.call('/ready')).status, 503);

  const added = await server.cli('host', 'add', 'rack');
  const token = added.stdout.trim();
  assert.match(added.stderr, /kennel worker --join http/);
  const tokenFile = path.join(tempDir(), 'mon jeton é');
  fs.writeFileSync(tokenFile, `\uFEFF ${token}\r\n`);
  const host = join(t, `${server.url}/`, 'a', { args: ['--token-file', tokenFile] });
  await server.untilReady();
  await assertOk(complete(server));
  const listed = await untilHost(server, 'a', (each) => each.models[0].pid);
  assert.deepEqual([listed.token, listed.devices[0].models[0].name], ['rack', 'tiny']);
  assert.match((await modelOf(server, 'tiny')).message, /serving on CPU.* of the host a/);
  assert.match((await server.cli('host', 'list')).stdout, /^a +up .*\n(.*\n)* +tiny: serving on CPU/m);
  assert.match((await server.call('/metrics', { key: server.token('metrics') })).text,
    /kennel_replica_serving{host="a",model="tiny"} 1/);
  await until('the probe', async () => (await host.cli('worker', '--ready')).code === 0);
  assert.match((await host.cli('status')).stdout, /worker host a, of http.*in contact[^]*kennel-infer-tiny +running/);

  const { pid } = listed.models[0];
  for (const file of ['cmdline', 'environ']) assert.ok(!fs.readFileSync(`/proc/${pid}/${file}`).includes(token));
  assert.equal(fs.statSync(path.join(host.data, 'worker.token')).mode & 0o777, 0o600);
  for (const file of ['kennel.db', 'kennel.db-wal']) {
    assert.ok(!fs.readFileSync(path.join(server.data, file)).includes(token));
  }
  const asLocalJob = { version: 1, model: 'tiny', job: 'kennel-infer-tiny', incarnation: 'x' };
  await assertError(server.post('/infengine-v1/completions-wait-batch', asLocalJob, { key: token }), 409, /not assigned/);

  await importAdapter(server, 'tiny', 'ours', loraFile({ strength: 1 }));
  const scoreOf = async (model) => {
    const { body } = await complete(server, model, { logprobs: 0, logit_bias: { 97: 100 } });
    return body.choices?.[0].logprobs.token_logprobs;
  };
  assert.notDeepEqual(await until('the adapter', () => scoreOf('tiny:ours')), await scoreOf('tiny'));
  await assertOk(server.admin('DELETE', '/adapters/ours'));
  await until('its copy to go', () => !fs.existsSync(path.join(host.data, 'adapters/ours')));

  assert.match((await server.cli('host', 'revoke', 'a')).stderr, /a is a host; revoke its token "rack"/);
  assert.match((await server.cli('host', 'revoke', 'rack')).stdout, /cuts off a/);
  assert.deepEqual((await server.status()).hosts, []);
  assert.equal(await exitCodeOf(host), 78);
  assert.match(host.output, /the server refuses this host: .*revoked/);
  assert.ok(!isAlive(pid) && !host.output.includes(token) && !server.output.includes(token));
  await untilPhase(server, 'tiny', 'waiting');
  assert.match((await server.admin('GET', '/audit')).text, /join_token_revoked.*join_token_issued/);
});

test('over HTTPS under a sub-path, a host keeps its worker through a restart of the web process', async (t) => {
  const { cert, key } = selfSigned();
  const args = ['--base-path', '/ai', '--tls-cert', cert, '--tls-key', key];
  const server = await serveForHosts(t, { models: [tiny], args });
  const url = server.url;
  assert.match(url, /^https:.*\/ai$/);
  Object.defineProperty(server, 'url', { get: () => server.address.local_url });

  const wary = join(t, url, 'a');
  await until('the complaint', () => /cannot reach https.*--ca-file/.test(wary.output));
  assert.equal((await wary.cli('worker', '--health')).code, 0);
  assert.match((await wary.cli('worker', '--ready')).stderr, /not in contact/);
  await wary.stop();
  assert.equal((await wary.cli('worker', '--health')).code, 1);

  // The address, the name and the token are remembered.
  join(t, undefined, undefined, { data: wary.data, token: undefined, args: ['--ca-file', cert] });
  const before = await untilHost(server, 'a', (host) => serves(host) && host.models[0].pid);
  await assertOk(complete(server));
  await killWebProcess(server);
  const after = await untilHost(server, 'a', serves);
  assert.equal(after.models[0].pid, before.models[0].pid);
  await assertOk(complete(server));
});

test('a model too large for the server runs on a host that holds it, and a small host says why not', async (t) => {
  const server = await serve(t, { models: [tiny], args: ['--memory', '10M'] });
  await untilPhase(server, 'tiny', 'failed');
  const small = join(t, server.url, 'small', { token: await issueToken(server), args: ['--memory', '9M'] });
  const [replica] = (await untilHost(server, 'small', (host) => host.models[0]?.phase === 'failed')).models;
  assert.match(replica.message, /needs \d+ MiB.* 9 MiB/);
  assert.ok(!fs.existsSync(path.join(small.data, 'models/tiny')));

  const env = { KENNEL_WORKER_TOKEN: server.token('worker') };
  const large = join(t, server.url, 'large', { token: undefined, env });
  await server.untilReady();
  await assertOk(complete(server));
  const { notes, action } = await modelOf(server, 'tiny');
  assert.match(notes.join(), /Only worker hosts run it. On the server: .* 10 MiB/);
  assert.equal(action, null);
  const twin = join(t, server.url, 'LARGE', { token: server.token('worker') });
  await until('the refusal', () => /another host is called LARGE/.test(twin.output));
  await twin.stop();

  await assertOk(server.admin('DELETE', '/models/tiny'));
  await until('its copy to go', () => !fs.existsSync(path.join(large.data, 'models/tiny')));
  await large.stop();
  assert.deepEqual((await server.status()).hosts.map(({ name }) => name), ['small']);
  assert.equal((await eventsOf(server, 'host_lost')).length, 0);
});

test('a worker host refuses what cannot work before it starts', async (t) => {
  const server = await serveForHosts(t);
  const worker = (args, env = { KENNEL_JOIN_TOKEN: TOKEN }, data = tempDir()) => {
    return run(bin('kennel'), ['worker', '--data', data, ...args], { env });
  };
  const refusals = [
    [worker([]), /name the server/],
    [worker(['--join', 'kennel:8008']), /an address like http/],
    [worker(['--join', 'http://me:secret@127.0.0.1']), /no user/],
    [worker(['--join', server.url], {}), /kennel host add NAME/],
    [worker(['--join', server.url, '--name', '../up']), /a host's name/],
    [worker(['--join', server.url, '--name', 'Server']), /server's own machine/],
    [worker(['--join', server.url, '--ca-file', path.join(tempDir(), 'none')]), /cannot read the CA file/],
    [worker(['--join', server.url, '--offline']), /--offline/],
    [worker(['--join', server.url], undefined, server.data), /a server's data directory/],
  ];
  for (const [attempt, pattern] of refusals) assert.match((await attempt).stderr, pattern);

  const stranger = join(t, server.url, 'a', { token: server.token('admin') });
  assert.equal(await exitCodeOf(stranger), 78);
  assert.match((await worker(['--join', `${server.url}/other`], {}, stranger.data)).stderr, /takes a token/);
  assert.match((await stranger.cli('serve')).stderr, /a worker host's data directory/);
});

test('the token from the environment stays revoked until it is changed', async (t) => {
  const poll = (server, key) => server.post('/infengine-v1/host-poll', {}, { key }).then(({ status }) => status);
  const first = await serveForHosts(t);
  assert.equal(await poll(first, TOKEN), 409);
  await assertOk(first.admin('DELETE', '/join-tokens/environment'));
  await first.stop();
  const second = await serveForHosts(t, { data: first.data });
  assert.equal(await poll(second, TOKEN), 401);
  await second.stop();
  const third = await serveForHosts(t, { data: first.data, env: { KENNEL_JOIN_TOKEN: `${TOKEN}-2` } });
  assert.deepEqual([await poll(third, TOKEN), await poll(third, `${TOKEN}-2`)], [401, 409]);
});
