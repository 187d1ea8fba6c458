// A team's set-up, made in Chromium: two GPUs over the fake driver, a gated download, another server as an endpoint,
// and private repositories.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, test } from 'node:test';
import { assertAccessible, launchBrowser, logIn, newPage, press, submit, visit } from '../../support/browser.js';
import { fakeGpu, fakeGpus } from '../../support/fake-gpus.js';
import { httpsServer, sshServer, token } from '../../support/git-hosts.js';
import { MockHub } from '../../support/hub-mock.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tinyModel } from '../../support/server.js';
import { add, assertOk, chat, serveReady, untilModel, untilPhase } from '../fleet/helpers.js';

const LONG_NAME = 'a_model_with_a_name_so_long_that_no_phone_has_room_for_it_on_one_line';
const source = tinyModel(LONG_NAME, '--layers', '16', '--width', '256', '--context', '999999');
let browser, git, hub, page, server, worker;
before(async (t) => {
  hub = Object.assign(await MockHub.start(), { gatedBy: 'hf_secret' });
  hub.add('team/gated-GGUF', tinyModel('gated-q8_0', '--fim', '--context', '512'));
  const load = (child) => child.status({ phase: 'serving', on_gpu: child.settings.gpus.length > 0 });
  worker = await scriptedWorker(undefined, { load });
  git = await httpsServer(t);
  const { env } = fakeGpus([fakeGpu('a', 8000, { name: 'Left' }), fakeGpu('b', 8000, { name: 'Right' })]);
  const options = { jobs: worker.jobs, args: ['--memory', '1G'] };
  server = await Server.start({ ...options, env: { ...env, ...git.env, HF_ENDPOINT: hub.url } });
  browser = await launchBrowser();
  page = await newPage(browser);
  await logIn(page, server);
  await visit(page, 'Models');
});
after(async () => {
  await browser?.close();
  await hub?.stop();
  await server?.stop();
});

const see = (text, within = page) => within.getByText(text).first().waitFor();
const cardOf = (name) => page.getByRole('article', { name });
const form = () => page.getByRole('dialog');

test('a gated model says what it needs, and with a token comes to the GPU that was ticked', async () => {
  await press(page, 'Add a model');
  await form().getByRole('textbox').fill('team/gated-GGUF');
  await page.getByLabel('GPU · Right').check();
  await submit(page, 'Add');
  await see(/What to do.*token/, cardOf('gated'));
  await press(page, 'Set a token');
  await form().getByLabel('Token').fill('hf_secret');
  await submit(page, 'Save');
  await cardOf('gated').getByText('serving', { exact: true }).waitFor();
  assert.equal(worker.children.at(-1).env.CUDA_VISIBLE_DEVICES, 'GPU-b');
});

test('the preview does not say "fits" of what would not work as asked', async () => {
  await press(page, 'Add a model');
  await form().getByRole('textbox').fill(tinyModel('encoder', '--arch', 'bert'));
  await page.getByLabel('Role').selectOption('chat');
  await see('This is an embedding model', form());
  await form().getByRole('textbox').fill(tinyModel('short', '--context', '8192'));
  await page.getByLabel('Context, in tokens').fill('100000');
  await see('with a context cut to 8192');
  await form().getByRole('textbox').fill(source);
  await page.getByLabel('Context, in tokens').fill('999999');
  await see('where --memory leaves');
  await submit(page, 'Cancel');
});

test('before a model is pinned, the page says whom that stops, and then their aliases are not green', async () => {
  await assertOk(server.admin('POST', '/aliases', { name: 'team-chat', target: 'gated' }));
  await add(server, source, { gpus: ['GPU-b'], context: 8192 });
  await untilPhase(server, LONG_NAME, 'serving');
  await press(page, `Settings of ${LONG_NAME}`);
  await page.getByLabel('Pinned').check();
  await see('Beside it, gated would run with less');
  const { largest_context: most } = await assertOk(server.admin('POST', '/plan', { source, gpus: ['cpu'] }));
  await page.getByLabel('CPU ·').check();
  await page.getByLabel('Context, in tokens').fill(`${most}`);
  await see(/Requests for gated, the default for .* the alias team-chat would fail/);
  await submit(page, 'Save');
  await untilModel(server, LONG_NAME, (model) => model.phase === 'serving' && model.context === most);
  assert.equal((await chat(server, 'team-chat')).status, 503);
  await page.getByRole('row', { name: /team-chat.*broken/ }).waitFor();

  await page.setViewportSize({ width: 360, height: 800 });
  for (const title of ['Overview', 'Hosts', 'Jobs and logs', 'Playground', 'Models']) {
    await visit(page, title);
    await page.getByText(LONG_NAME).first().waitFor({ state: 'attached' });
    await assertAccessible(page, `${title} with a long name`);
  }
  await page.setViewportSize({ width: 1440, height: 900 });
  await press(cardOf('gated'), `Unpin ${LONG_NAME}`);
  await page.getByRole('row', { name: /team-chat.*in place/ }).waitFor();
});

test('a real server answers as an endpoint, in the Playground', async (t) => {
  const other = await serveReady(t, { models: [tinyModel('far', '--context', '256')] });
  await press(page, 'Add an endpoint');
  await page.getByLabel('Address').fill(`${other.url}/v1`);
  await page.getByLabel('Its name for the model').fill('far');
  await submit(page, 'Add');
  await cardOf('far').getByText('serving', { exact: true }).waitFor();
  await visit(page, 'Playground');
  await page.getByLabel('Chat model').selectOption('far');
  await page.getByLabel('Message').fill('hello');
  await press(page, 'Send');
  await see('first token in');
  assert.notEqual(await page.locator('.markdown').textContent(), '');
});

test('a token clones over HTTPS, and the deploy key on the page over SSH', async (t) => {
  const isIndexed = (name) => page.getByRole('row', { name: new RegExp(`^${name} .*indexed`) }).waitFor();
  await visit(page, 'Sources');
  await press(page, 'Add a source');
  await page.getByLabel('Git URL, or a folder').fill(git.location);
  await page.getByText('For a git URL').click();
  await page.getByLabel('Token').fill(token);
  await submit(page, 'Add');
  await isIndexed('code');

  const ssh = await sshServer(t);
  fs.writeFileSync(ssh.authorized, '');
  await press(page, 'Add a source');
  await page.getByLabel('Git URL, or a folder').fill(ssh.location);
  await page.getByLabel('Name', { exact: true }).fill('private');
  await submit(page, 'Add');
  fs.writeFileSync(ssh.authorized, await page.getByRole('group', { name: 'Deploy key of private' }).textContent());
  await press(page, 'Refresh private');
  await isIndexed('private');
});
