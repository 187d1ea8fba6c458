// An endpoint and an alias, in Chromium on the real programs. The endpoint is a mock.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertAccessible, launchBrowser, logIn, newPage, press, submit, visit } from '../../support/browser.js';
import { answers, EndpointMock } from '../../support/endpoint-mock.js';
import { Server, tinyModel } from '../../support/server.js';
import { chat } from '../fleet/helpers.js';

test('an endpoint is added, an alias is moved to it, and its error shows as text', async (context) => {
  const starting = Server.ready({ models: [tinyModel()], args: ['--threads', '1'] });
  const [server, mock, browser] = await Promise.all([starting, EndpointMock.start(), launchBrowser()]);
  context.after(() => browser.close().then(() => server.stop()).finally(() => mock.close()));
  const page = await newPage(browser);
  await logIn(page, server);
  await visit(page, 'Models');

  await press(page, 'Add an endpoint');
  await page.getByLabel('Address').fill(mock.url);
  await page.getByLabel('Name in Kennel').fill('remote');
  await page.getByLabel('API key').fill('sk-from-the-page');
  await assertAccessible(page, 'the endpoint\'s form');
  await submit(page, 'Add');
  const card = page.getByRole('article', { name: 'remote' });
  await card.getByText('4,096 tokens').waitFor();
  await press(page, 'Settings of remote');
  await page.getByLabel('Requests at once').fill('2');
  await page.getByLabel('Allow it the code of sources').check();
  await submit(page, 'Save');
  assert.equal((await server.status()).models.find(({ name }) => name === 'remote').options.allow_sources, true);

  await press(page, 'Add an alias');
  await page.getByLabel('Name or pattern').fill('claude-*');
  await submit(page, 'Add');
  await press(page, 'Move claude-*');
  await page.getByLabel('Points at').selectOption('remote');
  await submit(page, 'Move');
  await page.getByRole('row', { name: /claude-\*.*remote.*in place/ }).waitFor();

  mock.next.push(answers(500, { error: { message: '<b>CUDA out of memory</b>' } }));
  await chat(server, 'claude-opus');
  assert.equal(mock.last.headers.authorization, 'Bearer sk-from-the-page');
  await card.getByText('<b>CUDA out of memory</b>').waitFor();
  await assertAccessible(page, 'the models');

  mock.close();
  await chat(server, 'claude-opus');
  await card.getByText('unreachable', { exact: true }).waitFor();
  assert.doesNotMatch(await card.textContent(), /0%/);
  await page.getByRole('row', { name: /claude-\*.*broken/ }).waitFor();
  await visit(page, 'Overview');
  await page.getByText('remote cannot reach its endpoint (and 1 more problem)').waitFor();
  assert.deepEqual(await page.locator('.legend strong').allTextContents(), ['tiny']);
  const { stdout } = await server.cli('status');
  assert.match(stdout, /Error: remote cannot reach its endpoint\nError: the alias claude-\* does not work/);
  const metrics = await server.call('/metrics', { key: server.token('metrics') });
  assert.match(metrics.text, /kennel_problems\{level="error",kind="endpoint"\} 1\n/);
  await visit(page, 'Models');
  await press(page, 'Remove the alias claude-*');
  await submit(page, 'Remove');
  assert.deepEqual([(await server.status()).aliases, page.errors], [[], []]);
});
