// Tabby's dialect, and the real tabby-agent, which makes the HTTP calls of Tabby's plugins.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { root, tempDir, testEnv, until } from '../../support/server.js';
import { BASE, beforeCursor, CODER, says, Stage } from './stage.js';

let stage, key;
before(async () => {
  stage = await Stage.start();
  key = (await stage.server.admin('POST', '/keys', { name: 'laptop' })).body.key;
  stage.key = key;
});
after(() => stage?.stop());

/** Starts the agent in a home of its own, with its telemetry off. `output()` is all that it has printed. */
function startAgent(context, token, ...args) {
  const home = tempDir();
  const folder = path.join(home, '.tabby-client/agent');
  fs.mkdirSync(folder, { recursive: true });
  const config = `[server]\nendpoint = "${stage.server.url}"\ntoken = "${token}"\n`;
  fs.writeFileSync(path.join(folder, 'config.toml'), `${config}[anonymousUsageTracking]\ndisable = true\n`);
  const program = path.join(root, 'node_modules/tabby-agent/dist/cli.js');
  const agent = spawn(process.execPath, [program, ...args], { env: testEnv({ HOME: home }) });
  const closed = once(agent, 'close');
  context.after(() => agent.kill('SIGKILL') && closed);
  let output = '';
  agent.stdout.setEncoding('utf8').on('data', (text) => {
    output += text;
  });
  return { write: (text) => agent.stdin.write(text), output: () => output };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined; // not all of it has arrived
  }
}

/** The agent as a language server. */
function languageServer(context, token) {
  const agent = startAgent(context, token, '--lsp', '--stdio');
  const messages = () => agent.output().split(/Content-Length: \d+\r\n\r\n/).map(parsed);
  const notify = (method, params, id) => {
    const text = JSON.stringify({ jsonrpc: '2.0', id, method, params });
    agent.write(`Content-Length: ${Buffer.byteLength(text)}\r\n\r\n${text}`);
  };
  const call = async (method, params) => {
    notify(method, params, method);
    return (await until(method, () => messages().find((message) => message?.id === method))).result;
  };
  return { notify, call, output: agent.output };
}

/** The agent as the Vim and JetBrains plugins of its version drive it, a JSON line at a time. */
function lineServer(context, token) {
  const agent = startAgent(context, token);
  let count = 0;
  return async (func, ...args) => {
    const id = ++count;
    agent.write(`${JSON.stringify([id, { func, args }])}\n`);
    return (await until(func, () => agent.output().split('\n').map(parsed).find((reply) => reply?.[0] === id)))[1];
  };
}

test('tabby-agent suggests over LSP', async (context) => {
  stage.script = says('a + b');
  const agent = languageServer(context, key);
  await agent.call('initialize', { capabilities: {} });
  const textDocument = { uri: 'file:///add.py', languageId: 'python', version: 1, text: 'def add(a, b):\n    return \n' };
  agent.notify('textDocument/didOpen', { textDocument });
  const { items } = await agent.call('textDocument/completion', { textDocument, position: { line: 1, character: 11 } });
  assert.equal(items[0].textEdit.newText, 'a + b');
  assert.deepEqual([beforeCursor(stage.task), stage.task.fill.language], ['def add(a, b):\n    return ', 'python']);
});

test('tabby-agent reports a suggestion as shown and accepted', async (context) => {
  stage.script = says('"hello"');
  const call = lineServer(context, key);
  await call('initialize', {});
  assert.equal((await call('getServerHealthState')).model, BASE);
  const cursor = { filepath: 'a.go', language: 'go', text: 'x := ', position: 5 };
  const { id, choices } = await call('provideCompletions', cursor);
  assert.equal(choices[0].text, '"hello"');
  for (const type of ['view', 'select', 'dismiss']) {
    assert.equal(await call('postEvent', { type, completion_id: id, choice_index: 0 }), true);
  }
  const row = await until('the counts', async () => {
    const counted = await stage.usageOf('go');
    return counted?.accepted && counted;
  });
  assert.deepEqual([row.user, row.shown, row.accepted], ['laptop', 1, 1]);
});

test('tabby-agent learns that its token is wrong', async (context) => {
  const agent = languageServer(context, 'wrong');
  await agent.call('initialize', { capabilities: {} });
  await until('the warning', () => agent.output().includes('status: unauthorized'));
});

test('health serves Tabby and llama-server, and promises no chat page', async () => {
  const { body } = await stage.server.call('/v1/health', { key });
  assert.deepEqual([body.status, body.model, body.chat_model, body.webserver], ['ok', BASE, CODER, false]);
  assert.deepEqual(Object.keys(body.version), ['build_date', 'build_timestamp', 'git_sha', 'git_describe']);
  assert.deepEqual((await stage.server.post('/v1/health', {}, { key })).body, body);
  const settings = await stage.server.call('/v1beta/server_setting', { key });
  assert.deepEqual(settings.body, { disable_client_side_telemetry: true });
});

test('snippets go the most useful last, and a remote gives only its name', async () => {
  const files = (...names) => names.map((filepath) => ({ filepath, body: `in ${filepath}`, score: 1 }));
  const { task, body } = await stage.ask('/v1/completions', {
    language: 'rust', temperature: 0.8, debug_options: { return_snippets: true },
    segments: {
      prefix: 'fn main() {\r\n', filepath: 'src/main.rs', git_url: 'https://user:secret@git.example/team/tool.git',
      declarations: files('best', 'good'),
      relevant_snippets_from_changed_files: files('changed'),
      relevant_snippets_from_recently_opened_files: files('opened'),
    },
  });
  assert.deepEqual(task.fill.snippets.map((snippet) => snippet.path), ['opened', 'changed', 'good', 'best']);
  assert.deepEqual([task.fill.path, task.fill.repository, task.fill.suffix], ['src/main.rs', 'tool', '']);
  assert.ok(task.sampling.temperature === 0.8 && task.sampling.seed < 0);
  assert.equal(body.debug_data.snippets.length, 4);
});

test('a raw prompt runs as it is', async () => {
  const request = { debug_options: { raw_prompt: 'r', return_prompt: true } };
  const { task, body } = await stage.ask('/v1/completions', request);
  assert.deepEqual([task.kind, task.inputs[0], body.debug_data.prompt], ['raw', 'r', 'r']);
});

test('wrong fields are refused by name', async () => {
  await stage.assertRefused('/v1/completions', { segments: { prefix: '' } }, [
    { segments: {} }, { segments: 'a' }, { language: 1 }, { mode: 'next_edit_suggestion' }, { debug_options: true },
  ]);
  await stage.assertRefused('/v1/events', { type: 'view', completion_id: 'c' }, [
    { type: 'stare' }, { completion_id: null },
  ]);
});
