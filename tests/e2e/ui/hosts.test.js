// Adding a worker, placing a model on it and revoking it, in Chromium on the real programs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertAccessible, launchBrowser, logIn, newPage, press, submit, visit } from '../../support/browser.js';
import { Server, tinyModel } from '../../support/server.js';
import { WorkerHost } from '../../support/worker-host.js';

test('the command to copy joins a host, which the page shows and revokes', async (context) => {
  const server = await Server.ready({ models: [tinyModel()], args: ['--threads', '1', '--base-path', '/ai'] });
  const browser = await launchBrowser();
  context.after(() => browser.close().then(() => server.stop()));
  const page = await newPage(browser);
  await logIn(page, server);
  await visit(page, 'Hosts');

  await press(page, 'Add a worker');
  await page.getByLabel('Name of the token').fill('rack');
  await submit(page, 'Issue a token');
  const command = await page.getByRole('group', { name: 'The command' }).textContent();
  const [, token, url] = command.match(/^KENNEL_JOIN_TOKEN=(\S+) kennel worker --join (\S+)$/);
  assert.equal(url, server.url);
  await submit(page, 'Done');
  const host = WorkerHost.join(url, { name: 'gpu-1', token });
  context.after(() => host.stop());

  const shown = page.getByRole('article', { name: 'gpu-1' });
  await shown.getByText(/^Serving on CPU/).waitFor();
  await shown.getByText('last contact').waitFor();
  await page.getByText('the server and 1 host').waitFor();
  await assertAccessible(page, 'the hosts');

  await press(page, 'Change where tiny runs');
  await page.getByRole('dialog').getByLabel(/^Hosts/).fill('gpu-*');
  await submit(page, 'Save');
  await page.getByRole('cell', { name: '1 host', exact: true }).waitFor();

  await press(page, 'Revoke the token of gpu-1');
  await page.getByText('This cuts off gpu-1 at once').waitFor();
  await submit(page, 'Revoke');
  await page.getByText('No other machine has joined').waitFor();
  assert.equal((await host.exited)[0], 78);
  assert.deepEqual(page.errors, []);
});
