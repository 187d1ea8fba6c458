// The server under test, which is started again whenever it ends, as a service manager would.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import { readJson, root, Server, tempDir, tinyModel } from '../../tests/support/server.js';
import { codeBase, succeed } from '../../tests/support/tuning.js';
import { allProcesses, familyOf, roleOf } from './processes.js';

/** Seconds. Shorter than the shipped ones, so that more freezes fit in a run. */
const STALL_TIMEOUTS = { web: 12, infer: 5, devices: 5, sources: 5 };
const TAX = 'def quarterly_levy(amount):\n    return amount * RATE_OF_THE_QUARTER\n';
const LEFT_OVER_AFTER_MS = 5000;

/** @param {keyof STALL_TIMEOUTS} name */
export const jobFile = (name) =>
  ({ ...readJson(path.join(root, `jobs.d/${name}.cfg`)), stall_timeout: STALL_TIMEOUTS[name] });

export class Stage {
  data = tempDir();
  code = codeBase('shop', 30, { 'shop/tax.py': TAX });
  /** @type {Server | undefined} absent between two lives */
  server;
  /** @type {string[]} broken promises */
  violations = [];
  /** @type {Record<string, number>} */
  counts = {};
  /** @type {Set<string>} */
  #everSeen = new Set();

  /** @param {number} threads for each model */
  constructor(threads) {
    this.args = ['--threads', `${threads}`, '--offline'];
  }

  /** @param {string} what */
  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** @param {string} what */
  violate(what) {
    this.violations.push(what);
    console.error(`${new Date().toISOString()} VIOLATION: ${what}`);
  }

  async #start() {
    const jobs = Object.fromEntries(Object.keys(STALL_TIMEOUTS).map((name) => [name, jobFile(name)]));
    this.server = await Server.start({ data: this.data, args: this.args, jobs });
  }

  async open() {
    await this.#start();
    await succeed(this.server, 'model', 'add', tinyModel('coder', '--fim', '--context', '2048'), '--wait');
    await succeed(this.server, 'model', 'add', tinyModel('embedder', '--arch', 'bert', '--context', '512'), '--wait');
    await succeed(this.server, 'source', 'add', this.code, '--wait');
  }

  processes() {
    const family = this.server ? familyOf(this.server.process.pid) : [];
    for (const { id } of family) this.#everSeen.add(id);
    const workers = family.map(roleOf).filter((role) => /^(web|infer)/.test(role));
    if (new Set(workers).size < workers.length) this.violate(`a job runs twice: ${workers}`);
    return family;
  }

  /** Ends the server if it has not ended, and looks for what it has left. */
  async close() {
    const { server } = this;
    assert.ok(server);
    this.server = undefined;
    await server.stop().catch((error) => this.violate(error.message));
    const left = () => allProcesses().filter(({ id, argv }) => this.#everSeen.has(id) || argv.includes(this.data));
    for (let waited = 0; left().length > 0 && waited < LEFT_OVER_AFTER_MS; waited += 100) await sleep(100);
    for (const { pid, argv } of left()) this.violate(`process ${pid} is left over: ${argv.join(' ')}`);
  }

  async restart() {
    await this.close();
    await this.#start();
  }

  /** A worker that is killed seven times in quick succession is given up, until an admin retries it. */
  async attend() {
    if (this.server?.process.exitCode !== null) {
      this.violate(`the server ended by itself: ${this.server?.output.slice(-2000)}`);
      await this.restart();
    }
    for (const model of ['coder', 'embedder']) {
      const status = readJson(path.join(this.data, `run/jobs/kennel-infer-${model}.json`));
      if (status?.state !== 'failed') continue;
      this.count('crash loop retried');
      fs.writeFileSync(path.join(this.data, `run/requests/${status.name}.restart`), '');
    }
  }
}
