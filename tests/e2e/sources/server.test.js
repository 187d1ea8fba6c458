// Sources through the real server: what must not be served, and what must not be lost.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { pythonModule, writeTree } from '../../support/corpus.js';
import { Server, tempDir } from '../../support/server.js';
import { codeBase, reach, succeed } from '../../support/tuning.js';

const env = { HOME: tempDir() };
let server;
before(async () => {
  server = await Server.start({ env });
});
after(() => server.stop());

let seed = 0;
const marked = () => `${pythonModule(++seed)}def quokka_${seed}():\n    return "quokka"\n`;
const FLAGGED = `${marked()}KEY = "${['AKIA', 'Q7'.repeat(8)].join('')}"\n`;

async function found(source, query = 'quokka') {
  const hits = JSON.parse(await succeed(server, 'source', 'search', query, '--source', source, '--json'));
  return [...new Set((hits.passages ?? hits).map((hit) => hit.path))].sort();
}

const settled = (name) => server.untilStatus(`${name} to settle`, ({ sources }) => sources.find((each) => {
  return each.name === name && ['ready', 'failed'].includes(each.state) && ['ready', 'none'].includes(each.index.state);
}));

async function verdicts(name) {
  const { files } = (await server.admin('GET', `/sources/${name}/files`)).body;
  return Object.fromEntries(files.map((file) => [file.path, file.verdict]));
}

test('an exclusion counts its files and hides them at once, even when the folder is gone', async () => {
  const files = { 'a.py': marked(), 'conf/secrets.py': marked(), 't/fixtures/b/c.py': marked() };
  const folder = codeBase('hiding', 1, files);
  await succeed(server, 'source', 'add', folder, '--wait');
  fs.rmSync(folder, { recursive: true });
  const overrides = [{ pattern: '**/fixtures/**', action: 'exclude' }];
  await server.admin('PATCH', '/sources/hiding', { overrides });
  assert.deepEqual(await found('hiding'), ['a.py', 'conf/secrets.py']);
  const said = await succeed(server, 'source', 'set', 'hiding', '--exclude', 'secrets.py', '--exclude', 'typo');
  assert.match(said, /secrets\.py matches 1 file\.\nWarning: typo matches no file/);
  assert.deepEqual(await found('hiding'), ['a.py']);
  const { state, summary } = await settled('hiding');
  assert.deepEqual([state, summary.verdicts.excluded.files], ['failed', 2]);
  for (const file of ['corpus', 'index.db']) {
    const stored = fs.readFileSync(path.join(server.data, 'sources/hiding', file), 'latin1');
    assert.deepEqual([...new Set(stored.match(/def quokka_\d+/g))], [`def quokka_${seed - 2}`], file);
  }
});

test('a file with a secret is included only once that is confirmed', async () => {
  await succeed(server, 'source', 'add', codeBase('flagged', 1, { 'conf/keys.py': FLAGGED }), '--wait');
  const set = ['source', 'set', 'flagged', '--wait', '--include'];
  const refused = await server.cli(...set, 'conf/keys.py');
  assert.equal(refused.code, 1);
  assert.match(refused.stdout + refused.stderr, /Line \d+ seems to hold.*confirm with --yes/s);
  assert.match(await succeed(server, ...set, 'conf', '--yes'), /secret \(1\) stay out/);
  assert.deepEqual(await found('flagged'), []);
  await succeed(server, ...set, 'conf/keys.py', '--yes');
  assert.deepEqual(await found('flagged'), ['conf/keys.py']);
});

test('--only-key adds a key, and --drop-key takes one off', async () => {
  for (const name of ['a', 'b']) await server.admin('POST', '/keys', { name });
  await succeed(server, 'source', 'add', codeBase('limited', 1), '--only-key', 'a');
  assert.match(await succeed(server, 'source', 'set', 'limited', '--only-key', 'b'), /the key a, the key b\./);
  assert.match(await succeed(server, 'source', 'set', 'limited', '--drop-key', 'a'), /admins, the key b\./);
  assert.match((await server.cli('source', 'set', 'limited', '--drop-key', 'a')).stderr, /"a" is not among its keys/);
  assert.deepEqual((await server.admin('GET', '/sources/limited')).body.keys, ['b']);
});

