// Daily use: slips of the hand, changes of mind, and a server that fails.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { codeOf, launchBrowser, logIn, newPage, press, submit, typeCode, visit } from '../../support/browser.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tinyModel, until } from '../../support/server.js';

let browser, page, server, worker;
before(async () => {
  worker = await scriptedWorker();
  const jobs = { ...worker.jobs, noisy: { policy: 'single_shot', command_line: ['echo', 'woof'] } };
  server = await Server.ready({ models: [tinyModel('tiny', '--fim')], jobs });
  browser = await launchBrowser();
  const permissions = ['clipboard-read', 'clipboard-write'];
  page = await newPage(browser, { permissions, locale: 'en-GB', viewport: { width: 1280, height: 640 } });
  await logIn(page, server);
});
after(async () => {
  await browser?.close();
  await server?.stop();
});

const see = (text, within = page) => within.getByText(text).first().waitFor();
const buttonOf = (name) => page.getByRole('button', { name, exact: true });
const keyNames = async () => (await server.admin('GET', '/keys')).body.keys.map((key) => key.name);
const settings = () => page.getByRole('group', { name: 'Settings' }).textContent();
const focused = () => page.evaluate('document.activeElement.tagName');
const go = (hash) => page.goto(`${server.url}/admin/${hash}`);

/** Keeps the page's POSTs to a route from the server until `release()`. */
async function hold(route) {
  const held = [];
  const keep = (call) => (call.request().method() === 'POST' ? held.push(call) : call.continue());
  await page.route(`**/api${route}`, keep);
  return {
    held,
    async release() {
      await Promise.all(held.map((call) => call.continue()));
      await page.unroute(`**/api${route}`);
    },
  };
}

test('a key is made once, however it is asked for, and outlasts a visit to another page', async () => {
  await visit(page, 'Connect');
  await page.getByLabel('Other', { exact: true }).check();
  await page.getByLabel('Name of the key').fill('laptop');
  const { held, release } = await hold('/keys');
  await buttonOf('Make a key').dblclick();
  await page.getByLabel('Name of the key').press('Enter');
  await until('the request', () => held.length);
  await release();
  await see('Waiting for a request from laptop');
  assert.equal(held.length, 1);
  const before = await settings();
  await visit(page, 'Models');
  await visit(page, 'Connect');
  assert.equal(await settings(), before);
});

test('Connect shows how a request fared, and is green only for an answer', async () => {
  const key = (await settings()).match(/kennel_\w+/)[0];
  const messages = [{ role: 'user', content: 'a' }];
  const chat = (body) => server.post('/v1/chat/completions', { messages, ...body }, { key });
  await server.call('/v1/models', { key });
  await see('has reached the server, but no model has answered');
  await server.post('/v1/v1/completions', {}, { key });
  await see('POST /v1/v1/completions got 404');
  await chat({ model: 'absent' });
  await see(/There is no model "absent".*add another with the Models page/);
  worker.script = ({ accept, text, fail }) => [accept(), text('a'), fail('invalid_request', 'it broke midway')];
  assert.equal((await chat({ stream: true })).status, 200);
  await see('It broke midway');
  assert.equal(await page.getByText('You are connected').count(), 0);
  worker.script = ({ say }) => say('hello');
  await chat();
  await see('You are connected');
});

test('Connect warns of a model that cannot call the tools that an agent needs', async () => {
  const turns = '{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}';
  const source = tinyModel('plain', '--template', `${turns}<|im_start|>assistant\n{# tools: <fn> #}`);
  await server.admin('POST', '/models', { source, roles: ['chat'], engine: 'kennel' });
  await server.admin('PATCH', '/models/tiny', { roles: ['completion'] });
  await page.getByLabel('Terminal agent').check();
  await see('plain cannot call tools, and Codex needs them');
  await server.admin('PATCH', '/models/tiny', { roles: null });
  await server.admin('DELETE', '/models/plain');
  await page.getByText('cannot call tools').waitFor({ state: 'detached' });
  await server.untilReady();
});

test('a key that is issued as Cancel is pressed is still shown, and "Copied." is in front', async () => {
  await visit(page, 'Team');
  await press(page, 'Issue a key');
  await page.getByRole('dialog').getByRole('textbox').fill('late');
  await page.getByLabel('Requests a minute').fill('99999999');
  await press(page, 'Issue');
  await see('“Requests a minute” must be');
  await page.getByLabel('Requests a minute').fill('');
  const { held, release } = await hold('/keys');
  await press(page, 'Issue');
  await until('the request', () => held.length);
  await submit(page, 'Cancel');
  await release();
  await press(page, 'Copy the new key');
  await page.getByRole('dialog').getByText('Copied.').click();
  const key = await page.evaluate('navigator.clipboard.readText()');
  assert.equal((await server.call('/v1/models', { key })).status, 200);
  await submit(page, 'Done');
});

