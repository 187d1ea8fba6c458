// The real server with a model of each kind, whose workers answer as a test tells them to.
import assert from 'node:assert/strict';
import { scriptedWorker } from '../../support/scripted-worker.js';
import { Server, tinyModel } from '../../support/server.js';

export const CODER = 'coder'; // completes with FIM markers, and chats; the default for chat
export const CHAT = 'talker'; // has no markers
export const BASE = 'base:1b'; // only completes, and is the default for that
export const EMBEDDER = 'vectors';
export const USAGE = { prompt_tokens: 10, cached_tokens: 4, prefill_ms: 30, decode_ms: 50 };

/**
 * A script that gives every choice these pieces. A piece is text, a function from the choice's index to text,
 * or the fields of a result. Inputs to embed get one vector and its opposite in turn.
 */
export const says = (...pieces) => (task, send) => {
  const results = [];
  if (task.kind === 'embed') {
    const vector = (index) => [0.36, 0.48, 0.8].map((value) => index % 2 ? -value : value);
    results.push(...task.inputs.map((_, index) => ({ type: 'vector', index, vector: vector(index) })));
  }
  for (let index = 0; task.kind !== 'embed' && index < task.n_choices; index++) {
    for (const piece of pieces) {
      const value = typeof piece === 'function' ? piece(index) : piece;
      results.push({ type: 'text', index, ...typeof value === 'string' ? { text: value } : value });
    }
    results.push({ type: 'finish', index, reason: 'end' });
  }
  const usage = { ...USAGE, completion_tokens: pieces.length };
  send({ type: 'accepted', usage: USAGE }, ...results, { type: 'done', usage });
};

/** A script that fails, at once or after some text. */
export const fails = (code, message, text) => (task, send) => {
  if (text) send({ type: 'accepted', usage: USAGE }, { type: 'text', text });
  send({ type: 'error', code, message });
};

/** A fill's text before the cursor, wherever its anchor is. */
export const beforeCursor = (task) => task.fill.prefix + (task.fill.typed ?? '');

/** Parses each line, so a blank one fails, as it does in Zed. */
export const jsonLines = (text) => text.replace(/\n$/, '').split('\n').map((line) => JSON.parse(line));

export class Stage {
  /** `(task, send)`, which answers the next tasks. */
  script = says('text');
  /** What ask() presents. */
  key;

  /** With `alone`, CODER is the only model. */
  static async start({ alone = false } = {}) {
    const stage = new Stage();
    stage.worker = await scriptedWorker(({ task, send }) => stage.script(task, send));
    const coder = tinyModel(CODER, '--fim');
    stage.server = await Server.ready({ models: [coder], jobs: stage.worker.jobs });
    if (alone) return stage;
    const others = [
      { source: tinyModel(CHAT) },
      { source: tinyModel('base', '--fim'), name: BASE, roles: ['completion'] },
      { source: tinyModel(EMBEDDER, '--arch', 'bert') },
    ];
    for (const model of others) {
      const { status, text } = await stage.server.admin('POST', '/models', model);
      assert.ok(status < 300, text);
    }
    await stage.server.untilReady();
    return stage;
  }

  /** The last one that reached a worker. */
  get task() {
    return this.worker.requests.at(-1)?.task;
  }

  get cancelled() {
    return this.worker.requests.filter((request) => request.cancelled).length;
  }

  /** Posts a request that must reach a worker, and gives the reply with its `task`. */
  async ask(route, body, script = says('text'), options = {}) {
    const count = this.worker.requests.length;
    const scripts = [];
    this.script = (...args) => scripts.push(script(...args));
    const reply = await this.server.post(route, body, { key: this.key, ...options });
    await Promise.all(scripts); // one may outlast the reply, and must not outlast the server
    assert.ok(this.worker.requests.length > count, `no worker was asked: ${reply.status} ${reply.text}`);
    return { ...reply, task: this.task };
  }

  /** The row of the usage figures for a language. */
  async usageOf(language) {
    return (await this.server.admin('GET', '/usage')).body.usage.find((row) => row.language === language);
  }

  /** Each of `faults`, laid over a valid body, gets 400 with a message that names its first key. */
  async assertRefused(route, valid, faults) {
    for (const fault of faults) {
      const { status, body } = await this.server.post(route, { ...valid, ...fault }, { key: this.key });
      const message = body.error?.message ?? body.error;
      const context = `${route} ${JSON.stringify(fault).slice(0, 80)}: ${status} ${message}`;
      assert.ok(status === 400 && message.includes(Object.keys(fault)[0]), context);
    }
  }

  stop() {
    return this.server.stop();
  }
}
