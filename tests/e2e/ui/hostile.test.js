// Markup in users' text, and the UI behind proxies.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import path from 'node:path';
import { pipeline } from 'node:stream';
import { after, before, test } from 'node:test';
import { launchBrowser, logIn, newPage, pageTitles, press, submit, visit } from '../../support/browser.js';
import { selfSigned } from '../../support/raw-http.js';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tempDir, tinyModel, until } from '../../support/server.js';

const MARKUP = '<img src=x onerror=alert(1)>';
let browser, server, worker;
before(async () => {
  worker = await scriptedWorker();
  const noisy = { policy: 'single_shot', command_line: ['echo', MARKUP] };
  const args = ['--base-path', '/ai', '--trusted-proxy', '127.0.0.1', '--admin-group', 'leads'];
  server = await Server.ready({ models: [tinyModel('tiny', '--fim')], jobs: { ...worker.jobs, noisy }, args });
  browser = await launchBrowser();
});
after(async () => {
  await browser?.close();
  await server?.stop();
});

async function pageFor(t, options) {
  const page = await newPage(browser, options);
  t.after(() => page.context().close());
  return page;
}

/** A TLS proxy that mounts the server at /ai/, and adds only the headers given. `seen` has each path and status. */
async function proxy(t, { strip, headers }) {
  const { cert, key } = selfSigned();
  const seen = [];
  const front = https.createServer({ cert: fs.readFileSync(cert), key: fs.readFileSync(key) }, (request, response) => {
    const options = { method: request.method, headers: { ...request.headers, ...headers } };
    const target = new URL(server.url).origin + (strip ? request.url.replace(/^\/ai/, '') : request.url);
    pipeline(
      request,
      http.request(target, options, (reply) => {
        seen.push([request.url, reply.statusCode]);
        pipeline(reply, response.writeHead(reply.statusCode, reply.headers), () => {});
      }),
      () => {},
    );
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  t.after(() => front.close().closeAllConnections());
  return { base: `https://127.0.0.1:${front.address().port}/ai`, seen };
}

test('markup in a model, a key, a log line or a reply stays text', async (t) => {
  const page = await pageFor(t);
  const showsMarkup = async (within) => {
    await within.getByText(MARKUP).first().waitFor();
    assert.equal(await page.locator('main img, main script, main a[href^=javascript]').count(), 0);
  };
  await logIn(page, server);
  const broken = path.join(tempDir(), `${MARKUP}.gguf`);
  fs.writeFileSync(broken, 'GGUF');
  assert.equal((await server.admin('POST', '/models', { source: broken, name: MARKUP })).status, 400);
  await server.admin('POST', '/models', { source: broken });
  await showsMarkup(page.getByRole('article'));

  await visit(page, 'Team');
  await press(page, 'Issue a key');
  await page.getByRole('dialog').getByRole('textbox').fill(MARKUP);
  await submit(page, 'Issue');
  await submit(page, 'Done');
  await showsMarkup(page.getByRole('table').first());

  await visit(page, 'Jobs and logs');
  await press(page, 'Log of noisy');
  await showsMarkup(page.getByRole('log'));

  await visit(page, 'Playground');
  worker.script = ({ accept, text }) => {
    accept();
    text(`**bold** ${MARKUP} [link](javascript:alert(1)) ![picture](x)\n\n<script>alert(1)</script>\n\n`);
    text('```c\nint a<b;\n```');
  };
  await page.getByRole('textbox', { name: 'Message' }).fill('hello');
  await press(page, 'Send');
  await showsMarkup(page.locator('.markdown'));
  await page.locator('.markdown pre').getByText('int a<b;').waitFor();
  assert.deepEqual(await page.locator('.markdown strong, .markdown pre').allTextContents(), ['bold', 'int a<b;\n']);
  await press(page, 'Stop');
  await until('the cancellation', () => worker.requests.at(-1).cancelled);
  assert.deepEqual(page.errors, []);
});

for (const strip of [true, false]) {
  test(`Sub-path, https vs http: all pages work behind TLS, the prefix ${strip ? 'stripped' : 'kept'}`, async (t) => {
    const { base, seen } = await proxy(t, { strip });
    const page = await pageFor(t, { ignoreHTTPSErrors: true });
    const asked = [];
    page.on('request', (request) => asked.push(request.url()));
    await logIn(page, server, base);
    await page.goto(`${base}/`);
    await page.getByRole('article').first().waitFor();
    for (const title of await pageTitles(page)) await visit(page, title);
    await visit(page, 'Connect');
    await page.getByText(`endpoint = "${base}"`).waitFor();
    assert.deepEqual(
      asked.filter((url) => !url.startsWith(`${base}/`)),
      [],
    );
    assert.deepEqual(
      seen.filter(([, status]) => status >= 400),
      [],
    );
    assert.deepEqual(
      (await page.context().cookies()).map((cookie) => [cookie.path, cookie.secure]),
      [['/ai/admin/api', true]],
    );
  });
}

test('by single sign-on, a user sees only Playground, Connect and their own keys', async (t) => {
  const { base, seen } = await proxy(t, { headers: { 'x-forwarded-user': 'member' } });
  const page = await pageFor(t, { ignoreHTTPSErrors: true });
  await server.admin('POST', '/keys', { name: 'not theirs' });
  await page.goto(`${base}/admin/#/connect`);
  await page.getByText('No keys yet').waitFor();
  assert.deepEqual(await pageTitles(page), ['Playground', 'Connect', 'Sources']);
  assert.deepEqual(
    seen.filter(([, status]) => status >= 400),
    [],
  );
});