test('after a revoke, the focus is on no other button', async () => {
  await press(page, 'Revoke laptop');
  await submit(page, 'Revoke');
  await buttonOf('Revoke laptop').waitFor({ state: 'detached' });
  assert.match(await focused(), /DIV|SECTION/);
  assert.deepEqual(await keyNames(), ['late']);
});

test('the editor indents, lets the keyboard out, and keeps its code', async () => {
  worker.script = ({ say }) => say();
  await visit(page, 'Playground');
  await typeCode(page, 'def f():');
  for (const key of ['Enter', 'Tab', 'x']) await page.keyboard.press(key);
  assert.equal(await codeOf(page), 'def f():\n        x');
  for (const key of ['Escape', 'Tab']) await page.keyboard.press(key);
  assert.equal(await page.locator('.editor :focus').count(), 0);
  await visit(page, 'Connect');
  await visit(page, 'Playground');
  assert.equal(await codeOf(page), 'def f():\n        x');
});

test('an unclosed fence is code, which can be copied, and a double click on Send does not stop it', async () => {
  worker.script = ({ accept, text }) => [accept(), text('1. So:\n   ```py\n   def __init__(')];
  await page.getByRole('textbox', { name: 'Message' }).fill('how?');
  await buttonOf('Send').dblclick();
  await see('def __init__(', page.locator('.markdown pre'));
  await press(page, 'Stop');
  await see('Stopped.');
  await visit(page, 'Connect');
  await visit(page, 'Playground');
  await press(page, 'Copy the code');
  assert.equal(await page.evaluate('navigator.clipboard.readText()'), 'def __init__(\n');
});

test('a failed chat shows why, keeps its question, and can be tried again', async () => {
  const [input, question] = [page.getByRole('textbox', { name: 'Message' }), `why${'\n?'.repeat(40)}`];
  worker.script = ({ fail }) => fail('invalid_request', 'not today');
  await input.fill(question);
  await press(page, 'Send');
  const reason = await page.getByText('Not today').boundingBox();
  const log = await page.getByRole('log').boundingBox();
  assert.ok(reason.y + reason.height <= log.y + log.height, 'the reason is in view');
  assert.equal(await input.inputValue(), question);
  worker.script = ({ say }) => say('because');
  await press(page, 'Try again');
  await see('because');
  assert.equal(await input.inputValue(), '');
  assert.deepEqual(await page.locator('.message.user').allTextContents(), ['how?', question]);
});

test('Playground and Connect recover from being opened while the server is down', async () => {
  for (const [title, part] of [['Connect', '[aria-label=Settings]'], ['Playground', '.editor']]) {
    await page.route('**/api/playground/**', (call) => call.abort());
    await visit(page, title);
    await see('The server does not answer');
    assert.equal(await page.locator(part).count(), 0);
    await page.unroute('**/api/playground/**');
    await page.locator(part).waitFor();
    assert.equal(await page.getByText('The server does not answer').count(), 0);
  }
});

test('a row stays its job\'s when others come, and Restart names it first', async () => {
  await visit(page, 'Jobs and logs');
  const restart = await buttonOf('Restart noisy').elementHandle();
  server.writeJob('early', { policy: 'single_shot', command_line: ['true'] });
  await buttonOf('Restart early').waitFor();
  await restart.click();
  await see('Restart noisy?');
  await submit(page, 'Cancel');
});

test('a log has dates, is filtered by what it shows, and is found again by its address', async () => {
  await press(page, 'Log of noisy');
  await page.reload();
  await see(/\d+ \w+ \d{4}, \d\d:\d\d:\d\d woof/, page.getByRole('log'));
  assert.ok(await page.evaluate('scrollY > 0'), 'it is scrolled to');
  await page.getByLabel('Filter').fill(new Date().toISOString().slice(0, 8));
  await see(/^0 of \d+ line/);
});

test('an odd address is no reason to log in', async () => {
  await go('#/jobs/100%');
  await page.reload();
  await see(/100% has logged nothing|no log.*100%/);
  await go('#/nowhere');
  await see('No such page');
});

test('a chart follows the theme, and a whole hour has no minutes', async () => {
  await visit(page, 'Overview');
  const colour = () => page.evaluate('Object.values(Chart.instances)[0]?.data.datasets[0]?.borderColor');
  const light = await until('a chart', colour);
  const switched = await buttonOf('Dark theme').evaluate((toggle) => {
    toggle.click();
    return Object.values(toggle.ownerDocument.defaultView.Chart.instances)[0].data.datasets[0].borderColor;
  });
  assert.notEqual(switched, light);
  const durations = await page.evaluate('import("./lib/format.js").then((f) => [36e5, 366e4].map(f.duration))');
  assert.deepEqual(durations, ['1 h', '1 h 1 min']);
});
