// @SOURCE in each chat dialect.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { httpsServer, token } from '../../support/git-hosts.js';
import { harbour, payroll } from '../../support/repositories.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, sseEvents, tinyModel } from '../../support/server.js';
import { succeed } from '../../support/tuning.js';

const QUESTION = 'How does @harbour compute the tariff?';
const CITED = /^It rounds up\.\n\nSources:\n- harbour: `customs\/tariff\.py:\d+-6`/;
const answer = ({ say }) => say('It rounds', ' up.');
const worker = await scriptedWorker(answer);
let server;
before(async () => {
  server = await Server.ready({ models: [tinyModel('tiny', '--context', '2048')], jobs: worker.jobs });
  await Promise.all([harbour(), payroll()].map((folder) => succeed(server, 'source', 'add', folder, '--wait')));
});
after(() => server.stop());

const user = (content) => ({ role: 'user', content });
const lastMessages = () => worker.requests.at(-1).task.messages.map((message) => message.content);

async function chat(messages, more) {
  const reply = await server.post('/v1/chat/completions', { messages, ...more });
  assert.equal(reply.status, 200, reply.text);
  return reply.body;
}

const jsonLines = (text) => text.trim().split('\n').map((line) => JSON.parse(line));
const messages = [user(QUESTION)];
/** A route, its body, and how to read the text of a whole reply and of a stream. */
const DIALECTS = [
  ['/v1/chat/completions', { messages }, (body) => body.choices[0].message.content,
    (text) => sseEvents(text).map((event) => event.choices?.[0].delta.content)],
  ['/api/chat', { messages }, (body) => body.message.content,
    (text) => jsonLines(text).map((line) => line.message.content)],
  ['/api/generate', { prompt: QUESTION }, (body) => body.response,
    (text) => jsonLines(text).map((line) => line.response)],
  ['/v1/responses', { input: QUESTION }, (body) => body.output[0].content[0].text,
    (text) => sseEvents(text).map((event) => event.delta)],
  ['/v1/messages', { messages, max_tokens: 64 }, (body) => body.content[0].text,
    (text) => sseEvents(text).map((event) => event.delta?.text)],
];

for (const [route, body, whole, pieces] of DIALECTS) {
  test(`${route} brings the passage in and cites it, streamed or not`, async () => {
    const plain = await server.post(route, { ...body, stream: false });
    assert.equal(plain.status, 200, plain.text);
    assert.match(whole(plain.body), CITED);
    assert.equal(plain.body.retrieved[0].path, 'customs/tariff.py');
    assert.match(lastMessages().at(-1), /def compute_harbour_tariff[^]*How does @harbour compute the tariff\?$/);
    assert.equal(pieces((await server.post(route, { ...body, stream: true })).text).join(''), whole(plain.body));
  });
}

test('a follow-up keeps the sources, until another is mentioned', async () => {
  const { message } = (await chat(messages)).choices[0];
  const followed = [...messages, message, user('And the lighthouse levy, or an executive bonus?')];
  const { retrieved } = await chat(followed);
  assert.equal(retrieved[0].path, 'customs/levy.py');
  assert.ok(retrieved.every((passage) => passage.source === 'harbour'));
  assert.match(lastMessages()[2], /def assess_lighthouse_levy/);
  assert.doesNotMatch(lastMessages()[2], /def compute_harbour_tariff/);

  const moved = await chat([...followed, message, user('The bonus in @payroll'), message, user('And the levy?')]);
  assert.deepEqual(moved.retrieved.map((passage) => passage.source), ['payroll']);
});

