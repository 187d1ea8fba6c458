// Data directories that earlier versions wrote, and ways to look into one.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { sha256 } from './hub-mock.js';
import { readJson, root, tempDir, tool } from './server.js';

export const FIXTURES = path.join(root, 'tests/fixtures/data');
export const fixtureNames = fs.readdirSync(FIXTURES).flatMap((file) => file.match(/^(.*)\.tar\.xz$/)?.[1] ?? []).sort();

/** A fresh copy: its data directory, a backup of that, and the facts that its version gave. */
export function unpackFixture(name) {
  const folder = tempDir();
  execFileSync('tar', ['-xpf', path.join(FIXTURES, `${name}.tar.xz`), '--no-same-owner', '-C', folder]);
  const within = (entry) => path.join(folder, entry);
  return { data: within('data'), backup: within('backup'), facts: readJson(within('facts.json')) };
}

/** A fixture's endpoint is at an address that exists nowhere. These variables lead to a mock in its place. */
export const ENDPOINT = { url: 'http://endpoint.invalid/v1', key: 'test-only-endpoint-key' };
export const proxyTo = (mock) => ({ http_proxy: `http://127.0.0.1:${mock.port}`, no_proxy: '127.0.0.1' });

/** Opens a session as the admin UI does, and gives its cookie's `[name, value]`. */
export async function logIn(server) {
  const options = { headers: { 'x-kennel-request': '1' } };
  const { headers } = await server.post('/admin/api/session', { token: server.token('admin') }, options);
  return headers.get('set-cookie').split(/[=;]/, 2);
}

/** The rows of one statement. */
export const sql = (database, statement) =>
  JSON.parse(execFileSync(tool('sql'), [database, statement], { maxBuffer: 1 << 28 }));

/** The paths of all files under a folder, from there. */
export function filesUnder(folder, prefix = '') {
  return fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => entry.isDirectory()
    ? filesUnder(path.join(folder, entry.name), `${prefix}${entry.name}/`)
    : [prefix + entry.name]).sort();
}

/** The hash of each file by its path, but for the paths that match `except`. */
export function hashesUnder(folder, except = /^(logs\/|run\/|watchdog\.lock$)/) {
  const files = filesUnder(folder).filter((file) => !except.test(file));
  return Object.fromEntries(files.map((file) => [file, sha256(fs.readFileSync(path.join(folder, file)))]));
}
