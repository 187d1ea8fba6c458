// The CPU time of processes, which a busy machine hardly changes.
import fs from 'node:fs';

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number} pid */
export function cpuSeconds(pid) {
  const schedstat = (/** @type {string} */ thread) => fs.readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8');
  return sum(fs.readdirSync(`/proc/${pid}/task`).map((thread) => parseInt(schedstat(thread)))) / 1e9;
}
