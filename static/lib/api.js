// The admin API. Addresses are relative, so the UI works under any prefix.

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 where the server did not answer
   * @param {Action} [action] what Kennel can do about it
   */
  constructor(message, status, action) {
    super(message);
    this.status = status;
    this.action = action;
  }
}

/** Says "loggedout" when the server no longer knows this browser. */
export const apiEvents = new EventTarget();

/**
 * @param {string} method
 * @param {string} path under /admin/api
 * @param {object | Blob} [body] a Blob is sent as it is
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>} only a successful one
 */
async function send(method, path, body, signal) {
  const headers = { 'Content-Type': 'application/json', 'X-Kennel-Request': '1' };
  const payload = body instanceof Blob ? body : body && JSON.stringify(body);
  const reply = await fetch(`api${path}`, { method, headers, body: payload, signal }).catch((error) => {
    throw signal?.aborted ? error : new ApiError('The server does not answer. Is Kennel still running?', 0);
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && method + path !== 'POST/session') apiEvents.dispatchEvent(new Event('loggedout'));
  const { message, action } = (await reply.json().catch(() => null))?.error ?? {};
  throw new ApiError(message ?? `The server, or a proxy, answered ${reply.status}.`, reply.status, action);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object | Blob} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function api(method, path, body, signal) {
  return (await send(method, path, body, signal)).json();
}

/**
 * Reads server-sent events until the stream ends. EventSource can neither POST nor tell why it failed.
 * @param {string} path
 * @param {{ body?: object, signal: AbortSignal }} options a body makes it a POST
 * @param {(data: any, event: string) => void} receive
 */
export async function readEvents(path, { body, signal }, receive) {
  const reply = await send(body ? 'POST' : 'GET', path, body, signal);
  const reader = /** @type {ReadableStream<any>} */ (reply.body).pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch((error) => {
    throw signal.aborted ? error : new ApiError('The connection to the server broke.', 0);
  });
  for (let unread = '', chunk; !(chunk = await read()).done;) {
    const frames = (unread + chunk.value).split('\n\n');
    unread = frames.pop() ?? '';
    for (const lines of frames.map((frame) => frame.split('\n'))) {
      const field = (/** @type {string} */ name) => lines.find((line) => line.startsWith(name))?.slice(name.length);
      const data = field('data: ');
      if (data && data !== '[DONE]') receive(JSON.parse(data), field('event: ') ?? 'message');
    }
  }
}

const [RETRY_MS, SILENCE_MS] = [1000, 6000];

/**
 * Follows one of the server's feeds until `signal` aborts, and connects again when it breaks or falls silent. A
 * hidden tab lets go of it, since a browser allows only six connections to a server.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(data: any, event: string) => void} receive
 * @param {() => void} [broken]
 */
export async function follow(path, signal, receive, broken) {
  while (!signal.aborted) {
    const attempt = new AbortController();
    const drop = () => attempt.abort();
    let silence = setTimeout(drop, SILENCE_MS);
    signal.addEventListener('abort', drop, { signal: attempt.signal });
    await readEvents(path, { signal: attempt.signal }, (data, event) => {
      clearTimeout(silence);
      silence = setTimeout(drop, document.hidden ? 0 : SILENCE_MS);
      receive(data, event);
    }).catch((error) => error instanceof ApiError || attempt.signal.aborted || console.warn(error));
    clearTimeout(silence);
    drop();
    if (!signal.aborted) broken?.();
    await new Promise((resume) => {
      if (document.hidden) document.addEventListener('visibilitychange', resume, { once: true });
      else setTimeout(resume, RETRY_MS);
    });
  }
}
