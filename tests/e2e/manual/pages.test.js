// The manual's links resolve, and its lists of what the code has are complete.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { root } from '../../support/server.js';

const read = (file) => fs.readFileSync(path.join(root, file), 'utf8');
const entriesOf = (folder) => fs.readdirSync(path.join(root, folder), { withFileTypes: true });
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

function filesUnder(folder) {
  return entriesOf(folder)
    .filter(({ name }) => !/^(\..*|build(-.*)?|node_modules|fixtures|seeds)$/.test(name))
    .flatMap((entry) => {
      const file = path.join(folder, entry.name);
      return entry.isDirectory() ? filesUnder(file) : [file];
    });
}

const files = filesUnder('.');
const pages = files.filter((file) => file.endsWith('.md'));
const proseOf = (page) => read(page).replace(/^ *```[^]*?^ *```/gm, '');

/** As GitHub derives them from headings: a repeated one gets -1, -2 and so on. */
function anchorsOf(page) {
  const slugs = captures(proseOf(page), /^#+ (.*)/gm)
    .map((heading) => heading.toLowerCase().replace(/[^\p{L}\p{N} _-]/gu, '').replaceAll(' ', '-'));
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

function linksOf(page) {
  return captures(proseOf(page).replace(/`[^`\n]*`/g, ''), /\]\(([^)\s]+)\)/g)
    .filter((link) => !/^[a-z]+:/.test(link))
    .map((link) => {
      const [target, anchor] = link.split('#');
      return { page, link, anchor, file: target ? path.join(path.dirname(page), target) : page };
    });
}

function resolves({ file, anchor }) {
  return fs.existsSync(path.join(root, file)) && (!anchor || anchorsOf(file).includes(anchor));
}

test('every relative link and anchor resolves', () => {
  const links = pages.flatMap(linksOf);
  assert.ok(links.some(({ anchor }) => anchor));
  assert.deepEqual(links.filter((link) => !resolves(link)).map(({ page, link }) => `${page}: ${link}`), []);
});

test('every page can be reached from the README', () => {
  const reached = new Set(['README.md']);
  for (const page of reached) {
    if (pages.includes(page)) linksOf(page).forEach(({ file }) => reached.add(file));
  }
  const wanted = files.filter((file) => pages.includes(file) || file.startsWith('docs/'));
  assert.deepEqual(wanted.filter((file) => !reached.has(file)), []);
});

test('troubleshooting.md has a row for each error code, with its HTTP status', () => {
  const table = (file) => new Map([...read(file).matchAll(/\[(ERR_\w+)\] = "?(\w+)/g)].map((match) => match.slice(1)));
  const statuses = table('webgui/http/errors.c');
  const codes = [...table('lib/common/err.c')].map(([code, name]) => `\`${name}\` | ${statuses.get(code)}`);
  assert.ok(codes.includes('`disk_full` | 507'));
  assert.deepEqual(captures(read('docs/troubleshooting.md'), /^\| (`\w+` \| \d+) \|/gm).sort(), codes.sort());
});

test('architecture.md has a row for each program, and each folder of lib/ and webgui/', () => {
  const programs = files.filter((file) => /^(?!tests|bench)[^/]+\/module\.mk$/.test(file))
    .flatMap((file) => captures(read(file), /call program,([\w-]+)/g));
  const folders = new Set(captures(files.join('\n'), /^((?:lib|webgui)\/[^/\n]+)\//gm));
  assert.ok(programs.includes('kennel-web') && folders.has('lib/common'));
  const page = read('docs/architecture.md');
  assert.deepEqual([...programs, ...folders].filter((name) => !page.includes(`| \`${name}\` |`)), []);
});
