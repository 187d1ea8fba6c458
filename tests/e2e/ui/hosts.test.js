// Adding a worker, placing a model on it, losing it and revoking it, in Chromium on the real programs. Where that is
// allowed, the host is in a network namespace of its own, and so this file runs itself again in one.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { assertAccessible, launchBrowser, logIn, newPage, press, submit, visit } from '../../support/browser.js';
import {
  BRIDGE_ADDRESS, ip, isInNewNamespace as isBridged, joinOverBridge, makeBridge, namespacesAreAllowed, runInNamespace,
} from '../../support/namespaces.js';
import { readJson, Server, tinyModel } from '../../support/server.js';
import { WorkerHost } from '../../support/worker-host.js';

function setReachable(host, reachable) {
  if (isBridged) ip(`link set port-${host.name} ${reachable ? 'master hub' : 'nomaster'}`);
  else process.kill(readJson(path.join(host.data, 'run/agent.json')).pid, reachable ? 'SIGCONT' : 'SIGSTOP');
}

test('the command to copy joins a host, which the page shows and revokes', async (context) => {
  if (!isBridged && namespacesAreAllowed()) {
    const { code, stdout, stderr } = await runInNamespace(fileURLToPath(import.meta.url));
    return assert.equal(code, 0, stdout + stderr);
  }
  if (isBridged) makeBridge();
  const args = ['--threads', '1', '--base-path', '/ai', '--host', isBridged ? BRIDGE_ADDRESS : '127.0.0.1'];
  const server = await Server.ready({ models: [tinyModel()], args });
  // The kernel announces a new link's state up to a second late, and Chromium then drops its requests.
  if (isBridged) await sleep(1500);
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
  const host = await (isBridged ? joinOverBridge : WorkerHost.join)(url, { name: 'gpu-1', token }, 2);
  context.after(() => host.process.kill('SIGKILL'));

  const shown = page.getByRole('article', { name: 'gpu-1' });
  await shown.getByText(/^Serving on CPU/).waitFor();
  await shown.getByText('last contact').waitFor();
  await page.getByText('the server and 1 host').waitFor();
  await assertAccessible(page, 'the hosts');

  await press(page, 'Change where tiny runs');
  await page.getByRole('dialog').getByLabel(/^Hosts/).fill('gup-*');
  await page.getByText(/Requests for tiny, the default for .* would fail/).waitFor();
  await page.getByRole('dialog').getByLabel(/^Hosts/).fill('gpu-*');
  await page.getByText('It may run on gpu-1.').waitFor();
  await submit(page, 'Save');
  await page.getByRole('cell', { name: '1 host', exact: true }).waitFor();

  await page.getByRole('link', { name: 'Log of gpu-1' }).click();
  await page.getByRole('log').getByText(/\[kennel-agent\] in contact with/).waitFor();
  await page.getByRole('log').getByText('[kennel-infer-tiny]').first().waitFor();

  await visit(page, 'Overview');
  setReachable(host, false);
  await page.getByText('tiny has no host that may run it').waitFor();
  await page.getByText('The host gpu-1 is out of contact').waitFor();
  setReachable(host, true);
  await page.getByText('All is well').waitFor();

  await visit(page, 'Hosts');
  await press(page, 'Revoke the token of gpu-1');
  await page.getByText('no other host runs it').waitFor();
  await page.getByText('This cuts off gpu-1 at once').waitFor();
  await submit(page, 'Revoke');
  await page.getByText('No other machine has joined').waitFor();
  assert.equal((await host.exited)[0], 78);
  assert.deepEqual(page.errors.filter((error) => !error.includes('ERR_NETWORK_CHANGED')), []);
});
