// What git ignores, and what overrides match, with real git as the judge.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { pythonModule, Source, writeTree } from '../../support/corpus.js';
import { tempDir } from '../../support/server.js';

const SETTINGS = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'protocol.file.allow=always'];
const git = (folder, ...args) => execFileSync('git', [...SETTINGS, '-C', folder, ...args], { stdio: 'pipe' });

let seed = 0;
const code = (...names) => Object.fromEntries(names.map((name) => [name, pythonModule(++seed)]));

function checkout(folder, files) {
  git(writeTree(files, folder), 'init', '-q');
  git(folder, 'add', '--force', '.');
  git(folder, 'commit', '-qm', 'Start');
  return folder;
}

const pathsThatAre = (verdict, { files }) => Object.keys(files).filter((name) => files[name].verdict === verdict);

async function accepted(location, env) {
  const scan = await new Source({ kind: 'folder', location }).scan({ env });
  assert.equal(scan.code, 0, scan.stderr);
  return pathsThatAre('accepted', scan);
}

test('each checkout under a folder is judged by all of its own rules', async () => {
  const work = writeTree({ '.gitignore': 'loose_*.py\n', ...code('loose_a.py', 'kept.py') });
  const shop = checkout(path.join(work, 'shop'), { '.gitignore': '*_local.py\nout/\n', ...code('tracked_local.py') });
  git(shop, 'submodule', 'add', checkout(tempDir(), { '.gitignore': 'mine.py\n', ...code('lib.py') }), 'sub');
  git(shop, 'worktree', 'add', '--detach', path.join(work, 'tree'));
  fs.rmSync(path.join(work, 'tree/tracked_local.py'));
  writeTree({
    '.git/info/exclude': 'scratch.py\n',
    ...code('new.py', 'deep/er/db_local.py', 'out/a.py', 'scratch.py', 'global.py', 'sub/mine.py', 'sub/b_local.py'),
    ...code('../tree/scratch.py', '../tree/other.py'),
  }, shop);
  // A worktree whose repository is not mounted.
  writeTree({ '.git': 'gitdir: /nowhere\n', '.gitignore': 'a.py\n', ...code('a.py', 'b.py') }, path.join(work, 'lost'));
  const home = tempDir();
  writeTree({ '.gitconfig': `[core]\nexcludesFile = ${home}/rules\n`, rules: 'global.py\n' }, home);
  assert.deepEqual(await accepted(work, { HOME: home }), [
    'kept.py', 'lost/b.py', 'shop/new.py', 'shop/sub/b_local.py', 'shop/sub/lib.py', 'shop/tracked_local.py',
    'tree/other.py',
  ]);
  assert.deepEqual(await accepted(path.join(work, 'lost')), ['b.py']);
});

test('a folder within a checkout follows the rules above it, through a link too', async () => {
  const mono = checkout(tempDir(), { '.gitignore': '*_local.py\n/svc/gen\nbuild/\n', ...code('svc/a.py') });
  writeTree(code('svc/b.py', 'svc/db_local.py', 'svc/gen/c.py', 'build/x/y/d.py'), mono);
  const link = path.join(tempDir(), 'link');
  fs.symlinkSync(path.join(mono, 'svc'), link);
  for (const folder of [path.join(mono, 'svc'), link]) assert.deepEqual(await accepted(folder), ['a.py', 'b.py']);
  assert.deepEqual(await accepted(path.join(mono, 'build/x')), []);
});

test('nothing that a repository\'s configuration names is run', async () => {
  const mark = path.join(tempDir(), 'ran');
  const command = `touch ${mark}; false`;
  const monitored = checkout(tempDir(), code('a.py'));
  git(monitored, 'config', 'core.fsmonitor', command);
  // A partial clone fetches the .gitignore that it has not checked out.
  const partial = checkout(tempDir(), { '.gitignore': 'b.py\n', ...code('a.py') });
  writeTree({ 'untracked.txt': '' }, partial);
  const blob = `${git(partial, 'rev-parse', 'HEAD:.gitignore')}`.trim();
  git(partial, 'update-index', '--skip-worktree', '.gitignore');
  fs.rmSync(path.join(partial, '.gitignore'));
  fs.rmSync(path.join(partial, '.git/objects', blob.slice(0, 2), blob.slice(2)));
  for (const [key, value] of Object.entries({ url: tempDir(), promisor: 'true', uploadpack: command })) {
    git(partial, 'config', `remote.origin.${key}`, value);
  }
  for (const folder of [monitored, partial]) {
    assert.deepEqual(await accepted(folder), ['a.py']);
    await new Source({ kind: 'git', location: folder }).scan();
    assert.ok(!fs.existsSync(mark));
    spawnSync('git', ['-C', folder, 'ls-files', '--others', '--exclude-standard']);
    assert.ok(fs.existsSync(mark), 'git by itself runs it');
    fs.rmSync(mark);
  }
});

test('a pattern excludes what git would ignore by it', async () => {
  const tree = code(
    'secrets.py', 'conf/secrets.py', 'conf/a/b.py', 'conf/secrets.py.d/c.py', 'fixtures/d.py', 'x/fixtures/y/e.py',
    'x/x/conf/f.py', 'x/.g.py', 'x/[id]/h.py', 'x/i/j.py', 'y/fixtures.py',
  );
  const source = new Source({ kind: 'folder', location: writeTree(tree) });
  git(source.settings.location, 'init', '-q');
  for (const pattern of [
    'secrets.py', '/secrets.py', 'secrets.py/', '**/fixtures/**', 'fixtures', 'fixtures/', '/fixtures/', 'conf/*.py',
    'conf/**/*.py', 'conf', 'conf/**', '*.py', '**', '*/', 'x/**/', 'x/**/conf', '**/x/conf', 'x/*/*.py', '?.py',
    'x/**.py', 'x/\\[id]', '[a-d].py', 'nothing',
  ]) {
    const listed = git(source.settings.location, 'ls-files', '-z', '--others', `--exclude=${pattern}`);
    const kept = `${listed}`.split('\0').slice(0, -1);
    const scan = await source.scan({ overrides: [{ pattern, action: 'exclude' }] });
    assert.deepEqual(pathsThatAre('accepted', scan), kept, pattern);
  }
  const literal = await source.scan({ overrides: [{ pattern: 'x/[id]', action: 'exclude' }] });
  assert.ok(pathsThatAre('excluded', literal).includes('x/[id]/h.py'));
});
