// Fills a small file system of its own under a server. It needs a mount namespace, so a test runs it in one.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { Server, tempDir, tinyModel, until } from '../support/server.js';
import { sql } from '../support/stored-data.js';

const disk = tempDir();
execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=12m', 'none', disk]);
process.prependListener('exit', () => execFileSync('umount', ['--lazy', disk]));
const options = { data: path.join(disk, 'data'), args: ['--threads', '1'] };
const filler = path.join(disk, 'filler');
const keys = [];
let server = await Server.start(options);
let answered = 0;

function fill() {
  assert.throws(() => fs.appendFileSync(filler, Buffer.alloc(12 << 20)), { code: 'ENOSPC' });
}

async function issueKey() {
  const reply = await server.admin('POST', '/keys', { name: `key-${keys.length}` });
  if (reply.status === 201) keys.push(reply.body.key);
  return reply;
}

async function assertServes(when) {
  const request = { prompt: 'a', max_tokens: 2 };
  const complete = () => server.post('/v1/completions', request, { key: keys.at(-1) }).catch(() => ({}));
  await until(`an answer ${when}`, async () => {
    assert.equal(server.process.exitCode, null, `the server ended ${when}:\n${server.output}`);
    return (await complete()).status === 200;
  });
  answered++;
}

async function killJob(name) {
  const { pid } = (await server.status()).jobs.find((job) => job.name === name);
  fill();
  process.kill(pid, 'SIGKILL');
  const isSuccessor = (job) => job.name === name && job.ready && job.pid !== pid;
  await server.untilStatus(`${name} to return`, ({ jobs }) => jobs.some(isSuccessor));
  await assertServes(`after ${name} was killed`);
}

assert.equal((await server.cli('model', 'add', tinyModel(), '--wait')).code, 0);
await issueKey();
fill();
const refusal = await until('a refusal', async () => (await issueKey()).body.error);
assert.equal(refusal.code, 'disk_full');
await assertServes('on a full disk');
await killJob('kennel-infer-tiny');
await killJob('web');

fill();
await server.admin('POST', '/models/tiny/unload');
await server.untilStatus('the worker to go', ({ jobs }) => !jobs.some((job) => job.name === 'kennel-infer-tiny'));
fill();
await assertServes('from a model that was unloaded');

await server.stop();
fill();
server = await Server.start(options);
answered = 0;
await assertServes('after a restart');

fill();
assert.equal((await server.admin('POST', '/login-links')).status, 200);
await server.admin('GET', '/usage');
fs.rmSync(filler);
await until('the records that waited', async () => {
  const [audit, usage] = [await server.admin('GET', '/audit'), await server.admin('GET', '/usage?by=model')];
  const [{ requests = 0, failed = 0 } = {}] = usage.body.usage;
  return audit.text.includes('login_link_issued') && requests - failed >= answered;
});
assert.equal((await issueKey()).status, 201);
for (const key of keys) assert.equal((await server.call('/v1/models', { key })).status, 200);
await server.stop();
assert.deepEqual(sql(path.join(server.data, 'kennel.db'), 'PRAGMA integrity_check'), [{ integrity_check: 'ok' }]);
