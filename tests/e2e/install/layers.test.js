// The check that keeps folders from including each other against the design.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { writeTree } from '../../support/corpus.js';
import { root, run, tempDir } from '../../support/server.js';

for (const [file, header, refusal] of [
  ['webgui/http/b.c', '"webgui/core/d.h"'],
  ['webgui/a.c', '"lib/plan/plan.h"'],
  ['watchdog/a.c', '<stdio.h>'],
  ['tests/a.c', '"watchdog/job.h"'],
  ['webgui/a.c', '"watchdog/job.h"', /^webgui\/a\.c:1: webgui may not include watchdog;/],
  ['webgui/a.c', '"lib/engine/engine.h"', /may not include lib\/engine/],
  ['webgui/a.c', '<llama.h>', /may not include <llama>/],
  ['cli/a.c', '<cjson/cJSON.h>', /may not include <cjson>/],
  ['lib/common/a.h', '"lib/plan/plan.h"', /lib\/common may not include lib\/plan/],
  ['lib/plan/a.c', '"lib/plan/../../cli/host.h"', /name it from the root/],
]) {
  test(`${file} ${refusal ? 'may not' : 'may'} include ${header}`, async () => {
    const cwd = tempDir();
    writeTree({ [file]: `#include ${header}\n` }, cwd);
    const { code, stderr } = await run(path.join(root, 'scripts/check-layers'), [file], { cwd });
    assert.equal(code, refusal ? 1 : 0);
    assert.match(stderr, refusal ?? /^$/);
  });
}

test('inside a layered folder, an include upwards or in a circle fails', async () => {
  async function check(includes) {
    const cwd = tempDir();
    const sources = Object.entries(includes).map(([file, header]) => [`app/${file}`, `#include "app/${header}"\n`]);
    writeTree({ list: 'app\napp/  low | left right\n', ...Object.fromEntries(sources) }, cwd);
    const files = sources.map(([file]) => file), env = { ...process.env, LAYERS: 'list' };
    const { code, stderr } = await run(path.join(root, 'scripts/check-layers'), files, { cwd, env });
    return `${code} ${stderr}`;
  }
  assert.equal(await check({ 'main.c': 'left/a.h', 'left/a.c': 'right/b.h', 'right/b.c': 'low/c.h' }), '0 ');
  assert.match(await check({ 'low/c.c': 'left/a.h' }), /^1 .*a layer above app\/low/);
  assert.match(await check({ 'new/d.c': 'low/c.h' }), /^1 .*app\/new and app\/low a layer/);
  assert.match(await check({ 'low/c.c': 'low/d.h', 'low/d.c': 'low/c.h' }), /^1 .*circle: app\/low\/[cd] /);
  assert.match(await check({ 'left/a.c': 'right/b.h', 'right/c.c': 'left/d.h' }), /^1 .*circle: app\/(left|right)\/ /);
});
