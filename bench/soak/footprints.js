// Whether memory and descriptors stay flat in the processes that live long.
import { median } from '../report.js';
import { footprintOf, roleOf } from './processes.js';

/** @typedef {{ kib: number, descriptors: number }} Footprint */

/** Caches fill, and the load comes and goes. */
const SLACK = { kib: 1024, descriptors: 4 };

export class Footprints {
  /** @type {Map<string, { role: string, bornMs: number, seenMs: number, samples: Footprint[] }>} */
  #lives = new Map();

  /** @param {import('./processes.js').Process[]} family */
  sample(family) {
    for (const member of family.filter((each) => roleOf(each) !== 'other')) {
      const life = this.#lives.get(member.id) ?? { role: roleOf(member), bornMs: performance.now(), samples: [] };
      const footprint = footprintOf(member);
      // The watchdog's second process holds three pipes for each job, and jobs come and go.
      if (footprint && member === family[1])
        footprint.descriptors -= 3 * family.filter(({ parent }) => parent === member.pid).length;
      if (footprint?.kib) life.samples.push(footprint);
      this.#lives.set(member.id, { ...life, seenMs: performance.now() });
    }
  }

  /**
   * For each process that lived that long, the medians of its life's second and last quarters.
   * @param {number} leastMs
   */
  trends(leastMs) {
    return [...this.#lives.values()].filter((life) => life.seenMs - life.bornMs >= leastMs).map((life) => {
      const quarter = Math.ceil(life.samples.length / 4);
      const [early, late] = [life.samples.slice(quarter, 2 * quarter), life.samples.slice(-quarter)].map((part) => ({
        kib: median(part.map(({ kib }) => kib)),
        descriptors: median(part.map(({ descriptors }) => descriptors)),
      }));
      const isFlat = late.kib <= early.kib + SLACK.kib && late.descriptors <= early.descriptors + SLACK.descriptors;
      return { role: life.role, minutes: (life.seenMs - life.bornMs) / 60_000, early, late, isFlat };
    });
  }
}
