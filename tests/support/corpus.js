// Sources for kennel-sources and kennel-finetune, run without a server.
import fs from 'node:fs';
import path from 'node:path';

import { bin, readJson, run, tempDir } from './server.js';

/** Python that shares next to nothing with that of another seed. */
export function pythonModule(seed, functions = 8) {
  const word = (n) => `v${((seed * 7919 + n * 104729) % 99991).toString(36)}`;
  const one = (i) => `def ${word(i)}(${word(i + 50)}):\n    return ${word(i + 90)}(${word(i + 50)}) + ${seed * i}\n`;
  return Array.from({ length: functions }, (_, i) => one(i)).join('\n');
}

export const modules = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`m${i}.py`, pythonModule(i + 1, 20)]));

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** Writes `{ path: contents }` under a folder, and gives the folder. */
export function writeTree(files, folder = tempDir()) {
  for (const [name, contents] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), contents);
  }
  return folder;
}

/** The entries of a corpus file by path, those that were accepted with their `text`. */
export function readCorpus(file) {
  const bytes = fs.readFileSync(file);
  const { files } = JSON.parse(bytes.subarray(parseInt(bytes.subarray(-16), 16), -16));
  const textOf = (entry) => bytes.toString('utf8', entry.text_offset, entry.text_offset + entry.text_bytes);
  return Object.fromEntries(files.map((entry) => [entry.path, { ...entry, text: textOf(entry) }]));
}

export class Source {
  constructor(settings, { data = path.join(tempDir(), 'our data'), name = 'code' } = {}) {
    Object.assign(this, { settings, data, name, folder: path.join(data, 'sources', name) });
    fs.mkdirSync(this.folder, { recursive: true });
  }

  write(files) {
    writeTree(files, this.folder);
    return this;
  }

  /** Gives the exit code, the log, the last status and the files of the corpus, if there is one. */
  async scan({ env, flags = [], ...changes } = {}) {
    this.write({ 'source.json': JSON.stringify(Object.assign(this.settings, changes)) });
    const args = ['--data', this.data, 'scan', this.name, ...flags];
    const { code, stderr } = await run(bin('kennel-sources'), args, { env });
    const corpus = path.join(this.folder, 'corpus');
    const status = readJson(path.join(this.data, 'run/sources', `${this.name}.json`));
    return { code, stderr, status, files: fs.existsSync(corpus) ? readCorpus(corpus) : undefined };
  }
}

export const folderSource = (files, options) => new Source({ kind: 'folder', location: writeTree(files) }, options);
