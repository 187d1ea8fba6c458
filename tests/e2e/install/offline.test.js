// --offline, against a hub that counts who connects.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { after, test } from 'node:test';
import { bin, run, Server, tempDir, tinyModel } from '../../support/server.js';

const REFUSAL = /--offline \(KENNEL_OFFLINE\) forbids all outbound traffic/;
let connections = 0;
const hub = http.createServer((request, reply) => reply.writeHead(404).end()).on('connection', () => connections++);
await once(hub.listen(0, '127.0.0.1'), 'listening');
after(() => hub.close());
const env = { HF_ENDPOINT: `http://127.0.0.1:${hub.address().port}` };
const kennel = (...args) => run(bin('kennel'), [...args, '--data', tempDir()], { env });

test('a server serves its local model, and says why it fetches no other, and no source', async (t) => {
  const server = await Server.ready({ env, args: ['--offline'], models: [tinyModel()] });
  t.after(() => server.stop());
  assert.match((await server.cli('model', 'add', 'owner/name', '--wait')).stderr, REFUSAL);
  assert.match((await server.cli('source', 'add', `${env.HF_ENDPOINT}/team/code.git`, '--wait')).stderr, REFUSAL);
  assert.equal((await server.post('/v1/completions', { model: 'tiny', prompt: 'a', max_tokens: 1 })).status, 200);
  assert.equal(connections, 0);
});

test('commands that need no server keep to it too', async () => {
  assert.match((await kennel('model', 'pull', 'owner/name', '--offline')).stderr, REFUSAL);
  assert.match((await kennel('doctor', '--offline')).stdout, /not asked, because of --offline/);
  assert.match((await kennel('bench', '--url', 'http://server.invalid', '--offline')).stderr, REFUSAL);
  assert.equal(connections, 0);
  await kennel('model', 'pull', 'owner/name');
  assert.ok(connections > 0);
});
