// Fail step N, for every N. An operation has `prepare()`, which runs once, and `attempt(injector, prepared)`, which
// does the work under the fault, checks that the old state or the new one is whole, and does the work again.
import assert from 'node:assert/strict';
import { backup, restore } from './backups.js';
import { Injector } from './injector.js';
import { conversion, download, replacement } from './models.js';
import { assignment, keyChange, migration } from './server.js';
import { checkpoint, indexUpdate, scan } from './tuning.js';

export const OPERATIONS = {
  download, replacement, conversion, checkpoint, scan, indexUpdate, backup, restore, keyChange, migration, assignment,
};

export class Sweep {
  /** Does the operation with no fault, to learn its `steps`. */
  static async of(name) {
    const sweep = Object.assign(new Sweep(), { name, prepared: await OPERATIONS[name].prepare() });
    sweep.steps = (await sweep.#attempt()).steps;
    assert.ok(sweep.steps.length > 0, `the shim saw nothing of ${name}`);
    return sweep;
  }

  async #attempt(fault) {
    const injector = new Injector(fault);
    try {
      await OPERATIONS[this.name].attempt(injector, this.prepared).finally(() => injector.release());
    } catch (error) {
      if (!fault) throw error;
      const { program, call, file } = injector.spoiled ?? {};
      const replay = `make faults ONLY=${this.name} FAULT=${fault.mode}:${fault.step}`;
      throw new Error(`${program}: ${call} ${file}; replay it with \`${replay}\`\n${error.stack}`, { cause: error });
    }
    return injector;
  }

  /** Tries one `{ mode, step }`, and says whether the programs came to that step. */
  async survives(fault) {
    return Boolean((await this.#attempt(fault)).spoiled);
  }
}
