// Real git against an HTTPS server and an sshd of the test's own, both on loopback.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { describe, test } from 'node:test';

import { Source, writeTree } from '../../support/corpus.js';
import { httpsServer, listen, newKey, repository, sshServer, token } from '../../support/git-hosts.js';
import { bin, run, tempDir } from '../../support/server.js';

function assertFails({ code, status }, cause) {
  assert.equal(code, 78);
  assert.match(status.cause, cause);
  assert.notEqual(status.remedy, '');
}

describe('Git auth', { concurrency: true }, () => {
  test('a token clones over HTTPS, and shows nowhere', async (t) => {
    const { location, env } = await httpsServer(t);
    const source = new Source({ kind: 'git', location });
    assertFails(await source.scan({ env }), /wants credentials/);
    assertFails(await source.write({ token: 'wrong' }).scan({ env }), /refused the token/);
    source.write({ token: `${token}\r\n` });
    assertFails(await source.scan(), /certificate is not trusted/);

    const realGit = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
    const tracing = writeTree({ git: `#!/bin/sh\nGIT_TRACE="$0.trace" exec ${realGit} "$@"\n` });
    fs.chmodSync(path.join(tracing, 'git'), 0o755);
    const cloned = await source.scan({ env: { ...env, PATH: `${tracing}:${process.env.PATH}` } });
    assert.deepEqual(Object.keys(cloned.files), ['a.py']);
    const commands = fs.readFileSync(path.join(tracing, 'git.trace'), 'utf8');
    assert.match(commands, /KENNEL_GIT_TOKEN/);
    const config = fs.readFileSync(path.join(source.folder, 'files/.git/config'));
    assert.doesNotMatch(`${commands}${config}${JSON.stringify(cloned)}`, /made-up/);

    assert.deepEqual(Object.keys((await source.scan({ env, branch: 'next' })).files), ['a.py', 'b.py']);
    const missing = await source.scan({ env, branch: 'none' });
    assertFails(missing, /no such branch/);
    assert.deepEqual(Object.keys(missing.files), ['a.py', 'b.py']);
    assert.equal((await source.scan({ flags: ['--no-fetch'] })).code, 0);
  });

  test('a deploy key clones over SSH, and a wrong key or a changed host does not', async (t) => {
    const ssh = await sshServer(t);
    const source = new Source({ kind: 'git', location: ssh.location });
    const { stdout: ours } = await run(bin('kennel-sources'), ['--data', source.data, 'key', source.name]);
    const theirs = newKey();
    fs.writeFileSync(ssh.authorized, theirs.public);
    const refused = await source.scan();
    assertFails(refused, /refused the deploy key/);
    assert.ok(refused.status.remedy.endsWith(ours.trim()) && ours.startsWith('ssh-ed25519 '));

    source.write({ deploy_key: fs.readFileSync(theirs.file, 'utf8').trim().replaceAll('\n', '\r\n') });
    const cloned = await source.scan();
    assert.deepEqual(Object.keys(cloned.files ?? {}), ['a.py'], cloned.stderr);

    const oldHost = ssh.hostKey;
    ssh.hostKey = newKey();
    assertFails(await source.scan(), /host key is not the one/);
    assertFails(await source.scan({ host_key: oldHost.public }), /host key is not the one/);
    assert.equal((await source.scan({ host_key: `git.example.com ${ssh.hostKey.public}` })).code, 0);
  });

  test('a server that never answers is given up on', async (t) => {
    const port = await listen(t, net.createServer((socket) => socket.on('error', () => {}).resume()));
    assertFails(await new Source({ kind: 'git', location: `https://127.0.0.1:${port}/a.git` }).scan(), /no answer for 8 s/);
  });

  test('URLs and branches that would run programs or leak are refused before git runs', async () => {
    const env = { PATH: tempDir() };
    const refusals = [
      [{ location: 'ext::true' }, /must be an https/],
      [{ location: `file://${repository}` }, /must be an https/],
      [{ location: '--upload-pack=true' }, /must be an https/],
      [{ location: 'ssh://-oProxyCommand=true/a' }, /no valid host/],
      [{ location: 'https://me:made-up@127.0.0.1/a' }, /holds credentials/],
      [{ location: 'https://127.0.0.1/a', branch: '--help' }, /not a valid name/],
      [{ location: 'http://git.invalid/a' }, /in clear/],
    ];
    for (const [settings, cause] of refusals) {
      const { status, stderr } = await new Source({ kind: 'git', ...settings }).write({ token }).scan({ env });
      assert.match(status.cause, cause);
      assert.doesNotMatch(stderr, /made-up/);
    }
  });
});
