import { once } from 'node:events';
import net from 'node:net';

/** A loopback port that was free a moment ago, for a program that cannot take port 0. */
export async function freePort() {
  const probe = net.createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}
