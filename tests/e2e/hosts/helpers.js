// What the hosts' tests share.
import { WorkerHost } from '../../support/worker-host.js';
import { serve } from '../fleet/helpers.js';

export const TOKEN = 'a-token-that-all-pods-share';

/** A server that runs no model itself, and lets TOKEN join. */
export function serveForHosts(t, { args = [], env, ...options } = {}) {
  return serve(t, { ...options, args: ['--no-local-models', ...args], env: { KENNEL_JOIN_TOKEN: TOKEN, ...env } });
}

/** A host that stops when the test ends. */
export function join(t, url, name, options) {
  const host = WorkerHost.join(url, { name, token: TOKEN, ...options });
  t.after(() => host.stop());
  return host;
}

export const portOf = (server) => Number(new URL(server.url).port);
