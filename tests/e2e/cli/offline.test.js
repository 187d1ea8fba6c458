// The command line where no web process is needed, or none is there.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { bin, root, run, tempDir, testEnv, tinyModel, until } from '../../support/server.js';
import { script, sleeper, Watchdog } from '../../support/watchdog.js';

const kennel = (line, options) => run(bin('kennel'), line.split(' ').filter(Boolean), options);

test('every command has help, and docs/cli.md names it and its flags', async () => {
  assert.match((await kennel('--version')).stdout, /^kennel \d+\.\d+\.\d+\n$/);
  const docs = fs.readFileSync(path.join(root, 'docs/cli.md'), 'utf8');
  const describedElsewhere = ['model fit', 'doctor', 'bench'];
  const commands = [...(await kennel('--help')).stdout.matchAll(/^ {2}([a-z]+(?: [a-z]+)?) /gm)];
  assert.ok(commands.length >= 15);
  for (const [, command] of commands) {
    const { code, stdout } = await kennel(`${command} --help`);
    assert.deepEqual([code, stdout.startsWith(`Usage: kennel ${command} `)], [0, true]);
    assert.ok(docs.includes(`kennel ${command}`), command);
    if (describedElsewhere.includes(command)) continue;
    for (const word of stdout.match(/--[a-z-]+|KENNEL_\w+/g)) assert.ok(docs.includes(word), `${command} ${word}`);
  }
});

test('a mistyped line is told what is wrong', async () => {
  const data = tempDir();
  for (const [line, code, message] of [
    ['stauts', 2, 'did you mean `kennel status`?'],
    ['models list', 2, 'did you mean `kennel model`?'],
    ['model remvoe x', 2, 'did you mean `kennel model remove`?'],
    ['key', 2, '`kennel key` needs one of: add, revoke, list'],
    ['frobnicate', 2, 'there is no command "frobnicate"'],
    ['serve --prot 1', 2, 'did you mean --port?'],
    ['serve --port', 2, '--port needs a value'],
    ['serve --model --port 1', 2, '--model needs a value'],
    ['status --json=1', 2, '--json takes no value'],
    ['model add', 2, 'needs NAME_OR_PATH'],
    ['key add a b', 2, 'does not expect "b"'],
    ['serve --port 99999', 1, '--port: "99999" is not a whole number from 0 to 65535'],
    ['serve --memory=lots', 1, '--memory: "lots" is not a size'],
    ['key add a --expires soon', 1, '--expires: "soon" is not a duration'],
    ['model set a', 1, 'name a setting to change'],
    ['status', 1, `no Kennel server is running on ${data}`],
    ['key list', 1, 'start one with `kennel serve`'],
    ['logs', 1, 'there are no logs in'],
  ]) {
    const result = await kennel(line, { env: { KENNEL_DATA: data } });
    assert.deepEqual([result.code, result.stdout], [code, ''], line);
    assert.ok(result.stderr.includes(message), `${line}: ${result.stderr}`);
  }
});

test('serve passes its flags on as variables, with paths made absolute, wherever --data stands', async () => {
  const cwd = fs.realpathSync(tempDir());
  const watchdog = new Watchdog(path.join(cwd, 'data'));
  watchdog.writeJob('show', {
    command_line: [process.execPath, '-e', 'fs.writeFileSync("env", JSON.stringify(process.env)); process.exit(78)'],
    policy: 'always_on',
    essential: true,
  });
  const flags = '--model ./a,b.gguf --model=owner/name:Q8_0 --port 1 --port 2 --tls-cert c.pem --require-keys';
  await kennel(`--data data serve ${flags}`, { cwd, env: { KENNEL_PORT: '3', KENNEL_HOST: 'kept' } });
  const env = JSON.parse(fs.readFileSync(path.join(cwd, 'env'), 'utf8'));
  assert.deepEqual(
    ['DATA', 'MODEL', 'PORT', 'HOST', 'TLS_CERT', 'REQUIRE_KEYS', 'MEMORY'].map((name) => env[`KENNEL_${name}`]),
    [watchdog.data, `${cwd}/a,b.gguf\nowner/name:Q8_0\n`, '2', 'kept', `${cwd}/c.pem`, '1', undefined],
  );
});

