// A whole server under faults: a key change, an upgrade, and a new model.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { writeTree } from '../support/corpus.js';
import { Server, tinyModel, until } from '../support/server.js';
import { fixtureNames, sql, unpackFixture } from '../support/stored-data.js';

const OFF = { unfinished: true };
const database = (data) => path.join(data, 'kennel.db');
const assertSound = (file) => assert.deepEqual(sql(file, 'PRAGMA integrity_check'), [{ integrity_check: 'ok' }]);
const hasEnded = (server) => server.process.exitCode !== null || server.process.signalCode !== null;
/** A call to a process that dies has no status. */
const ask = (server, ...request) => server.admin(...request).catch(() => ({}));

/** Only the death of the watchdog itself may end a server that was up; its service manager then starts it. */
async function revived(injector, server) {
  const { program } = injector.spoiled ?? {};
  if (injector.mode === 'die' && program === 'kennel-watchdog') await server.exited;
  else await until('the web process', async () => hasEnded(server) || (await ask(server, 'GET', '/status')).body);
  if (!hasEnded(server)) return server;
  assert.deepEqual([injector.mode, program], ['die', 'kennel-watchdog'], server.output);
  return injector.serve();
}

/** Nothing is flushed on the way out. */
async function killed(server) {
  server.process.kill('SIGKILL');
  await server.exited;
}

const admits = async (server, key) => (await server.call('/v1/models', { key })).status === 200;

export const keyChange = {
  async prepare() {
    const server = await Server.start({ jobs: { devices: OFF } });
    const issue = async (name) => (await server.admin('POST', '/keys', { name })).body.key;
    const keys = { kept: await issue('kept'), leaked: await issue('leaked') };
    await server.stop();
    return { data: server.data, keys };
  },

  async attempt(injector, { data, keys }) {
    injector.copyData(data);
    const first = await injector.serve();
    const oldToken = first.token('admin');
    const { issued, revoked, reset } = await injector.during(async () => ({
      issued: await ask(first, 'POST', '/keys', { name: 'new' }),
      revoked: await ask(first, 'DELETE', '/keys/leaked'),
      audited: await ask(first, 'GET', '/audit'),
      reset: await injector.run('kennel', ['admin', 'reset']),
    }));
    const check = async (server) => {
      assert.ok(await admits(server, keys.kept));
      if (issued.status === 201) assert.ok(await admits(server, issued.body.key), 'an issued key is lost');
      if (revoked.status === 200) assert.ok(!await admits(server, keys.leaked), 'a revoked key works');
      if (reset.code === 0) assert.notEqual(server.token('admin'), oldToken);
      assert.equal(server.token('admin').length >= 32, true);
    };
    const survivor = await revived(injector, first);
    await check(survivor);
    assert.equal((await survivor.admin('POST', '/keys', { name: 'next' })).status, 201);
    await killed(survivor);
    assertSound(database(injector.data));
    await check(await injector.serve());
    await injector.succeed('kennel', ['admin', 'reset']);
    assert.deepEqual(fs.readdirSync(injector.data).filter((name) => name.startsWith('.')), []);
  },
};

const KEPT = ['SELECT name, hash FROM keys', 'SELECT day, answered FROM usage', 'SELECT name FROM adapters',
  'SELECT id, action FROM audit'];
const rowsOf = (file) => sql(file, `SELECT ${KEPT.map((query, i) => `(SELECT count(*) FROM (${query})) AS n${i}`)},
  (SELECT group_concat(name || hash) FROM keys) AS keys`);
const schemaOf = (file) => sql(file, `SELECT user_version,
  (SELECT group_concat(sql) FROM (SELECT sql FROM sqlite_schema ORDER BY name)) AS tables FROM pragma_user_version`)[0];

/** The first start of this version on the oldest fixture's database. */
export const migration = {
  async prepare() {
    const { data } = unpackFixture(fixtureNames[0]);
    for (const name of ['models', 'sources', 'adapters', 'jobs.d'])
      fs.rmSync(path.join(data, name), { recursive: true });
    for (const table of ['assignments', 'sources', 'runs']) sql(database(data), `DELETE FROM ${table}`);
    writeTree({ 'jobs.d/devices.cfg': JSON.stringify(OFF) }, data);
    const fresh = await Server.start({ jobs: { devices: OFF } });
    await fresh.stop();
    const [old, wanted] = [data, fresh.data].map(database).map(schemaOf);
    return { data, rows: rowsOf(database(data)), old, wanted };
  },

  async attempt(injector, { data, rows, old, wanted }) {
    const file = database(injector.data);
    injector.copyData(data);
    const first = await injector.during(() => injector.serve().catch((error) => {
      assert.match(error.message, /^kennel serve ended/);
      assert.doesNotMatch(error.message, /AddressSanitizer|runtime error:|BUG at /);
    }));
    if (first) await killed(first);
    await (await injector.serve()).stop();
    assertSound(file);
    assert.deepEqual([schemaOf(file), rowsOf(file)], [wanted, rows]);
    if (old.user_version === wanted.user_version) return;
    const snapshot = `${file}.v${old.user_version}`;
    assert.deepEqual([schemaOf(snapshot), rowsOf(snapshot)], [old, rows]);
    assert.deepEqual(fs.readdirSync(injector.data).filter((name) => name.includes('partial')), []);
  },
};

/** A model is added, and its puller and worker are started. */
export const assignment = {
  prepare: () => ({ source: tinyModel('tiny', '--layers', '1', '--context', '512') }),

  async attempt(injector, { source }) {
    let server = await injector.serve();
    await until('the device report', () => fs.existsSync(path.join(injector.data, 'run/devices.json')));
    const phase = async () => (await ask(server, 'GET', '/status')).body?.models[0]?.phase;
    const serves = async () => ['serving', 'idle'].includes(await phase());
    const added = await injector.during(async () => {
      const reply = await ask(server, 'POST', '/models', { source });
      await until('the fault, or the model', async () => injector.spoiled || await serves());
      return reply;
    });
    server = await revived(injector, server);
    if (added.status === 201) assert.ok(await phase(), 'an assigned model is lost');
    else assert.ok((await server.admin('POST', '/models', { source })).status < 300);
    await until('the model', async () => {
      if (await phase() === 'failed') await server.admin('POST', '/models/tiny/retry');
      return await serves();
    }).catch((error) => assert.fail(`${error.message}\n${server.output}`));
    assert.equal((await server.post('/v1/completions', { prompt: 'a', max_tokens: 1 })).status, 200);
    await killed(server);
    assert.deepEqual(sql(database(injector.data), 'SELECT name FROM assignments'), [{ name: 'tiny' }]);
  },
};
