// Connecting a forge, in Chromium on the real programs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertAccessible, launchBrowser, logIn, newPage, press, submit, visit } from '../../support/browser.js';
import { pythonModule } from '../../support/corpus.js';
import { MockForge } from '../../support/forges.js';
import { Server } from '../../support/server.js';

test('a forge is connected, a repository is picked, and a webhook gets its secret', async (context) => {
  const [server, browser] = [await Server.start(), await launchBrowser()];
  context.after(() => browser.close().then(() => server.stop()));
  const forge = await MockForge.start(context, 'gitea', 'acme');
  const repository = forge.create('shop', { 'a.py': pythonModule(1) });
  forge.create('other');
  const page = await newPage(browser);
  const see = (text) => page.getByText(text).first().waitFor();
  await logIn(page, server);
  await visit(page, 'Sources');

  await press(page, 'Connect a forge');
  await page.getByLabel('Address of the organisation').fill(`${forge.url}/acme`);
  await page.getByLabel('Kind').selectOption('gitea');
  await page.getByLabel('Token').fill(forge.token);
  await assertAccessible(page, 'a new forge');
  await page.getByRole('button', { name: 'Connect', exact: true }).click();
  await page.getByLabel('acme/shop (private)').check();
  await see('A private repository is for admins only');
  await assertAccessible(page, 'its repositories');
  await submit(page, 'Add as sources');
  await see('1 of 2');
  await see(`${forge.url}/acme/shop.git`);
  assert.equal((await server.admin('GET', '/sources/shop')).body.limited, true);

  await press(page, 'Webhook of acme');
  const [url, secret] = await Promise.all([/\/hooks\/acme/, /^whsec_/].map((text) => page.getByText(text).textContent()));
  assert.equal((await fetch(url, forge.delivery(repository, secret))).status, 202);
});
