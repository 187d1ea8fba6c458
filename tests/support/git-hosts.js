// A git repository, and an HTTPS server and an sshd that serve it on loopback.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { pythonModule, writeTree } from './corpus.js';
import { selfSigned } from './raw-http.js';
import { tempDir } from './server.js';

export const token = 'made-up token$"for tests';
export const repository = writeTree({ 'a.py': pythonModule(1) });
const author = ['-c', 'user.name=t', '-c', 'user.email=t@example.com'];
const git = (...args) => execFileSync('git', ['-C', repository, ...author, ...args]);
git('init', '-q', '-b', 'main');
git('add', '.');
git('commit', '-qm', 'first');
git('checkout', '-qb', 'next');
writeTree({ 'b.py': pythonModule(2) }, repository);
git('add', '.');
git('commit', '-qm', 'second');
git('checkout', '-q', 'main');

export async function listen(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections?.());
  return server.address().port;
}

/** Git's smart protocol, for whoever has the token. */
export async function httpsServer(t) {
  const { key, cert } = selfSigned();
  const server = https.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, (req, res) => {
    if (req.headers.authorization !== `Basic ${btoa(`oauth2:${token}`)}`) {
      res.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
      return;
    }
    const lists = req.method === 'GET';
    res.writeHead(200, { 'content-type': `application/x-git-upload-pack-${lists ? 'advertisement' : 'result'}` });
    if (lists) res.write('001e# service=git-upload-pack\n0000');
    const child = spawn('git', ['upload-pack', '--stateless-rpc', ...(lists ? ['--advertise-refs'] : []), repository]);
    req.pipe(child.stdin).on('error', () => {});
    child.stdout.pipe(res);
  });
  return { location: `https://127.0.0.1:${await listen(t, server)}/code.git`, env: { GIT_SSL_CAINFO: cert } };
}

export function newKey() {
  const file = path.join(tempDir(), 'key');
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', file]);
  return { file, public: fs.readFileSync(`${file}.pub`, 'utf8').trim() };
}

/** Each connection gets an sshd of its own, with whatever `hostKey` then is. */
export async function sshServer(t) {
  if (process.getuid() === 0) fs.mkdirSync('/run/sshd', { recursive: true });
  const ssh = { hostKey: newKey(), authorized: path.join(tempDir(), 'authorized_keys') };
  const server = net.createServer((socket) => {
    const options = [`AuthorizedKeysFile=${ssh.authorized}`, 'StrictModes=no', 'UsePAM=no', 'LogLevel=QUIET'];
    const flags = options.flatMap((option) => ['-o', option]);
    const child = spawn('/usr/sbin/sshd', ['-i', '-f', '/dev/null', '-h', ssh.hostKey.file, ...flags]);
    socket.on('error', () => {}).pipe(child.stdin).on('error', () => {});
    child.stdout.pipe(socket);
  });
  ssh.location = `ssh://${os.userInfo().username}@127.0.0.1:${await listen(t, server)}${repository}`;
  return ssh;
}
