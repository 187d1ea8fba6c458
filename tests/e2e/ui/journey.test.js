// An admin's first hour, in Chromium on the real programs.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import {
  assertAccessible,
  codeOf,
  launchBrowser,
  logIn,
  newPage,
  pageTitles,
  press,
  submit,
  typeCode,
  visit,
} from '../../support/browser.js';
import { MockHub } from '../../support/hub-mock.js';
import { bin, sanitized, Server, tinyModel, until } from '../../support/server.js';

let browser, hub, page, server;
before(async () => {
  hub = Object.assign(await MockHub.start(), { holdAt: 0.5 });
  hub.add('team/coder-GGUF', tinyModel('coder-q8_0', '--fim', '--width', '256'));
  server = await Server.start({ env: { HF_ENDPOINT: hub.url } });
  browser = await launchBrowser();
  page = await newPage(browser);
});
after(async () => {
  await browser?.close();
  await hub?.stop();
  await server?.stop();
});

const see = (text, within = page) => within.getByText(text).first().waitFor();
const cardOf = (name) => page.getByRole('article', { name });

test('the link logs in, and leaves no code in the address', async () => {
  await logIn(page, server);
  await see('has no model yet');
  await see('Choose a model', page.locator('[aria-current=step]'));
  assert.doesNotMatch(page.url(), /code=/);
});

test('a model is added, and is watched until it serves', async () => {
  await visit(page, 'Models');
  await press(page, 'Add a model');
  await page.getByRole('dialog').getByRole('textbox').fill('team/coder-GGUF');
  await see('once it has been downloaded');
  await assertAccessible(page, 'the dialog');
  await submit(page, 'Add');
  await see(/^(49|50)% of /, cardOf('coder'));
  await see('partial download');
  hub.holdAt = 1;
  await cardOf('coder').getByText('serving', { exact: true }).waitFor();
});

test('the plan is redrawn as the context changes, and saving reloads the model', async () => {
  await page.getByRole('button', { name: 'Settings of' }).click();
  await page.getByLabel('Context, in tokens').fill('1024');
  await see('at a context of 1,024');
  await submit(page, 'Save');
  await see('1,024 tokens', cardOf('coder'));
});

test('Tab accepts a suggestion, whose stages are timed', async () => {
  await visit(page, 'Playground');
  await typeCode(page, 'value = ');
  const ghost = await until('a suggestion', () => page.locator('.ghost').textContent());
  await see('tokens cached');
  await page.keyboard.press('Tab');
  assert.equal(await codeOf(page), `value = ${ghost}`);
});

test('a chat is answered', async () => {
  await page.getByRole('textbox', { name: 'Message' }).fill('hello');
  await press(page, 'Send');
  await see('first token in');
  assert.notEqual(await page.locator('.message.assistant .markdown').textContent(), '');
});

test('the first steps have come as far as an editor', async () => {
  await visit(page, 'Overview');
  await see('All is well: 1 model is serving');
  await see('Connect an editor', page.locator('[aria-current=step]'));
});

test('Connect gives settings with a new key, and sees its first request; Team revokes it', async () => {
  await visit(page, 'Connect');
  await page.getByLabel('Neovim').check();
  await page.getByLabel('llama.vim').check();
  await page.getByLabel('Name of the key').fill('laptop');
  await press(page, 'Make a key');
  await see('Waiting for a request from laptop');
  const settings = await page.getByRole('group', { name: 'Settings' }).textContent();
  assert.ok(settings.includes(`'${server.url}/infill'`));
  const infill = () =>
    server.post('/infill', { input_prefix: 'a', n_predict: 2 }, { key: settings.match(/kennel_\w+/)[0] });
  assert.equal((await infill()).status, 200);
  await see('You are connected');
  await page.getByLabel('Terminal agent').check();
  const agent = await page.getByRole('group', { name: 'Settings' }).textContent();
  const [, context] = agent.match(/model_context_window = (\d+)\n[^]*\/v1"\n[^]*"Bearer kennel_/);
  await see(`has a context of ${context} tokens`);

  await visit(page, 'Team');
  await press(page, 'Revoke laptop');
  assert.equal((await infill()).status, 200, 'it asks first');
  await submit(page, 'Revoke');
  assert.equal((await infill()).status, 401);
  await see('key revoked: laptop');
});

test('a killed worker is on screen with its cause, and in its log', async (t) => {
  await visit(page, 'Overview');
  const [{ pid }] = (await server.status()).models;
  const began = performance.now();
  process.kill(pid, 'SIGKILL');
  await see(/SIGKILL|signal 9/, cardOf('coder'));
  t.diagnostic(`on screen after ${Math.round(performance.now() - began)} ms`);
  await visit(page, 'Jobs and logs');
  await page.getByLabel('Filter').fill('WARNING');
  await see(/^1 of \d+ lines/);
  assert.match(await page.getByRole('log').textContent(), /SIGKILL|signal 9/);
});

test(
  'a real lack of memory is on screen with its figures, and a remedy',
  { skip: sanitized && 'ASan cannot run under RLIMIT_AS' },
  async (t) => {
    await visit(page, 'Overview');
    const limited = ['prlimit', `--as=${900 << 20}`, bin('kennel-infer')];
    server.writeJob('infer', { unfinished: true, policy: 'always_on', command_line: limited });
    const source = tinyModel('roomy', '--layers', '16', '--width', '256', '--context', '131072');
    assert.equal((await server.admin('POST', '/models', { source, context: 131072 })).status, 201);
    const alert = page.getByRole('group', { name: 'Out of memory' });
    await see(/Asked for[\d.]+ \w+.*Free.*What Kennel did\w+/, alert);
    const shownAt = Date.now();
    const first = (await server.status()).events.findLast((event) => event.kind === 'out_of_memory');
    t.diagnostic(`on screen after ${shownAt - first.time_ms} ms`);
    await alert.getByRole('button', { name: 'Try full settings now' }).waitFor();
  },
);

test('every page is accessible, wide and light or narrow and dark, with no error in the console', async () => {
  for (const [width, colorScheme] of [
    [1440, 'light'],
    [390, 'dark'],
  ]) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    for (const title of await pageTitles(page)) {
      await visit(page, title);
      await page.locator('.card:visible').first().waitFor();
      await assertAccessible(page, `${title} at ${width}`);
    }
  }
  assert.deepEqual(page.errors, []);
});

test('a page that has lost the server says so, and recovers', async () => {
  const { pid } = server.address;
  process.kill(pid, 'SIGKILL');
  await see('No contact with the server');
  await page.getByText('No contact with the server').waitFor({ state: 'hidden' });
});

test('a new admin token ends the session on screen, and logs in again', async () => {
  await server.cli('admin', 'reset');
  await see('Your session has ended');
  await assertAccessible(page, 'the login');
  await page.getByLabel('Admin token').fill(server.token('admin'));
  await press(page, 'Log in');
  await page.getByRole('navigation').waitFor();
});
