// The process behind scripted-worker.js: the worker protocol on one side, the test on the other.
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import readline from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const flag = (name) => process.argv[process.argv.indexOf(`--${name}`) + 1];
const read = (name) => fs.readFileSync(path.join(flag('data'), name), 'utf8').trim();
const incarnation = randomBytes(8).toString('hex');
const identity = { version: 1, model: flag('model'), job: flag('job'), incarnation, pid: process.pid };

const control = net.connect(Number(flag('control')), '127.0.0.1').setNoDelay();
const tell = (message) => control.write(`${JSON.stringify(message)}\n`);
const report = (word) => fs.writeSync(Number(process.env.KENNEL_REPORT_FD), `${word}\n`);

let server = '';
let status = { phase: 'loading', progress: 0 };
let lastUpload = 0;

async function post(route, message) {
  for (;; await sleep(20)) {
    try {
      const reply = await fetch(`${JSON.parse(read('run/server.json')).local_url}/infengine-v1/${route}`, {
        method: 'POST',
        headers: { authorization: `Bearer ${read('worker.token')}` },
        body: JSON.stringify({ ...identity, ...message }),
      });
      return await reply.json();
    } catch {
      continue; // the web process is restarting
    }
  }
}

async function pollForEver() {
  for (let ack = 0; ;) {
    const reply = await post('completions-wait-batch', { server, ack, capacity: Number(flag('capacity')), status });
    if (reply.error) await sleep(20);
    else if (reply.server !== server) [server, ack] = [reply.server, 0];
    if (!(reply.seq > ack)) continue;
    ack = reply.seq;
    reply.requests.forEach((lease) => tell({ lease }));
    reply.cancel.forEach((cancel) => tell({ cancel }));
  }
}

async function obey(command) {
  if (command.report) report(command.report);
  if (command.status) {
    status = command.status;
    (status.phase === 'serving' ? ['ready', 'waiting'] : ['progress']).forEach(report);
  }
  if (command.status || command.results) {
    await post('completion-upload-results', { server, seq: ++lastUpload, results: [], ...command });
  }
  if (command.exit !== undefined) {
    fs.writeSync(2, `${command.log}\n`);
    process.exit(command.exit);
  }
}

tell({ hello: { pid: process.pid, model: identity.model, settings: JSON.parse(flag('settings')), env: process.env } });
pollForEver();
for await (const line of readline.createInterface({ input: control })) await obey(JSON.parse(line));
process.exit(0);