test('an emptied folder fails its refresh and keeps its index, and an empty one is no success', async () => {
  const folder = codeBase('mounted', 0, { 'a.py': marked() });
  await succeed(server, 'source', 'add', folder, '--wait');
  fs.renameSync(path.join(folder, 'a.py'), path.join(folder, '.keep'));
  const { code, stderr } = await server.cli('source', 'refresh', 'mounted', '--wait');
  assert.equal(code, 1);
  assert.match(stderr, /holds no code, where the last scan accepted 1 .* mounted/);
  assert.deepEqual(await found('mounted'), ['a.py']);
  assert.match((await server.cli('source', 'add', codeBase('bare', 0), '--wait')).stderr, /holds no files/);
});

test('an empty or damaged upload replaces nothing', async () => {
  const pack = (files) => execFileSync('tar', ['czf', '-', '-C', writeTree(files), '.']);
  const headers = { authorization: `Bearer ${server.token('admin')}` };
  async function upload(body) {
    await fetch(`${server.url}/admin/api/sources/packed/upload`, { method: 'PUT', body, headers });
    return settled('packed');
  }
  await server.admin('POST', '/sources', { file_name: 'packed.tar.gz' });
  assert.match((await upload(pack({}))).error.cause, /holds no files/);
  const good = pack({ 'a.py': marked() });
  await upload(good);
  for (const bad of [pack({}), pack({ 'README.md': 'Nothing yet.\n' }), good.subarray(0, 60)]) {
    assert.equal((await upload(bad)).state, 'failed');
    assert.deepEqual(await found('packed'), ['a.py']);
  }
  await succeed(server, 'source', 'refresh', 'packed', '--wait');
  assert.deepEqual(await verdicts('packed'), { 'a.py': 'accepted' });
});

test('a bare repository and a file:// URL are cloned', async () => {
  const [folder, hosted] = [codeBase('my code', 0, { 'a.py': marked() }), tempDir()];
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
  const git = (...args) => execFileSync('git', [...author, '-C', folder, ...args]);
  git('init', '-q');
  git('add', '.');
  git('commit', '-qm', 'Start');
  git('clone', '-q', '--bare', '.', path.join(hosted, 'shop.git'));
  writeTree({ 'uncommitted.py': marked() }, folder);
  for (const [location, name] of [[`${hosted}/shop.git`, 'shop'], [`file://${encodeURI(folder)}`, 'my-code']]) {
    await succeed(server, 'source', 'add', location, '--wait');
    assert.deepEqual(await verdicts(name), { 'a.py': 'accepted' });
  }
  assert.match(await succeed(server, 'source', 'add', hosted, '--name', 'all', '--wait'), /none of its files/);
  assert.deepEqual(await verdicts('all'), { 'shop.git/': 'unreadable' });
});

test('a place is one source however it is spelled, names never clash, and no setting is dropped', async () => {
  const add = (body) => server.admin('POST', '/sources', body);
  const folder = writeTree({ 'a.py': marked() }, path.join(env.HOME, 'work'));
  assert.equal((await add({ location: '~/work/' })).body.location, folder);
  for (const location of [folder, `${folder}/`, `${folder}/../work`]) {
    assert.equal((await add({ location })).status, 409);
  }
  const names = [];
  for (const file of ['billing-1.2.zip', 'billing-1.3.zip', 'billing-1.3.tar.gz', '账单.zip', '订单.zip']) {
    names.push((await add({ file_name: file })).body.name);
  }
  assert.deepEqual(names, ['billing-1.2', 'billing-1.3', 'billing-1.3-2', 'source', 'source-2']);
  for (const [body, message] of [
    [{ branch: 'main' }, /only a git source takes "branch"/],
    [{ location: tempDir() }, /not both/],
  ]) assert.match((await add({ file_name: 'a.zip', ...body })).body.error.message, message);
});

test('a token file is read however it was saved, or refused with the reason', async () => {
  const file = path.join(tempDir(), 'token');
  const add = () => server.cli('source', 'add', `${server.url}/app.git`, '--token-file', file);
  fs.writeFileSync(file, Buffer.from('made-up\r\n', 'utf16le'));
  assert.match((await add()).stderr, /token: line 1 holds a NUL byte.*save the file as UTF-8/);
  fs.writeFileSync(file, Buffer.from('\ufeffmade-up\r\n', 'utf16le'));
  assert.equal((await add()).code, 0);
  assert.equal(fs.readFileSync(path.join(server.data, 'sources/app/token'), 'utf8'), 'made-up');
  await reach(server, 'sources', 'app', 'failed');
});

test('the admin token may be saved as UTF-16', async () => {
  const file = path.join(server.data, 'admin.token');
  fs.writeFileSync(file, Buffer.from(`\ufeff${server.token('admin')}\r\n`, 'utf16le'));
  assert.match(await succeed(server, 'source', 'list', '--json'), /^\[/);
});
