// A real kube-apiserver and its etcd, on loopback. There is no node, so nothing is scheduled.
import { spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { condaPrograms } from './conda.js';
import { freePort } from './ports.js';
import { run, tempDir, until } from './server.js';

const PACKAGES = ['kubernetes-server=1.34.3', 'kubernetes-client=1.34.3', 'kubernetes-helm=4.2.0', 'etcd=3.4.16'];

/** Writes the cluster's credentials into `folder`, and gives the API server's flags for them. */
function credentials(folder, port) {
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  fs.writeFileSync(path.join(folder, 'accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  fs.writeFileSync(path.join(folder, 'tokens.csv'), `${token},admin,admin,system:masters\n`);
  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority': 'apiserver.crt' };
  fs.writeFileSync(path.join(folder, 'kubeconfig'), JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'admin', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'admin' } }],
    'current-context': 'test',
  }), { mode: 0o600 });
  return ['--cert-dir=.', '--token-auth-file=tokens.csv', '--service-account-issuer=https://kubernetes.invalid',
    '--service-account-key-file=accounts.key', '--service-account-signing-key-file=accounts.key'];
}

/** `{ helm, kubectl, stop }`, of which the first two are as run(); or `{ skip }`. */
export async function startCluster() {
  const names = ['etcd', 'kube-apiserver', 'helm', 'kubectl'];
  const { programs: [etcd, apiServer, helm, kubectl] = [], skip } = await condaPrograms('kubernetes', PACKAGES, names);
  if (skip) return { skip };
  const folder = tempDir();
  const [port, store, peers] = [await freePort(), await freePort(), await freePort()];
  const children = [
    [etcd, '--data-dir=etcd', `--listen-client-urls=http://127.0.0.1:${store}`,
      `--advertise-client-urls=http://127.0.0.1:${store}`, `--listen-peer-urls=http://127.0.0.1:${peers}`],
    [apiServer, ...credentials(folder, port), `--etcd-servers=http://127.0.0.1:${store}`, `--secure-port=${port}`,
      '--bind-address=127.0.0.1', '--advertise-address=127.0.0.1', '--endpoint-reconciler-type=none',
      '--authorization-mode=RBAC', '--service-cluster-ip-range=10.96.0.0/24'],
  ].map(([program, ...args]) => spawn(program, args, { cwd: folder, stdio: 'ignore' }));
  const stop = () => children.forEach((child) => child.kill('SIGKILL'));
  process.on('exit', stop);

  const env = { HOME: folder, KUBECONFIG: path.join(folder, 'kubeconfig') };
  const client = (program) => (...args) => run(program, args, { env });
  const cluster = { helm: client(helm), kubectl: client(kubectl), stop };
  await until('the API server', async () => (await cluster.kubectl('get', '--raw', '/readyz')).code === 0, 180_000);
  return cluster;
}
