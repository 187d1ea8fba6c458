// The features around serving, for the table of features.js. Peers are the ordinary tools for each job.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { launchBrowser, logIn, newPage } from '../tests/support/browser.js';
import { MockHub } from '../tests/support/hub-mock.js';
import { graniteCheckpoint, miniLmCheckpoint, smolLm2Checkpoint } from '../tests/support/hub-models.js';
import { bin, Server, tempDir, tinyModel } from '../tests/support/server.js';
import { sql } from '../tests/support/stored-data.js';
import { race } from './features.js';
import { copyLines } from './index.js';

/** @typedef {import('./report.js').Row} Row */

/**
 * @param {string} script for sh, in which $T is a folder that is removed afterwards
 * @param {Record<string, string>} [env]
 */
function shell(script, env) {
  const options = { env: { ...process.env, KENNEL: bin('kennel'), ...env }, maxBuffer: 1 << 28 };
  return () => promisify(execFile)('sh', ['-ec', `T=$(mktemp -d); trap 'rm -rf "$T"' EXIT; ${script}`], options);
}
/** @param {string} file */
const megabytes = (file) => Math.round(fs.statSync(file).size / 1e6);

/** @param {string} model a GGUF */
async function* models(model) {
  for (const { path: IN } of [miniLmCheckpoint(), smolLm2Checkpoint(), graniteCheckpoint()]) {
    const { CONVERT } = process.env;
    yield race(`Converting ${megabytes(`${IN}/model.safetensors`)} MB to Q8_0`, {
      Kennel: shell('"$KENNEL" model pull "$IN" --name m --data "$T"', { IN }),
      ...CONVERT && { 'convert_hf_to_gguf.py': shell('$CONVERT "$IN" --outtype q8_0 --outfile "$T/m.gguf"', { IN }) },
    }, 1);
  }
  const hub = await MockHub.start();
  const small = tinyModel('small', '--width', '512', '--layers', '15');
  for (const [repo, file] of Object.entries({ small, large: model })) {
    hub.add(`bench/${repo}`, { 'm.gguf': fs.readFileSync(file) });
    const env = { HF_ENDPOINT: hub.url, REPO: `bench/${repo}` };
    yield race(`Downloading and checking ${megabytes(file)} MB, over loopback`, {
      Kennel: shell('"$KENNEL" model pull "$REPO" --name m --data "$T"', env),
      'curl, openssl and sync': shell(`curl -fsL "$HF_ENDPOINT/$REPO/resolve/main/m.gguf" | tee "$T/m" | openssl sha256
        sync "$T/m"`, env),
    });
  }
}

/**
 * A year in which each person used two models and three languages every day.
 * @param {number} people
 */
async function serverWithUsage(people) {
  const first = await Server.start();
  await first.stop();
  sql(path.join(first.data, 'kennel.db'), `
    WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${365 * 6 * people})
    INSERT INTO usage SELECT date('now', -(i / ${6 * people}) || ' days'), 'person' || (i / 6 % ${people}),
      'model' || (i % 2), 'language' || (i % 3), 'completion', 90, 9, 0, 9000, 8000, 900, 4000, 6000, 80, 30, 0, 0, 0, 0
    FROM n`);
  return Server.ready({ data: first.data, models: [tinyModel('tiny', '--fim')] });
}

/**
 * @param {string} sources
 * @param {number} scale
 */
async function* team(sources, scale) {
  const [people, lines, IN] = [20 * scale, 50_000 * scale, tempDir()];
  const server = await serverWithUsage(people);
  const env = { IN, KENNEL_DATA: server.data };
  const size = `${copyLines(sources, IN, lines).length} files`;
  const copies = ['code', 'second', 'third'].map((name) => path.join(tempDir(), name));
  for (const copy of copies) fs.cpSync(IN, copy, { recursive: true });
  const peer = shell('"$GITLEAKS" dir --exit-code 0 "$IN"; ctags -R -f "$T/tags" "$IN"', env);
  yield race(`Scanning and indexing ${size}`, {
    Kennel: () => shell(`"$KENNEL" source add ${copies.pop()} --wait`, env)(),
    ...process.env.GITLEAKS && { 'gitleaks and ctags': peer },
  });
  await shell('"$KENNEL" source remove second; "$KENNEL" source remove third', env)();
  yield race(`Searching ${size}, by the CLI`, {
    Kennel: shell('"$KENNEL" source search buffer overflow', env),
    grep: shell('grep -rniE "buffer|overflow" "$IN"', env),
  });
  for (const count of scale > 1 ? [30, 300] : []) {
    yield race(`Evaluating ${count} lines of them twice, on a toy model`, {
      Kennel: shell(`"$KENNEL" eval code --lines ${count}`, env),
    }, 1);
  }
  yield race(`A year's usage of ${people} people`, {
    Kennel: () => server.admin('GET', '/usage?by=user&days=365'),
  });
  yield race('A backup of all that', {
    Kennel: shell('"$KENNEL" backup "$T/b"', env),
    'tar, zstd and sync': shell('tar -C "$KENNEL_DATA" --zstd -cf "$T/b" kennel.db sources; sync "$T/b"', env),
  });
  yield race('`kennel status` with it', { Kennel: shell('"$KENNEL" status', env) });
  const browser = await launchBrowser();
  const page = await newPage(browser);
  await logIn(page, server);
  const pages = await page.getByRole('navigation').getByRole('link')
    .evaluateAll((/** @type {any[]} */ links) => links.map(({ href }) => href));
  const loads = [];
  for (const address of pages) {
    loads.push(await race(`Loading the UI's slowest page with it, ${new URL(address).hash.slice(2) || 'overview'}`, {
      async Kennel() {
        await page.goto('about:blank');
        await page.goto(address);
        const isShown = (/** @type {string} */ part) => /** @type {any} */ (globalThis).document.querySelector(part);
        await page.waitForFunction(isShown, 'main :is(table, section, .card, .empty)');
      },
    }));
  }
  const total = (/** @type {Row} */ { runs }) => Object.values(runs)[0].reduce((a, b) => a + b);
  yield loads.sort((a, b) => total(b) - total(a))[0];
  await browser.close();
  await server.stop();
}

/**
 * CONVERT and GITLEAKS name those peers' commands.
 * @param {string} model a GGUF
 * @param {string} sources half a million lines of code or more
 * @returns {Promise<Row[]>}
 */
export async function measureChores(model, sources) {
  const rows = [];
  for (const part of [models(model), team(sources, 1), team(sources, 10)]) for await (const row of part) rows.push(row);
  return rows;
}
