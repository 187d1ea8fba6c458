// What Kennel costs beside the model: time added to a request, and memory and CPU while idle.
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, percentile } from './report.js';
import { freshWords, timed } from './requests.js';
import { startKennel } from './servers.js';

const [REQUESTS, IDLE_SECONDS] = [300, 30];

/**
 * The watchdog's processes and the web process.
 * @param {number} pid
 * @returns {number[]}
 */
function residents(pid) {
  const name = fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0')[0];
  if (!/kennel-(watchdog|web)$/.test(name)) return [];
  const children = fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
  return [pid, ...children.flatMap((child) => residents(Number(child)))];
}

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number} pid */
function residentMb(pid) {
  return Number(fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmRSS:\s*(\d+)/)?.[1]) * 1024e-6;
}

/** @param {number} pid */
function cpuSeconds(pid) {
  const schedstat = (/** @type {string} */ thread) => fs.readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8');
  return sum(fs.readdirSync(`/proc/${pid}/task`).map((thread) => parseInt(schedstat(thread)))) / 1e9;
}

/**
 * The time added is the client's whole wait less the worker's prefill and decode, so it holds the client's own
 * HTTP code too.
 * @param {string} model a GGUF
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureOverhead(model) {
  const { server, url, stop } = await startKennel({ model, context: 8192 });
  const added = [];
  for (let i = 0; i < REQUESTS; i++) {
    const body = { prompt: freshWords(2), max_tokens: 1, temperature: 0 };
    const { reply, ms } = await timed(`${url}/v1/completions`, body);
    added.push(ms - reply.timings.prefill_ms - reply.timings.decode_ms);
  }
  const pids = residents(server.process.pid);
  const cpuBefore = sum(pids.map(cpuSeconds));
  await sleep(1000 * IDLE_SECONDS);
  const figures = {
    'time added by HTTP, queue and long poll: median ms': median(added),
    'the same, p95 ms': percentile(added, 0.95),
    'watchdog and web process, idle: RSS, MB': sum(pids.map(residentMb)),
    'the same, % of a core': 100 * (sum(pids.map(cpuSeconds)) - cpuBefore) / IDLE_SECONDS,
  };
  await stop();
  return Object.entries(figures).map(([measure, value]) => ({ measure, runs: { Kennel: [value] } }));
}
