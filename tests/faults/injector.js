// Drives shim.c: one injector spoils one step of what the programs do to one folder.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { bin, run, Server, tempDir, tool } from '../support/server.js';

/** The step fails; it and all after it fail; its process is killed. The numbers are the shim's. */
export const MODES = { once: 2, from: 3, die: 4 };
const [OFF, COUNT] = [0, 1];

export class Injector {
  #control = path.join(tempDir(), 'control');
  #servers = [];
  root = fs.realpathSync(tempDir());
  data = path.join(this.root, 'data');
  env = {
    LD_PRELOAD: tool('fault-shim.so'),
    FAULT_CONTROL: this.#control,
    FAULT_ROOT: this.root,
    ASAN_OPTIONS: `${process.env.ASAN_OPTIONS ?? ''}:verify_asan_link_order=0`,
  };

  /** With no mode it only counts. */
  constructor({ mode, step = 0 } = {}) {
    Object.assign(this, { mode, step });
    fs.writeFileSync(this.#control, Int32Array.of(OFF, step, 0));
    fs.writeFileSync(`${this.#control}.trace`, '');
  }

  #setMode(mode) {
    fs.writeFileSync(this.#control, Int32Array.of(mode), { flag: 'r+' });
  }

  /** The fault is armed while `act` runs. */
  async during(act) {
    this.#setMode(MODES[this.mode] ?? COUNT);
    return act().finally(() => this.#setMode(OFF));
  }

  /** Each as `{ step, program, call, file }`. */
  get steps() {
    const lines = fs.readFileSync(`${this.#control}.trace`, 'utf8').split('\n').filter(Boolean);
    return lines.map((line) => line.split('\t'))
      .map(([step, program, call, file]) => ({ step: +step, program, call, file }));
  }

  /** The step that was spoiled, if the programs came that far. */
  get spoiled() {
    return this.steps.find(({ step }) => step === this.step);
  }

  copyData(template) {
    fs.cpSync(template, this.data, { recursive: true, preserveTimestamps: true });
  }

  /** Runs a program on the data directory. It may fail if it says why, and die only by the fault. */
  async run(program, args, env) {
    const result = await run(bin(program), ['--data', this.data, ...args], { env: { ...this.env, ...env } });
    assert.doesNotMatch(result.stderr, /Sanitizer|runtime error:|BUG at /);
    if (typeof result.code === 'string') assert.deepEqual([result.code, this.mode], ['SIGKILL', 'die'], result.stderr);
    else if (result.code) assert.match(result.stdout + result.stderr, /\w/, `${program} failed without a word`);
    return result;
  }

  async succeed(program, args, env) {
    const { code, stderr } = await this.run(program, args, env);
    assert.equal(code, 0, stderr);
  }

  async serve(options = {}) {
    const env = { ...this.env, ...options.env };
    const server = await Server.start({ data: this.data, args: ['--threads', '1'], ...options, env });
    this.#servers.push(server);
    return server;
  }

  async release() {
    for (const server of this.#servers) await server.stop();
    fs.rmSync(this.root, { recursive: true });
  }
}
