// The admin API for models, storage, the hub token and jobs.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { MockHub } from '../../support/hub-mock.js';
import { Server, tinyModel } from '../../support/server.js';
import {
  add, assertError, assertOk, change, chat, MiB, modelOf, named, namesOf, untilModel, untilPhase,
} from './helpers.js';

const tiny = tinyModel();
let server, hub;
before(async () => {
  hub = (await MockHub.start()).add('team/remote', tiny);
  server = await Server.ready({ models: [tiny], args: ['--memory', '1200M'], env: { HF_ENDPOINT: hub.url } });
});
after(() => server.stop());

const get = (route) => assertOk(server.admin('GET', route));

test('bad input is refused with what is wrong, and changes nothing', async () => {
  const source = tinyModel('new');
  for (const [body, status, pattern] of [
    [{}, 400, /source is missing/],
    [{ source: 'no-such' }, 404, /no model is called/],
    [{ source, name: '../up' }, 400, /name starts with/],
    [{ source, contxt: 512 }, 400, /no field "contxt"/],
    [{ source, context: 3 }, 400, /context/],
    [{ source, context: 512, min_context: 1024 }, 400, /must not be above/],
    [{ source, roles: ['poet'] }, 400, /not a role/],
    [{ source, roles: ['chat', 'embedding'] }, 400, /either embeds or writes/],
    [{ source: tinyModel('bert', '--arch', 'bert'), roles: ['chat'] }, 400, /embedding model/],
    [{ source, gpus: 'all' }, 400, /gpus must be a list/],
    [{ source, idle_timeout_ms: -5 }, 400, /idle_timeout_ms/],
    [{ source, name: 'TINY' }, 409, /is taken by/],
    [{ source: 'qwen3:14b' }, 503, /needs \d+ MiB.*1200 MiB/],
  ]) await assertError(server.admin('POST', '/models', body), status, pattern);
  await assertError(server.admin('PATCH', '/models/tiny', { name: 'other' }), 400, /keeps its name/);
  await assertError(server.admin('DELETE', '/models/nope'), 404, /tiny/);
  await assertError(server.admin('DELETE', '/storage/tiny'), 409, /is assigned/);
  await assertError(server.admin('DELETE', '/storage/..%2Fjobs.d'), 400, /name starts with/);
  await assertError(server.admin('POST', '/jobs/..%2Fx/restart'), 404, /no job/);
  assert.deepEqual(await namesOf(server), ['tiny']);
});

test('only a change of what is loaded restarts the worker, and a null resets an option', async () => {
  const first = await modelOf(server, 'tiny');
  await change(server, 'tiny', { pinned: true });
  await assertError(server.admin('POST', '/models/tiny/unload'), 409, /pinned/);
  await assertOk(chat(server));
  assert.equal((await modelOf(server, 'tiny')).pid, first.pid);
  await change(server, 'tiny', { context: 256, pinned: null });
  await untilModel(server, 'tiny', (model) => model.phase === 'serving' && model.context === 256 && !model.pinned);
  await change(server, 'tiny', { context: null });
  await untilModel(server, 'tiny', (model) => model.phase === 'serving' && model.context === first.context);
});

test('a model added for each of two roles is one model', async () => {
  const source = tinyModel('both');
  await add(server, source, { roles: ['chat'] });
  assert.deepEqual((await add(server, source, { roles: ['completion'] })).roles, ['completion', 'chat']);
  await untilPhase(server, 'both', 'serving');
  await assertOk(server.admin('DELETE', '/models/both?files=true'));
  assert.ok(fs.existsSync(source), 'the user\'s own file stays');
  assert.ok(!fs.existsSync(path.join(server.data, 'models/both')));
});

test('the plan and the catalogue say what fits, and change nothing', async () => {
  const plan = (body) => assertOk(server.admin('POST', '/plan', body));
  const source = tinyModel('planned', '--context', '8192');
  const [short, long] = [await plan({ source, context: 512 }), await plan({ source, context: 8192 })];
  assert.deepEqual([short.verdict, short.context, long.largest_context], ['fits', 512, 8192]);
  assert.ok(short.plan.total_bytes < long.plan.total_bytes);
  assert.equal((await plan({ source: 'team/remote' })).verdict, 'unknown');

  const { models } = await get('/catalogue');
  assert.equal(named(models, 'smollm2:135m').fit.message, 'fits');
  assert.match(named(models, 'qwen3:14b').fit.message, /^needs [\d.]+ GiB more$/);
  const tight = named(models, 'qwen3:0.6b').fit;
  assert.deepEqual([tight.message, tight.evicts], ['fits after evicting tiny', ['tiny']]);
  assert.deepEqual([await namesOf(server), hub.requests], [['tiny'], []]);
});

test('the status splits a device by model, and the metrics agree', async () => {
  const { devices: [cpu], models: [model] } = await server.status();
  const [part] = cpu.models;
  assert.equal(part.weights_bytes + part.cache_bytes + part.compute_bytes, model.planned_bytes);
  assert.equal(cpu.available_bytes, 1200 * MiB - model.planned_bytes);
  const { text } = await server.call('/metrics', { key: server.token('metrics') });
  assert.ok(text.includes('kennel_model_phase{model="tiny",phase="serving"} 1\n'));
  assert.ok(text.includes(`kennel_device_planned_bytes{device="cpu"} ${model.planned_bytes}\n`));
});

test('a cancelled download is listed as partial, and can be deleted', async () => {
  hub.holdAt = 0.5;
  await add(server, 'team/remote');
  await untilModel(server, 'remote', (model) => model.progress > 0.4);
  await assertOk(server.admin('DELETE', '/models/remote'));
  hub.holdAt = 1;
  const partial = named((await get('/storage')).models, 'remote');
  assert.deepEqual([partial.partial, partial.assigned, partial.partial_bytes > 0], [true, false, true]);
  await assertOk(server.admin('DELETE', '/storage/remote'));
  assert.equal(named((await get('/storage')).models, 'remote'), undefined);
});

test('a hub token retries what was refused, and is never shown again', async () => {
  hub.gatedBy = 'hf_secret';
  await add(server, 'team/remote');
  await untilPhase(server, 'remote', 'failed');
  await assertError(server.admin('PUT', '/hub-token', { token: 'a\r\nHost: b' }), 400, /no spaces/);
  const reply = await assertOk(server.admin('PUT', '/hub-token', { token: ' hf_secret\n' }));
  await untilPhase(server, 'remote', 'serving');
  assert.equal(fs.statSync(path.join(server.data, 'hub.token')).mode & 0o777, 0o600);

  const [catalogue, audit] = [await get('/catalogue'), await get('/audit')];
  assert.equal(catalogue.hub.token_set, true);
  assert.match(JSON.stringify(audit), /hub_token_set/);
  assert.doesNotMatch(JSON.stringify([reply, catalogue, audit, await server.status(), server.output]), /hf_secret/);
  assert.equal((await assertOk(server.admin('DELETE', '/hub-token'))).token_set, false);
});

test('restarting a model\'s job is no crash', async () => {
  const { pid, job } = await modelOf(server, 'tiny');
  await assertOk(server.admin('POST', `/jobs/${job}/restart`));
  const model = await untilModel(server, 'tiny', (now) => now.phase === 'serving' && now.pid && now.pid !== pid);
  assert.equal(model.last_failure, null);
});
