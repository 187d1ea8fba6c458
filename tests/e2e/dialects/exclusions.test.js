// Excluded files reach no model, by whatever way a client names them.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { harbour, PAYROLL } from '../../support/repositories.js';
import { sseEvents, until } from '../../support/server.js';
import { succeed } from '../../support/tuning.js';
import { says, Stage } from './stage.js';

const SECRET = 'DB_WORD=hunter2';
const FIM = '<|fim_prefix|>x = <|fim_suffix|>\n<|fim_middle|>';
let stage, server;
before(async () => {
  stage = await Stage.start({ alone: true });
  server = stage.server;
  await succeed(server, 'exclusion', 'add', '/billing/', 'app/[id]/');
});
after(() => stage.stop());

async function assertQuiet(route, body) {
  const count = stage.worker.requests.length;
  const reply = await server.post(route, body);
  const context = `${JSON.stringify(body)}: ${reply.text}`;
  assert.deepEqual([reply.status, stage.worker.requests.length], [200, count], context);
  return reply;
}

async function assertScreened(route, body, kept) {
  const sent = JSON.stringify((await stage.ask(route, body)).task);
  assert.ok(!sent.includes('hunter2') && sent.includes(kept), sent);
}

test('an excluded file gets an empty suggestion, however its path is spelled', async () => {
  const at = (filepath) => ({ segments: { filepath, prefix: SECRET } });
  for (const path of [
    '.env', 'deploy/.env.production', './keys/tls.pem', '/home/ann/.ssh/config', 'C:\\work\\shop\\id_rsa',
    'file:///home/ann/my%20shop/%2Eenv', 'vscode-remote://ssh/home/ann/shop/billing/tax.py', 'billing/tax.py',
    '../shop/billing/tax.py', 'billing//tax.py', '/srv/shop/app/[id]/page.tsx',
  ]) {
    const [choice] = (await assertQuiet('/v1/completions', at(path))).body.choices;
    assert.deepEqual([choice.text, choice.finish_detail], ['', 'excluded']);
  }
  for (const path of ['.env.example', 'src/env.py', 'src/billing/tax.py', 'keyboard.keymap', 'id_rsa.pub'])
    assert.equal((await stage.ask('/v1/completions', at(path))).body.choices[0].text, 'text');
});

test('so does one that a plugin names in a prompt of its own, in every dialect', async () => {
  const prompts = [
    `<|repo_name|>shop\n<|file_sep|>a.py\npass\n<|file_sep|>.env\n${FIM}`,
    '<repo_name>shop<file_sep>a.py\npass<file_sep><fim_prefix>.env\nA=<fim_suffix><fim_middle>',
    '[SUFFIX]\n[PREFIX]+++++ a.py\npass\n\n+++++ shop/.env\nA=',
    '<fim_prefix>\n# shop/.env\nA=<fim_suffix><fim_middle>',
    '<fim_prefix># Path: shop/a.py\n# pass\n# shop/.env\n# https://shop.test\nA=<fim_suffix><fim_middle>',
    '<|file_sep|>original/.env:1:9\nA\n<|file_sep|>current/.env:1:9\nA=\n<|file_sep|>updated/.env:1:9\n',
    '<[fim-suffix]>\n<[fim-prefix]><filename>.env\n<<<<<<< CURRENT\nA=<|user_cursor|>\n=======\n<[fim-middle]>',
  ];
  for (const prompt of prompts) {
    const { choices } = (await assertQuiet('/v1/completions', { prompt, n: 2, logprobs: 1 })).body;
    assert.deepEqual(choices.map((choice) => choice.text), ['', '']);
    assert.equal((await assertQuiet('/completion', { prompt })).body.content, '');
    assert.equal((await assertQuiet('/api/generate', { prompt, raw: true, stream: false })).body.response, '');
  }
  const leaked = '<|repo_name|>shop\n<|file_sep|>.env\n<|system_separator_istruction_repository_level|>A=';
  const { text } = await assertQuiet('/v1/fim/completions', { prompt: leaked, stream: true });
  assert.match(text, /"finish_reason":"stop"/);
  assert.ok(sseEvents(text).length > 0);
  await assertQuiet('/v1/completions', { prompt: '\n# shop/.env\nA=', suffix: '' });
});

