// Indexes, search, limits and what the playground was given, in Chromium on the real programs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertAccessible, launchBrowser, logIn, newPage, press, submit, visit } from '../../support/browser.js';
import { harbour, LEVY, MANIFEST_TOP } from '../../support/repositories.js';
import { Server, tinyModel } from '../../support/server.js';

test('a source is added, indexed, searched and limited, and the playground shows what it gave', async (context) => {
  const env = { KENNEL_RETRIEVAL_WAIT: '1m' };
  const server = await Server.ready({ models: [tinyModel('tiny', '--fim')], args: ['--threads', '1'], env });
  const browser = await launchBrowser();
  context.after(() => browser.close().then(() => server.stop()));
  await server.admin('POST', '/keys', { name: '<i>laptop' });
  const page = await newPage(browser);
  const see = (text) => page.getByText(text).first().waitFor();
  await logIn(page, server);
  await visit(page, 'Sources');

  await press(page, 'Add a source');
  const markup = 'def draw_banner():\n    return "<img src=x onerror=alert(1)> welcome aboard"\n';
  await page.getByLabel('Git URL, or a folder').fill(harbour({ '<b>banner.py': markup }));
  await page.getByLabel('Who may use it').selectOption('limited');
  await submit(page, 'Add');
  await see('Admins only');
  await see(/^indexed$/);

  await page.getByLabel('Source to search').selectOption('harbour');
  await page.getByLabel('Search the code').fill('drawBanner');
  await see('<b>banner.py:1-2');
  await see('<img src=x onerror=alert(1)>');
  await assertAccessible(page, 'the sources');
  await page.getByLabel('Search the code').fill('zzzqqq');
  await see('Nothing was found');

  await press(page, 'Access to harbour');
  await page.getByLabel('<i>laptop').check();
  await assertAccessible(page, 'the access dialog');
  await submit(page, 'Save');
  await see('1 key');
  assert.deepEqual((await server.status()).sources[0].keys, ['<i>laptop']);

  await visit(page, 'Playground');
  await page.getByLabel('Code', { exact: true }).fill(`${MANIFEST_TOP}    duty = compute_harbour_tariff(`);
  const passage = page.locator('details', { hasText: 'defines compute_harbour_tariff' }).first();
  await passage.locator('summary').click();
  await passage.getByText('def compute_harbour_tariff(cargo_weight').waitFor();
  // A random model would write until its context ends.
  await page.route('**/playground/chat', (route) => {
    return route.continue({ postData: { ...route.request().postDataJSON(), max_tokens: 2 } });
  });
  await page.getByLabel('Message').fill('What is the lighthouse levy in @harbour?');
  await press(page, 'Send');
  await page.getByRole('log').locator('summary', { hasText: 'customs/levy.py:1-3' }).click();
  await see(LEVY.split('\n')[0]);
  await page.setViewportSize({ width: 390, height: 800 });
  await assertAccessible(page, 'the playground on a phone');
  await page.getByLabel('Repository to draw on').selectOption('none');
  await see('Nothing was retrieved');
  assert.deepEqual(page.errors, []);
});
