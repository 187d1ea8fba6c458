// The soak's requests with no pause and no fault, for leaks that are too slow to show between kills:
// `node bench/soak/steady.js REQUESTS`.
import { KINDS, Load } from './load.js';
import { footprintOf, roleOf } from './processes.js';
import { Stage } from './stage.js';

const [N_CLIENTS, N_SAMPLES] = [6, 10];
const total = Number(process.argv[2] ?? 100_000);
const names = Object.keys(KINDS);
const stage = new Stage(1);
const load = new Load(stage);
await stage.open();
await load.learnAnswers();
const watched = stage.processes().filter((each) => /^(web|infer)/.test(roleOf(each)));

let sent = 0;
async function beClient() {
  while (sent < total) {
    const n = ++sent;
    await load.send(names[n % names.length], n % 2);
    if (n % Math.ceil(total / N_SAMPLES) !== 0) continue;
    const cells = watched.map(footprintOf).map(({ kib, descriptors }) => `${kib} KiB, ${descriptors}`);
    console.log(`| ${[n, ...cells].join(' | ')} |`);
  }
}

console.log(`| Requests | ${watched.map(roleOf).join(' | ')} |\n|${' --- |'.repeat(watched.length + 1)}`);
await Promise.all(Array.from({ length: N_CLIENTS }, beClient));
await stage.close();
console.log(`Promises broken: ${stage.violations.length}.`);
process.exitCode = stage.violations.length > 0 ? 1 : 0;
