// What a run costs those who type, how soon it stops, and how good its estimate is.
import { percentile } from './report.js';
import { sampleCompletions } from './requests.js';
import { startKennel } from './servers.js';
import { reach, succeed } from '../tests/support/tuning.js';

const [STEPS, ESTIMATE_AT, STOP_AT, SAMPLES] = [40, 10, 20, 30];

/**
 * Starts a run of STEPS steps, and gives what waits for it to pass a step.
 * @param {import('../tests/support/server.js').Server} server
 * @param {string} name
 * @returns {Promise<(step: number) => Promise<{ eta_ms: number, loss: number }>>}
 */
async function start(server, name) {
  await succeed(server, 'finetune', 'start', `--name=${name}`, `--steps=${STEPS}`, '--eval-lines=2', '--no-activate');
  return (step) => reach(server, 'runs', name, (/** @type {{ step: number }} */ run) => run.step >= step);
}

/**
 * @template T
 * @param {() => Promise<T>} work
 * @returns {Promise<[number, T]>} the seconds that it took, and its result
 */
async function clocked(work) {
  const began = performance.now();
  const result = await work();
  return [(performance.now() - began) / 1000, result];
}

/**
 * @param {{ model: string, sources: string }} inputs
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureTuning({ model, sources }) {
  const kennel = await startKennel({ model, context: 2048 });
  const { server } = kennel;
  const typingP95 = async () => percentile(await sampleCompletions(kennel, (count) => count < SAMPLES), 0.95);
  try {
    await succeed(server, 'source', 'add', sources, '--wait');
    const idle = await typingP95();

    const unbroken = await start(server, 'unbroken');
    const { eta_ms: estimate } = await unbroken(ESTIMATE_AT);
    const [rest, whole] = await clocked(() => unbroken(STEPS));
    await reach(server, 'runs', 'unbroken', 'done');

    const broken = await start(server, 'broken');
    await broken(1);
    const beside = await typingP95();
    await broken(STOP_AT);
    const [stopping] = await clocked(() => succeed(server, 'finetune', 'stop'));
    await succeed(server, 'finetune', 'resume');
    const resumed = await broken(STEPS);

    return Object.entries({
      [`the rest of ${STEPS} steps at step ${ESTIMATE_AT}: estimated and taken, s`]: [estimate / 1000, rest],
      [`stopping at step ${STOP_AT}, s`]: [stopping],
      'final loss: unbroken, and stopped and resumed': [whole.loss, resumed.loss],
      'a short completion: idle and during a run, p95 ms': [idle, beside],
    }).map(([measure, figures]) => ({ measure, runs: { Kennel: figures } }));
  } finally {
    await kennel.stop();
  }
}
