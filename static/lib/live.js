// The server's status as it changes, shared by every page.
import { follow } from './api.js';

export const live = {
  /** @type {Status | null} */
  status: null,
  /** @type {Minute[]} */
  activity: [],
  /** False while what is shown may be out of date. */
  connected: true,
};

const changes = new EventTarget();

/** @param {AbortSignal} signal */
export function startLive(signal) {
  Object.assign(live, { status: null, activity: [], connected: true });
  const announce = (/** @type {string} */ what) => changes.dispatchEvent(new Event(what));
  follow('/live', signal, (data, event) => {
    if (event === 'status') Object.assign(live, { status: data, connected: true });
    if (event === 'activity') live.activity = data;
    announce(event);
  }, () => {
    live.connected = false;
    announce('broken');
  });
}

/**
 * @param {'status' | 'activity' | 'broken'} what
 * @param {AbortSignal} signal
 * @param {() => void} listener
 */
export function onLive(what, signal, listener) {
  changes.addEventListener(what, listener, { signal });
}

/**
 * Calls `show` with the status now, if there is one, and at each change.
 * @param {AbortSignal} signal
 * @param {(status: Status) => void} show
 */
export function withStatus(signal, show) {
  const update = () => live.status && show(live.status);
  onLive('status', signal, update);
  update();
}

/** The server's clock, which the browser's may not agree with. */
export const serverNow = () => live.status?.time_ms ?? Date.now();
