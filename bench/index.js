// What indexing and look-ups cost at a million lines and at a tenth of that, and what look-ups find, with no model.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

import { bin, build, readJson, tempDir } from '../tests/support/server.js';

const LOOK_UPS = 300;
const BUDGET_TOKENS = 512;
const CHANGES = 3;
const SOURCE_FILE = /\.(c|cc|cpp|go|h|java|js|py|rs|ts)$/;

/**
 * Copies source files, in the order of their paths, until they have that many lines.
 * @param {string} from
 * @param {string} to
 * @param {number} lines
 * @returns {string[]} the copies
 */
export function copyLines(from, to, lines) {
  const copies = [];
  /** @param {string} folder */
  function visit(folder) {
    for (const entry of fs.readdirSync(path.join(from, folder), { withFileTypes: true })) {
      const name = path.join(folder, entry.name);
      if (lines <= 0) return;
      if (entry.isDirectory() && !/^(vendor|testdata|site-packages)$/.test(entry.name)) visit(name);
      if (!entry.isFile() || !SOURCE_FILE.test(name)) continue;
      const text = fs.readFileSync(path.join(from, name), 'latin1');
      if (/do not edit/i.test(text.slice(0, 1000))) continue;
      fs.mkdirSync(path.join(to, folder), { recursive: true });
      fs.writeFileSync(path.join(to, name), text, 'latin1');
      copies.push(path.join(to, name));
      lines -= text.split('\n').length - 1;
    }
  }
  visit('');
  return copies;
}

/**
 * Runs one job of kennel-sources. Its CPU time and its peak memory include ctags's.
 * @param {string} data
 * @param {'scan' | 'index'} job
 * @returns {{ seconds: number, cpu: number, peak: number }}
 */
function timeJob(data, job) {
  const script = `import os, sys, time
began = time.monotonic()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)`;
  const command = ['-S', '-c', script, bin('kennel-sources'), '--data', data, job, 'code'];
  const printed = execFileSync('python3', command, { encoding: 'utf8', stdio: 'pipe' });
  const [seconds, cpu, peak] = printed.split(' ').map(Number);
  return { seconds, cpu, peak };
}

/**
 * @param {string} sources
 * @param {number} lines
 * @returns {Record<string, number[]>} every run's figure, by measure
 */
function measureSize(sources, lines) {
  const [data, location] = [tempDir(), tempDir()];
  const folder = path.join(data, 'sources/code');
  const copies = copyLines(sources, location, lines);
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(path.join(folder, 'source.json'), JSON.stringify({ kind: 'folder', location }));
  const [scan, index] = [timeJob(data, 'scan'), timeJob(data, 'index')];
  const { summary } = readJson(path.join(data, 'run/indexes/code.json'));
  const changes = Array.from({ length: CHANGES }, (_, turn) => {
    fs.appendFileSync(copies[Math.floor(copies.length * (turn + 1) / (CHANGES + 1))], '\n\n');
    return { scan: timeJob(data, 'scan'), index: timeJob(data, 'index') };
  });
  const probe = [folder, `${LOOK_UPS}`, `${BUDGET_TOKENS}`];
  const found = JSON.parse(execFileSync(path.join(build, 'bench/index'), probe, { encoding: 'utf8' }));
  const times = (/** @type {string} */ key) => [found[key].p50_ms, found[key].p95_ms];
  const share = (/** @type {string} */ key) => [found[key].hits, found[key].of];
  return {
    'lines and files indexed': [summary.lines, summary.files],
    'first scan: s, CPU s, peak MiB': Object.values(scan),
    'first index: s, CPU s, peak MiB': Object.values(index),
    'index on disk: MiB': [summary.bytes / 2 ** 20],
    'one changed file, scan: s': changes.map((change) => change.scan.seconds),
    'one changed file, index: s': changes.map((change) => change.index.seconds),
    'one changed file, both: CPU s': changes.map((change) => change.scan.cpu + change.index.cpu),
    'retrieval for a cursor: p50, p95 ms': times('retrieve'),
    'recognising the source: p50, p95 ms': times('recognise'),
    'search: p50, p95 ms': times('search'),
    'needed definitions retrieved, of': share('defined_at_line'),
    'look-ups that gave back the edited line, of': share('edited_line_returned'),
  };
}

/**
 * Short classes that differ, under one licence of 14 lines.
 * @param {number} count
 * @returns {Record<string, number[]>}
 */
function measureCount(count) {
  const [data, location] = [tempDir(), tempDir()];
  const licence = Array.from({ length: 14 }, (_, i) => `# Clause ${i}: use this file only as the licence allows.\n`);
  for (let i = 0; i < count; i++) {
    const folder = path.join(location, `package_${Math.floor(i / 100)}`);
    if (i % 100 === 0) fs.mkdirSync(folder);
    const body = `class Thing${i}:\n    def size_${i % 977}(self):\n        return self.parts * ${i} + self.extra\n`;
    fs.writeFileSync(path.join(folder, `thing_${i}.py`), licence.join('') + body);
  }
  fs.mkdirSync(path.join(data, 'sources/code'), { recursive: true });
  fs.writeFileSync(path.join(data, 'sources/code/source.json'), JSON.stringify({ kind: 'folder', location }));
  const [scan, index] = [timeJob(data, 'scan'), timeJob(data, 'index')];
  const { files } = readJson(path.join(data, 'run/indexes/code.json')).summary;
  for (const folder of [data, location]) fs.rmSync(folder, { recursive: true });
  return {
    'files indexed': [files],
    'scan: CPU s, CPU µs a file, peak MiB': [scan.cpu, 1e6 * scan.cpu / count, scan.peak],
    'index: CPU s, CPU µs a file, peak MiB': [index.cpu, 1e6 * index.cpu / count, index.peak],
  };
}

/**
 * How the jobs grow with the number of files.
 * @param {number[]} counts
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureGrowth(counts) {
  const results = counts.map(measureCount);
  return Object.keys(results[0]).map((measure) => ({
    measure,
    runs: Object.fromEntries(counts.map((count, i) => [`${count} files`, results[i][measure]])),
  }));
}

/**
 * @param {string} sources a folder with a million lines of code or more
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureIndex(sources) {
  // The scan leaves some lines out, so a few more are copied.
  const [tenth, whole] = [105_000, 1_050_000].map((lines) => measureSize(sources, lines));
  return Object.keys(whole).map((measure) => ({
    measure,
    runs: { 'A tenth': tenth[measure], 'A million lines': whole[measure] },
  }));
}
