// With a real Gitea: how long a pushed one-file change takes to become searchable, through its webhook.
//
//   node bench/forge.js GITEA_PROGRAM REPOSITORY [PUSHES]
//
// REPOSITORY is a git repository on this machine, whose files are copied. Everything runs on loopback.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { Server, tempDir, until } from '../tests/support/server.js';

const [program, original, nPushes = '5'] = process.argv.slice(2);
const PASSWORD = 'only-for-this-run';
const home = tempDir();

async function freePort() {
  const probe = net.createServer();
  await once(probe.listen(0, '127.0.0.1'), 'listening');
  const { port } = /** @type {net.AddressInfo} */ (probe.address());
  probe.close();
  return port;
}

const port = await freePort();
const url = `http://127.0.0.1:${port}`;
const settings = ['--config', path.join(home, 'app.ini'), '--work-path', home];
const env = { ...process.env, HOME: home };

/** @param {...string} args */
const gitea = (...args) => execFileSync(program, [...settings, ...args], { env, encoding: 'utf8' });

/**
 * @param {string} route
 * @param {object} body
 */
async function post(route, body) {
  const headers = { authorization: `Basic ${btoa(`bench:${PASSWORD}`)}`, 'content-type': 'application/json' };
  const reply = await fetch(`${url}/api/v1${route}`, { method: 'POST', headers, body: JSON.stringify(body) });
  assert.ok(reply.ok, await reply.clone().text());
  return reply.json();
}

function startGitea() {
  fs.writeFileSync(settings[1], `RUN_USER = ${os.userInfo().username}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = ${port}\nROOT_URL = ${url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true
[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[api]\nMAX_RESPONSE_ITEMS = 2
[webhook]\nALLOWED_HOST_LIST = loopback\n[cron.update_checker]\nENABLED = false\n`);
  gitea('migrate');
  const account = ['--username', 'bench', '--password', PASSWORD, '--email', 'bench@example.com'];
  gitea('admin', 'user', 'create', ...account, '--admin');
  return spawn(program, [...settings, 'web'], { env, stdio: 'ignore' });
}

const work = tempDir();
const AUTHOR = ['-c', 'user.name=b', '-c', 'user.email=b@example.com'];
/** @param {...string} args */
const git = (...args) => execFileSync('git', ['-C', work, ...AUTHOR, ...args], { stdio: 'pipe' });

/**
 * @param {string} repository
 * @param {string} word
 */
function push(repository, word) {
  fs.writeFileSync(path.join(work, 'pushed.py'), `def ${word}(order):\n    return order.price * order.count\n`);
  git('add', '.');
  git('commit', '-qm', word);
  git('push', '-q', `http://bench:${PASSWORD}@127.0.0.1:${port}/acme/${repository}.git`, 'main');
}

/**
 * @param {Server} server
 * @param {string} source
 * @param {string} word
 */
async function msUntilFound(server, source, word) {
  const start = performance.now();
  const search = () => server.cli('source', 'search', word, '--source', source);
  await until(word, async () => (await search()).stdout.includes(`def ${word}(`));
  return Math.round(performance.now() - start);
}

/** @param {Server} server */
async function measure(server) {
  await until('Gitea', () => fetch(`${url}/api/healthz`).then(({ ok }) => ok, () => false));
  await post('/orgs', { username: 'acme' });
  for (const name of ['code', 'second', 'third'])
    await post('/orgs/acme/repos', { name, private: true, default_branch: 'main' });
  const input = execFileSync('git', ['-C', original, 'archive', 'HEAD'], { maxBuffer: 2 ** 30 });
  execFileSync('tar', ['-xC', work], { input });
  git('init', '-q', '-b', 'main');
  push('code', 'first_word');

  const scopes = ['read:organization', 'read:user', 'read:repository'];
  const { sha1: token } = await post('/users/bench/tokens', { name: 'kennel', scopes });
  const added = await server.admin('POST', '/forges', { url: `${url}/acme`, kind: 'gitea', token, adds_new: true });
  assert.equal(added.body.n_repositories, 3, JSON.stringify(added.body));
  assert.equal((await server.cli('forge', 'pick', 'acme', 'code', '--wait')).code, 0);
  const { secret } = (await server.admin('POST', '/forges/acme/webhook')).body;
  const config = { url: `${server.url}/hooks/acme`, content_type: 'json', secret };
  await post('/orgs/acme/hooks', { type: 'gitea', active: true, events: ['push'], config });

  const { summary } = (await server.admin('GET', '/sources/code')).body.index;
  console.log(`${gitea('--version').trim()}; ${summary.files} files, ${summary.lines} lines`);
  for (let i = 0; i < Number(nPushes); i++) {
    push('code', `quokka_${i}`);
    console.log(`push ${i + 1}: searchable after ${await msUntilFound(server, 'code', `quokka_${i}`)} ms`);
  }
  await post('/orgs/acme/repos', { name: 'new', private: true, default_branch: 'main' });
  push('new', 'wombat');
  console.log(`a new repository: searchable after ${await msUntilFound(server, 'new', 'wombat')} ms`);
}

const [forge, server] = [startGitea(), await Server.start()];
try {
  await measure(server);
} finally {
  forge.kill();
  await Promise.all([server.stop(), once(forge, 'close')]);
}
