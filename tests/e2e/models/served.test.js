// Downloads as a running server does them.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { tinyCheckpoint } from '../../support/checkpoint.js';
import { HUGE_MODEL, MockHub, sha256 } from '../../support/hub-mock.js';
import { build, readJson, root, run, Server, tempDir, tinyModel } from '../../support/server.js';

const REPO = 'acme/tiny-GGUF';
const gguf = tinyModel('tiny-Q8_0');
const bytes = fs.readFileSync(gguf);

async function startWithHub(t, settings, content = [gguf]) {
  const hub = Object.assign(await MockHub.start(), settings).add(REPO, ...content);
  const options = { models: [REPO], env: { HF_ENDPOINT: hub.url } };
  const server = await Server.start(options);
  t.after(() => server.stop().finally(() => hub.stop()));
  return { hub, server, options };
}

const untilSixtyPercent = (server) => server.untilStatus('60%', ({ models }) => models[0]?.progress > 0.5999);

test('Download: resume: a server restarted at 60% carries on from there', async (t) => {
  const { hub, server, options } = await startWithHub(t, { holdAt: 0.6 });
  await untilSixtyPercent(server);
  await server.stop();
  hub.holdAt = 1;
  const restarted = await Server.ready({ ...options, data: server.data });
  t.after(() => restarted.stop());
  assert.deepEqual(
    hub.downloads.map(({ headers }) => headers.range),
    [undefined, `bytes=${Math.floor(bytes.length * 0.6)}-`],
  );
  assert.equal(sha256(fs.readFileSync((await restarted.status()).models[0].path)), sha256(bytes));
});

test('Download: resume: a partial download is listed, and can be deleted', async (t) => {
  const { server } = await startWithHub(t, { holdAt: 0.6 });
  await untilSixtyPercent(server);
  await server.admin('DELETE', '/models/tiny');
  const stored = async () => (await server.admin('GET', '/storage')).body.models;
  const [{ name, partial, partial_bytes: partialBytes }] = await stored();
  assert.deepEqual([name, partial, partialBytes], ['tiny', true, Math.floor(bytes.length * 0.6)]);
  await server.admin('DELETE', '/storage/tiny');
  assert.deepEqual(await stored(), []);
});

test('Download: disk full: the status has both figures, and a retry needs no restart', async (t) => {
  const { hub, server } = await startWithHub(t, {}, HUGE_MODEL);
  const failed = await server.untilStatus('a failure', ({ models }) => models.find(({ phase }) => phase === 'failed'));
  assert.match(failed.error, /needs 15360.0 GiB on the disk, and .* free/);
  hub.add(REPO, gguf);
  assert.ok((await server.admin('POST', `/models/${failed.name}/retry`)).status < 300);
  await server.untilReady();
});

test('a chat that sets nothing is sampled as generation_config.json says', async (t) => {
  const folder = tinyCheckpoint('qwen3');
  fs.writeFileSync(path.join(folder, 'chat_template.jinja'), '<|im_start|>');
  fs.writeFileSync(path.join(folder, 'generation_config.json'), '{"do_sample": true, "temperature": 2, "top_k": 1}');
  const server = await Server.ready({ models: [folder] });
  t.after(() => server.stop());
  const nDistinct = async (settings) => {
    const request = { messages: [{ role: 'user', content: 'Hi' }], n: 4, max_tokens: 8, seed: 1, ...settings };
    const { choices } = (await server.post('/v1/chat/completions', request)).body;
    return new Set(choices.map(({ message }) => message.content)).size;
  };
  assert.deepEqual([await nDistinct({}), await nDistinct({ top_k: 0 })], [1, 4]);
});

test('a card from before its family was known is written again at the next start', async (t) => {
  const options = { data: tempDir(), models: [gguf] };
  await (await Server.ready(options)).stop();
  const file = path.join(options.data, 'models/tiny-Q8_0/card.json');
  fs.writeFileSync(file, JSON.stringify({ ...readJson(file), families: undefined, misfit: 'tools' }));
  const server = await Server.ready(options);
  t.after(() => server.stop());
  assert.equal(readJson(file).misfit, 'none');
});

test('Air gap: a local model is served with no request to the hub', async (t) => {
  const hub = await MockHub.start();
  const server = await Server.ready({ models: [gguf], defaults: true, env: { HF_ENDPOINT: hub.url } });
  t.after(() => server.stop().finally(() => hub.stop()));
  assert.equal((await server.post('/v1/completions', { prompt: 'def', max_tokens: 2 })).status, 200);
  assert.deepEqual(hub.requests, []);
});

const isolated = ['-Urn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
const skip = spawnSync('unshare', [...isolated, 'true']).status !== 0 && 'no user namespaces to cut the network off in';

test('Air gap: on a loopback-only network everything works, with no outbound attempt', { skip }, async () => {
  const command = [...isolated, process.execPath, path.join(root, 'tests/support/air-gap.js')];
  const { code, stdout, stderr } = await run('unshare', command, { env: { KENNEL_BUILD: build } });
  assert.equal(code, 0, stderr);
  const report = JSON.parse(stdout);
  assert.deepEqual(report.statuses, { page: 200, catalogue: 200, completion: 200, chat: 200 });
  assert.equal(report.attemptsWhileServing, 0);
  assert.ok(report.attemptsOfDownload > 0, 'the counters do see a download that tries to get out');
});
