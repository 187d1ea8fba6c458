// An OpenAI-compatible endpoint whose replies a test dictates.
import { once } from 'node:events';
import http from 'node:http';

/** One event of a streamed chat. */
export const delta = (content, finish = null) => ({ choices: [{ index: 0, delta: content, finish_reason: finish }] });

/** Starts a stream if need be, and sends these events. */
export function sendEvents(reply, ...events) {
  if (!reply.headersSent) reply.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of events) reply.write(`data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
}

/** An answer that streams these events and ends. */
export const streams = (...events) => (reply) => {
  sendEvents(reply, ...events, '[DONE]');
  reply.end();
};

/** An answer with this status and body. */
export const answers = (status, body, headers) => (reply) => {
  reply.writeHead(status, { 'content-type': 'application/json', ...headers });
  reply.end(typeof body === 'string' ? body : JSON.stringify(body));
};

function answerAsUsual(reply, { url, body }) {
  if (url.endsWith('/embeddings')) {
    const data = body.input.map((text, index) => ({ index, embedding: [3 * text.length, 4, 0] })).reverse();
    answers(200, { data, usage: { prompt_tokens: data.length } })(reply);
  } else if (url.endsWith('/chat/completions')) {
    streams(delta({ content: `I am ${body.model}` }, 'stop'))(reply);
  } else {
    streams({ choices: [{ index: 0, text: 'pass', finish_reason: 'stop' }] })(reply);
  }
}

export class EndpointMock {
  /** Each POST so far: `{ url, headers, body }`. */
  requests = [];
  /** Answers for the next POSTs, each a function of the reply and the request. */
  next = [];
  /** The answer once those are used up. */
  usual = answerAsUsual;
  models = [{ id: 'acme/coder', max_model_len: 4096 }];

  static async start() {
    const mock = new EndpointMock();
    mock.server = http.createServer((request, reply) => mock.#take(request, reply));
    await mock.listen();
    return mock;
  }

  /** After close(), on the same port. */
  async listen() {
    await once(this.server.listen(this.port ?? 0, '127.0.0.1'), 'listening');
    this.port = this.server.address().port;
    this.url = `http://127.0.0.1:${this.port}/v1`;
  }

  close() {
    this.server.close();
    this.server.closeAllConnections();
  }

  get last() {
    return this.requests.at(-1);
  }

  async #take(request, reply) {
    const chunks = [];
    for await (const chunk of request) chunks.push(chunk);
    if (request.method === 'GET') return answers(200, { data: this.models })(reply);
    const seen = { url: request.url, headers: request.headers, body: JSON.parse(Buffer.concat(chunks)) };
    this.requests.push(seen);
    return (this.next.shift() ?? this.usual)(reply, seen);
  }
}
