// Keeps every thread of the server busy at once: the soak's clients, beside an admin.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { KINDS, Load } from '../../bench/soak/load.js';
import { Stage } from '../../bench/soak/stage.js';
import { importAdapter, loraFile } from '../support/lora.js';
import { houseStyle, succeed } from '../support/tuning.js';

const ROUNDS = 4;

async function administer({ server, code }, round) {
  fs.writeFileSync(path.join(code, 'shop/part_0.py'), houseStyle(100 + round));
  await importAdapter(server, 'coder', `lora-${round}`, loraFile());
  await succeed(server, 'source', 'refresh', 'shop', '--wait');
  for (const route of ['/usage', '/audit', '/storage', '/sources/shop/files', '/logs/web', '/diagnostics'])
    assert.equal((await server.admin('GET', route)).status, 200, route);
  assert.equal((await server.admin('DELETE', `/adapters/lora-${round}`)).status, 200);
}

async function restartWeb({ server }) {
  const pidOf = ({ jobs }) => jobs.find((job) => job.name === 'web').pid;
  const before = pidOf(await server.status());
  await server.admin('POST', '/jobs/web/restart').catch(() => undefined);
  await server.untilStatus('a new web process', (status) => pidOf(status) !== before);
}

test('clients, an admin and a restart of the web process, all at once', async () => {
  const stage = new Stage(2);
  const load = new Load(stage);
  await stage.open();
  await load.learnAnswers();
  let isOver = false;
  const clients = Object.keys(KINDS).map(async (kind) => {
    for (let n = 0; !isOver; n++) await load.send(kind, n % 4);
  });
  try {
    for (let round = 0; round < ROUNDS; round++) await administer(stage, round);
    await restartWeb(stage);
  } finally {
    isOver = true;
    await Promise.all(clients);
    await stage.close();
  }
  assert.deepEqual(stage.violations, []);
  for (const kind of Object.keys(KINDS)) assert.ok(load.outcomes[kind].answered || KINDS[kind].cancels, kind);
});
