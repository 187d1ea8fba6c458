// Runs the real watchdog with none of the shipped jobs, on job files that a test writes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';

import { bin, build, readJson, run, tempDir, testEnv, until } from './server.js';

/** A job that runs a shell script, which finds the data directory in $1. */
export const script = (text, keys = {}) => ({
  command_line: ['sh', '-c', text, 'sh', '%DATA%'], policy: 'always_on', ...keys,
});

/** A job that says it is ready and stays up. */
export const sleeper = (keys) => script('echo ready >&3; exec sleep 600', keys);

/** The fields of /proc/PID/stat from the state on, or undefined. */
function processFields(pid) {
  try {
    return fs.readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/^.*\) /s, '').split(' ');
  } catch {
    return undefined;
  }
}

export const processState = (pid) => processFields(pid)?.[0];
export const isAlive = (pid) => ![undefined, 'Z', 'X'].includes(processState(pid));

export function childrenOf(pid) {
  const everyone = fs.readdirSync('/proc').map(Number).filter(Boolean);
  return everyone.filter((other) => processFields(other)?.[1] === String(pid));
}

export class Watchdog {
  output = '';

  constructor(data = tempDir()) {
    this.data = data;
    for (const file of fs.readdirSync(path.join(build, 'share/kennel/jobs.d'))) {
      this.write(`jobs.d/${file}`, { unfinished: true });
    }
  }

  /** Starts a watchdog on these jobs, which is stopped when the test `t` ends. */
  static start(t, jobs = {}, options = {}) {
    const watchdog = new Watchdog(options.data);
    for (const [name, job] of Object.entries(jobs)) watchdog.writeJob(name, job);
    t.after(() => watchdog.stop());
    return watchdog.launch(options);
  }

  launch({ env, wrapper = [], cwd } = {}) {
    const [program, ...args] = [...wrapper, bin('kennel'), 'serve', '--data', this.data];
    this.process = spawn(program, args, { env: testEnv(env), cwd, stdio: ['ignore', 'pipe', 'pipe'] });
    this.exited = once(this.process, 'exit');
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        this.output += text;
      });
    }
    return this;
  }

  /** The process that does the work, under the one that was started. */
  get supervisor() {
    return childrenOf(this.process.pid)[0];
  }

  path(name) {
    return path.join(this.data, name);
  }

  /** The text of a file in the data directory; '' if there is none. */
  read(name) {
    return fs.existsSync(this.path(name)) ? fs.readFileSync(this.path(name), 'utf8') : '';
  }

  write(name, content = '') {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), typeof content === 'string' ? content : JSON.stringify(content));
  }

  writeJob(name, job) {
    this.write(`jobs.d/${name}.cfg`, job);
  }

  removeJob(name) {
    fs.rmSync(this.path(`jobs.d/${name}.cfg`));
  }

  status(name) {
    try {
      return readJson(this.path(`run/jobs/${name}.json`));
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
    }
  }

  /** Waits for the job to be in a state, or for a status that a function likes, and returns the status. */
  until(name, wanted) {
    const likes = typeof wanted === 'string' ? (status) => status.state === wanted : wanted;
    const look = () => [this.status(name)].find((status) => status && likes(status));
    return until(`${name}: ${wanted}`, look, 40_000).catch((error) => {
      throw new Error(`${error.message}\n${JSON.stringify(this.status(name))}\n${this.output.slice(-3000)}`);
    });
  }

  /** Waits until the watchdog has acted on all that was done before this call. */
  async caughtUp() {
    this.writeJob('marker', script('true', { policy: 'single_shot' }));
    await this.until('marker', 'done');
    this.removeJob('marker');
    await until('the marker to go', () => !this.status('marker'));
  }

  cli(...args) {
    return run(bin('kennel'), [...args, '--data', this.data]);
  }

  /** Gives the exit code, and fails if a sanitizer or a BUG spoke up. */
  async stop() {
    this.process.kill('SIGTERM');
    const [code] = await this.exited;
    this.process.stdout.resume();
    if (!this.process.stderr.closed) await once(this.process.stderr, 'close');
    if (/Sanitizer|runtime error:|BUG at /.test(this.output)) throw new Error(this.output.slice(-6000));
    return code;
  }
}
