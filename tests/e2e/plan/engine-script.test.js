// scripts/engine and scripts/conda, with a conda client that serves the files of this build's own engine.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { test } from 'node:test';
import { build, root, run, tempDir } from '../../support/server.js';

const TOOLS = 'as cat cc chmod cp curl cut dirname flock grep ld ldd ln mkdir mktemp mv readelf readlink realpath '
  + 'rm sed sha256sum sort stat sync tail touch uname';

const client = `#!/bin/sh
echo "$*" >>"$HOME/calls"
while [ "$1" != --prefix ]; do shift; done
case "$*" in *=cuda*) [ -e "$HOME/has-cuda" ] || { echo "nothing provides it"; exit 1; } ;; esac
mkdir -p "$2/include" "$2/lib" "$2/bin" "$2/targets/any/include"
touch "$2/targets/any/include/nvml.h" "$2/lib/libcurl.so.4"
[ ! -e "$HOME/kill" ] || { rm "$HOME/kill"; kill -9 $PPID; exit; }
cp '${build}'/engine/include/*.h "$2/include"
ln -s '${build}'/engine/lib/* "$2/lib"
echo "a program" >"$2/bin/llama-server"
`;

/** A host with an empty cache, and on its PATH only basic tools and `programs`. */
function newHost(programs = { micromamba: client }, scripts = path.join(root, 'scripts')) {
  const home = path.join(tempDir(), 'my home');
  const bin = path.join(home, 'bin');
  fs.mkdirSync(bin, { recursive: true });
  for (const name of TOOLS.split(' ')) fs.symlinkSync(`/usr/bin/${name}`, path.join(bin, name));
  for (const [name, text] of Object.entries(programs)) fs.writeFileSync(path.join(bin, name), text, { mode: 0o755 });
  const env = { HOME: home, PATH: bin, XDG_CACHE_HOME: '', LLAMA_PREFIX: '', KENNEL_ENGINE: '', NVML_HEADER: '' };
  const read = (name) => fs.readFileSync(path.join(home, name), 'utf8');
  return {
    home,
    read,
    fetches: () => read('calls').match(/llama\.cpp=\S+/g),
    engine: (clone, more) => run(path.join(scripts, 'engine'), [path.join(home, clone)], { env: { ...env, ...more } }),
  };
}

async function succeeds(running) {
  const { code, stderr } = await running;
  assert.equal(code, 0, stderr);
  return stderr;
}

test('two builds at once fetch one engine, and a later clone runs no client', async () => {
  const host = newHost();
  await Promise.all([succeeds(host.engine('a')), succeeds(host.engine('b'))]);
  assert.equal(host.fetches().length, 1);
  fs.rmSync(path.join(host.home, 'bin/micromamba'));
  fs.rmSync(path.join(host.home, 'bin/curl'));
  assert.equal(await succeeds(host.engine('c')), '');

  const libraries = fs.readdirSync(path.join(host.home, 'c/lib'));
  assert.ok(libraries.includes('libllama.so') && fs.existsSync(path.join(host.home, 'c/nvml/nvml.h')));
  assert.deepEqual(libraries.filter((name) => /mkl|curl/.test(name)), []);
  assert.equal(fs.existsSync(path.join(host.home, '.cache/kennel/engine.work')), false);
});

test('an engine that was cached without llama-server gets it, and is still used if it cannot', async () => {
  const host = newHost();
  await succeeds(host.engine('a'));
  assert.equal(host.read('a/bin/llama-server'), 'a program\n');
  const stamp = host.read('a/stamp');
  const forget = () => fs.rmSync(fs.realpathSync(path.join(host.home, 'a/bin')), { recursive: true });
  forget();
  await succeeds(host.engine('a'));
  assert.equal(host.read('a/bin/llama-server'), 'a program\n');
  assert.equal(host.read('a/stamp'), stamp);

  forget();
  fs.writeFileSync(path.join(host.home, 'bin/micromamba'), '#!/bin/sh\nexit 1\n');
  assert.match(await succeeds(host.engine('a')), /Cannot get llama-server/);
});

test('a killed fetch leaves nothing that the next one trusts', async () => {
  const host = newHost({ conda: client });
  fs.writeFileSync(path.join(host.home, 'kill'), '');
  assert.equal((await host.engine('a')).code, 'SIGKILL');
  await succeeds(host.engine('a'));
  assert.match(host.read('a/include/llama.h'), /llama_decode/);
});

test('with a driver it takes the CUDA build, or says why not and remembers', async () => {
  const host = newHost({ micromamba: client, 'nvidia-smi': '#!/bin/sh\n' });
  assert.match(await succeeds(host.engine('a')), /nothing provides it[^]*Using the CPU\nbuild/);
  assert.match(await succeeds(host.engine('a')), /KENNEL_ENGINE=cuda/);
  assert.match(host.read('a/stamp'), /cpu$/m);
  assert.equal(host.fetches().length, 2);

  fs.writeFileSync(path.join(host.home, 'has-cuda'), '');
  await succeeds(host.engine('a', { KENNEL_ENGINE: 'cuda' }));
  await succeeds(host.engine('b'));
  assert.match(host.read('b/stamp'), /cuda129$/m);
  assert.match(host.read('calls'), /=cuda129\*/);
  assert.doesNotMatch(host.read('calls'), /=cuda\*/);
});

test('LLAMA_PREFIX needs no client, and a wrong one is named', async () => {
  const host = newHost({});
  const own = { LLAMA_PREFIX: path.join(build, 'engine'), NVML_HEADER: path.join(build, 'engine/nvml/nvml.h') };
  await succeeds(host.engine('a', own));
  const real = (folder) => fs.realpathSync(path.join(folder, 'lib/libllama.so'));
  assert.equal(real(path.join(host.home, 'a')), real(own.LLAMA_PREFIX));
  assert.match((await host.engine('b', { ...own, LLAMA_PREFIX: host.home })).stderr, /has no llama\.h/);
});

test('with no client it downloads micromamba, and runs it only if its hash is the pinned one', async (t) => {
  let served = `${client}# altered\n`;
  const mirror = http.createServer((request, reply) => {
    reply.writeHead(/^\/\d[\d.-]+\/micromamba-linux-\w+$/.test(request.url) ? 200 : 404).end(served);
  });
  await once(mirror.listen(0, '127.0.0.1'), 'listening');
  t.after(() => mirror.close());

  const scripts = tempDir();
  for (const name of ['engine', 'conda']) fs.copyFileSync(path.join(root, 'scripts', name), path.join(scripts, name));
  const pins = fs.readFileSync(path.join(root, 'scripts/engine.pins'), 'utf8');
  fs.writeFileSync(path.join(scripts, 'engine.pins'), pins.replace(/\b\w{64}\b/g, createHash('sha256').update(client).digest('hex')));
  const host = newHost({}, scripts);
  const env = { MICROMAMBA_MIRROR: `http://127.0.0.1:${mirror.address().port}` };

  assert.match((await host.engine('a', env)).stderr, /has the SHA-256 \w+, not \w+/);
  assert.throws(() => host.read('calls'), { code: 'ENOENT' });
  served = client;
  await succeeds(host.engine('a', env));
  assert.equal(host.fetches().length, 1);
});
