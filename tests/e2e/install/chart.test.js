// The Helm chart, against a real API server.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { startCluster } from '../../support/kubernetes.js';
import { bin, readJson, root, run, sanitized, tempDir, testEnv, tinyModel, until } from '../../support/server.js';

const chart = path.join(root, 'deploy/helm/kennel');
const { helm, kubectl, stop, skip } = sanitized ? { skip: 'the plain run checks the chart' } : await startCluster();
after(() => stop?.());

function fileOf(value) {
  const file = path.join(tempDir(), 'file.json');
  fs.writeFileSync(file, JSON.stringify(value));
  return file;
}

async function output(running) {
  const { code, stdout, stderr } = await running;
  assert.equal(code, 0, stderr);
  return stdout;
}

const image = { repository: 'images.invalid/kennel' };
const install = (name, values) => helm('upgrade', '-i', name, chart, '-nai', '-f', fileOf({ image, ...values }));
const get = async (...words) => JSON.parse(await output(kubectl('get', '-n', 'ai', '-o', 'json', ...words)));
const containerOf = async (name) => (await get('deployment', name)).spec.template.spec.containers[0];
const variable = (container, wanted) => container.env.find(({ name }) => name === wanted);

test('the chart installs, its workers ask for GPUs, and its server is probed for /health', { skip }, async () => {
  await output(kubectl('create', 'namespace', 'ai'));
  await output(kubectl('create', 'serviceaccount', 'default', '-n', 'ai'));
  await output(kubectl('label', 'namespace', 'ai', 'pod-security.kubernetes.io/enforce=restricted'));
  assert.match(await output(install('kennel')), /kennel admin link/);

  const [server, worker] = [await containerOf('kennel'), await containerOf('kennel-gpu')];
  const version = (await run(bin('kennel'), ['--version'])).stdout.match(/[\d.]+/)[0];
  assert.equal(server.image, `${image.repository}:${version}`);
  assert.equal(worker.image, `${server.image}-cuda`);
  assert.equal(worker.resources.limits['nvidia.com/gpu'], '1');
  for (const probe of ['startupProbe', 'readinessProbe', 'livenessProbe']) {
    assert.equal(server[probe].httpGet.path, '/health');
  }
  const selector = Object.entries((await get('service', 'kennel')).spec.selector);
  const served = (await get('deployments')).items
    .filter(({ spec }) => selector.every(([key, value]) => spec.template.metadata.labels[key] === value));
  assert.deepEqual(served.map(({ metadata }) => metadata.name), ['kennel']);
});

test('its pods meet the "restricted" security standard', { skip }, async () => {
  const admit = (spec) => {
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'trial' }, spec };
    return kubectl('create', '-n', 'ai', '--dry-run=server', '-f', fileOf(pod));
  };
  for (const name of ['kennel', 'kennel-gpu']) {
    const { spec } = (await get('deployment', name)).spec.template;
    await output(admit(spec));
    assert.match((await admit({ ...spec, securityContext: {} })).stderr, /violates PodSecurity/);
  }
});

test('an upgrade keeps the tokens, and uninstalling keeps the data', { skip }, async () => {
  const { data: tokens } = await get('secret', 'kennel');
  assert.equal(new Set(Object.values(tokens)).size, 3);
  await output(install('kennel', {
    ingress: { host: 'kennel.example.com', tlsSecret: 'certificate' },
    secrets: { hubToken: 'hf_test' },
    server: { env: { KENNEL_BASE_PATH: '/a: "b" $(HF_TOKEN)' } },
    workers: { gpu: null, small: { replicas: 0, env: { KENNEL_THREADS: 4 } } },
  }));
  assert.deepEqual((await get('secret', 'kennel')).data, { ...tokens, 'hub-token': btoa('hf_test') });
  const { items } = await get('deployments');
  const counts = items.map(({ metadata, spec }) => [metadata.name, spec.replicas]);
  assert.deepEqual(counts, [['kennel', 1], ['kennel-small', 0]]);
  const [server, worker] = items.map(({ spec }) => spec.template.spec.containers[0]);
  assert.equal(variable(server, 'KENNEL_PUBLIC_URL').value, 'https://kennel.example.com');
  assert.equal(variable(server, 'KENNEL_BASE_PATH').value, '/a: "b" $$(HF_TOKEN)');
  assert.deepEqual([variable(worker, 'KENNEL_THREADS').value, worker.resources.limits], ['4', undefined]);

  await output(helm('uninstall', 'kennel', '-n', 'ai'));
  const left = await get('deployments,services,secrets,ingresses,persistentvolumeclaims');
  assert.deepEqual(left.items.map(({ kind, metadata }) => [kind, metadata.deletionTimestamp]),
    [['PersistentVolumeClaim', undefined]]);
});

