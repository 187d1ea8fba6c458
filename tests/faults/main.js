// `make faults`: the whole sweep, as a table.
import { parseArgs } from 'node:util';
import { MODES } from './injector.js';
import { OPERATIONS, Sweep } from './sweep.js';

const { values } = parseArgs({ options: { only: { type: 'string' }, fault: { type: 'string' } } });

/** Threads and timers vary the number of steps, so it goes on until one is not reached. */
async function sweepMode(sweep, mode, tally) {
  for (let step = 1, reached = true; reached || step <= sweep.steps.length; step++) {
    reached = await sweep.survives({ mode, step }).catch((error) => {
      console.error(error.message);
      tally.failed++;
      return step < sweep.steps.length;
    });
    tally.injected += reached;
  }
}

async function sweepAll(sweep) {
  const tally = { injected: 0, failed: 0 };
  for (const mode of Object.keys(MODES)) await sweepMode(sweep, mode, tally);
  console.log(`| ${sweep.name} | ${sweep.steps.length} | ${tally.injected} | ${tally.failed} |`);
  if (tally.failed) process.exitCode = 1;
}

async function replay(sweep, [mode, step]) {
  if (!MODES[mode] || !(step > 0)) throw new Error('FAULT is once:N, from:N or die:N');
  for (const each of sweep.steps) console.log(Object.values(each).join('\t'));
  console.log(await sweep.survives({ mode, step: Number(step) }) ? 'Survived.' : 'That step was not reached.');
}

const names = Object.keys(OPERATIONS).filter((name) => name.includes(values.only ?? ''));
if (names.length === 0) throw new Error(`the operations are ${Object.keys(OPERATIONS).join(', ')}`);
if (!values.fault) console.log('| Operation | Steps | Faults injected | Not survived |\n|---|---|---|---|');
for (const name of names) {
  const sweep = await Sweep.of(name);
  await (values.fault ? replay(sweep, values.fault.split(':')) : sweepAll(sweep));
}
