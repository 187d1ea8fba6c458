// What /proc says of one server's processes.
import fs from 'node:fs';

/**
 * @typedef {object} Process
 * @property {number} pid
 * @property {number} parent
 * @property {string} id which no later process of that pid has
 * @property {string[]} argv
 */

/**
 * Undefined if the process ends meanwhile.
 * @template T
 * @param {() => T} look
 */
function whileAlive(look) {
  try {
    return look();
  } catch (error) {
    if (!['ENOENT', 'ESRCH', 'EACCES'].includes(error.code)) throw error;
    return undefined;
  }
}

/**
 * @param {number} pid
 * @returns {Process | undefined}
 */
const describe = (pid) => whileAlive(() => {
  const stat = fs.readFileSync(`/proc/${pid}/stat`, 'latin1');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const argv = fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
  return fields[0] === 'Z' ? undefined : { pid, parent: Number(fields[1]), id: `${pid}@${fields[19]}`, argv };
});

export const allProcesses = () =>
  fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name)).flatMap((name) => describe(Number(name)) ?? []);

/**
 * A process and its descendants, parents first.
 * @param {number} pid
 */
export function familyOf(pid) {
  const all = allProcesses();
  const family = all.filter((each) => each.pid === pid);
  for (const member of family) family.push(...all.filter((each) => each.parent === member.pid));
  return family;
}

/**
 * Like "web", or "infer coder".
 * @param {Process} member
 */
export function roleOf({ argv }) {
  const program = argv[0].split('/').at(-1) ?? '';
  if (!program.startsWith('kennel-')) return 'other';
  return program.slice('kennel-'.length) + (argv.includes('--model') ? ` ${argv[argv.indexOf('--model') + 1]}` : '');
}

/**
 * Signals that very process, and never a later one with its pid.
 * @param {Process} member
 * @param {NodeJS.Signals} name
 */
export const signal = (member, name) =>
  describe(member.pid)?.id === member.id && Boolean(whileAlive(() => process.kill(member.pid, name)));

/**
 * Its own memory, without mapped files, and its open descriptors.
 * @param {Process} member
 */
export const footprintOf = ({ pid }) => whileAlive(() => ({
  kib: Number(fs.readFileSync(`/proc/${pid}/status`, 'latin1').match(/^RssAnon:\s*(\d+)/m)?.[1]),
  descriptors: fs.readdirSync(`/proc/${pid}/fd`).length,
}));
