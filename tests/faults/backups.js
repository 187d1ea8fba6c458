// Backups and restores under faults.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { writeTree } from '../support/corpus.js';
import { bin, run, Server, tempDir } from '../support/server.js';
import { fixtureNames, hashesUnder, sql, unpackFixture } from '../support/stored-data.js';

const NOT_STATE = /^(logs\/|run\/|models\/|jobs\.d\/kennel-|before-restore-|watchdog\.lock$|kennel\.db-(wal|shm)$)/;
const stateOf = (data) => hashesUnder(data, NOT_STATE);
const newest = () => unpackFixture(fixtureNames.at(-1));

async function restored(file, data = tempDir()) {
  const { code, stderr } = await run(bin('kennel'), ['restore', file, '--data', data]);
  assert.equal(code, 0, stderr);
  return data;
}

export const backup = {
  async prepare() {
    const { data, backup: file } = newest();
    const wanted = stateOf(await restored(file));
    const keys = sql(`${data}/kennel.db`, 'SELECT * FROM keys');
    return { data, before: stateOf(data), files: Object.keys(wanted), keys };
  },

  async attempt(injector, { data, before, files, keys }) {
    const folder = path.join(injector.root, 'backups');
    injector.copyData(data);
    fs.mkdirSync(folder);
    const { code } = await injector.during(() => injector.run('kennel', ['backup', `${folder}/monday`]));
    assert.deepEqual(stateOf(injector.data), before);
    // Unless it died, or could not even remove a backup that it had failed to sync.
    if (code === 0 || injector.mode === 'once') assert.equal(fs.existsSync(`${folder}/monday`), code === 0);

    await injector.succeed('kennel', ['backup', `${folder}/tuesday`]);
    for (const name of fs.readdirSync(folder)) {
      assert.match(name, /^(monday|tuesday)$/);
      const copy = await restored(path.join(folder, name));
      assert.deepEqual(Object.keys(stateOf(copy)), files);
      for (const [file, hash] of Object.entries(stateOf(copy)))
        assert.ok(file.endsWith('.db') || hash === before[file], `${file} has changed`);
      assert.deepEqual(sql(`${copy}/kennel.db`, 'SELECT * FROM keys'), keys);
      fs.rmSync(copy, { recursive: true });
    }
  },
};

/** The watchdog finishes a swap before any job starts, and with these files none does. */
const NO_JOBS = { 'jobs.d/web.cfg': '{"unfinished": true}', 'jobs.d/devices.cfg': '{"unfinished": true}' };
const STOPS_THE_WATCHDOG = { command_line: ['sh', '-c', 'exit 78'], policy: 'single_shot', essential: true };

export const restore = {
  async prepare() {
    const jobs = { ...NO_JOBS, 'jobs.d/stop.cfg': JSON.stringify(STOPS_THE_WATCHDOG) };
    const server = await Server.start();
    await server.stop();
    writeTree({ ...jobs, 'adapters/a/adapter.gguf': 'new', 'sources/s/corpus': 'new' }, server.data);
    const file = path.join(tempDir(), 'backup');
    await server.cli('backup', file);
    const old = writeTree({ ...jobs, 'kennel.db': 'old', 'admin.token': 'old', 'adapters/b/adapter.gguf': 'old' });
    // A restore over a sound database merges it in, which changes the file's bytes even where no row changes.
    const once = await restored(file);
    return { file, old, states: [stateOf(old), stateOf(once), stateOf(await restored(file, once))] };
  },

  async attempt(injector, { file, old, states: [before, wanted, merged] }) {
    injector.copyData(old);
    const { code } = await injector.during(() => injector.run('kennel', ['restore', file]));
    await injector.run('kennel-watchdog', []);
    const isRestored = code === 0 || !isDeepStrictEqual(stateOf(injector.data), before);
    if (isRestored) {
      assert.deepEqual(stateOf(injector.data), wanted);
      const aside = fs.readdirSync(injector.data).find((name) => name.startsWith('before-restore-'));
      assert.deepEqual(stateOf(path.join(injector.data, aside)), before);
    }
    await injector.succeed('kennel', ['restore', file]);
    assert.deepEqual(stateOf(injector.data), isRestored ? merged : wanted);
  },
};
