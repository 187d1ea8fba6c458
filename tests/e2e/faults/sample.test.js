// A seeded sample of `make faults`. The seed is the month's number, or FAULT_SEED.
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { MODES } from '../../faults/injector.js';
import { OPERATIONS, Sweep } from '../../faults/sweep.js';

const now = new Date();
const seed = process.env.FAULT_SEED ?? now.getUTCFullYear() * 100 + now.getUTCMonth() + 1;
const STEPS_A_MODE = 2;
const roll = (sides, ...labels) => createHash('sha256').update(`${seed} ${labels}`).digest().readUInt32BE() % sides;

for (const name of Object.keys(OPERATIONS)) {
  test(`${name} leaves the old state or the new one, and then succeeds (FAULT_SEED=${seed})`, async () => {
    const sweep = await Sweep.of(name);
    for (const mode of Object.keys(MODES)) {
      for (let draw = 0; draw < STEPS_A_MODE; draw++)
        await sweep.survives({ mode, step: 1 + roll(sweep.steps.length, name, mode, draw) });
    }
  });
}
