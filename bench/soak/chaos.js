// What is done to the server every few seconds.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import { houseStyle } from '../../tests/support/tuning.js';
import { roleOf, signal } from './processes.js';
import { jobFile } from './stage.js';

/** @typedef {import('./processes.js').Process} Process */

/**
 * A process that is always being replaced cannot show a leak, so each of the first two acts lets some live.
 * Those are still paused.
 */
const SPARED_BY_ACT = [/^(watchdog|web)/, /^(watchdog|infer)/, /^$/];
export const N_ACTS = SPARED_BY_ACT.length;

export class Chaos {
  #spared = SPARED_BY_ACT[0];

  /**
   * @param {import('./stage.js').Stage} stage
   * @param {import('./dice.js').Dice} dice
   */
  constructor(stage, dice) {
    this.stage = stage;
    this.dice = dice;
  }

  /**
   * @param {string} what
   * @param {string} subject
   */
  #note(what, subject) {
    this.stage.count(what);
    console.error(`${new Date().toISOString()} ${what}: ${subject}`);
  }

  /** @param {(role: string) => boolean} suits */
  #choose(suits) {
    const members = this.stage.processes().filter((member) => suits(roleOf(member)));
    const ofKennel = members.filter((member) => roleOf(member) !== 'other');
    return this.dice.pick(this.dice.between(0, 8) ? ofKennel : members);
  }

  async #kill() {
    const victim = this.#choose((role) => !this.#spared.test(role));
    if (!victim || !signal(victim, 'SIGKILL')) return;
    this.#note(`killed ${roleOf(victim).split(' ')[0]}`, victim.id);
    if (roleOf(victim) === 'watchdog') await this.stage.restart();
  }

  async #pause() {
    const victim = this.#choose(() => true);
    if (!victim || !signal(victim, 'SIGSTOP')) return;
    this.#note('paused for up to 1.5 s', roleOf(victim));
    await sleep(this.dice.between(100, 1500));
    signal(victim, 'SIGCONT');
  }

  /** Kennel must notice by itself. Nothing watches the watchdog. */
  #freeze() {
    const victim = this.#choose((role) => /^(web|infer)/.test(role) && !this.#spared.test(role));
    if (victim && signal(victim, 'SIGSTOP')) this.#note('stopped for good', roleOf(victim));
  }

  #changeJobFile() {
    const own = `own-${this.dice.between(0, 3)}`;
    const env = { VERSION: `${this.dice.state}` };
    const command = ['sh', '-c', 'sleep 3600 & wait', '%DATA%'];
    const changes = [
      [own, JSON.stringify({ command_line: command, policy: 'always_on', env })],
      [own, '{"command_line": ['],
      [own, undefined],
      ...this.#spared.test('web') ? [] : [['web', JSON.stringify({ ...jobFile('web'), env })]],
      ...this.#spared.test('infer') ? [] : [['kennel-infer-coder', undefined]],
    ];
    const [name, text] = this.dice.pick(changes);
    const file = path.join(this.stage.data, `jobs.d/${name}.cfg`);
    if (text) fs.writeFileSync(file, text);
    else fs.rmSync(file, { force: true });
    this.#note('changed a job file', `${name} ${text ? 'written' : 'removed'}`);
  }

  /** Its short-lived processes would otherwise seldom be hit. */
  async #refreshSource() {
    fs.writeFileSync(path.join(this.stage.code, 'shop/part_0.py'), houseStyle(this.dice.between(100, 1000)));
    const { server } = this.stage;
    server?.admin('POST', '/sources/shop/refresh').catch(() => undefined);
    await sleep(this.dice.between(10, 300));
    const victim = this.#choose((role) => role === 'sources');
    this.#note(victim && signal(victim, 'SIGKILL') ? 'killed sources' : 'refreshed the source', 'shop');
  }

  /**
   * @param {number} act
   * @param {number} endMs
   */
  async play(act, endMs) {
    this.#spared = SPARED_BY_ACT[act];
    const deeds = [
      ...Array(6).fill(this.#kill), ...Array(4).fill(this.#pause), ...Array(3).fill(this.#changeJobFile),
      ...Array(2).fill(this.#refreshSource), this.#freeze,
    ];
    while (performance.now() < endMs) {
      await this.dice.pick(deeds).call(this);
      await sleep(this.dice.between(1000, 4000));
      await this.stage.attend();
    }
  }
}