test('a data directory that cannot be made is named, with the user', async () => {
  const file = path.join(tempDir(), 'file');
  fs.writeFileSync(file, '');
  const { code, stderr } = await kennel(`serve --data ${file}/data`);
  assert.equal(code, 78);
  assert.ok(stderr.includes(`${file} as user ${process.getuid()}`), stderr);
});

test('with the web process down, status still shows the jobs; with the watchdog killed, it fails', async (t) => {
  const watchdog = Watchdog.start(t, { up: sleeper(), bad: '{', dead: script('echo no disk >&2; exit 78') });
  const { pid } = await watchdog.until('up', 'running');
  await watchdog.until('dead', 'failed');
  const { jobs, models, ready } = JSON.parse((await watchdog.cli('status', '--json')).stdout);
  assert.deepEqual([jobs.map((job) => job.state), models, ready], [['invalid', 'failed', 'running'], [], false]);
  const { stdout } = await watchdog.cli('status');
  for (const part of [/web process does not answer/, /bad\.cfg: line 1/, /no disk/, RegExp(`up +running +${pid}`)]) {
    assert.match(stdout, part);
  }
  watchdog.process.kill('SIGKILL');
  await until('status to fail', async () => (await watchdog.cli('status')).code === 1);
});

test('logs merges the jobs by time, across rotated files', async () => {
  const watchdog = new Watchdog();
  const line = (second, text) => `2031-01-31T09:30:0${second}.000Z ${text}\n`;
  watchdog.write('logs/web.log.1', line(1, 'one'));
  watchdog.write('logs/web.log', line(3, 'three'));
  watchdog.write('logs/kennel-infer-web-coder.log', line(2, 'two'));
  const logs = async (...args) => (await watchdog.cli('logs', ...args)).stdout.replace(/^\S+ /gm, '');
  assert.equal(await logs(), '[web] one\n[kennel-infer-web-coder] two\n[web] three\n');
  assert.equal(await logs('web'), '[web] one\n[web] three\n');
  assert.equal(await logs('coder'), '[kennel-infer-web-coder] two\n');
  assert.equal(await logs('-n', '1'), '[web] three\n');
  assert.match((await watchdog.cli('logs', 'nope')).stderr, /no job "nope" has a log; these do: .*web/);
});

test('logs -f shows each line once, through rotation and from new jobs', async (t) => {
  const watchdog = new Watchdog();
  const log = (name, text) => fs.appendFileSync(watchdog.path(`logs/${name}`), `${new Date().toISOString()} ${text}\n`);
  watchdog.write('logs/a.log');
  log('a.log', 'old');
  const follower = spawn(bin('kennel'), ['logs', '-f', '--data', watchdog.data], { env: testEnv() });
  t.after(() => follower.kill() && once(follower, 'exit'));
  let seen = '';
  follower.stdout.on('data', (text) => {
    seen += text;
  });
  await until('the old line', () => seen);
  log('a.log', 'before');
  fs.renameSync(watchdog.path('logs/a.log'), watchdog.path('logs/a.log.1'));
  log('a.log', 'after');
  await until('the rotated line', () => seen.includes('after'));
  log('b.log', 'new');
  await until('the new job', () => seen.includes('new'));
  assert.equal(seen.replace(/^\S+ /gm, ''), '[a] old\n[a] before\n[a] after\n[b] new\n');
});

test('model pull needs no server, and takes a relative path', async () => {
  const [data, cwd] = [tempDir(), path.dirname(tinyModel('local'))];
  const pulled = await kennel(`model pull local.gguf --data ${data}`, { cwd });
  assert.equal(pulled.code, 0, pulled.stderr);
  assert.ok(fs.existsSync(path.join(data, 'models/local/card.json')));
  const missing = await kennel(`model pull missing.gguf --data ${data}`, { cwd });
  assert.deepEqual([missing.code, missing.stderr.includes('/missing.gguf')], [1, true]);
});
