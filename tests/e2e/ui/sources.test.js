// Indexes, search, limits and what the playground was given, in Chromium on the real programs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import {
  assertAccessible, launchBrowser, logIn, newPage, press, submit, typeCode, visit,
} from '../../support/browser.js';
import { pythonModule, writeTree } from '../../support/corpus.js';
import { harbour, LEVY, MANIFEST_TOP } from '../../support/repositories.js';
import { Server, tinyModel, until } from '../../support/server.js';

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
  await see('key <i>laptop');
  assert.deepEqual((await server.status()).sources[0].keys, ['<i>laptop']);

  await visit(page, 'Playground');
  await typeCode(page, `${MANIFEST_TOP}    duty = compute_harbour_tariff(`);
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

  await page.setViewportSize({ width: 1280, height: 800 });
  await visit(page, 'Sources');
  const names = async () => (await server.status()).sources.map(({ name }) => name);
  const files = { 'a.py': pythonModule(1), 'keys.py': `${pythonModule(2)}KEY = "${'AKIA'}${'Q7'.repeat(8)}"\n` };
  const buffer = execFileSync('tar', ['czf', '-', '-C', writeTree(files), '.']);
  async function choose(name) {
    await press(page, 'Add a source');
    await page.getByLabel('Or upload').setInputFiles({ name, mimeType: 'application/gzip', buffer });
  }
  const add = () => page.getByRole('dialog').getByRole('button', { name: 'Add', exact: true }).click();

  await context.test('an upload drops no input, and its name is never taken', async () => {
    await choose('billing-1.2.tgz');
    await page.getByLabel('Git URL, or a folder').fill(writeTree(files));
    await add();
    await see('not both');
    await page.getByLabel('Git URL, or a folder').fill('');
    await page.getByRole('dialog').getByLabel('Refresh').selectOption('3600000');
    await add();
    await see('only when you upload another');
    await page.getByRole('dialog').getByLabel('Refresh').selectOption('0');
    await submit(page, 'Add');
    await choose('billing-1.3.tgz');
    await submit(page, 'Add');
    assert.deepEqual(await names(), ['harbour', 'billing-1.2', 'billing-1.3']);
  });

  await context.test('a cancelled upload leaves no source', async () => {
    await page.route('**/upload?*', () => {});
    await choose('cancelled.tgz');
    await Promise.all([page.waitForRequest('**/upload?*'), add()]);
    await press(page, 'Cancel');
    await until('the source to go', async () => !(await names()).includes('cancelled'));
  });

  await context.test('a file with a secret is included only after a question', async () => {
    await press(page, 'Files of billing-1.2');
    await page.getByLabel('Search by path').press('Enter');
    await press(page, 'Include keys.py');
    await see('Everyone who may use the source could read it');
    assert.deepEqual((await server.admin('GET', '/sources/billing-1.2')).body.overrides, []);
    await press(page, 'Include it');
    await see('A confirmed override includes it');
    await submit(page, 'Close');
  });

  await context.test('what a search found goes with its source', async () => {
    await page.getByLabel('Search the code').fill('drawBanner');
    await see('<b>banner.py:1-2');
    await press(page, 'Remove harbour');
    await submit(page, 'Remove');
    await page.getByText('<b>banner.py:1-2').waitFor({ state: 'detached' });
  });
});
