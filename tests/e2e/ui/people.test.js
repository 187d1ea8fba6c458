// From an invitation to a leaver, in the browser.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, test } from 'node:test';
import {
  assertAccessible, launchBrowser, logIn, newPage, pageTitles, press, submit, visit,
} from '../../support/browser.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tinyModel } from '../../support/server.js';

const NAME = '<b>ann@example.com';
let browser, server;
before(async () => {
  server = await Server.ready({ models: [tinyModel('tiny', '--fim')], jobs: (await scriptedWorker()).jobs });
  browser = await launchBrowser();
});
after(async () => {
  await browser?.close();
  await server?.stop();
});

const see = (page, text) => page.getByText(text).first().waitFor();

test('an admin invites a person into a group, who makes a key, logs in with it, and is disabled', async () => {
  const [admin, ann] = [await newPage(browser), await newPage(browser)];
  await logIn(admin, server);
  await visit(admin, 'People');
  await press(admin, 'Add a group');
  await admin.getByRole('dialog').getByLabel('Name').fill('research');
  await admin.getByLabel('Tokens a day').fill('5000');
  await submit(admin, 'Add');
  await press(admin, 'Add a person');
  await admin.getByRole('dialog').getByLabel('Name').fill(NAME);
  await admin.getByRole('checkbox', { name: 'research' }).check();
  await assertAccessible(admin, 'a new person');
  await submit(admin, 'Add');
  await press(admin, 'Access to tiny');
  await admin.getByLabel('Who may use it').selectOption('limited');
  await admin.getByRole('checkbox', { name: 'research' }).check();
  await submit(admin, 'Save');
  await see(admin, 'group research');
  await press(admin, `Invite ${NAME}`);
  const [link] = (await admin.getByRole('dialog').textContent()).match(/http\S+#code=[0-9a-f]{48}/);
  await submit(admin, 'Done');

  await ann.goto(link);
  await visit(ann, 'Connect');
  await see(ann, '5,000 tokens a day');
  await ann.getByLabel('Name of the key').fill('laptop');
  await press(ann, 'Make a key');
  await see(ann, 'The key for laptop');
  const settings = () => ann.getByRole('group', { name: 'Settings' }).textContent();
  const [key] = (await settings()).match(/kennel_[0-9a-f]{48}/);
  const complete = async () => (await server.post('/v1/completions', { prompt: 'x' }, { key })).status;
  assert.equal(await complete(), 200);

  await press(ann, 'Log out');
  await ann.getByLabel('or your key').fill(key);
  await press(ann, 'Log in');
  await see(ann, 'The key for laptop');
  await see(ann, key);
  assert.deepEqual(await pageTitles(ann), ['Playground', 'Connect', 'Sources']);

  await press(admin, `Disable ${NAME}`);
  await submit(admin, 'Disable');
  await see(ann, 'Your session has ended');
  assert.equal(await complete(), 401);

  await visit(admin, 'Team');
  await admin.getByLabel('Find in the log').fill('person changed');
  await see(admin, `${NAME}: disabled true`);
  const [download] = await Promise.all([admin.waitForEvent('download'), press(admin, 'Export the log')]);
  assert.match(fs.readFileSync(await download.path(), 'utf8'), /^.*\r\n.*"admin".*"person_changed".*\r\n$/);
  assert.deepEqual(admin.errors, []);
});
