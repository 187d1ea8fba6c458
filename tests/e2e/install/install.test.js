// `make install`, `make uninstall` and `make dist`, on the build under test.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { before, test } from 'node:test';
import { bin, build, readJson, root, run, Server, tempDir, tinyModel } from '../../support/server.js';
import { skip, without } from './confine.js';

const SBOM = 'share/doc/kennel/sbom.cdx.json';
const destination = path.join(tempDir(), 'a stage');
const prefix = path.join(destination, 'opt/k');
const places = [`DESTDIR=${destination}`, 'PREFIX=/opt/k'];
const read = (name) => fs.readFileSync(path.join(prefix, name), 'utf8');
const kennel = async (...args) => (await run(bin('kennel'), args)).stdout;

async function make(...args) {
  const options = { cwd: root, env: { MAKEFLAGS: '' } };
  const { code, stderr } = await run('make', ['--old-file=all', `BUILD=${build}`, ...args], options);
  assert.equal(code, 0, stderr);
}

async function assertServesAlone(t, tree) {
  const engine = fs.realpathSync(path.join(build, 'engine/lib'));
  const wrapper = without([engine, build, root], path.join(tree, 'bin/kennel'));
  const server = await Server.ready({ wrapper, models: [tinyModel()] });
  t.after(() => server.stop());
  const { body } = await server.post('/v1/completions', { prompt: 'a', max_tokens: 4, temperature: 0 });
  assert.equal(body.usage.completion_tokens, 4);
}

before(() => make('install', ...places));

test('an installation serves without the checkout and the cache', { skip }, (t) => assertServesAlone(t, prefix));

test('so does the tarball, wherever it is unpacked', { skip }, async (t) => {
  const folder = tempDir();
  await make('dist', `DIST_DIR=${folder}`);
  const [tarball] = fs.readdirSync(folder);
  await run('tar', ['-xzf', tarball], { cwd: folder });
  const moved = path.join(folder, 'mon café');
  fs.renameSync(path.join(folder, path.basename(tarball, '.tar.gz')), moved);
  assert.deepEqual(readJson(path.join(moved, SBOM)), JSON.parse(read(SBOM)));
  await assertServesAlone(t, moved);
});

test('the SBOM has each bundled library with its hash, and the licences that it names are there', () => {
  const { components } = JSON.parse(read(SBOM));
  const find = (part) => components.find(({ name }) => name.includes(part));
  const engine = path.join(prefix, 'lib/kennel/engine/lib');
  for (const file of fs.readdirSync(engine, { withFileTypes: true }).filter((entry) => entry.isFile())) {
    const hash = createHash('sha256').update(fs.readFileSync(path.join(engine, file.name))).digest('hex');
    assert.equal(find(file.name).hashes[0].content, hash);
  }
  for (const part of ['libllama', 'libggml', 'llama-server', 'chart.js', 'marked', 'dompurify']) {
    assert.match(read(`share/doc/kennel/${find(part).licenses[0].license.name}`), /Copyright/, part);
  }
  assert.match(find('libsqlite3').purl, /^pkg:deb\/\w+\/libsqlite3-0@3\./);
});

test('the man page has every command and flag of --help, and the unit runs the installed program', async () => {
  const page = read('share/man/man1/kennel.1').replaceAll('\\-', '-');
  const commands = [...(await kennel('--help')).matchAll(/^ {2}([a-z]+(?: [a-z]+)?) /gm)].map((match) => match[1]);
  assert.ok(commands.includes('model add'));
  for (const command of commands) {
    const section = page.split('.SS "kennel ').find((text) => text.startsWith(`${command} [`));
    const [own] = (await kennel(...command.split(' '), '--help')).split('  --data DIR');
    for (const flag of [command, ...own.match(/--[a-z-]+/g) ?? []]) assert.ok(section?.includes(flag), `${command} ${flag}`);
  }
  assert.match(read('lib/systemd/system/kennel.service'), /^ExecStart="\/opt\/k\/bin\/kennel" serve$/m);
});

test('uninstalling takes every file of Kennel\'s, and no other', async () => {
  const other = path.join(prefix, 'bin/other');
  fs.writeFileSync(other, '');
  await make('uninstall', ...places);
  assert.equal((await run('find', [destination, '!', '-type', 'd'])).stdout, `${other}\n`);
});
