// Prints line coverage by folder, and writes each file's lines that never ran to BUILD/uncovered.txt.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

const build = process.argv[2];
const isProduct = (file) => !/^(\/|tests\/|bench\/|build)/.test(file);
const folderOf = (file) => path.dirname(file).split('/').slice(0, /^(lib|webgui)\//.test(file) ? 2 : 1).join('/');

/** For each file, whether each of its lines ran. A header's lines are in several objects. */
function readLines() {
  const sources = `${execFileSync('git', ['ls-files', '--cached', '--others', '--exclude-standard', '*.c'])}`;
  const notes = sources.split('\n').filter(isProduct).map((file) => `${build}/obj/${file.slice(0, -2)}.gcno`);
  // A process that was killed as it wrote its counts leaves an empty file, which gcov refuses.
  for (const counts of notes.map((note) => note.replace(/gcno$/, 'gcda'))) {
    if (fs.statSync(counts, { throwIfNoEntry: false })?.size === 0) fs.rmSync(counts);
  }
  const options = { encoding: 'utf8', maxBuffer: 1 << 30, stdio: ['ignore', 'pipe', 'ignore'] };
  const reports = execFileSync('gcov', ['--json-format', '--stdout', ...notes.filter(fs.existsSync)], options);
  const files = new Map();
  for (const { file, lines } of reports.trim().split('\n').flatMap((report) => JSON.parse(report).files)) {
    const ran = files.get(path.normalize(file)) ?? new Map();
    for (const { line_number: number, count } of lines) ran.set(number, ran.get(number) || count !== 0);
    files.set(path.normalize(file), ran);
  }
  return [...files].filter(([file]) => isProduct(file)).sort(([a], [b]) => a.localeCompare(b));
}

const files = readLines().map(([file, ran]) =>
  ({ file, lines: ran.size, missed: [...ran.keys()].filter((number) => !ran.get(number)).sort((a, b) => a - b) }));

function printRow(name, members) {
  const lines = members.reduce((sum, each) => sum + each.lines, 0);
  const run = lines - members.reduce((sum, each) => sum + each.missed.length, 0);
  console.log(`| ${name} | ${lines} | ${run} | ${(100 * run / lines).toFixed(1)}% |`);
}

console.log('\n| Folder | Lines | Run | Share |\n|---|---|---|---|');
for (const folder of new Set(files.map(({ file }) => folderOf(file))))
  printRow(`\`${folder}\``, files.filter(({ file }) => folderOf(file) === folder));
printRow('all', files);

const gaps = files.filter(({ missed }) => missed.length > 0).sort((a, b) => b.missed.length - a.missed.length);
const listing = gaps.map(({ file, lines, missed }) => `${file} (${missed.length} of ${lines}): ${missed.join(' ')}\n`);
fs.writeFileSync(`${build}/uncovered.txt`, listing.join(''));
console.log(`\nThe lines that never ran are in ${build}/uncovered.txt.`);
