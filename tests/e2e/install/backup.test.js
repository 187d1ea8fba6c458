import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { before, test } from 'node:test';
import { bin, run, Server, tempDir, tinyModel } from '../../support/server.js';
import { sql } from '../../support/stored-data.js';

const backup = path.join(tempDir(), 'Büro backup');
const large = randomBytes(9 << 20);
const USER_VERSION_AT = 60;
const FETCHED = {
  'sources/s/files/odd.db': `SQLite format 3\0${'?'.repeat(200)}`,
  'sources/s/files/travel-journal': 'j',
};
let key, adminToken, refusedWhileRunning;

const restore = (file, data) => run(bin('kennel'), ['restore', file, '--data', data]);
const mode = (file) => fs.statSync(file).mode & 0o777;

/** A folder with these files, by their paths. */
function folderWith(files, folder = tempDir()) {
  for (const [name, bytes] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), bytes);
  }
  return folder;
}

before(async () => {
  const data = folderWith({ 'future/a b/é.bin': large, 'future/empty': '', 'models/old/weights': 'w' });
  folderWith(FETCHED, data);
  const server = await Server.start({ data });
  assert.equal((await server.cli('model', 'add', tinyModel(), '--wait')).code, 0);
  key = (await server.cli('key', 'add', 'laptop')).stdout.trim();
  adminToken = server.token('admin');
  let saved;
  server.cli('backup', backup).then((result) => {
    saved = result;
  });
  for (let n = 0; !saved; n++) await server.admin('POST', '/keys', { name: `busy-${n}` });
  refusedWhileRunning = await server.cli('restore', backup);
  await server.stop();
  assert.match(saved.stdout, /Left out: models/, saved.stderr);
});

test('a backup taken during writes serves elsewhere, with its keys, models, secrets and files', async (t) => {
  const data = path.join(tempDir(), 'new');
  assert.equal((await restore(backup, data)).code, 0);
  assert.ok(fs.readFileSync(path.join(data, 'future/a b/é.bin')).equals(large));
  assert.equal(fs.statSync(path.join(data, 'future/empty')).size, 0);
  for (const [name, text] of Object.entries(FETCHED))
    assert.equal(fs.readFileSync(path.join(data, name), 'utf8'), text);
  assert.deepEqual(fs.readdirSync(data).filter((name) => /^(models|logs|run|before|\.)/.test(name)), []);
  assert.deepEqual([backup, `${data}/admin.token`, `${data}/kennel.db`, data].map(mode), [0o600, 0o600, 0o600, 0o700]);
  const server = await Server.ready({ data });
  t.after(() => server.stop());
  assert.equal(server.token('admin'), adminToken);
  assert.equal((await server.post('/v1/completions', { prompt: 'a', max_tokens: 1 }, { key })).status, 200);
});

test('a restore sets the old state aside, and keeps models and backups', async () => {
  const data = folderWith({ 'kennel.db': 'old', 'kennel.db-wal': 'log', 'models/m/weights': 'w', 'engines/vllm': '' });
  fs.copyFileSync(backup, path.join(data, 'saved'));
  assert.equal((await restore(path.join(data, 'saved'), data)).code, 0);
  const aside = fs.readdirSync(data).find((name) => name.startsWith('before-restore-'));
  const setAside = (name) => fs.readFileSync(path.join(data, aside, name), 'utf8');
  assert.deepEqual(['kennel.db', 'kennel.db-wal'].map(setAside), ['old', 'log']);
  assert.ok(['models/m/weights', 'saved', 'admin.token'].every((name) => fs.existsSync(path.join(data, name))));
  assert.ok(fs.existsSync(path.join(data, 'engines/vllm')));
});

function withEndlessView() {
  const file = path.join(folderWith({ copy: fs.readFileSync(backup) }), 'copy');
  sql(file, 'DROP TABLE about');
  sql(file, 'CREATE VIEW about AS WITH n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) AS n_parts FROM n');
  return fs.readFileSync(file);
}

test('a damaged, foreign or newer file changes nothing', async () => {
  const good = fs.readFileSync(backup);
  const changed = (at) => Buffer.from(good).fill(good[at] ^ 2, at, at + 1);

  const newerData = tempDir();
  await restore(backup, newerData);
  const database = fs.readFileSync(path.join(newerData, 'kennel.db'));
  database.writeUInt32BE(9999, USER_VERSION_AT);
  folderWith({ 'kennel.db': database }, newerData);
  await run(bin('kennel'), ['backup', path.join(newerData, 'saved'), '--data', newerData]);

  for (const [bytes, message] of [
    [good.subarray(0, good.length / 2), /damaged, cut short/],
    [changed(good.indexOf(large.subarray(8 << 20, (8 << 20) + 16))), /é.bin has the wrong checksum/],
    [changed(USER_VERSION_AT + 3), /newer Kennel wrote it \(format 3,/],
    [fs.readFileSync(path.join(newerData, 'saved')), /newer Kennel wrote its database \(format 9999,/],
    [withEndlessView(), /damaged, cut short/],
    [database, /no backup of Kennel's/],
    ['', /no backup of Kennel's/],
  ]) {
    const data = folderWith({ 'kennel.db': 'old', 'watchdog.lock': '' });
    const { code, stderr } = await restore(path.join(folderWith({ bad: bytes }), 'bad'), data);
    assert.equal(code, 1);
    assert.match(stderr, message);
    assert.deepEqual(fs.readdirSync(data), ['kennel.db', 'watchdog.lock']);
    assert.equal(fs.readFileSync(path.join(data, 'kennel.db'), 'utf8'), 'old');
  }
});

test('a directory in use, a stranger\'s folder and an existing file are refused', async () => {
  assert.match(refusedWhileRunning.stderr, /nothing was restored.*already running/);
  const home = folderWith({ 'thesis.tex': 'mine' });
  assert.match((await restore(backup, home)).stderr, /neither empty nor Kennel's/);
  const save = (file) => run(bin('kennel'), ['backup', path.join(home, file), '--data', home]);
  assert.match((await save('new')).stderr, /cannot read .*kennel.db/);
  folderWith({ 'kennel.db': '' }, home);
  assert.match((await save('thesis.tex')).stderr, /exists already/);
  assert.deepEqual(fs.readdirSync(home), ['kennel.db', 'thesis.tex']);
});

const unpacked = { '.restore/clearing/a': 'new', '.restore/clearing/b': 'new' };
for (const [moment, files, expected] of [
  ['unpacking', { a: 'old', b: 'old', '.restore/unpacking/a': 'new' }, 'old'],
  ['clearing', { b: 'old', '.restore/old/a': 'old', ...unpacked }, 'new'],
  ['placing', { a: 'new', '.restore/old/a': 'old', '.restore/old/b': 'old', '.restore/placing/b': 'new' }, 'new'],
]) {
  test(`a restore that is killed while ${moment} leaves the next start all ${expected}`, async () => {
    const data = folderWith(files);
    await (await Server.start({ data })).stop();
    assert.deepEqual(['a', 'b'].map((name) => fs.readFileSync(path.join(data, name), 'utf8')), [expected, expected]);
    assert.ok(!fs.existsSync(path.join(data, '.restore')));
  });
}
