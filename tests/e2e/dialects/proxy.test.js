// Streams through a real nginx with nothing set but proxy_pass and a short read time-out.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { sseEvents, tempDir, until } from '../../support/server.js';
import { jsonLines, Stage, USAGE } from './stage.js';

let stage, nginx, socketPath, headers;
before(async () => {
  stage = await Stage.start();
  const folder = tempDir();
  socketPath = path.join(folder, 'socket');
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`);
  fs.writeFileSync(path.join(folder, 'nginx.conf'), `
    daemon off; master_process off; pid pid; error_log stderr; events {}
    http {
      access_log off; ${temporary.join(' ')}
      server { listen unix:${socketPath}; location / { proxy_pass ${stage.server.url}; proxy_read_timeout 3s; } }
    }`);
  nginx = spawn('/usr/sbin/nginx', ['-p', folder, '-e', 'stderr', '-c', 'nginx.conf'], { stdio: 'inherit' });
  await until('nginx', () => fs.existsSync(socketPath));
});
after(async () => {
  if (nginx?.kill()) await once(nginx, 'close');
  await stage?.stop();
});

/** Posts through the proxy. `text` grows as the reply arrives. */
function post(route, body) {
  const reply = { text: '' };
  reply.ended = (async () => {
    const request = http.request({ socketPath, path: route, method: 'POST', headers }).end(JSON.stringify(body));
    const [response] = await once(request, 'response');
    assert.equal(response.statusCode, 200);
    for await (const text of response.setEncoding('utf8')) reply.text += text;
  })();
  return reply;
}

test('a server that asks for no key on loopback asks for one through a proxy', async () => {
  const [response] = await once(http.get({ socketPath, path: '/v1/sources' }), 'response');
  assert.equal(response.resume().statusCode, 401);
  const direct = async (sent) => (await stage.server.call('/v1/sources', { headers: sent })).status;
  assert.deepEqual([await direct({}), await direct({ 'x-forwarded-for': '192.0.2.1' })], [200, 401]);
  headers = { authorization: `Bearer ${(await stage.server.admin('POST', '/keys', { name: 'far' })).body.key}` };
});

test('a first token after 8 s survives a 3 s read time-out, and tokens arrive one by one', async () => {
  const replies = {};
  const words = ['alpha', 'beta', 'gamma'];
  stage.script = async (task, send) => {
    const name = task.messages[0].content;
    // One is accepted and then slow; the other is not even accepted, as behind a model that loads.
    if (name === 'events') send({ type: 'accepted', usage: USAGE });
    await sleep(8000);
    if (name === 'lines') send({ type: 'accepted', usage: USAGE });
    for (const text of words) {
      send({ type: 'text', text });
      await until(`${text} at the client, before the next is made`, () => replies[name].text.includes(text));
    }
    send({ type: 'finish', reason: 'end' });
    send({ type: 'done', usage: USAGE });
  };
  replies.events = post('/v1/chat/completions', { messages: [{ role: 'user', content: 'events' }], stream: true });
  replies.lines = post('/api/chat', { messages: [{ role: 'user', content: 'lines' }] });
  await Promise.all([replies.events.ended, replies.lines.ended]);

  const frames = sseEvents(replies.events.text);
  assert.equal(frames.pop(), '[DONE]');
  assert.deepEqual(frames.map((frame) => frame.choices[0].delta.content), [...words, '']);
  assert.doesNotMatch(replies.events.text, /^: ping/m, 'Continue stops reading there');

  const lines = jsonLines(replies.lines.text);
  assert.deepEqual(lines.map((line) => line.message.content).filter(Boolean), words);
  assert.deepEqual(lines.map((line) => line.done), [...Array(lines.length - 1).fill(false), true]);
});
