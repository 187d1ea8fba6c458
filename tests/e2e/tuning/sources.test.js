// Sources through the real server: adding, uploading, overriding, refreshing and removing them.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { Server, tempDir, tinyModel } from '../../support/server.js';
import { codeBase, houseStyle, reach, startRun, succeed } from '../../support/tuning.js';

const model = tinyModel('tiny', '--fim');
let server;
before(async () => {
  server = await Server.ready({ models: [model] });
});
after(() => server.stop());

function putPiece(name, bytes, query = '') {
  const headers = { authorization: `Bearer ${server.token('admin')}` };
  return fetch(`${server.url}/admin/api/sources/${name}/upload${query}`, { method: 'PUT', body: bytes, headers });
}

async function upload(name, count) {
  const archive = execFileSync('tar', ['czf', '-', '-C', codeBase(name, count, { 'logo.png': '\0\x01' }), '.']);
  assert.equal((await server.admin('POST', '/sources', { name })).body.state, 'awaiting upload');
  const [half, total] = [archive.length >> 1, archive.length];
  assert.equal((await putPiece(name, archive.subarray(half), `?offset=${half}&total=${total}`)).status, 409);
  // The first piece twice, as after a lost reply.
  for (const [offset, end] of [[0, half], [0, half], [half, total]]) {
    const reply = await putPiece(name, archive.subarray(offset, end), `?offset=${offset}&total=${total}`);
    assert.deepEqual(await reply.json(), { received_bytes: end });
  }
  return (await reach(server, 'sources', name, 'ready')).summary;
}

test('Finetune: data: the counts come first, too little is refused, and training uses exactly those', async () => {
  for (const count of [0, 1]) {
    const summary = await upload(`few-${count}`, count);
    assert.equal(summary.train_files + summary.held_out_files, count);
    const { code, stdout, stderr } = await server.cli('finetune', 'start', '--source', `few-${count}`);
    assert.equal(code, 1);
    assert.match(stdout, new RegExp(`^${summary.train_files} files to train on .* and ${summary.held_out_files} held`));
    assert.match(stderr, /too little data/);
  }
  assert.deepEqual((await server.status()).runs, []);

  const { train_files: train, held_out_files: heldOut } = await upload('seven', 7);
  assert.ok(train + heldOut === 7 && heldOut > 0);
  await startRun(server, { name: 'on-seven', sources: ['seven'], steps: 2, eval_lines: 2 });
  await reach(server, 'runs', 'on-seven', 'done');
  const own = JSON.parse(fs.readFileSync(path.join(server.data, 'run/finetune/on-seven.json')));
  assert.deepEqual([own.train_files, own.held_out_files], [train, heldOut]);
});

test('each file has a verdict and a reason, and an override outlasts a restart', async () => {
  const folder = codeBase('Mon dépôt', 3, { 'copy.py': houseStyle(0), 'vendor/lib.py': houseStyle(50) });
  assert.match(await succeed(server, 'source', 'add', folder, '--name', 'mine', '--wait'), /duplicate +1 /);
  const files = async () => JSON.parse(await succeed(server, 'source', 'files', 'mine', '--json'));
  assert.ok((await files()).some((file) => file.verdict === 'vendored' && file.reason));
  await succeed(server, 'source', 'set', 'mine', '--include', 'vendor');
  await succeed(server, 'source', 'set', 'mine', '--exclude', 'shop/part_1.py');
  await server.stop();
  server = await Server.ready({ data: server.data, models: [model] });
  await reach(server, 'sources', 'mine', 'ready');
  const changed = (await files()).filter((file) => file.overridden).map((file) => `${file.path} ${file.verdict}`);
  assert.deepEqual(changed, ['shop/part_1.py excluded', 'vendor/lib.py accepted']);
  const { body } = await server.admin('GET', '/sources/mine/files?verdict=accepted&search=VENDOR');
  assert.equal(body.total, 1);
});

test('a schedule picks up new files, and a failed refresh keeps the last scan', async () => {
  const folder = codeBase('growing', 2);
  await succeed(server, 'source', 'add', folder, '--refresh-every', '1s', '--wait');
  fs.writeFileSync(path.join(folder, 'new.py'), houseStyle(9));
  await reach(server, 'sources', 'growing', (source) => source.summary.verdicts.accepted.files === 3);
  await succeed(server, 'source', 'set', 'growing', '--refresh-every', '0', '--wait');
  fs.rmSync(folder, { recursive: true });
  const { code, stderr } = await server.cli('source', 'refresh', 'growing', '--wait');
  assert.deepEqual([code, stderr.includes(folder)], [1, true]);
  assert.equal((await reach(server, 'sources', 'growing', 'failed')).summary.verdicts.accepted.files, 3);
});

test('a token is stored privately, is never shown, and goes with its source', async () => {
  const [token, file] = ['glpat-very-private-0123456789', path.join(tempDir(), 'token')];
  fs.writeFileSync(file, `\uFEFF${token}\r\n`);
  // This server is no git host, so the fetch fails.
  const added = await server.cli('source', 'add', `${server.url}/team/app.git`, '--token-file', file, '--wait');
  assert.equal(added.code, 1);
  const stored = path.join(server.data, 'sources/app/token');
  assert.deepEqual([fs.readFileSync(stored, 'utf8'), fs.statSync(stored).mode & 0o777], [token, 0o600]);
  const replies = await Promise.all(['/status', '/sources/app', '/audit'].map((route) => server.admin('GET', route)));
  assert.equal(replies[1].body.has_token, true);
  for (const text of [added.stdout, added.stderr, server.output, ...replies.map((reply) => reply.text)]) {
    assert.ok(!text.includes(token));
  }
  await succeed(server, 'source', 'remove', 'app');
  assert.ok(!fs.existsSync(path.dirname(stored)));
});

test('a bad source is refused with its cause, and leaves nothing', async () => {
  const folder = codeBase('twice', 1);
  await succeed(server, 'source', 'add', folder);
  const before = fs.readdirSync(path.join(server.data, 'sources'));
  for (const [body, status, message] of [
    [{ location: folder }, 409, /is the source twice already/],
    [{ location: path.join(folder, 'missing') }, 400, /is not on the server/],
    [{ name: '../up' }, 400, /cannot be a name/],
    [{ name: 'TWICE' }, 409, /already/],
    [{ name: 'a', token: 'x' }, 400, /only a git source/],
    [{ name: 'a', overrides: [{ pattern: 'x', action: 'drop' }] }, 400, /include/],
    [{ location: `${server.url.replace('//', '//user:hunter2@')}/x.git` }, 400, /^(?!.*hunter2).*credentials/],
  ]) {
    const reply = await server.admin('POST', '/sources', body);
    assert.equal(reply.status, status, reply.text);
    assert.match(reply.body.error.message, message);
  }
  assert.deepEqual(fs.readdirSync(path.join(server.data, 'sources')), before);
  await server.admin('POST', '/sources', { name: 'huge' });
  assert.equal((await putPiece('huge', 'x', `?total=${2 ** 40}`)).status, 413);
});
