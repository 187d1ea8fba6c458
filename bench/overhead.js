// What Kennel costs beside the model: time added to a request, and memory and CPU while idle.
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { cpuSeconds, sum } from './cpu_time.js';
import { median, percentile } from './report.js';
import { freshWords } from './requests.js';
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

/** @param {number} pid */
function residentMb(pid) {
  return Number(fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmRSS:\s*(\d+)/)?.[1]) * 1024e-6;
}

/**
 * Requests on one bare socket, since Node's HTTP client would add more time than the server does.
 * @param {string} url
 * @returns {Promise<{ outside: number[], inside: number[] }>} each wait less the worker's prefill and decode, by the
 *   client's clock and by the web process's
 */
async function timeRequests(url) {
  const socket = net.connect(Number(new URL(url).port), '127.0.0.1').setNoDelay().setEncoding('utf8');
  const [outside, inside] = [[], []];
  for (let i = 0; i < REQUESTS; i++) {
    const body = JSON.stringify({ prompt: freshWords(2), max_tokens: 1, temperature: 0 });
    const request = `POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
    const began = performance.now();
    socket.write(request);
    let reply = '';
    while (!reply.endsWith('}')) reply += (await once(socket, 'data'))[0];
    const ms = performance.now() - began;
    const { timings } = JSON.parse(reply.split('\r\n\r\n')[1]);
    outside.push(ms - timings.prefill_ms - timings.decode_ms);
    inside.push(timings.total_ms - timings.prefill_ms - timings.decode_ms);
  }
  socket.destroy();
  return { outside, inside };
}

/**
 * @param {string} model a GGUF
 * @returns {Promise<import('./report.js').Row[]>}
 */
export async function measureOverhead(model) {
  const { server, url, stop } = await startKennel({ model, context: 8192 });
  const { outside, inside } = await timeRequests(url);
  const pids = residents(server.process.pid);
  const cpuBefore = sum(pids.map(cpuSeconds));
  await sleep(1000 * IDLE_SECONDS);
  const figures = {
    'time added by HTTP, queue and long poll: median ms': median(outside),
    'the same, p95 ms': percentile(outside, 0.95),
    'of which inside the server: median ms': median(inside),
    'watchdog and web process, idle: RSS, MB': sum(pids.map(residentMb)),
    'the same, % of a core': 100 * (sum(pids.map(cpuSeconds)) - cpuBefore) / IDLE_SECONDS,
  };
  await stop();
  return Object.entries(figures).map(([measure, value]) => ({ measure, runs: { Kennel: [value] } }));
}
