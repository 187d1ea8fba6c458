// A run's checkpoint and a source's refresh under faults.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { folderSource, mapValues, modules, pythonModule, readCorpus, Source, writeTree } from '../support/corpus.js';
import { bin, run, tempDir, tinyModel } from '../support/server.js';
import { filesUnder, hashesUnder, sql } from '../support/stored-data.js';

const TRAIN = ['kennel-finetune', ['train', 'r']];

function outcomeOf(data) {
  const folder = path.join(data, 'adapters/r');
  const lines = fs.readFileSync(path.join(folder, 'history.jsonl'), 'utf8').trim().split('\n');
  const losses = lines.map((line) => JSON.parse(line).loss);
  return { losses, files: filesUnder(folder), adapter: hashesUnder(folder)['adapter.gguf'] };
}

/** A run saves after its twentieth step. However it is broken, it ends with the adapter of an unbroken one. */
export const checkpoint = {
  async prepare() {
    const [data, unbroken] = [tempDir(), tempDir()];
    await folderSource(modules(4), { data }).scan();
    await run(bin('kennel-models'), ['--data', data, 'pull', tinyModel('m', '--fim', '--layers', '1'), '--name', 'm']);
    const recipe = { steps: 21, row_tokens: 64, rows_per_step: 1, rank: 2, threads: 1 };
    const settings = { model: 'm', sources: ['code'], ...recipe };
    writeTree({ 'adapters/r/settings.json': JSON.stringify(settings) }, data);
    fs.cpSync(data, unbroken, { recursive: true, preserveTimestamps: true });
    const { code, stderr } = await run(bin(TRAIN[0]), ['--data', unbroken, ...TRAIN[1]]);
    assert.equal(code, 0, stderr);
    return { data, wanted: outcomeOf(unbroken) };
  },

  async attempt(injector, { data, wanted }) {
    injector.copyData(data);
    const { code } = await injector.during(() => injector.run(...TRAIN));
    if (code === 0) assert.equal(outcomeOf(injector.data).adapter, wanted.adapter);
    await injector.succeed(...TRAIN);
    assert.deepEqual(outcomeOf(injector.data), wanted);
  },
};

const archiveOf = (files) => execFileSync('tar', ['czf', '-', '-C', writeTree(files), '.']);
const folderOf = (data) => path.join(data, 'sources/code');
const CHANGED = { ...modules(3), 'm0.py': pythonModule(8), 'n.py': pythonModule(9) };

/** A source at its first version, scanned and indexed, whose archive has since become the second. */
async function changedSource() {
  const source = new Source({ kind: 'archive', location: path.join(tempDir(), 'code.tar.gz') });
  fs.writeFileSync(source.settings.location, archiveOf(modules(3)));
  await source.scan();
  await run(bin('kennel-sources'), ['--data', source.data, 'index', 'code']);
  fs.writeFileSync(source.settings.location, archiveOf(CHANGED));
  return source;
}

/** `contentsOf` a data directory are the old or the new after the command, and after `meanwhile` too. */
function sourceOperation({ prepareSource, command, contentsOf, meanwhile }) {
  return {
    async prepare() {
      const [{ data }, unbroken] = [await prepareSource(), tempDir()];
      fs.cpSync(data, unbroken, { recursive: true });
      await run(bin('kennel-sources'), ['--data', unbroken, ...command]);
      assert.notDeepEqual(contentsOf(data), contentsOf(unbroken));
      return { data, old: contentsOf(data), wanted: contentsOf(unbroken), files: filesUnder(folderOf(unbroken)) };
    },

    async attempt(injector, { data, old, wanted, files }) {
      const assertWhole = (...states) => {
        const found = contentsOf(injector.data);
        assert.ok(states.some((state) => isDeepStrictEqual(state, found)), 'neither old nor new');
      };
      injector.copyData(data);
      const { code } = await injector.during(() => injector.run('kennel-sources', command));
      assertWhole(wanted, code === 0 ? wanted : old);
      if (meanwhile) await injector.succeed('kennel-sources', meanwhile).then(() => assertWhole(wanted, old));
      await injector.succeed('kennel-sources', command);
      assertWhole(wanted);
      assert.deepEqual(filesUnder(folderOf(injector.data)), files);
    },
  };
}

/** An archive is unpacked over its last version, and scanned. */
export const scan = sourceOperation({
  prepareSource: changedSource,
  command: ['scan', 'code'],
  meanwhile: ['scan', 'code', '--no-fetch'],
  contentsOf: (data) => mapValues(readCorpus(path.join(folderOf(data), 'corpus')), (file) => file.text),
});

export const indexUpdate = sourceOperation({
  async prepareSource() {
    const source = await changedSource();
    await source.scan();
    return source;
  },
  command: ['index', 'code'],
  contentsOf: (data) => sql(path.join(folderOf(data), 'index.db'), `SELECT integrity_check FROM pragma_integrity_check
    UNION ALL SELECT path || hash FROM files UNION ALL SELECT text FROM passages
    UNION ALL SELECT name FROM definitions ORDER BY 1`),
});