test('a git source is cited by links to its commit, which the model is never shown', async (t) => {
  const { location, env } = await httpsServer(t);
  const own = await Server.ready({ models: [tinyModel('tiny', '--context', '2048')], jobs: worker.jobs, env });
  t.after(() => own.stop());
  assert.ok((await own.admin('POST', '/sources', { name: 'code', location, token })).status < 300);
  await succeed(own, 'source', 'refresh', 'code', '--wait');
  const asked = [user('What does @code return?')];
  const { message } = (await own.post('/v1/chat/completions', { messages: asked })).body.choices[0];
  assert.match(message.content,
    /- code: \[`a\.py:(\d+)-(\d+)`\]\(https:\/\/127\.0\.0\.1:\d+\/code\/blob\/[0-9a-f]{40}\/a\.py#L\1-L\2\)/);
  await own.post('/v1/chat/completions', { messages: [...asked, message, user('Why?')] });
  assert.doesNotMatch(lastMessages().join(''), /https|Sources:/);
});

test('later turns repeat the earlier ones as the model saw and wrote them', async () => {
  const { message } = (await chat(messages)).choices[0];
  const [quoted] = lastMessages();
  const plain = await chat([...messages, message, user('Why?')]);
  assert.deepEqual(lastMessages(), [quoted, 'It rounds up.', 'Why?']);
  assert.match(plain.choices[0].message.content, CITED);

  const next = user('Is the bonus in @payroll like the levy in @harbour?');
  const both = await chat([...messages, message, next], { n: 2 });
  assert.equal(lastMessages()[0], quoted);
  for (const choice of both.choices) {
    assert.match(choice.message.content, /payroll: `pay\/bonus\.py:1-3`/);
    assert.match(choice.message.content, /harbour: `customs\/levy\.py:1-3`/);
  }
});

test('passages make way in a chat that nearly fills the context', async () => {
  const long = [...messages, { role: 'assistant', content: 'word '.repeat(3000) }, user(QUESTION)];
  assert.match((await chat(long)).choices[0].message.content, /- harbour: no passage was used$/);
  assert.deepEqual(lastMessages(), long.map((message) => message.content));
});

test('JSON replies and tool calls get the passages, and no citations in their text', async (t) => {
  t.after(() => void (worker.script = answer));
  worker.script = ({ say }) => say('{"rounds":true}');
  const json = await chat(messages, { response_format: { type: 'json_object' } });
  assert.deepEqual([json.choices[0].message.content, json.retrieved[0].source], ['{"rounds":true}', 'harbour']);

  worker.script = ({ accept, send, finish }) => {
    accept();
    send({ type: 'call', index: 0, call: 0, name: 'look', text: '{}' });
    finish('tool_calls');
  };
  const tools = [{ type: 'function', function: { name: 'look' } }];
  const { message } = (await chat(messages, { tools })).choices[0];
  assert.deepEqual([message.content || null, message.tool_calls[0].function.arguments], [null, '{}']);
  worker.script = answer;
  const result = { role: 'tool', tool_call_id: message.tool_calls[0].id, content: '@payroll bonus' };
  assert.match((await chat([...messages, message, result], { tools })).choices[0].message.content, CITED);
  assert.equal(lastMessages().at(-1), '@payroll bonus');
  const reminded = await chat([...messages, message, result, user('Be brief.')], { tools });
  assert.match(reminded.choices[0].message.content, CITED);
});

test('decorators, addresses, unknown names and a request that says no are left alone', async () => {
  for (const [content, more] of [
    ['Fix this tariff:\n@harbour\ndef tariff(): pass\nand tell ann@harbour or @nobody'],
    [QUESTION, { retrieval: false }],
  ]) {
    assert.equal((await chat([user(content)], more)).choices[0].message.content, 'It rounds up.');
    assert.deepEqual(lastMessages(), [content]);
  }
  const implied = await chat([user('How is the tariff computed?')], { retrieval: { source: 'harbour' } });
  assert.match(implied.choices[0].message.content, CITED);
  await server.admin('POST', '/sources', { name: 'empty' });
  assert.match((await chat([user('What is in @empty?')])).choices[0].message.content, /- empty: not indexed yet$/);
});
