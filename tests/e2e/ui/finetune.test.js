// From a folder to an active adapter and back, in Chromium on the real programs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertAccessible, launchBrowser, logIn, newPage, press, submit, visit } from '../../support/browser.js';
import { Server, tinyModel } from '../../support/server.js';
import { BETTER, codeBase, houseStyle, QUICK } from '../../support/tuning.js';

test('a source is added and overridden, a run is judged, and its adapter is rolled back', async (context) => {
  const server = await Server.ready({ models: [tinyModel('tiny', '--fim')], args: ['--threads', '1'] });
  const browser = await launchBrowser();
  context.after(() => browser.close().then(() => server.stop()));
  const page = await newPage(browser);
  const see = (text) => page.getByText(text).first().waitFor({ timeout: 300_000 });
  await logIn(page, server);
  await visit(page, 'Fine-tune');
  await page.getByRole('link', { name: 'Add a source first' }).click();

  await press(page, 'Add a source');
  await page.getByLabel('Git URL, or a folder').fill(codeBase('shop', 60, { 'vendor/<b>ours.py': houseStyle(99) }));
  await submit(page, 'Add');
  await press(page, 'Files of shop');
  await press(page, 'vendored 1');
  await page.getByRole('button', { name: 'Include vendor/' }).click();
  await press(page, 'accepted 61');
  await page.getByLabel('Search by path').fill('ours');
  await see('vendor/<b>ours.py');
  await assertAccessible(page, 'the files');
  await submit(page, 'Close');

  // The form has no recipe, and the default one is for real models.
  await page.route('**/api/runs', (route) => {
    return route.continue({ postData: { ...route.request().postDataJSON(), ...QUICK, ...BETTER, minutes: null } });
  });
  await visit(page, 'Fine-tune');
  await press(page, 'Fine-tune');
  await see(/\d+ files to train on/);
  await submit(page, 'Start');
  await see('95% interval');
  await see('The real line');
  await page.getByRole('img', { name: 'Training loss by step' }).waitFor();
  await page.getByRole('article').getByText('active').waitFor();
  await assertAccessible(page, 'the verdict');

  await page.goto(page.url().replace(/#.*/, '#/finetune'));
  await page.getByRole('link', { name: 'run-1', exact: true }).click();
  await page.locator('[data-subject]:focus').waitFor();
  assert.ok(await page.evaluate('scrollY > 0'), 'the run that was chosen is scrolled to');

  await press(page, 'Roll back run-1');
  await see('tiny now answers with no adapter');
  await press(page, 'Activate run-1');
  await page.getByRole('dialog').getByText('can repeat its sources').waitFor();
  await submit(page, 'Activate');
  assert.equal((await server.status()).runs[0].active, true);

  await press(page, 'Import');
  await page.getByLabel('A LoRA').setInputFiles((await server.status()).runs[0].adapter_path);
  await page.getByLabel('Name', { exact: true }).fill('twin');
  await submit(page, 'Import');
  await see('tiny:twin');

  await page.goto(page.url().replace(/#.*/, '#/finetune/run-99'));
  await see('There is no run run-99');
  await press(page, 'Delete the adapter run-1');
  await see('tiny will answer with no adapter');
  await submit(page, 'Delete');
  await see('No run yet');
  assert.deepEqual((await server.status()).adapters.map(({ name }) => name), ['twin']);
  assert.deepEqual(page.errors, []);
});
