// A stand-in for kennel-infer that speaks docs/worker-protocol.md. The watchdog runs
// scripted-worker-process.js, which asks the test's own process what to do with each task:
//
//   const worker = await scriptedWorker(({ say }) => say('one', ' two'));
//   const server = await Server.ready({ models: [tinyModel()], jobs: worker.jobs });
import { once } from 'node:events';
import net from 'node:net';
import path from 'node:path';
import readline from 'node:readline';
import { fileURLToPath } from 'node:url';

const program = path.join(path.dirname(fileURLToPath(import.meta.url)), 'scripted-worker-process.js');

/** One leased request, as a script sees it. Its methods may be destructured. */
function leasedRequest({ id, attempt, task }, child) {
  const send = (...results) => child.command({ results: results.map((result) => ({ id, attempt, result })) });
  const request = { id, attempt, task, child, cancelled: false, send };
  const usage = { prompt_tokens: 5 };
  return Object.assign(request, {
    accept: () => send({ type: 'accepted', usage }),
    text: (text, index = 0) => send({ type: 'text', index, text }),
    finish: (reason = 'end', extraUsage = {}) => send(
      ...Array.from({ length: task.n_choices }, (_, index) => ({ type: 'finish', index, reason })),
      { type: 'done', usage: { ...usage, completion_tokens: 1, ...extraUsage } },
    ),
    fail: (code, message) => send({ type: 'error', code, message }),
    /** A whole answer, the same for every choice. */
    say(...pieces) {
      request.accept();
      for (let index = 0; index < task.n_choices; index++) pieces.forEach((piece) => request.text(piece, index));
      request.finish('end', { completion_tokens: pieces.length });
    },
  });
}

/** One started process: `{ pid, model, settings, env }`, and what it can be told to do. */
function childOf(socket, hello) {
  const command = (message) => socket.write(`${JSON.stringify(message)}\n`);
  return {
    ...hello,
    command,
    /** Sends a model status. "serving" also tells the watchdog that the job is ready and waiting. */
    status: (status) => command({ status }),
    /** Writes "ready", "progress" or "waiting" to the watchdog's pipe. */
    report: (report) => command({ report }),
    /** Ends the process once its uploads are answered, with a last line on stderr. */
    exit: (code, log = '') => command({ exit: code, log }),
  };
}

/**
 * `script(request)` answers each task, and may be replaced at any time. `load(child)` runs at each start of
 * a process, and by default makes it serve at once.
 */
export async function scriptedWorker(script = ({ say }) => say('scripted'), options = {}) {
  const { capacity = 8, job = {}, load = (child) => child.status({ phase: 'serving', progress: 1 }) } = options;
  const worker = { script, load, requests: [], children: [] };
  const listener = net.createServer((socket) => {
    let child;
    socket.unref();
    readline.createInterface({ input: socket }).on('error', () => {}).on('line', (line) => {
      const { hello, lease, cancel } = JSON.parse(line);
      if (hello) {
        worker.children.push(child = childOf(socket, hello));
        worker.load(child);
      } else if (lease) {
        worker.requests.push(leasedRequest(lease, child));
        worker.script(worker.requests.at(-1));
      } else {
        worker.requests.findLast((request) => request.id === cancel).cancelled = true;
      }
    });
  });
  await once(listener.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = listener.address();
  const commandLine = [process.execPath, program, '--control', `${port}`, '--capacity', `${capacity}`];
  worker.jobs = { infer: { unfinished: true, policy: 'always_on', command_line: commandLine, ...job } };
  return worker;
}
