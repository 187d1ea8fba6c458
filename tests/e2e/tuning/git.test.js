// A private repository through the real server, from `kennel source add` to its index.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { httpsServer, newKey, sshServer, token } from '../../support/git-hosts.js';
import { Server, tempDir } from '../../support/server.js';
import { succeed } from '../../support/tuning.js';

async function assertCloned(server, paths, secret) {
  const files = JSON.parse(await succeed(server, 'source', 'files', 'code', '--json'));
  assert.deepEqual(files.map((file) => file.path), paths);
  const { body, text } = await server.admin('GET', '/sources/code');
  assert.match(body.revision, /^[0-9a-f]{40}$/);
  assert.deepEqual([body.state, body.index.state, body.index.summary.files], ['ready', 'ready', paths.length]);
  assert.ok(!(text + server.output).includes(secret));
}

test('a token clones over HTTPS, and another branch can follow', async (t) => {
  const { location, env } = await httpsServer(t);
  const server = await Server.start({ env });
  t.after(() => server.stop());
  const file = path.join(tempDir(), 'token');
  fs.writeFileSync(file, `${token}\n`);
  await succeed(server, 'source', 'add', location, '--token-file', file, '--wait');
  await assertCloned(server, ['a.py'], 'made-up');
  await succeed(server, 'source', 'set', 'code', '--branch', 'next', '--wait');
  await assertCloned(server, ['a.py', 'b.py'], 'made-up');
});

test('Kennel\'s own deploy key clones over SSH once the host accepts it, and so does one that is given', async (t) => {
  const ssh = await sshServer(t);
  const server = await Server.start();
  t.after(() => server.stop());
  fs.writeFileSync(ssh.authorized, '');
  const refused = await server.cli('source', 'add', ssh.location, '--name', 'code', '--wait');
  assert.equal(refused.code, 1);
  fs.writeFileSync(ssh.authorized, refused.stdout.match(/^ssh-ed25519 .*/m)[0]);
  await succeed(server, 'source', 'refresh', 'code', '--wait');
  await assertCloned(server, ['a.py'], 'PRIVATE KEY');

  const given = newKey();
  fs.writeFileSync(ssh.authorized, given.public);
  await succeed(server, 'source', 'set', 'code', '--deploy-key', given.file, '--branch', 'next', '--wait');
  await assertCloned(server, ['a.py', 'b.py'], 'PRIVATE KEY');
});
