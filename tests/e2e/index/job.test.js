// The indexing job and the look-ups, with the real ctags and no server.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { folderSource, modules, writeTree } from '../../support/corpus.js';
import { bin, readJson, run, tempDir, tool } from '../../support/server.js';

const indexFile = (source) => path.join(source.folder, 'index.db');

async function index(source, env) {
  const { code, stderr } = await run(bin('kennel-sources'), ['--data', source.data, 'index', source.name], { env });
  return { code, stderr, ...readJson(path.join(source.data, 'run/indexes', `${source.name}.json`)) };
}

async function refresh(source, { write = {}, ...settings } = {}) {
  writeTree(write, source.settings.location);
  assert.equal((await source.scan(settings)).code, 0);
  const report = await index(source);
  assert.equal(report.code, 0, report.stderr);
  return report.summary;
}

async function indexed(files) {
  const source = folderSource(files);
  await refresh(source);
  return source;
}

async function ask(source, question) {
  const { code, stdout, stderr } = await run(tool('index_probe'), [indexFile(source), JSON.stringify(question)]);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

const search = async (source, text) => (await ask(source, { search: text })).passages;
const namesIn = ({ passages }) => passages.flatMap((passage) => passage.names);

const LANGUAGES = {
  'a.c': [
    'int weigh_crate(struct crate *c,\n    int unit)\n{\n    return c->kg * unit;\n}\n',
    'int weigh_crate(struct crate *c, int unit)',
  ],
  'b.cpp': ['class Kiln {\n  int fireKiln(int heat) {\n    return heat * 2;\n  }\n};\n', '    int fireKiln(int heat)'],
  'c.py': [
    'class Loom:\n    def thread_loom(self, yarn):\n        return yarn.spun\n',
    '    def thread_loom(self, yarn):',
  ],
  'd.mjs': [
    'export function foldSheet(paper) {\n  const local = paper.half;\n  return local;\n}\n',
    'export function foldSheet(paper)',
  ],
  'e.tsx': [
    'export function bindBook(pages: number): Book {\n  return sew(pages);\n}\n',
    'export function bindBook(pages: number): Book',
  ],
  'f.go': [
    'package f\n\nfunc (m *Mill) GrindCorn(sacks int) error {\n\treturn nil\n}\n',
    'func (m *Mill) GrindCorn(sacks int) error',
  ],
  'g.rs': [
    'pub fn press_cider(apples: u32) -> Cask {\n    Cask::of(apples)\n}\n',
    'pub fn press_cider(apples: u32) -> Cask',
  ],
  'H.java': [
    'class Forge {\n  void hammerIron(int blows) {\n    anvil.ring(blows);\n  }\n}\n',
    '    void hammerIron(int blows)',
  ],
};

test('eight languages are cut at definitions, whatever options files say, and other code by lines', async () => {
  const files = Object.fromEntries(Object.entries(LANGUAGES).map(([name, [text]]) => [name, text]));
  const rows = Array.from({ length: 150 }, (_, row) => `INSERT INTO stock VALUES (${row}, 'item${row}');\n`).join('');
  const options = '--languages=Ada\n';
  const source = folderSource({ ...files, 'rows.sql': rows, '.ctags': options, '.ctags.d/a.ctags': options });
  await source.scan();
  const home = source.settings.location;
  const args = ['--data', source.data, 'index', source.name];
  assert.equal((await run(bin('kennel-sources'), args, { cwd: home, env: { HOME: home } })).code, 0);

  for (const [file, [, head]] of Object.entries(LANGUAGES)) {
    const name = head.match(/\w+(?=\()/)[0];
    const { passages } = await ask(source, { prefix: `x = ${name.slice(0, 4)}` });
    const outline = passages.find((passage) => passage.reason === 'definition' && passage.path === file);
    assert.ok(outline?.text.split('\n').includes(head), `${file}: ${JSON.stringify(passages)}`);
  }
  assert.deepEqual((await search(source, 'foldSheet'))[0].names, ['foldSheet'], 'a local is no definition');
  const [{ first_line: first, last_line: last, text }] = await search(source, 'item70');
  assert.deepEqual([first, last, text], [61, 120, rows.split(/(?<=\n)/).slice(60, 120).join('')]);
});

const SHOP = {
  'shop/urls.py': `# Takes an address apart.
def parse_url(text):
    return text.split("/")
`,
  'shop/cart.py': `class Basket:
    def total_price(self):
        return 0


class Cart(Basket):
    def add_item(self, sku, amount):
        return sku
`,
  'shop/mail.py': `class Mailer:
    def send_receipt(self, to):
        return parse_url(parse_url(parse_url(to)))
`,
  'shop/refund.py': `def refund(order):
    ledger = open_ledger(order.branch)
    ledger.reverse(order.payment, audit=True)
    ledger.close_books()
    return order.refund_number
`,
};

test('search knows the spellings of a name, puts its definition first, and takes any text', async () => {
  const source = await indexed({ ...SHOP, ...modules(3) });
  for (const words of ['parse_url', 'parseUrl', 'ParseURL', 'how do we parse url?', '"parse_url" AND NOT (x* NEAR']) {
    const [best] = await search(source, words);
    assert.deepEqual([best.path, best.first_line, best.names], ['shop/urls.py', 1, ['parse_url']], words);
  }
  for (const words of ['', '"', '___', '\'); DROP TABLE files; --x', 'ünïcödé', 'z'.repeat(50_000)]) {
    assert.deepEqual(await search(source, words), []);
  }
});

test('a cursor gets the members of its receiver, and code like its own, within the budget', async () => {
  const source = await indexed({ ...SHOP, ...modules(3) });
  const members = await ask(source, { path: 'shop/new.py', prefix: 'def buy(cart: Cart):\r\n    cart.' });
  assert.ok(['add_item', 'total_price'].every((name) => namesIn(members).includes(name)), `${namesIn(members)}`);
  assert.ok(!namesIn(members).includes('send_receipt'));

  const cursor = { path: 'shop/new.py', prefix: 'def cancel(order):\n    ledger = open_ledger(order.branch)\n    ' };
  const [best] = (await ask(source, cursor)).passages;
  assert.equal(best.reason, 'similar');
  assert.match(best.text, /ledger\.reverse/);
  const { passages } = await ask(source, { ...cursor, without_file: 'shop/refund.py' });
  assert.ok(passages.every((each) => each.path !== best.path));
  for (const budget of [0, 20, 60]) assert.ok((await ask(source, { ...cursor, budget })).tokens <= budget);
});

test('with room for one definition, the likeliest gets it', async () => {
  const names = ['read_colour', 'read_prefix', 'read_weight'];
  const source = await indexed({ 'lib.py': names.map((name) => `def ${name}():\n    pass\n`).join('\n\n') });
  const chosen = async (prefix) => namesIn(await ask(source, { path: 'new.py', prefix, budget: 20 }));
  for (const name of names) {
    const others = names.filter((each) => each !== name);
    const uses = `${others.join('()\n')}()\n`;
    assert.deepEqual(await chosen(`${name}()\n${uses}\n${name.slice(5)} = `), [name], 'it is like what is assigned');
    assert.deepEqual(await chosen(`${uses}\n\n\n\nx = ${name}(`), [name], 'it is being called');
    const cursor = { path: 'new.py', prefix: `from lib import ${others}\n`, suffix: `\n${uses}${name}()\n` };
    assert.deepEqual(namesIn(await ask(source, { ...cursor, budget: 20 })), [name], 'it is used, and not imported');
  }
});

test('a call\'s result, the literal around the cursor and an import each lead to their own definition', async () => {
  const kinds = { Kiln: 'heat', Loom: 'yarn', Mill: 'corn' };
  const files = Object.entries(kinds).flatMap(([type, field]) => [
    [`${field}/a.go`, `package ${field}\n\ntype ${type} struct {\n\t${field}Level int\n}\n`],
    [`${field}/b.go`, `package ${field}\n\nfunc Get_${field[0]}(key string) *${type} {\n\treturn nil\n}\n`],
    [`${field}s.py`, `def convert(${field}):\n    return ${field}.converted\n`],
  ]);
  const source = await indexed(Object.fromEntries(files));
  for (const [type, field] of Object.entries(kinds)) {
    const first = async (name, prefix) => (await ask(source, { path: name, prefix, budget: 40 })).passages[0].text;
    const own = new RegExp(`${field}Level`);
    assert.match(await first('new.go', `func f() {\n\tit := Get_${field[0]}("a")\n\tit.`), own);
    assert.match(await first('new.go', `func f() {\n\tit := ${type}{\n\t\t`), own);
    assert.match(await first('new.py', `from ${field}s import convert\n\nx = convert(`), new RegExp(`\\(${field}\\)`));
  }
});

test('the lines being edited never come back, however the file is named, though the rest of it may', async () => {
  const name = 'shop/ré fund.py';
  const [top, rest] = SHOP['shop/refund.py'].split('    ledger.reverse(order.payment, audit=True)');
  const far = `def open_ledger(branch):\n    return branch\n${'\n'.repeat(20)}`;
  const source = await indexed({ [name]: far + SHOP['shop/refund.py'], ...modules(3) });
  const spellings = [name, `/home/al/${name}`, 'C:\\src\\Shop\\ré fund.py', `file:///a/${encodeURI(name)}`];
  for (const given of [...spellings, 'moved.py', undefined]) {
    const reply = await ask(source, { path: given, prefix: `${top}    `, suffix: rest });
    assert.equal(reply.claim.path, name, given);
    assert.doesNotMatch(JSON.stringify(reply.passages), /reverse|close_books/, given);
    assert.ok(namesIn(reply).includes('open_ledger'), given);
  }
  const rewritten = await ask(source, { path: name, prefix: 'ledger = 1\nledger.' });
  assert.deepEqual(rewritten.passages, [], 'where the text does not show which lines, the whole file is left out');
  const { claim } = await ask(source, { path: 'other/m1.py', prefix: 'import tkinter_things\nsome_window.' });
  assert.ok(claim.score < 0.5, 'a namesake in another repository');
});

test('with no path, a few short lines are enough to keep the edited line out, even if it is there twice', async () => {
  const above = '        self,\n        quay,\n        berth_map,\n        tide,\n';
  const edited = '        pilot=NO_PILOT,';
  const method = (name) => `    def ${name}(\n${above}${edited}\n    ):\n        berth_map.${name}(quay, tide)\n\n`;
  const filler = Array.from({ length: 80 }, (_, number) => `    limit_${number} = ${number}\n`).join('');
  const source = await indexed({ 'port.py': `class Port:\n${method('moor')}${filler}${method('cast_off')}` });
  const { passages } = await ask(source, { prefix: `${above}        pil`, suffix: '' });
  assert.deepEqual(passages.filter(({ text }) => text.includes(edited)), []);
});

test('an update redoes only what changed, and leaves an open index whole', async () => {
  const source = await indexed({ ...SHOP, ...modules(5) });
  const held = path.join(source.folder, 'held');
  fs.linkSync(indexFile(source), held);
  const before = fs.readFileSync(held);
  const write = { 'shop/urls.py': 'def join_path(parts):\n    return "/".join(parts) + ""\n' };
  const summary = await refresh(source, { write });
  assert.deepEqual([summary.changed_files, summary.files], [1, 9]);
  assert.deepEqual(fs.readFileSync(held), before);
  assert.deepEqual((await search(source, 'joinPath'))[0].names, ['join_path']);
  assert.deepEqual(await search(source, 'apart'), []);
  assert.equal((await refresh(source)).changed_files, 0);
  assert.equal(fs.statSync(indexFile(source)).mode & 0o777, 0o600);
});

test('a rejected file never enters, and one that becomes rejected leaves nothing behind', async () => {
  const key = `KEY = """-----BEGIN RSA PRIVATE KEY-----\n${'MIIEowIBAAKCAQEA7bq98/R0aLZpTcJ3'.repeat(2)}\n"""\n`;
  const holding = (word) => `def ${word}_gate(visitor):\n    return visitor.says("${word}")\n`;
  const gates = { 'a.py': holding('quokka'), 'b.py': holding('xylem'), 'c.py': holding('zebu') + key };
  const source = await indexed({ ...modules(5), ...gates });
  const stored = () =>
    fs.readdirSync(source.folder).map((file) => fs.readFileSync(path.join(source.folder, file), 'latin1')).join();
  assert.match(fs.readFileSync(indexFile(source), 'latin1'), /quokka[^]*xylem/);
  assert.doesNotMatch(stored(), /zebu/);
  const overrides = [{ pattern: 'b.py', action: 'exclude' }];
  await refresh(source, { write: { 'a.py': holding('quokka') + key }, overrides });
  assert.doesNotMatch(stored(), /uokka|ylem/);
  assert.equal((await search(source, 'm1'))[0].path, 'm1.py');
});

test('a damaged index, or one of another format, is made anew', async () => {
  const source = await indexed(SHOP);
  const size = fs.statSync(indexFile(source)).size;
  const USER_VERSION_AT = 63;
  for (const [from, to] of [[0, size], [USER_VERSION_AT, USER_VERSION_AT + 1], [size - 8192, size]]) {
    fs.writeFileSync(indexFile(source), fs.readFileSync(indexFile(source)).fill(99, from, to));
    assert.equal((await refresh(source)).changed_files, 4, `bytes from ${from}`);
    assert.equal((await search(source, 'parse_url'))[0].path, 'shop/urls.py');
  }
});

test('without ctags the job says what to install, and keeps an index that holds nothing rejected', async () => {
  const source = await indexed(SHOP);
  const env = { PATH: tempDir() };
  writeTree(modules(1), source.settings.location);
  await source.scan();
  const { phase, remedy } = await index(source, env);
  assert.equal(phase, 'failed');
  assert.match(remedy, /install the package universal-ctags/);
  assert.equal((await search(source, 'parse_url'))[0].path, 'shop/urls.py');
  await source.scan({ overrides: [{ pattern: 'shop/urls.py', action: 'exclude' }] });
  await index(source, env);
  assert.ok(!fs.existsSync(indexFile(source)));
});

test('a file on which ctags dies is cut by lines, and the others are not', async () => {
  const real = (await run('sh', ['-c', 'command -v ctags-universal'])).stdout.trim();
  const script = `#!/bin/sh
for file; do case $file in *.py) grep -q Mailer "$file" && kill -9 $$;; esac; done
exec ${real} "$@"
`;
  const folder = writeTree({ 'ctags-universal': script });
  fs.chmodSync(path.join(folder, 'ctags-universal'), 0o755);
  const source = folderSource(SHOP);
  await source.scan();
  const { stderr } = await index(source, { PATH: `${folder}:${process.env.PATH}` });
  assert.match(stderr, /ctags failed on shop\/mail\.py/);
  assert.deepEqual((await search(source, 'send_receipt'))[0].names, []);
  assert.deepEqual((await search(source, 'parse_url'))[0].names, ['parse_url']);
});

test('a scan that reuses the last one gives what a first scan does', async () => {
  const source = await indexed(modules(6));
  const changes = { 'a_twin.py': modules(6)['m3.py'], 'm4.py': `# @generated\n${modules(6)['m4.py']}` };
  writeTree(changes, source.settings.location);
  const [again, first] = [await source.scan(), await folderSource({ ...modules(6), ...changes }).scan()];
  assert.deepEqual(again.files, first.files);
  assert.deepEqual([again.files['m3.py'].verdict, again.files['m4.py'].verdict], ['duplicate', 'generated']);
});
