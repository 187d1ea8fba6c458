// Who is served, replaced and answered empty when a model is busy.
import assert from 'node:assert/strict';
import { after, afterEach, before, test } from 'node:test';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, sseEvents, tinyModel, until } from '../../support/server.js';

const CAPACITY = 8;
const model = tinyModel('coder', '--fim');
let server, worker;
const keys = [];
before(async () => {
  worker = await scriptedWorker(() => {}, { capacity: CAPACITY });
  server = await Server.ready({ models: [model], jobs: worker.jobs });
  for (let i = 0; i < 8; i++) keys.push((await server.admin('POST', '/keys', { name: `person${i}` })).body.key);
});
after(() => server.stop());
afterEach(() => {
  worker.requests.length = 0;
  worker.script = () => {};
});

const file = (name) => Array.from({ length: 60 }, (_, i) => `${name}_${i} = f();\n`).join('');
const post = (route, body, who = 0) => server.post(route, { temperature: 0, ...body }, { key: keys[who] });
const fill = (prompt, who, more) => post('/v1/completions', { prompt, suffix: '\n', ...more }, who);
const outcome = async (reply) => (await reply).body.choices.map((each) => [each.text, each.finish_detail])[0];
const leased = (count) => until(`${count} leases`, () => worker.requests[count - 1]);
const metrics = async () => (await server.call('/metrics', { key: server.token('metrics') })).text;
const untilWaiting = (count) => {
  return until(`${count} waiting`, async () => (await metrics()).includes(`state="waiting"} ${count}\n`));
};

function answerAll() {
  worker.script = ({ say }) => say('served');
  worker.requests.forEach(worker.script);
}

/** Fills the worker with another person's raw prompts. */
async function occupy() {
  const replies = Array.from({ length: CAPACITY }, () => post('/v1/completions', { prompt: 'busy' }, 7));
  await leased(CAPACITY);
  return replies;
}

test('in every dialect, a suggestion that is too late is an empty answer, and is not remembered', async () => {
  const busy = await occupy();
  const [prefix, suffix] = [file('late'), '\nend\n'];
  const marked = `<|fim_prefix|>${prefix}<|fim_suffix|>${suffix}<|fim_middle|>`;
  const replies = await Promise.all([
    post('/v1/completions', { prompt: prefix, suffix, n: 2 }, 0),
    post('/v1/completions', { prompt: marked, stream: true }, 1),
    post('/infill', { input_prefix: prefix, input_suffix: suffix }, 2),
    post('/v1/completions', { segments: { prefix, suffix } }, 3),
    post('/api/generate', { prompt: prefix, suffix, stream: false }, 4),
  ]);
  assert.deepEqual(replies.map(({ status }) => status), [200, 200, 200, 200, 200]);
  const [openai, stream, infill, tabby, ollama] = replies;
  assert.deepEqual(openai.body.choices.map((each) => [each.text, each.finish_detail]), [['', 'late'], ['', 'late']]);
  assert.equal(sseEvents(stream.text)[0].choices[0].finish_detail, 'late');
  assert.deepEqual([infill.body.content, infill.body.finish_detail], ['', 'late']);
  assert.ok(tabby.body.choices.every(({ text }) => text === ''));
  assert.deepEqual([ollama.body.response, ollama.body.done], ['', true]);
  assert.match(await metrics(), /skipped_total\{model="coder",reason="late"\} 5\n/);
  assert.equal(worker.requests.length, CAPACITY);

  answerAll();
  await Promise.all(busy);
  assert.equal((await post('/infill', { input_prefix: prefix, input_suffix: suffix }, 2)).body.content, 'served');
});

test('a newer keystroke replaces a waiting one, and only the last reaches the model', async () => {
  const busy = await occupy();
  let waiting = fill(`${file('typed')}x`, 0);
  await untilWaiting(1);
  for (const typed of ['x = a', 'x = ', 'x = \n  ']) {
    const older = waiting;
    waiting = fill(file('typed') + typed, 0);
    assert.deepEqual(await outcome(older), ['', 'replaced']);
  }
  answerAll();
  assert.deepEqual(await outcome(waiting), ['served', 'end']);
  assert.deepEqual(worker.requests.slice(CAPACITY).map(({ task }) => task.fill.typed), ['x = \n  ']);
  await Promise.all(busy);
});

test('batches, exact requests and raw ones are neither replaced nor late', async () => {
  const busy = await occupy();
  const asked = [
    ...[1, 2, 10].map((number) => () => fill(`item ${number}`, 0)),
    ...['', 'one_more = 1\n'].map((line) => () => fill(file('script') + line, 0)),
    ...['a', 'ab'].map((prompt) => () => fill(prompt, 1, { exact: true })),
    ...['a', 'ab'].map((prompt) => () => post('/v1/completions', { prompt }, 2)),
  ];
  const replies = [];
  for (const ask of asked) await untilWaiting(replies.push(ask()));
  assert.deepEqual(await outcome(fill('item 100', 3)), ['', 'late']);
  answerAll();
  for (const reply of replies) assert.deepEqual(await outcome(reply), ['served', 'end']);
  await Promise.all(busy);
});

test('a warm keystroke passes the newcomers, who are let in as the worker reads them', async (t) => {
  const fresh = await scriptedWorker(({ say }) => say('served'), { capacity: CAPACITY });
  const own = await Server.ready({ models: [model], jobs: fresh.jobs });
  t.after(() => own.stop());
  const ask = (prompt) => own.post('/v1/completions', { prompt, suffix: '\n' });
  await ask(`${file('warm')}a`);

  fresh.script = ({ task, say }) => task.fill.prefix.startsWith('warm') && say('at once');
  const newcomers = Array.from({ length: 20 }, (_, i) => ask(file(`new${i}`)));
  await until('the first newcomers', () => fresh.requests.length === 5);
  assert.deepEqual(await outcome(ask(`${file('warm')}ab`)), ['at once', 'end']);
  assert.equal(fresh.requests.length, 6);

  fresh.script = ({ say }) => say('served');
  fresh.requests.slice(1, 5).forEach(fresh.script);
  for (const reply of newcomers) assert.deepEqual(await outcome(reply), ['served', 'end']);
});
