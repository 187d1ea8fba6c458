import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { test } from 'node:test';
import { Server, bin, run, tempDir, tinyModel } from '../../support/server.js';

const line = (row) => `    café_${row} = f(${row});`;

/** A project with one usable file, saved as Windows does, and some that must be passed over. */
function project() {
  const folder = path.join(tempDir(), 'my projéct');
  const source = (make) => Array.from({ length: 200 }, (_, row) => make(row)).join('\r\n');
  fs.mkdirSync(path.join(folder, 'node_modules'), { recursive: true });
  fs.writeFileSync(path.join(folder, 'Main File.C'), `\uFEFF${source(line)}`);
  fs.writeFileSync(path.join(folder, 'node_modules/theirs.js'), source((row) => `unwanted_${row} = 1;`));
  fs.writeFileSync(path.join(folder, 'binary.c'), source((row) => `unwanted_${row} = \0;`));
  fs.writeFileSync(path.join(folder, 'short.c'), 'unwanted = f(1);\n');
  return folder;
}

/** A server that knows the project by heart, in every shape. */
async function oracle(t, { status = 200, delayMs = 0, busy = false } = {}) {
  const seen = [];
  const server = http.createServer(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()));
    seen.push({ url: request.url, key: request.headers.authorization, from: request.socket.remoteAddress, body });
    const before = (body.input_prefix ?? '') + body.prompt.split('<|fim_suffix|>')[0];
    const [last, typed] = ['', ...before.split('\n')].slice(-2);
    const text = line(Number(last.match(/\d+/)) + 1).slice(typed.length);
    const replies = {
      '/infill': busy ? { content: '', finish_detail: 'late' } : { content: text },
      '/api/generate': { response: text },
    };
    const reply = status === 200 ? replies[request.url] ?? { choices: [{ text }] } : { error: { message: 'go away' } };
    setTimeout(() => response.writeHead(status).end(JSON.stringify(reply)), delayMs);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}

const quick = ['--key-ms', '0', '--episodes', '1'];
const bench = (args, options) => run(bin('kennel'), ['bench', '--data', tempDir(), ...quick, ...args], options);

test('every shape asks for the same lines, and a perfect server scores 100%', async (t) => {
  const [own, peer] = [await oracle(t), await oracle(t)];
  const peers = ['raw', 'suffix', 'ollama'].flatMap((shape) => ['--against', `${shape}=${shape},${peer.url}/,big`]);
  const args = ['--url', own.url, ...peers, '--typists', '3', '--latency-ms', '600000', '--json'];
  const { code, stdout, stderr } = await bench(args, { cwd: project(), env: { KENNEL_API_KEY: 'mine' } });
  assert.equal(code, 0, stderr);

  const { servers } = JSON.parse(stdout);
  assert.deepEqual(Object.keys(servers), ['kennel', 'raw', 'suffix', 'ollama']);
  for (const { runs, typists_served: served } of Object.values(servers)) {
    assert.deepEqual(runs.map((each) => [each.typists, each.exact_percent]), [[1, 100], [2, 100], [3, 100]]);
    assert.deepEqual(runs.map((each) => each.requests), servers.kennel.runs.map((each) => each.requests));
    assert.equal(served, 3);
  }
  assert.ok(own.seen.every(({ key }) => key === 'Bearer mine'));
  assert.ok(peer.seen.every(({ key, body }) => key === undefined && body.model === 'big'));
  assert.doesNotMatch(JSON.stringify(own.seen), /unwanted|\\r/);
});

test('a seed repeats a run, and a slow server serves nobody', async (t) => {
  const folder = project();
  const asked = [];
  for (const seed of ['7', '7', '8']) {
    const slow = await oracle(t, { delayMs: 5 });
    const { stdout } = await bench([folder, '--url', slow.url, '--seed', seed, '--latency-ms', '1']);
    assert.match(stdout, /kennel: too slow for 1 person, at a limit of 1 ms/);
    asked.push(slow.seen);
  }
  assert.deepEqual(asked[0], asked[1]);
  assert.notDeepEqual(asked[0], asked[2]);
});

test('people type for a time, each from an address of their own, and a skipped request is no service', async (t) => {
  const { url, seen } = await oracle(t, { busy: true });
  const crowd = ['--from', '3', '--typists', '3', '--seconds', '1', '--key-ms', '1', '--latency-ms', '600000'];
  const { stdout } = await run(bin('kennel'), ['bench', project(), '--url', url, ...crowd, '--json']);
  const { runs: [{ requests, suggestions, skipped }], typists_served: served } = JSON.parse(stdout).servers.kennel;
  assert.deepEqual([requests, suggestions, skipped, served], [seen.length - 1, 0, requests, 0]);
  assert.equal(new Set(seen.map(({ from }) => from)).size, 3);
});

test('each mistake gets its cause and remedy', async (t) => {
  const folder = project();
  const { url } = await oracle(t, { status: 401 });
  const mistakes = [
    [[folder], /no Kennel server is running/],
    [[folder, '--url', url], /401 \(go away\); put a key for it in KENNEL_API_KEY/],
    [[tempDir(), '--url', url], /none of the 0 source files/],
    [[path.join(folder, 'missing'), '--url', url], /does not exist/],
    [[folder, '--url', 'localhost:8008'], /write it as http:\/\/HOST:PORT/],
    [[folder, '--url', url, '--shape', 'round'], /use infill, raw, suffix or ollama/],
    [[folder, '--url', url, '--against', 'peer'], /LABEL=SHAPE,URL/],
    [[folder, '--url', url, '--typists', '0'], /--typists/],
  ];
  for (const [args, message] of mistakes) {
    const { code, stderr } = await bench(args);
    assert.equal(code, 1);
    assert.match(stderr, message);
  }
});

test('it finds the local server, and measures a real model', async (t) => {
  const server = await Server.ready({ models: [tinyModel('coder', '--fim')] });
  t.after(() => server.stop());
  const { stdout, stderr } = await server.cli('bench', project(), ...quick, '--typists', '2', '--latency-ms', '600000');
  assert.match(stdout, /^kennel +2 +\d+ +\d+ ms/m, stderr);
  assert.match(stdout, /kennel: serves at least 2 people/);
});
