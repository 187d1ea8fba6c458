// A run's checkpoint and a source's refresh under faults.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { folderSource, mapValues, modules, pythonModule, readCorpus, Source, writeTree } from '../support/corpus.js';
import { bin, run, tempDir, tinyModel } from '../support/server.js';
import { filesUnder, hashesUnder } from '../support/stored-data.js';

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
    const settings = { model: 'm', sources: ['code'], steps: 21, row_tokens: 64, rows_per_step: 1, rank: 2, threads: 1 };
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

function contentsOf(data) {
  const texts = mapValues(readCorpus(path.join(data, 'sources/code/corpus')), (file) => file.text);
  return { texts };
}

/** An archive is unpacked over its last version, scanned and indexed. */
export const indexUpdate = {
  async prepare() {
    const source = new Source({ kind: 'archive', location: path.join(tempDir(), 'code.tar.gz') });
    const data = tempDir();
    fs.writeFileSync(source.settings.location, archiveOf(modules(3)));
    assert.equal((await source.scan()).code, 0);
    fs.cpSync(source.data, data, { recursive: true });
    fs.writeFileSync(source.settings.location, archiveOf({ ...modules(2), 'm0.py': pythonModule(8), 'n.py': pythonModule(9) }));
    assert.equal((await source.scan()).code, 0);
    return { data, old: contentsOf(data), wanted: contentsOf(source.data), files: filesUnder(source.folder) };
  },

  async attempt(injector, { data, old, wanted, files }) {
    const assertWhole = (...states) => {
      for (const [part, found] of Object.entries(contentsOf(injector.data)))
        assert.ok(states.some((state) => isDeepStrictEqual(state[part], found)), `${part}: neither old nor new`);
    };
    injector.copyData(data);
    const { code } = await injector.during(() => injector.run('kennel-sources', ['scan', 'code']));
    assertWhole(wanted, code === 0 ? wanted : old);
    await injector.succeed('kennel-sources', ['scan', 'code']);
    assertWhole(wanted);
    assert.deepEqual(filesUnder(path.join(injector.data, 'sources/code')), files);
  },
};
