import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';
import { tinyCheckpoint } from '../../support/checkpoint.js';
import { HUGE_MODEL, sha256 } from '../../support/hub-mock.js';
import { Pull, pulled, refused } from '../../support/pull.js';
import { bin, root, run, tempDir, tinyModel, until } from '../../support/server.js';
import { assertHolds, FILE, hubWith, model, REPO, sixtyPercent } from './tiny-repository.js';

const otherModel = fs.readFileSync(tinyModel('other', '--seed', '2'));

/** Kills a pull at 60%, and gives its data directory. */
async function interrupted(hub) {
  hub.holdAt = 0.6;
  const pull = new Pull(REPO, { hub });
  await pull.untilProgress(sixtyPercent / model.length - 1e-9);
  pull.process.kill('SIGKILL');
  await pull.ended;
  assert.equal(fs.statSync(path.join(pull.folder, `${FILE}.partial`)).size, sixtyPercent);
  assert.equal(pull.card, undefined);
  hub.holdAt = 1;
  return pull.data;
}

describe('Download: resume', { concurrency: 4 }, () => {
  test('a pull killed at 60% resumes with Range, and its SHA-256 matches', async (t) => {
    const hub = await hubWith(t);
    assertHolds(await pulled(REPO, { hub, data: await interrupted(hub) }), model);
    assert.deepEqual(
      hub.downloads.map(({ headers }) => headers.range),
      [undefined, `bytes=${sixtyPercent}-`],
    );
    assert.match(hub.downloads[1].headers['if-range'], /^"\w+-1"$/);
  });

  const changes = {
    'its ETag has changed': (hub) => hub.etagVersion++,
    'the server cannot resume': (hub) => Object.assign(hub, { ignoresRange: true }),
    'the part on disk was damaged': (hub, data) =>
      fs.writeFileSync(path.join(data, `models/m/${FILE}.partial`), 'junk', { flag: 'r+' }),
    'the server cannot continue it': (hub) =>
      Object.assign(hub, { intercept: (request, response) => request.headers.range && response.writeHead(416).end() }),
  };
  for (const [reason, change] of Object.entries(changes)) {
    test(`it restarts cleanly when ${reason}`, async (t) => {
      const hub = await hubWith(t);
      const data = await interrupted(hub);
      change(hub, data);
      const pull = await pulled(REPO, { hub, data });
      assertHolds(pull, model);
      assert.match(pull.output, new RegExp(`starting ${FILE} again: ${reason}`));
    });
  }

  test('the start of an older version of the file is not continued', async (t) => {
    const hub = await hubWith(t);
    const data = await interrupted(hub);
    hub.add(REPO, { [FILE]: otherModel });
    assertHolds(await pulled(REPO, { hub, data }), otherModel);
    assert.equal(hub.downloads[1].headers.range, undefined);
  });

  test('a connection that keeps dropping is resumed each time', async (t) => {
    const hub = Object.assign(await hubWith(t), { cutAfter: Math.ceil(model.length / 6) });
    assertHolds(await pulled(REPO, { hub }), model);
    assert.equal(hub.downloads.length, 6);
  });

  test('a stall is noticed, shown and resumed', async (t) => {
    const hub = Object.assign(await hubWith(t), { holdAt: 0.6 });
    const pull = new Pull(REPO, { hub, env: { HF_HUB_DOWNLOAD_TIMEOUT: '1' } });
    await until('a retry', () => hub.downloads.length > 1);
    hub.holdAt = 1;
    assertHolds(await pull.succeeds(), model);
    assert.match(pull.output, /has sent nothing for 1 s; trying again/);
  });

  test('a busy hub is asked again, and a dead one is named', async (t) => {
    const hub = await hubWith(t);
    const statuses = [503, 429];
    hub.intercept = (_, response) => statuses.length && response.writeHead(statuses.shift()).end();
    assertHolds(await pulled(REPO, { hub }), model);
    hub.intercept = (request) => request.socket.destroy();
    const failure = await refused(REPO, { hub });
    assert.match(failure.code, /network/);
    assert.ok(failure.cause.includes(`cannot download from ${new URL(hub.url).host}`), failure.cause);
  });

  test('a rate limit is waited out for as long as the hub says, and its remedy is a token', async (t) => {
    const hub = await hubWith(t);
    const headers = [() => ({ ratelimit: '"api";r=0;t=1' }), () => ({ 'retry-after': inSeconds(3) })];
    const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000).toUTCString();
    const times = [];
    hub.intercept = (_, response) => {
      times.push(Date.now());
      return headers.length && response.writeHead(429, headers.shift()()).end();
    };
    assertHolds(await pulled(REPO, { hub }), model);
    assert.ok(times[1] - times[0] >= 1000 && times[2] - times[1] >= 2000, `asked at ${times}`);
    hub.intercept = (_, response) => response.writeHead(429).end();
    assert.match((await refused(REPO, { hub })).remedy, /HF_TOKEN/);
  });

  test('bytes with the wrong hash are deleted', async (t) => {
    const pull = new Pull(REPO, { hub: await hubWith(t, { listed: { sha256: sha256('something else') } }) });
    assert.match((await pull.fails()).cause, /tiny-Q8_0.gguf of acme\/tiny-GGUF arrived without the hash/);
    assert.deepEqual(pull.files, []);
  });

  test('progress has a rate and a time left', async (t) => {
    const hub = Object.assign(await hubWith(t), { bytesPerSecond: model.length / 2, holdAt: 0.9 });
    const pull = new Pull(REPO, { hub });
    const status = await until('a rate', () => pull.status?.bytes_per_second > 0 && pull.status);
    hub.holdAt = 1;
    assert.deepEqual([status.phase, status.total_bytes, status.detail], ['downloading', model.length, FILE]);
    assert.ok(
      Math.abs(status.eta_ms - (1000 * (status.total_bytes - status.done_bytes)) / status.bytes_per_second) < 2,
    );
    assert.equal((await pull.succeeds()).status.phase, 'idle');
  });

  test('a terminal gets a bar, redrawn in place', async (t) => {
    const hub = Object.assign(await hubWith(t), { bytesPerSecond: model.length });
    const env = { HF_ENDPOINT: hub.url, PROGRAM: bin('kennel-models'), KENNEL_DATA: tempDir() };
    const { stdout } = await run('script', ['-qec', `"$PROGRAM" pull ${REPO} --terminal`, '/dev/null'], { env });
    assert.match(stdout, /\rdownloading \[#{20}\] 100%, [\d.]+ \w+ of [\d.]+ \w+, [\d.]+ \w+\/s/);
  });

  test('two pulls of one model download it once', async (t) => {
    const hub = Object.assign(await hubWith(t), { holdAt: 0.6 });
    const first = new Pull(REPO, { hub });
    await first.untilProgress(0.5);
    const second = new Pull(REPO, { hub, data: first.data });
    await until('the second pull to wait', () => second.output.includes('waiting for another pull'));
    hub.holdAt = 1;
    await first.succeeds();
    assertHolds(await second.succeeds(), model);
    assert.equal(hub.downloads.length, 1);
  });
});

describe('Download: disk full', () => {
  test('a file larger than the free space is refused first, with both figures', async (t) => {
    const hub = (await hubWith(t)).add(REPO, ...HUGE_MODEL);
    const failure = await refused(REPO, { hub });
    assert.equal(failure.code, 'disk_full');
    assert.match(failure.cause, /needs 15360.0 GiB on the disk, and .* has [\d.]+ \w+ free/);
    assert.equal(hub.downloads.length, 0);
  });

  test('a file that the hub serves only through Xet is refused first, with the reason', async (t) => {
    const hub = await hubWith(t, { listed: { size: 63e9 } });
    const failure = await refused(REPO, { hub });
    assert.match(failure.cause, /63.0 GB.*over 50 GB only through its Xet/);
    assert.equal(hub.downloads.length, 0);
  });

  test('a write that fails midway keeps what has arrived, and a retry resumes', async (t) => {
    const hub = await hubWith(t);
    const first = new Pull(REPO, { hub, wrapper: ['prlimit', `--fsize=${sixtyPercent}`] });
    assert.equal((await first.fails()).code, 'disk_full');
    assertHolds(await pulled(REPO, { hub, data: first.data }), model);
    assert.equal(hub.downloads[1].headers.range, `bytes=${sixtyPercent}-`);
  });

  const skip
    = spawnSync('unshare', ['-Urm', 'mount', '-t', 'tmpfs', 'none', tempDir()]).status !== 0
      && 'no user namespaces to mount a small disk in';
  test('so does a real disk that something else fills midway', { skip }, async (t) => {
    const hub = Object.assign(await hubWith(t), { holdAt: 0.6 });
    const data = tempDir();
    fs.mkdirSync(path.join(data, 'models'));
    const script
      = 'mount -t tmpfs -o size=24m none "$0/models" && { "$@"; echo "first: $?"; rm "$0/models/filler"; "$@"; }';
    const pull = new Pull(REPO, { hub, data, wrapper: ['unshare', '-Urm', 'sh', '-c', script, data] });
    await until('60%', () => pull.status?.done_bytes === sixtyPercent);
    assert.throws(
      () => fs.writeFileSync(`/proc/${pull.process.pid}/root${data}/models/filler`, Buffer.alloc(24 << 20)),
      { code: 'ENOSPC' },
    );
    hub.holdAt = 1;
    await pull.succeeds();
    assert.match(pull.output, /No space left on device; free some space[^]*first: 78[^]*resuming/);
  });
});

describe('Download: mirror', { concurrency: 4 }, () => {
  test('every catalogue model comes from a mirror with a port and a path', async (t) => {
    const hub = await hubWith(t, { prefix: '/artifactory/hf' });
    const { models } = JSON.parse(fs.readFileSync(path.join(root, 'lib/card/catalogue.json')));
    for (const { name, repository, licence } of models) {
      const [repo, quantization = 'Q8_0'] = repository.split(':');
      hub.add(repo, /gguf/i.test(repo) ? { [`m-${quantization}.gguf`]: model } : tinyCheckpoint('qwen3'));
      assert.equal((await pulled(name, { env: { HF_ENDPOINT: `${hub.url}/` } })).card.licence, licence);
    }
    assert.equal(new Set(hub.downloads.map(({ repo }) => repo)).size, models.length);
  });

  test('files already on disk are not fetched again', async (t) => {
    const hub = await hubWith(t);
    const { data, folder, gguf } = await pulled(REPO, { hub });
    const nRequests = hub.requests.length;
    await pulled(REPO, { hub, data });
    assert.equal(hub.requests.length, nRequests, 'a whole model needs no network');
    fs.rmSync(path.join(folder, 'card.json'));
    await pulled(REPO, { hub, data });
    assert.equal(hub.downloads.length, 1);
    fs.writeFileSync(gguf, otherModel);
    assertHolds(await pulled(REPO, { hub, data }), model);
  });

  test('nor are those of a data directory that was copied to a machine without a hub', async (t) => {
    const data = tempDir();
    fs.cpSync((await pulled(REPO, { hub: await hubWith(t) })).data, data, { recursive: true });
    const pull = await pulled(REPO, { data });
    assertHolds(pull, model);
    assert.equal(pull.card.modified_ms, Number(fs.statSync(pull.gguf, { bigint: true }).mtimeMs));
  });

  test('a long listing is read page by page, and QUANT picks the file', async (t) => {
    const files = {
      'README.md': '',
      'mmproj-Q8_0.gguf': 'no',
      'tiny-Q4_K_S.gguf': 'no',
      'small ones/tiny é.Q4_K_M.gguf': otherModel,
      [FILE]: model,
    };
    const hub = Object.assign(await hubWith(t, { files }), { pageSize: 2 });
    const first = await pulled(REPO, { hub });
    assertHolds(first, model);
    assert.match(
      (await refused(`${REPO}:Q2_K`, { hub, data: first.data })).message,
      /has no Q2_K file; .*: Q4_K_S, Q4_K_M, Q8_0$/,
    );
    assertHolds(first, model);
    assertHolds(await pulled(`${REPO}:q4_k_m`, { hub, data: first.data }), otherModel);
  });

  test('a mirror without the tree route is asked by the older one', async (t) => {
    const hub = await hubWith(t);
    hub.intercept = (request, response) => request.url.includes('/tree/') && response.writeHead(404).end();
    assertHolds(await pulled(REPO, { hub }), model);
  });

  test('a login page, or an endpoint that is no address, is called that', async (t) => {
    const hub = Object.assign(await hubWith(t), { intercept: (_, response) => response.end('<html>Log in</html>') });
    assert.match(
      (await refused(REPO, { hub })).message,
      /did not answer with the files of acme\/tiny-GGUF.*login page/,
    );
    assert.match((await refused(REPO, { env: { HF_ENDPOINT: 'mirror' } })).cause, /HF_ENDPOINT is not an http/);
  });

  test('the repository\'s own tokenizer.json is kept', async (t) => {
    const { folder } = await pulled(REPO, {
      hub: await hubWith(t, { files: { [FILE]: model, 'tokenizer.json': '{"its": "own"}' } }),
    });
    assert.equal(fs.readFileSync(path.join(folder, 'tokenizer.json'), 'utf8'), '{"its": "own"}');
  });

  test('sharded safetensors are converted and then deleted', async (t) => {
    const folder = tinyCheckpoint('qwen3');
    const pull = await pulled(REPO, { hub: await hubWith(t, { files: folder }) });
    assert.deepEqual(pull.files, ['card.json', 'model-Q8_0.gguf', 'tokenizer.json']);
    assert.equal(pull.card.architecture, 'qwen3');
    assert.equal(pull.card.sha256, sha256(fs.readFileSync(pull.gguf)));
  });

  test('a model that cannot be converted is refused before its weights are fetched', async (t) => {
    const hub = await hubWith(t, { files: tinyCheckpoint('qwen2', { config: { model_type: 'mamba' } }) });
    assert.match((await refused(REPO, { hub })).cause, /cannot convert acme\/tiny-GGUF: config.json: .*"mamba"/);
    assert.equal(hub.downloads.length, 0);
  });
});
