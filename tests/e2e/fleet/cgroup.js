// A real memory limit: a new cgroup below the test's own, which holds only the server under test.
import fs from 'node:fs';
import path from 'node:path';
import { sanitized, until } from '../../support/server.js';

function create() {
  const memberships = fs.readFileSync('/proc/self/cgroup', 'utf8');
  const v1 = memberships.match(/^\d+:memory:(.*)$/m)?.[1];
  const own = path.join('/sys/fs/cgroup', v1 === undefined ? memberships.match(/^0::(.*)$/m)[1] : `memory/${v1}`);
  const folder = fs.mkdtempSync(path.join(own, 'kennel-test-'));
  const [limit, swap] = v1 === undefined ? ['max', 'swap.max'] : ['limit_in_bytes', 'swappiness'];
  return { folder, limit: path.join(folder, `memory.${limit}`), swap: path.join(folder, `memory.${swap}`) };
}

function whyNot() {
  if (sanitized) return 'the sanitizers\' memory is in no plan';
  try {
    const { folder, limit } = create();
    const works = fs.existsSync(limit);
    fs.rmdirSync(folder);
    return !works && 'a new cgroup has no memory controller here';
  } catch (error) {
    return `cannot create a cgroup here (${error.code})`;
  }
}

/** The reason to skip a test that needs one, or false. */
export const noCgroup = whyNot();

/** Runs `body` with a wrapper for Server.start(). It must have stopped its server when it returns. */
export async function withMemoryLimit(bytes, body) {
  const { folder, limit, swap } = create();
  try {
    fs.writeFileSync(limit, `${Math.round(bytes)}`);
    if (fs.existsSync(swap)) fs.writeFileSync(swap, '0');
    await body(['sh', '-c', 'echo $$ >"$0/cgroup.procs" && exec "$@"', folder]);
  } finally {
    await until('an empty cgroup', () => fs.readFileSync(path.join(folder, 'cgroup.procs'), 'utf8') === '');
    fs.rmdirSync(folder);
  }
}
