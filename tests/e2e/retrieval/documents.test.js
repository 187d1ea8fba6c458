// Prose, configuration, schemas and notebooks are searched, and kept from training and completions.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { harbour } from '../../support/repositories.js';
import { Server } from '../../support/server.js';
import { succeed } from '../../support/tuning.js';

const TOKEN = `ghp_${'u8Kq2Zr5Lm9Xw3Vt7Nb1Hc6Yd4Fg0Js8Pe2A'}`;
const notebook = (source) => JSON.stringify({ nbformat: 4, cells: [
  { cell_type: 'markdown', source: 'Seasonal dredging volumes,\r\nplotted for the board.' },
  { cell_type: 'code', source, outputs: [{ output_type: 'stream', text: ['confidential salaries'] }] },
] }, null, 1);
const FILES = {
  'README.md': ['document', `\uFEFF# Harbour\r\n\r\n${'Bills the ships that call at our port. '.repeat(20)}\r\n\r\n`
  + '```\r\n# not a heading\r\n```\r\n\r\n## Mooring\r\n\r\nBollards are numbered from the lighthouse.\r\n'],
  'docs/tides.rst': ['document', 'Tides\n=====\n\nThe almanac gives the height of each spring tide.\n'],
  'deploy/values.yaml': ['document', 'pilotage:\n  replicas: 3\n  region: north-sea\n'],
  'api/berth.schema.json': ['document', '{\n  "title": "Berth",\n  "required": ["draught"]\n}\n'],
  'study.ipynb': ['document', notebook(['silt = load_soundings()\n', 'silt.plot()'])],
  'leak.ipynb': ['secret', notebook([`login("${TOKEN}")`])],
  'docs/setup.md': ['secret', `Log in to the registry with ${TOKEN} before you build.\n`],
  'deploy/database.yml': ['secret', 'database:\n  user: quartermaster\n  password: x7Gq2!mZp9Lw\n'],
  'deploy/secrets.yaml': ['language', 'quartermaster: correct horse battery staple\n'],
  'package-lock.json': ['generated', '{\n  "name": "quartermaster",\n  "lockfileVersion": 3\n}\n'],
  'soundings.json': ['too_large', JSON.stringify(Array(30000).fill('quartermaster'), null, 1)],
  'broken.ipynb': ['unreadable', '{"cells": [\n<<<<<<< HEAD\n quartermaster'],
};

let server;
before(async () => {
  server = await Server.ready({ models: [] });
  const texts = Object.fromEntries(Object.entries(FILES).map(([name, [, text]]) => [name, text]));
  await succeed(server, 'source', 'add', harbour(texts), '--wait');
});
after(() => server.stop());

const search = async (query) => (await server.post('/v1/search', { query })).body.passages;
const scanned = async () => JSON.parse(await succeed(server, 'source', 'files', 'harbour', '--json'));

test('each gets its verdict, at a second scan too, and only code is for training', async () => {
  await succeed(server, 'source', 'refresh', 'harbour', '--wait');
  const files = await scanned();
  for (const [name, [verdict]] of Object.entries(FILES)) {
    assert.equal(files.find((file) => file.path === name).verdict, verdict, name);
  }
  const [{ summary }] = JSON.parse(await succeed(server, 'source', 'list', '--json'));
  assert.equal(summary.train_files + summary.held_out_files, 3);
});

test('each kind is found, and prose is cut at its headings', async () => {
  for (const [query, found] of [['spring tide almanac', 'docs/tides.rst'], ['pilotage replicas', 'deploy/values.yaml'],
    ['berth draught', 'api/berth.schema.json']]) {
    assert.equal((await search(query))[0].path, found);
  }
  const [section] = await search('bollards');
  assert.deepEqual([section.path, section.first_line, section.last_line], ['README.md', 9, 11]);
  assert.equal((await search('dredging'))[0].text,
    '# %% [markdown]\nSeasonal dredging volumes,\nplotted for the board.\n'
    + '# %%\nsilt = load_soundings()\nsilt.plot()\n');
});

test('nothing is found of secrets, outputs, lock files or data', async () => {
  assert.deepEqual(await search(`quartermaster salaries registry ${TOKEN}`), []);
});

test('an exclusion holds for a document', async () => {
  await succeed(server, 'source', 'set', 'harbour', '--exclude', '*.rst', '--wait');
  assert.deepEqual(await search('almanac'), []);
});
