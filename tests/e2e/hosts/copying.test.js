// A host's copies: resumed, checked, and never trusting a name or a path from the server.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { test } from 'node:test';
import { bin, readJson, run, tempDir, tinyModel, tool, until } from '../../support/server.js';
import { relayTo, serves, untilHost } from '../../support/worker-host.js';
import { assertOk, complete, MiB } from '../fleet/helpers.js';
import { join, portOf, serveForHosts } from './helpers.js';

const big = tinyModel('big', '--layers', '3', '--width', '512', '--context', '128');
const copyOf = (host) => path.join(host.data, 'models/big/model.gguf');

test('a copy shows its percent, goes on after a kill, and is discarded if it is damaged', async (t) => {
  const size = fs.statSync(big).size;
  assert.ok(size > 6 * MiB);
  const server = await serveForHosts(t, { models: [big] });
  // The agent's own connection stays whole: only the copy's carries this much.
  let passed = 0;
  const narrow = await relayTo(portOf(server), (bytes) => {
    passed += bytes.length;
    return passed > 5 * MiB && !bytes.includes('"revision"') && !bytes.includes('application/json') ? '' : bytes;
  });
  const first = join(t, narrow.url, 'a');
  const { models: [replica] } = await untilHost(server, 'a', ({ models }) => models[0]?.progress > 0);
  assert.equal(replica.phase, 'downloading');
  assert.match((await complete(server)).body.error.message, /big is downloading, \d+% of .* on the host a/);
  first.process.kill('SIGKILL');
  await first.exited;

  const folder = path.dirname(copyOf(first));
  const partial = path.join(folder, fs.readdirSync(folder).find((name) => name.endsWith('.partial')));
  const begun = fs.readFileSync(partial);
  assert.equal(begun.length, 4 * MiB);
  const resumed = join(t, server.url, 'a', { data: first.data });
  await untilHost(server, 'a', serves);
  const [, fetched] = await until('its log', () => resumed.output.match(/of which ([\d.]+) MiB came/));
  assert.ok(Math.abs(Number(fetched) - (size / MiB - 4)) < 1, resumed.output);
  assert.ok(fs.readFileSync(copyOf(resumed)).equals(fs.readFileSync(big)));
  await resumed.stop();

  fs.rmSync(copyOf(resumed));
  begun[MiB] ^= 1;
  fs.writeFileSync(partial, begun);
  join(t, server.url, 'a', { data: first.data });
  await untilHost(server, 'a', ({ models }) => /does not match the server's digest/.test(models[0]?.message));
  await untilHost(server, 'a', serves);
  assert.ok(fs.readFileSync(copyOf(resumed)).equals(fs.readFileSync(big)));
});

test('a split model is copied whole', async (t) => {
  const folder = tempDir();
  const parts = [1, 2].map((part) => path.join(folder, `in parts é-0000${part}-of-00002.gguf`));
  execFileSync(tool('split_model'), [tinyModel(), ...parts], { stdio: 'ignore' });
  const server = await serveForHosts(t, { models: [parts[0]] });
  join(t, server.url, 'a');
  await server.untilReady();
  await assertOk(complete(server));
});

test('a host takes no path, name or command line from its server', async (t) => {
  const [version, tag, bytes] = ['0'.repeat(16), '1'.repeat(16), Buffer.from('weights')];
  const blake2b = execFileSync('b2sum', ['-l', '256'], { input: bytes, encoding: 'utf8' }).split(' ')[0];
  const [outside, polls] = [tempDir(), []];
  const data = path.join(outside, 'host');
  const settings = { context: 128, command_line: ['touch', `${outside}/ran`] };
  await run(bin('kennel'), ['model', 'pull', tinyModel(), '--data', data]);
  const { shape } = readJson(path.join(data, 'models/tiny/card.json'));
  const answers = {
    'host-poll': JSON.stringify({
      revision: version,
      models: ['fine'],
      bundles: [['model', '../../up'], ['adapter', '../../up'], ['jobs.d', 'x'], ['model', 'fine']]
        .map(([kind, name]) => ({ kind, name, version })),
      replicas: [{ model: '../../up', version, tag, settings }, { model: 'fine', version, tag, settings, ...settings }],
    }),
    manifest: `{"parts": [{"bytes": ${bytes.length}, "blake2b": "${blake2b}", "name": "../../../part"}],
      "card": {"format": 1, "path": "${outside}/a", "path": "${outside}/b", "shape": ${JSON.stringify(shape)}}}`,
    piece: bytes,
  };
  const impostor = http.createServer(async (request, reply) => {
    const route = path.basename(request.url.split('?')[0]);
    const body = Buffer.concat(await request.toArray());
    if (route === 'host-poll') polls.push(JSON.parse(body));
    setTimeout(() => reply.end(answers[route] ?? '{}'), 50);
  });
  await once(impostor.listen(0, '127.0.0.1'), 'listening');
  const idle = { unfinished: true, policy: 'always_on', command_line: ['sh', '-c', 'exec sleep 600'] };
  const host = join(t, `http://127.0.0.1:${impostor.address().port}`, 'a', { data, jobs: { infer: idle }, args: ['--drain-timeout', '0'] });
  t.after(() => impostor.close());

  const job = await until('the job', () => readJson(path.join(data, 'jobs.d/kennel-infer-fine.cfg')));
  assert.deepEqual(job.command_line.slice(0, 3), idle.command_line);
  assert.ok(!JSON.stringify(job).includes('touch'));
  assert.match(polls.at(-1).replicas[0].error, /the host refuses the assignment: a model's name/);
  assert.ok(!fs.readFileSync(path.join(data, 'models/fine/card.json'), 'utf8').includes(outside));
  assert.deepEqual(fs.readdirSync(path.join(data, 'models/fine')).sort(), ['card.json', 'fetched.json', 'model.gguf']);
  assert.deepEqual(fs.readdirSync(outside), ['host']);
  assert.ok(fs.existsSync(path.join(data, 'models/tiny/card.json')), 'only its own copies are deleted');
  assert.match(host.output, /passing over what the server has assigned/);
});
