// Runs kennel-models on its own, as the watchdog does.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { bin, readJson, tempDir, testEnv, until } from './server.js';

export const EXIT_NO_RETRY = 78;

/** One pull of a model called "m". */
export class Pull {
  /** Everything that it has printed. */
  output = '';

  /** `hub` is a MockHub, and `wrapper` a command to run it under. */
  constructor(source, { data = tempDir(), hub, env, wrapper = [] } = {}) {
    this.data = data;
    this.folder = path.join(data, 'models/m');
    const [program, ...args] = [...wrapper, bin('kennel-models'), '--data', data, 'pull', source, '--name', 'm'];
    this.process = spawn(program, args, {
      env: testEnv({ ...(hub && { HF_ENDPOINT: hub.url }), ...env }),
      timeout: 600_000,
    });
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        this.output += text;
      });
    }
    this.ended = once(this.process, 'close').then(([code]) => code);
  }

  get status() {
    return readJson(path.join(this.data, 'run/models/m.json'));
  }

  get card() {
    return readJson(path.join(this.folder, 'card.json'));
  }

  get gguf() {
    return path.resolve(this.folder, this.card.path);
  }

  get files() {
    return fs.readdirSync(this.folder).sort();
  }

  untilProgress(fraction) {
    return until(
      `${fraction} of the download`,
      () => this.status?.pid === this.process.pid && this.status.progress >= fraction,
    );
  }

  async #expect(code) {
    if ((await this.ended) !== code)
      throw new Error(`kennel-models ended with ${await this.ended}, not ${code}:\n${this.output}`);
    return this;
  }

  succeeds() {
    return this.#expect(0);
  }

  /** Gives the last status, with cause and remedy joined as `message`. */
  async fails() {
    const { status } = await this.#expect(EXIT_NO_RETRY);
    if (status.phase !== 'failed' || !status.remedy)
      throw new Error(`no failure with a remedy: ${JSON.stringify(status)}`);
    return { ...status, message: `${status.cause}; ${status.remedy}` };
  }
}

export const pulled = (source, options) => new Pull(source, options).succeeds();
export const refused = (source, options) => new Pull(source, options).fails();