test('an excluded snippet is dropped, and the rest of the request runs', async () => {
  const declarations = [{ filepath: 'file:///shop/.env', body: SECRET }, { filepath: 'a.py', body: 'kept()' }];
  await assertScreened('/v1/completions', { segments: { prefix: 'a', declarations } }, 'kept()');
  const extra = [{ filename: 'billing/tax.py', text: SECRET }, { filename: 'a.py', text: 'kept()' }];
  await assertScreened('/infill', { input_prefix: 'b', input_extra: extra }, 'kept()');
  await assertScreened('/infill', { input_prefix: '', input_extra: extra, n_predict: 0 }, 'kept()');
  for (const prompt of [
    `<|repo_name|>shop\n<|file_sep|>.env\n${SECRET}\n<|file_sep|>a.py\nkept()\n<|file_sep|>b.py\n${FIM}`,
    `.env\n${SECRET}<|file_separator|>a.py\nkept()<|file_separator|>b.py\n${FIM}`,
    `[SUFFIX][PREFIX]+++++ .env\n${SECRET}\n\n+++++ a.py\nkept()`,
    `<fim_prefix># Path: shop/.env\n# ${SECRET}\n# Path: .gitignore\n# .env\n# a.py\nkept()<fim_suffix><fim_middle>`,
  ]) {
    for (const exact of [false, true]) await assertScreened('/v1/completions', { prompt, exact }, 'kept()');
  }
});

test('a chat is not shown a file that was attached, or that a tool read', async () => {
  const content = `\`\`\`sh shop/.env (1-2)\n${SECRET}\n\`\`\`\n\`\`\`a.py\nkept()\n\`\`\`\nWhy?`;
  await assertScreened('/v1/chat/completions', { messages: [{ role: 'user', content }] }, 'kept()');
  assert.match(stage.task.messages[0].content, /Withheld: an admin has excluded this file/);

  const files = [['/shop/.env', SECRET], ['/shop/a.py', 'kept()']];
  const question = { role: 'user', content: 'Look.' };
  const uses = files.map(([path], i) => ({ type: 'tool_use', id: `t${i}`, name: 'Read', input: { file_path: path } }));
  const results = files.map(([, text], i) => ({ type: 'tool_result', tool_use_id: `t${i}`, content: text })).reverse();
  const messages = [question, { role: 'assistant', content: uses }, { role: 'user', content: results }];
  await assertScreened('/v1/messages', { max_tokens: 9, messages }, 'kept()');

  const calls = files.map(([path]) => ({ function: { name: 'cat', arguments: { paths: [path] } } }));
  const outputs = files.map(([, text]) => ({ role: 'tool', content: text }));
  const turns = [question, { role: 'assistant', content: '', tool_calls: calls }, ...outputs];
  await assertScreened('/api/chat', { stream: false, messages: turns }, 'kept()');

  const read = (path) => ({ type: 'function_call', name: 'read', arguments: JSON.stringify({ path }) });
  const input = [
    question,
    ...files.map(([path], i) => ({ ...read(path), call_id: `c${i}` })),
    ...files.map(([, output], i) => ({ type: 'function_call_output', call_id: `c${i}`, output })),
  ];
  await assertScreened('/v1/responses', { input }, 'kept()');
});

test('a source loses an excluded file at once, in spite of an override, and gets it back', async () => {
  stage.script = says('text');
  await succeed(server, 'source', 'add', harbour({ 'pay/bonus.py': PAYROLL }), '--include', 'pay/', '--wait');
  const isFound = async () => (await server.post('/v1/search', { query: 'executive bonus' })).text.includes('bonus.py');
  assert.ok(await isFound());
  await succeed(server, 'exclusion', 'add', 'pay/');
  assert.ok(!await isFound());
  await until('the scan', async () => /bonus\.py.*exclu/.test(await succeed(server, 'source', 'files', 'harbour')));
  await succeed(server, 'exclusion', 'remove', 'pay/');
  await until('the file to be found again', isFound);
});

test('the list is checked, audited and explained', async () => {
  assert.match(await succeed(server, 'exclusion', 'check', '/srv/shop/billing/tax.py'), /excluded by \/billing\//);
  assert.match(await succeed(server, 'exclusion', 'check', '.env.example'), /not excluded/);
  const before = await succeed(server, 'exclusion', 'list');
  const many = Array.from({ length: 1000 }, (_, i) => `f${i}`);
  for (const add of [[''], ['ok', ' a'], ['!'], ['/'], ['#a'], ['a\nb'], [7], ['x'.repeat(257)], many, [], 'a'])
    assert.equal((await server.admin('PATCH', '/exclusions', { add })).status, 400, JSON.stringify(add));
  assert.equal((await server.admin('PATCH', '/exclusions', { remove: ['nothing'] })).status, 404);
  assert.equal(await succeed(server, 'exclusion', 'list'), before);
  assert.match((await server.admin('GET', '/audit')).text, /added \/billing\/, added app/);
});
