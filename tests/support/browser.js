// The admin UI in Chromium. CHROMIUM names the browser where it is not on PATH.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { chromium } from 'playwright-core';

const axeSource = fs.readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

export function launchBrowser() {
  const onPath = process.env.PATH.split(':')
    .map((folder) => path.join(folder, 'chromium'))
    .find(fs.existsSync);
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath, args: ['--disable-gpu', '--disable-quic'] });
}

/** A page in a profile of its own. `page.errors` gathers what the console calls one. */
export async function newPage(browser, options) {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    reducedMotion: 'reduce',
    ...options,
  });
  const page = Object.assign(await context.newPage(), { errors: [] });
  page.setDefaultTimeout(60_000);
  page.on('console', (message) => message.type() === 'error' && page.errors.push(message.text()));
  page.on('pageerror', (error) => page.errors.push(error.stack));
  return page;
}

/** Opens a new login link, at `base` if the server stands behind a proxy. */
export async function logIn(page, server, base = server.url) {
  const link = (await server.admin('POST', '/login-links')).body.url;
  await page.goto(`${base}/admin/${new URL(link).hash}`);
  await page.getByRole('navigation').waitFor();
}

export const pageTitles = (page) => page.getByRole('navigation').getByRole('link').allTextContents();

export async function visit(page, title) {
  await page.getByRole('navigation').getByRole('link', { name: title }).click();
  await page.getByRole('heading', { level: 1, name: title }).waitFor();
}

export const press = (within, name) => within.getByRole('button', { name, exact: true }).first().click();

/** Presses a button of the open dialog, and waits for that dialog to close. */
export async function submit(page, name) {
  const dialog = await page.getByRole('dialog').elementHandle();
  await press(page.getByRole('dialog'), name);
  await dialog.waitForElementState('hidden');
}

/** Replaces the Playground's code. */
export async function typeCode(page, text) {
  await page.getByRole('textbox', { name: 'Code' }).press('Control+a');
  await page.keyboard.insertText(text);
}

export const codeOf = (page) => page.locator('.CodeMirror').evaluate((element) => element.CodeMirror.getValue());

/** Fails on what axe-core calls serious or critical, and on a page wider than the window. */
export async function assertAccessible(page, what) {
  await page.evaluate(`if (!window.axe) { ${axeSource} }`);
  const { violations } = await page.evaluate('axe.run(document, { resultTypes: ["violations"] })');
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  assert.deepEqual(
    serious.map(({ id, nodes }) => `${what}: ${id} at ${nodes[0].html} ${nodes[0].failureSummary}`),
    [],
  );
  const stickingOut = await page.locator('html').evaluate((root) => {
    const isOut = (each) => each.getBoundingClientRect().right > root.clientWidth;
    const culprit = [...root.querySelectorAll('main *')].findLast(isOut) ?? root;
    return root.scrollWidth > root.clientWidth && culprit.outerHTML.slice(0, 300);
  });
  assert.equal(stickingOut, false, `${what} scrolls sideways: ${stickingOut}`);
}
