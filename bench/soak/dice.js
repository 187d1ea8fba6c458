/** Seeded choices, so that a run's faults can be had again. */
export class Dice {
  /** @param {number} seed */
  constructor(seed) {
    this.state = (seed * 7919) % 2_147_483_646 + 1;
  }

  /**
   * @param {number} low
   * @param {number} high which never comes up
   */
  between(low, high) {
    this.state = this.state * 48_271 % 2_147_483_647;
    return low + Math.floor(this.state / 2_147_483_647 * (high - low));
  }

  /**
   * @template T
   * @param {T[]} items
   * @returns {T}
   */
  pick(items) {
    return items[this.between(0, items.length)];
  }
}
