// A server and its worker hosts in network namespaces of their own, joined by a bridge.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import { build, run, until } from './server.js';
import { WorkerHost } from './worker-host.js';

const UNSHARE = ['--user', '--map-root-user', '--net'];
export const BRIDGE_ADDRESS = '10.9.0.1';

export const isInNewNamespace = Object.keys(os.networkInterfaces()).length === 0;

export function namespacesAreAllowed() {
  const probe = 'ip link add type bridge && ip link add type veth';
  return spawnSync('unshare', [...UNSHARE, 'sh', '-c', probe]).status === 0;
}

/** Runs a script where it may call makeBridge(). */
export const runInNamespace = (...script) =>
  run('unshare', [...UNSHARE, process.execPath, ...script], { env: { KENNEL_BUILD: build } });

/** A host called NAME hangs on the port "port-NAME" of the bridge "hub". */
export const ip = (line, ...through) => execFileSync('env', [...through, 'ip', ...line.split(' ')]);

export function makeBridge() {
  if (!isInNewNamespace) throw new Error('run this in a new network namespace');
  // Chromium drops its requests when the network changes, as it does when an IPv6 address becomes usable.
  const ipv6 = '/proc/sys/net/ipv6/conf/default/disable_ipv6';
  if (fs.existsSync(ipv6)) fs.writeFileSync(ipv6, '1');
  ip('link set lo up');
  ip('link add name hub up type bridge');
  ip(`addr add ${BRIDGE_ADDRESS}/24 dev hub`);
}

/** Its watchdog is the first process of a namespace of its own, so that one signal ends the whole host. */
export async function joinOverBridge(url, { name, token }, number) {
  const wrapper = ['unshare', '--net', '--pid', '--fork', '--mount-proc', '--kill-child'];
  const host = WorkerHost.join(url, { name, token, wrapper });
  const namespace = `/proc/${host.process.pid}/ns/net`;
  await until('its namespace', () => fs.readlinkSync(namespace) !== fs.readlinkSync('/proc/self/ns/net'));
  ip(`link add name port-${name} type veth peer name wire netns ${host.process.pid}`);
  ip(`link set port-${name} master hub up`);
  ip(`addr add 10.9.0.${number}/24 dev wire`, 'nsenter', `--net=${namespace}`);
  ip('link set wire up', 'nsenter', `--net=${namespace}`);
  return host;
}
