// What the typing layer sends to a worker, and what it answers by itself.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, sseEvents, tinyModel, until } from '../../support/server.js';

const model = tinyModel('coder', '--fim');
let worker, server;
const keys = {};

before(async () => {
  worker = await scriptedWorker();
  server = await Server.ready({ models: [model], jobs: worker.jobs });
  for (const name of ['desk', 'laptop']) keys[name] = (await server.admin('POST', '/keys', { name })).body.key;
});
after(() => server.stop());

const lines = (name, from, to) => Array.from({ length: to - from }, (_, i) => `${name}_${from + i} = f();\n`).join('');
const marked = (prefix, suffix) => `<|fim_prefix|>${prefix}<|fim_suffix|>${suffix}<|fim_middle|>`;
const lastFill = () => worker.requests.at(-1).task.fill;

async function complete(body, { key = keys.desk, on = server, ...options } = {}) {
  const reply = await on.post('/v1/completions', { temperature: 0, ...body }, { key, ...options });
  assert.equal(reply.status, 200, reply.text);
  const frames = body.stream ? sseEvents(reply.text) : [reply.body];
  return frames.map((frame) => frame.choices?.[0]?.text ?? '').join('');
}

/** How many tasks reach the worker while `act` runs. */
async function countTasks(act) {
  const count = worker.requests.length;
  await act();
  return worker.requests.length - count;
}

const post = (route, body) => server.post(route, body, { key: keys.desk });
const shapes = {
  suffix: (above, typed, suffix) => complete({ prompt: above + typed, suffix }),
  raw: (above, typed, suffix) => complete({ prompt: marked(above + typed, suffix) }),
  infill: (above, prompt, suffix) => post('/infill', { input_prefix: above, prompt, input_suffix: suffix }),
  tabby: (above, typed, suffix) => post('/v1/completions', { segments: { prefix: above + typed, suffix } }),
};

for (const [name, ask] of Object.entries(shapes)) {
  test(`${name}: the prefix and suffix hold still while the window slides`, async () => {
    worker.script = ({ say }) => say('unwanted');
    await ask(lines(name, 0, 20), 'x', '\nend\n');
    await ask(lines(name, 2, 22), 'y(', ')\nend\n');
    const { prefix, typed, closers, suffix } = lastFill();
    assert.deepEqual([prefix, typed], [lines(name, 0, 20), `${lines(name, 20, 22)}y(`]);
    assert.deepEqual([closers, suffix], [')', '\nend\n']);
  });
}

test('typing what was suggested needs no model, streamed or not', async () => {
  worker.script = ({ say }) => say('sum(', 'prices)');
  const tasks = await countTasks(async () => {
    assert.equal(await complete({ prompt: 'total = ', suffix: '\n' }), 'sum(prices)');
    assert.equal(await complete({ prompt: 'total = su', suffix: '\n' }), 'm(prices)');
    assert.equal(await complete({ prompt: 'total = sum(p', suffix: '\n', stream: true }), 'rices)');
  });
  assert.equal(tasks, 1);
  assert.equal(await countTasks(() => complete({ prompt: 'total = sun', suffix: '\n' })), 1);
});

test('a retry at a temperature, and a request that failed, reach the model again', async () => {
  const retry = () => complete({ prompt: 'retry = ', suffix: '\n', temperature: 0.8 });
  assert.equal(await countTasks(() => retry().then(retry)), 2);

  const body = { prompt: 'failing = ', suffix: '\n' };
  worker.script = ({ fail }) => fail('invalid_request', 'no good');
  assert.equal((await server.post('/v1/completions', { ...body, temperature: 0 }, { key: keys.desk })).status, 400);
  worker.script = ({ say }) => say('fine');
  assert.equal(await complete(body), 'fine');
});

test('one user is given neither the text nor the suggestions of another', async () => {
  worker.script = ({ say }) => say('first');
  await complete({ prompt: `password = 1\n${lines('shared', 0, 20)}`, suffix: '\n' });
  worker.script = ({ say }) => say('second');
  assert.equal(await complete({ prompt: `${lines('shared', 0, 20)}f`, suffix: '\n' }, { key: keys.laptop }), 'second');
  assert.equal(lastFill().prefix, lines('shared', 0, 20));
});

test('exact requests and next-edit prompts are untouched and never remembered', async () => {
  const [prompt, nextEdit] = [marked('a', 'b'), marked('a<|user_cursor|>', 'b')];
  for (const body of [{ prompt: nextEdit }, { prompt, exact: true }, { prompt, echo: true }]) {
    assert.equal(await countTasks(() => complete(body).then(() => complete(body))), 2);
    assert.equal(worker.requests.at(-1).task.inputs[0], body.prompt);
  }
  await complete({ prompt: 'a\nb', suffix: 'c', exact: true });
  assert.equal(lastFill().prefix, 'a\nb');
});

test('the sections that Continue leaks into a prompt become snippets', async () => {
  const sections = '<|repo_name|>shop\n<|file_sep|>a.c\nint a;\n<|file_sep|>main.c';
  await complete({ prompt: `${sections}<|system_separator_istruction_repository_level|>int b;\n`, suffix: '\n' });
  const { prefix, path, snippets } = lastFill();
  assert.deepEqual([prefix, path, snippets], ['int b;\n', 'main.c', [{ path: 'a.c', text: 'int a;\n' }]]);
});

/** Starts a stream, and resolves once its first text has come. */
async function follow(prompt) {
  const leave = new AbortController();
  const body = { prompt, suffix: '\n', temperature: 0, stream: true };
  const reply = await server.fetch('/v1/completions', { body, key: keys.desk, signal: leave.signal });
  const reader = reply.body.getReader();
  let text = '';
  const readTo = async (part) => {
    while (!text.includes(part)) text += Buffer.from((await reader.read()).value).toString();
    return text;
  };
  await readTo('first');
  return { readTo, leave: () => leave.abort() };
}

test('identical requests share one run, which lasts as long as any of them', async () => {
  worker.script = ({ accept, text }) => {
    accept();
    text('first');
  };
  const count = worker.requests.length;
  const [early, late] = [await follow('shared = '), await follow('shared = ')];
  assert.equal(worker.requests.length, count + 1);
  const shared = worker.requests.at(-1);
  early.leave();

  const pair = [await follow('dropped = '), await follow('dropped = ')];
  pair.forEach(({ leave }) => leave());
  await until('the cancellation', () => worker.requests.at(-1).cancelled);

  assert.equal(shared.cancelled, false);
  shared.text(' second');
  shared.finish();
  assert.match(await late.readTo('[DONE]'), /first[^]* second/);
});

test('anchoring and type-through can be switched off', async (t) => {
  const plain = await scriptedWorker(({ say }) => say('sum(a)'));
  const env = { KENNEL_ANCHOR: '0', KENNEL_TYPE_THROUGH: '0' };
  const on = await Server.ready({ models: [model], jobs: plain.jobs, env });
  t.after(() => on.stop());
  for (const prompt of ['a\nx = ', 'a\nx = s']) await complete({ prompt, suffix: '\n' }, { on, key: null });
  assert.deepEqual(plain.requests.map(({ task }) => task.fill.prefix), ['a\nx = ', 'a\nx = s']);
});
