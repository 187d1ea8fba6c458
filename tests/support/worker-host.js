// Runs `kennel worker` for a test, and a relay between it and its server that can fall silent.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import net from 'node:net';
import { Server, bin, tempDir, testEnv } from './server.js';

/** It has a server's `data`, `output`, `cli()`, `writeJob()` and `stop()`. */
export class WorkerHost extends Server {
  static join(url, { name, token, data = tempDir(), args = [], env, jobs = {}, wrapper = [] }) {
    const host = Object.assign(new WorkerHost(), { data, name });
    for (const [job, file] of Object.entries(jobs)) host.writeJob(job, file);
    const flags = [...url ? ['--join', url] : [], ...name ? ['--name', name] : [], '--threads', '1', ...args];
    const [program, ...rest] = [...wrapper, bin('kennel'), 'worker', '--data', data, ...flags];
    const settings = { env: testEnv({ KENNEL_JOIN_TOKEN: token, ...env }), stdio: ['ignore', 'pipe', 'pipe'] };
    host.process = spawn(program, rest, settings);
    host.exited = once(host.process, 'close');
    for (const stream of [host.process.stdout, host.process.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => (host.output += text));
    }
    const kill = () => host.process.kill('SIGKILL');
    process.prependListener('exit', kill);
    host.exited.then(() => process.off('exit', kill));
    return host;
  }
}

export async function issueToken(server, name = 'pool') {
  const reply = await server.admin('POST', '/join-tokens', { name });
  if (reply.status !== 201) throw new Error(reply.text);
  return reply.body.token;
}

/** Waits until `probe` likes the host as the server lists it, and returns it. */
export function untilHost(server, name, probe, timeoutMs) {
  return server.untilStatus(`${name} to satisfy ${probe}`, ({ hosts }) => {
    const host = hosts.find((each) => each.name === name);
    return host && probe(host) && host;
  }, timeoutMs);
}

export const serves = (host) => host.state === 'up' && host.models.some(({ phase }) => phase === 'serving');

/**
 * A TCP relay to `port`. After `silence()` it holds every byte and every close, as a broken network does, and
 * `heal()` delivers them late. `alter` may change what the server sends.
 */
export async function relayTo(port, alter = (bytes) => bytes) {
  let held = null;
  const pass = (action) => (held ? held.push(action) : action());
  const listener = net.createServer((near) => {
    const far = net.connect(port, '127.0.0.1');
    for (const [from, to, change] of [[near, far, (bytes) => bytes], [far, near, alter]]) {
      from.unref().setNoDelay().on('error', () => {});
      from.on('data', (bytes) => pass(() => to.write(change(bytes)))).on('close', () => pass(() => to.end()));
    }
  });
  await once(listener.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    url: `http://127.0.0.1:${listener.address().port}`,
    silence: () => (held ??= []),
    heal() {
      const late = held ?? [];
      held = null;
      late.forEach((action) => action());
    },
  };
}