test('a Secret of your own is used, and a wrong value is refused by its name', { skip }, async () => {
  await output(install('own', { secrets: { existing: 'ours' } }));
  const worker = await containerOf('own-kennel-gpu');
  assert.equal(variable(worker, 'KENNEL_JOIN_TOKEN').valueFrom.secretKeyRef.name, 'ours');
  assert.match((await kubectl('get', 'secret', 'own-kennel', '-n', 'ai')).stderr, /not found/);
  assert.match((await install('bad', { image: {} })).stderr, /set image\.repository/);
  assert.match((await install('bad', { workers: { gpu: { replica: 2 } } })).stderr, /replica/);
});

/** Runs a Deployment's container as a local process, with what the image and the kubelet would give it. */
async function runPod(context, name, localize = (word) => word) {
  const container = await containerOf(name);
  const env = { KENNEL_DATA: tempDir(), KENNEL_PORT: '0' };
  for (const { name: key, value, valueFrom: { secretKeyRef: secret } = {} } of container.env) {
    env[key] = value ?? atob((await get('secret', secret.name)).data[secret.key] ?? '');
  }
  const child = spawn(bin('kennel'), container.args.map(localize), { env: testEnv(env), stdio: 'ignore' });
  const exited = once(child, 'exit');
  context.after(() => child.kill() && exited);
  const kennel = (...args) => run(bin('kennel'), args, { env });
  const passes = async (probe) => (await kennel(...container[probe].exec.command.slice(1))).code === 0;
  return { env, kennel, passes };
}

test('the containers\' arguments, variables and probes make a server and a worker that serve', { skip }, async (t) => {
  await output(install('run', { models: [tinyModel()] }));
  const server = await runPod(t, 'run-kennel');
  const { url } = await until('the server', () => readJson(path.join(server.env.KENNEL_DATA, 'run/server.json')));
  assert.deepEqual([(await fetch(`${url}/health`)).status, (await fetch(`${url}/ready`)).status], [200, 503]);

  const { spec: { ports: [{ port }] } } = await get('service', 'run-kennel');
  const worker = await runPod(t, 'run-kennel-gpu', (word) => word === `http://run-kennel:${port}` ? url : word);
  await until('the worker', async () => await worker.passes('readinessProbe') && (await fetch(`${url}/ready`)).ok);
  assert.ok(await worker.passes('livenessProbe'));
  const headers = { authorization: `Bearer ${(await output(server.kennel('key', 'add', 'laptop'))).trim()}` };
  const body = JSON.stringify({ prompt: 'a', max_tokens: 2 });
  const reply = await fetch(`${url}/v1/completions`, { method: 'POST', headers, body });
  assert.equal((await reply.json()).usage.completion_tokens, 2);
});

test('one model can span several nodes on vLLM, whose first pod is the server\'s endpoint', { skip }, async () => {
  await output(install('big', { vllm: { model: 'org/huge', nodes: 3, gpusPerNode: 4, args: ['--dtype=half'] } }));
  const { spec: { replicas, template } } = await get('statefulset', 'big-kennel-vllm');
  const [{ command, args, resources, image: vllmImage }] = template.spec.containers;
  assert.deepEqual([replicas, resources.limits['nvidia.com/gpu']], [3, '4']);
  assert.match(variable(await containerOf('big-kennel'), 'KENNEL_MODEL').value, /,http:..big-kennel-vllm-0\./);
  await get('networkpolicy', 'big-kennel-vllm');

  const folder = tempDir();
  fs.writeFileSync(path.join(folder, 'vllm'), '#!/bin/sh\necho "$@"\n', { mode: 0o755 });
  const started = (rank) => output(run(command[0], [...command.slice(1), ...args], {
    env: { HOSTNAME: `big-kennel-vllm-${rank}`, PATH: `${folder}:${process.env.PATH}` },
  }));
  assert.match(await started(0), /^serve org.huge --nnodes=3 .*-size=4 .*-size=3 .*--dtype=half --node-rank 0$/m);
  assert.match(await started(2), / --headless --node-rank 2$/m);

  const [version] = vllmImage.match(/[\d.]+$/);
  assert.ok((await run(bin('kennel'), ['--help'])).stdout.includes(`vLLM ${version}`));
  assert.ok(fs.readFileSync(path.join(root, 'Dockerfile'), 'utf8').includes(vllmImage));
});
