// What checking a caller costs: the CPU time of the web process's loop for a request, with 5,000 keys that are
// services', and then with as many people in 200 groups. `node bench/access.js` prints it, and KENNEL_BUILD may name
// an earlier release.
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { Server, tempDir, tinyModel } from '../tests/support/server.js';
import { markdownTable } from './report.js';

const [PEOPLE, GROUPS, SOURCES, RUNS] = [5000, 200, 20, 3];
const BODY = JSON.stringify({ prompt: 'def ', suffix: '\n', max_tokens: 1, temperature: 1 });
/** @type {[measure: string, count: number, head: string, body: string][]} */
const REQUESTS = [
  ['list the sources', 5000, 'GET /v1/sources', ''],
  ['a completion', 500, 'POST /v1/completions', BODY],
];

/** @param {number} count @param {string} stem */
const names = (count, stem) => Array.from({ length: count }, (_, i) => `${stem}${i}`);

/**
 * Every source admits every caller, so that the replies are the same each time.
 * @param {Server} server
 * @param {number} groupsEach how many groups a person is in; 0 for keys alone
 * @returns {Promise<string[] | undefined>} the keys, unless the server knows no people
 */
async function populate(server, groupsEach) {
  /** @param {string} method @param {string} route @param {object} body */
  async function change(method, route, body) {
    const reply = await server.admin(method, route, body);
    if (reply.status >= 300) throw new Error(reply.text);
    return reply.body;
  }
  if (groupsEach && (await server.admin('GET', '/groups')).status === 404) return undefined;
  const [groups, people, keys] = [groupsEach ? names(GROUPS, 'g') : [], names(PEOPLE, 'p'), []];
  for (const name of groups) await change('POST', '/groups', { name, requests_per_minute: 1e6, tokens_per_day: 1e9 });
  for (const [i, name] of people.entries()) {
    const theirs = Array.from({ length: groupsEach }, (_, j) => groups[(i + j) % GROUPS]);
    if (groupsEach) await change('POST', '/people', { name, groups: theirs });
    keys.push((await change('POST', '/keys', { name, ...groupsEach && { owner: name } })).key);
  }
  const limit = groupsEach ? { groups: groups.filter((_, i) => i % groupsEach === 0) } : {};
  for (const name of names(SOURCES, 's')) {
    const location = tempDir();
    fs.writeFileSync(path.join(location, 'a.py'), 'def a():\n    return 1\n');
    await change('POST', '/sources', { name, location, ...limit });
  }
  if (groupsEach) await change('PATCH', '/grants/model/tiny', limit);
  await server.untilStatus('the indexes', ({ sources }) => sources.every(({ index }) => index.summary), 300_000);
  return keys;
}

/** @param {Server} server */
const loopSeconds = (server) => parseInt(fs.readFileSync(`/proc/${server.address.pid}/schedstat`, 'utf8')) / 1e9;

/**
 * @param {Server} server
 * @param {string[]} keys taken in turn
 * @param {typeof REQUESTS[0]} request
 */
async function cpuMicroseconds(server, keys, [, count, head, body]) {
  const socket = net.connect(Number(new URL(server.url).port), '127.0.0.1').setNoDelay().setEncoding('utf8');
  const before = loopSeconds(server);
  for (let i = 0; i < count; i++) {
    const headers = `Host: localhost\r\nAuthorization: Bearer ${keys[i % keys.length]}`;
    socket.write(`${head} HTTP/1.1\r\n${headers}\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
    let reply = '';
    while (!reply.endsWith('}')) reply += (await once(socket, 'data'))[0];
    if (!reply.startsWith('HTTP/1.1 200')) throw new Error(reply);
  }
  socket.destroy();
  return 1e6 * (loopSeconds(server) - before) / count;
}

/** @returns {Promise<import('./report.js').Row[]>} */
export async function measureAccess() {
  /** @type {import('./report.js').Row[]} */
  const rows = REQUESTS.map(([what]) => ({ measure: `${what}: CPU µs`, runs: {} }));
  for (const groupsEach of [0, 10, GROUPS]) {
    const server = await Server.ready({ models: [tinyModel('tiny', '--fim')], args: ['--threads', '1'] });
    const keys = await populate(server, groupsEach);
    const label = groupsEach ? `each in ${groupsEach} groups` : 'keys alone';
    for (const [place, request] of keys ? REQUESTS.entries() : []) {
      const figures = [];
      for (let run = 0; run <= RUNS; run++) figures.push(await cpuMicroseconds(server, keys ?? [], request));
      rows[place].runs[label] = figures.slice(1); // a key's first use in a minute is written to the disk
    }
    await server.stop();
  }
  return rows;
}

if (import.meta.url.endsWith(path.basename(process.argv[1]))) console.log(markdownTable(await measureAccess()));
