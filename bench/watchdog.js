// How soon the watchdog acts: from a job file saved, and from a first crash, to the job's own first instruction.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import net from 'node:net';
import { once } from 'node:events';

import { until } from '../tests/support/server.js';
import { script, Watchdog } from '../tests/support/watchdog.js';

const SAMPLES = 9;

/**
 * Milliseconds from just before `act` until a job has written its pid to the FIFO, and that pid.
 * @param {net.Socket} fifo
 * @param {() => void} act
 * @returns {Promise<{ ms: number, pid: number }>}
 */
async function timeStart(fifo, act) {
  const heard = once(fifo, 'data');
  const began = performance.now();
  act();
  const [pid] = await heard;
  return { ms: performance.now() - began, pid: Number(pid) };
}

/**
 * Every other job file is a running process.
 * @param {number} jobFiles
 * @returns {Promise<import('./report.js').Row[]>}
 */
async function measure(jobFiles) {
  const watchdog = new Watchdog();
  const others = Array.from({ length: jobFiles - 1 }, (_, index) => `other-${index}`);
  for (const name of others) watchdog.writeJob(name, { command_line: ['sleep', '3600'], policy: 'always_on' });
  execFileSync('mkfifo', [watchdog.path('started')]);
  const fifo = new net.Socket({ fd: fs.openSync(watchdog.path('started'), 'r+'), writable: false });
  await watchdog.launch().caughtUp();
  for (const name of others) await watchdog.until(name, 'running');

  const probe = script('echo $$ >"$1/started"; exec sleep 3600');
  const [saves, crashes] = [[], []];
  for (let i = 0; i < SAMPLES; i++) {
    const first = await timeStart(fifo, () => watchdog.writeJob('probe', probe));
    await watchdog.until('probe', (status) => status.pid === first.pid);
    const second = await timeStart(fifo, () => process.kill(first.pid, 'SIGKILL'));
    saves.push(first.ms);
    crashes.push(second.ms);
    await watchdog.until('probe', (status) => status.pid === second.pid);
    watchdog.removeJob('probe');
    await until('the probe to go', () => !watchdog.status('probe'));
  }
  fifo.destroy();
  await watchdog.stop();
  return [
    { measure: `job file saved to job started, among ${jobFiles}: ms`, runs: { Kennel: saves } },
    { measure: `first crash to respawn, among ${jobFiles}: ms`, runs: { Kennel: crashes } },
  ];
}

export const measureWatchdog = async () => [...await measure(1), ...await measure(500)];
