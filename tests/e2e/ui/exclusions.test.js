// The list of excluded paths, and usage by group, in Chromium on the real programs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertAccessible, launchBrowser, logIn, newPage, press, submit, visit } from '../../support/browser.js';
import { Server } from '../../support/server.js';

test('paths are excluded, checked and let in again, and a refusal shows in the usage', async (context) => {
  const [server, browser] = await Promise.all([Server.start(), launchBrowser()]);
  context.after(() => browser.close().then(() => server.stop()));
  const page = await newPage(browser);
  const see = (text) => page.getByText(text).first().waitFor();
  await logIn(page, server);
  await visit(page, 'Sources');

  await press(page, 'Exclude paths');
  await page.getByLabel('Patterns').fill('# from a .gitignore\n/billing/ \n\n<b>*.sql');
  await submit(page, 'Exclude');
  await see('<b>*.sql');
  await page.getByLabel('Path to check').fill('billing/tax.py');
  await press(page, 'Check a path');
  await see('Excluded by /billing/');
  await assertAccessible(page, 'exclusions');
  await press(page, 'Remove /billing/');
  await submit(page, 'Remove');
  const { patterns } = (await server.admin('GET', '/exclusions')).body;
  assert.deepEqual(patterns.slice(-2), ['*.tfstate.backup', '<b>*.sql']);

  await server.post('/v1/completions', { prompt: 7 });
  await visit(page, 'Team');
  await page.getByLabel('Group by').selectOption('group');
  await see('in no group');
  await see('1 refused');
});
