// The check that keeps folders from including each other against the design.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { writeTree } from '../../support/corpus.js';
import { root, run, tempDir } from '../../support/server.js';

for (const [file, header, refusal] of [
  ['webgui/a/b.c', '"webgui/c/d.h"'],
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
