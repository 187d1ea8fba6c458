// The admin API as a program sees it: its OpenAPI file, its feeds and the diagnostics.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { parse } from 'yaml';
import { bin, root, Server, tinyModel, until } from '../../support/server.js';

const HUB_TOKEN = 'hf_secret_for_the_hub';
const spec = parse(fs.readFileSync(path.join(root, 'docs/openapi.yaml'), 'utf8'), { maxAliasCount: 1000 });
let server;
before(async () => {
  const leaky = {
    policy: 'single_shot',
    command_line: ['sh', '-c', 'echo "$PASSWORD" >&2; exit 1'],
    env: { PASSWORD: 'hunter2' },
  };
  server = await Server.ready({ models: [tinyModel()], jobs: { leaky }, env: { HF_TOKEN: HUB_TOKEN } });
});
after(() => server.stop());

test('the OpenAPI file lists exactly the admin routes, each with its role', () => {
  const served = JSON.parse(execFileSync(bin('kennel-web'), ['--routes']))
    .filter((route) => route.path.startsWith('/admin/api/'))
    .map((route) => `${route.method} ${route.path.slice('/admin/api'.length).replace('...}', '}')} ${route.access}`);
  const described = Object.entries(spec.paths).flatMap(([route, item]) =>
    Object.entries(item)
      .filter(([method]) => method !== 'parameters')
      .map(([method, operation]) => `${method.toUpperCase()} ${route} ${operation['x-access']}`),
  );
  assert.deepEqual(described.sort(), served.sort());
});

test('the status has every field that the OpenAPI file describes', async () => {
  const status = await server.status();
  const samples = {
    Status: status,
    Model: status.models[0],
    Job: status.jobs[0],
    Device: status.devices[0],
    Event: status.events[0],
  };
  for (const [name, sample] of Object.entries(samples)) {
    assert.deepEqual(
      Object.keys(spec.components.schemas[name].properties).filter((key) => !(key in sample)),
      [],
      name,
    );
  }
});

test('every route that changes something is audited', () => {
  const readOnly = [
    '/admin/api/models/{name}/placement-plan',
    '/admin/api/plan',
    '/admin/api/run-plan',
    '/admin/api/search',
    '/admin/api/session',
    '/admin/api/sign-in',
    '/admin/api/terminal-logins',
    '/admin/api/playground/completions',
    '/admin/api/playground/chat',
    '/admin/api/playground/edit',
  ];
  const unaudited = JSON.parse(execFileSync(bin('kennel-web'), ['--routes'])).filter((route) => {
    return (
      route.path.startsWith('/admin/api/') && route.method !== 'GET' && !route.audit && !readOnly.includes(route.path)
    );
  });
  assert.deepEqual(unaudited, []);
});

test('the diagnostics hold the logs, and no secret and no code', async () => {
  const { key } = (await server.admin('POST', '/keys', { name: 'editor' })).body;
  await server.post('/v1/completions', { prompt: 'trade_secret = ', max_tokens: 2 }, { key });
  await server.untilStatus('the job to fail', ({ jobs }) => jobs.find((job) => job.name === 'leaky')?.last_exit);
  const { body, text } = await server.admin('GET', '/diagnostics');
  assert.ok(body.logs.web.length > 0 && body.jobs.some((job) => job.name === 'leaky'));
  for (const secret of [
    key,
    HUB_TOKEN,
    'hunter2',
    'trade_secret',
    ...['admin', 'worker', 'metrics'].map((kind) => server.token(kind)),
  ]) {
    assert.ok(!text.includes(secret), secret);
  }
});

test('a followed log goes on through a rotation, and no name leads out of its folder', async () => {
  const file = path.join(server.data, 'logs', 'made up é.log');
  fs.writeFileSync(file, 'first\nhalf');
  const stop = new AbortController();
  const reply = await server.fetch('/admin/api/logs/made%20up%20%C3%A9?follow=true', {
    key: server.token('admin'),
    signal: stop.signal,
  });
  let text = '';
  const reading = reply.body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (more) => void (text += more) }));
  await until('the first line', () => text.includes('["first"]'));
  fs.appendFileSync(file, ' and half\n');
  await until('the second', () => text.includes('["half and half"]'));
  fs.renameSync(file, `${file}.1`);
  fs.writeFileSync(file, 'rotated\n');
  await until('the third', () => text.includes('["rotated"]'));
  stop.abort();
  await assert.rejects(reading);

  fs.writeFileSync(path.join(server.data, 'outside.log'), 'private\n');
  assert.deepEqual((await server.admin('GET', '/logs/..%2Foutside')).body.lines, []);
});

test('the page allows no inline script and no frame', async () => {
  const policy = (await server.call('/admin/')).headers.get('content-security-policy');
  assert.match(policy, /script-src 'self';.*frame-ancestors 'none'/);
  assert.doesNotMatch(policy, /unsafe/);
});
