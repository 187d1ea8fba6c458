// Each policy and key, and what becomes of a job's output.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { bin, tempDir, until } from '../../support/server.js';
import { isAlive, script, sleeper, Watchdog } from '../../support/watchdog.js';

const counted = (keys) => script('echo >>"$1/runs"', keys);
const shot = (text, keys) => script(text, { policy: 'single_shot', ...keys });

describe('policies', { concurrency: 4 }, () => {
  test('single_shot is done or failed, and runs again only when its file changes', async (t) => {
    const watchdog = Watchdog.start(t, {
      good: counted({ policy: 'single_shot' }),
      missing: { command_line: ['/no/such/program'], policy: 'single_shot' },
    });
    await watchdog.until('good', 'done');
    assert.match((await watchdog.until('missing', 'failed')).error, /cannot run \/no\/such\/program: No such file/);
    watchdog.writeJob('good', counted({ policy: 'single_shot' }));
    await watchdog.caughtUp();
    assert.equal(watchdog.read('runs').length, 1);
    watchdog.writeJob('good', counted({ policy: 'single_shot', tag: 'again' }));
    await watchdog.until('good', (status) => status.last_exit.tag === 'again');
    assert.equal(watchdog.read('runs').length, 2);
  });

  test('periodic runs again and again, and logs nothing', async (t) => {
    const watchdog = Watchdog.start(t, { tick: counted({ policy: 'periodic', restart_every: 0.05 }) });
    await until('three runs', () => watchdog.read('runs').length >= 3);
    assert.equal(watchdog.status('tick').restarts, 0);
    assert.doesNotMatch(watchdog.read('logs/watchdog.log') + watchdog.output, /tick/);
  });

  test('flag files start and stop a job, even in a folder that is made later', async (t) => {
    const watchdog = Watchdog.start(t, {
      train: sleeper({
        policy: 'when_file_appears', when_file_appears: '%DATA%/a/b/go', interrupt_when_file_appears: 'halt',
      }),
    });
    assert.equal((await watchdog.until('train', 'waiting')).waiting_for, `the file ${watchdog.path('a/b/go')}`);
    for (let round = 0; round < 2; round++) {
      watchdog.write('a/b/go');
      const { pid } = await watchdog.until('train', 'running');
      watchdog.write('halt');
      assert.equal((await watchdog.until('train', 'waiting')).crashes, 0);
      assert.equal(isAlive(pid), false);
      assert.deepEqual(['a/b/go', 'halt'].filter((flag) => fs.existsSync(watchdog.path(flag))), []);
    }
  });

  test('at_night runs within its window of local time, and is stopped at its end', async (t) => {
    const watchdog = Watchdog.start(t, {}, { env: { TZ: 'EAST-3' } });
    await watchdog.caughtUp();
    const local = (inSeconds) => new Date(Date.now() + (3 * 3600 + inSeconds) * 1000).toISOString().slice(11, 19);
    watchdog.writeJob('later', sleeper({ policy: 'at_night', at_night: `${local(3600)}-${local(7200)}` }));
    watchdog.writeJob('soon', sleeper({ policy: 'at_night', at_night: `${local(2)}-${local(5)}` }));
    const after = await watchdog.until('soon', (status) => status.last_exit);
    assert.deepEqual([after.state, after.last_exit.requested], ['waiting', true]);
    assert.match(watchdog.status('later').waiting_for, /its night, which begins at \d\d:\d\d/);
  });

  test('a low-priority job is gone before another gets its GPU, and then returns', async (t) => {
    const low = { policy: 'always_on_low_priority' };
    const watchdog = Watchdog.start(t, {
      filler: script('trap "sleep 0.2; exit" TERM; echo ready >&3; sleep 600 & wait', { ...low, gpus: [0, 1] }),
      bystander: sleeper({ ...low, gpus: [2] }),
    });
    const { pid } = await watchdog.until('filler', (status) => status.ready);
    watchdog.writeJob('train', script(`kill -0 ${pid} || echo alone; echo ready >&3; exec sleep 600`, { gpus: [1] }));
    await watchdog.until('train', (status) => status.ready);
    await until('its word', () => watchdog.read('logs/train.log').includes('alone'));
    assert.equal(watchdog.status('filler').waiting_for, 'GPU 1, which train holds');
    watchdog.removeJob('train');
    assert.equal((await watchdog.until('filler', 'running')).crashes, 0);
    assert.equal(watchdog.status('bystander').restarts, 0);
  });

  test('a GPU is shared only by jobs that all say so', async (t) => {
    const sharing = sleeper({ gpus: ['GPU-ab12'], share_gpu: true });
    const watchdog = Watchdog.start(t, { a: sharing, b: sharing, whole: sleeper({ gpus: ['GPU-ab12'] }) });
    await watchdog.until('a', 'running');
    await watchdog.until('b', 'running');
    watchdog.removeJob('a');
    await watchdog.until('whole', (status) => status.waiting_for === 'GPU GPU-ab12, which b holds');
    watchdog.removeJob('b');
    await watchdog.until('whole', 'running');
  });

  test('a job gets its GPUs, its variables, its paths and the watchdog\'s working folder', async (t) => {
    const show = 'echo "<${CUDA_VISIBLE_DEVICES-unset}|${A-unset}|${B-unset}|$(pwd -P)>"';
    const cwd = fs.realpathSync(tempDir());
    const watchdog = Watchdog.start(t, {
      plain: shot(show),
      none: shot(show, { gpus: [] }),
      both: shot(show, { gpus: [3, 'GPU-x'], env: { A: '%BIN%/kennel', B: null } }),
    }, { cwd, env: { CUDA_VISIBLE_DEVICES: '7', B: 'b' } });
    const expected = { plain: '7|unset|b', none: '|unset|b', both: `3,GPU-x|${fs.realpathSync(bin('kennel'))}|unset` };
    for (const [name, values] of Object.entries(expected)) {
      await watchdog.until(name, 'done');
      assert.equal(watchdog.read(`logs/${name}.log`).slice(25), `<${values}|${cwd}>\n`);
    }
  });

  test('a job that never reports counts as running, and one that has yet to say ready does not', async (t) => {
    const watchdog = Watchdog.start(t, { loading: script('echo progress >&3; echo up; exec sleep 600') });
    await until('its report', () => watchdog.read('logs/loading.log'));
    watchdog.writeJob('silent', { command_line: ['sleep', '600'], policy: 'always_on' });
    assert.equal((await watchdog.until('silent', 'running')).ready, false);
    assert.equal(watchdog.status('loading').state, 'starting');
  });

  test('the failure of an essential job stops the watchdog', async (t) => {
    const watchdog = Watchdog.start(t, { other: sleeper() });
    const { pid } = await watchdog.until('other', 'running');
    watchdog.writeJob('web', script('echo port in use >&2; exit 78', { essential: true }));
    assert.equal((await watchdog.exited)[0], 78);
    assert.equal(isAlive(pid), false);
  });

  test('with nothing to do it never wakes', async (t) => {
    const watchdog = Watchdog.start(t, { job: sleeper() });
    await watchdog.until('job', (status) => status.ready);
    const file = `/proc/${watchdog.supervisor}/status`;
    const switches = () => fs.readFileSync(file, 'utf8').match(/^\w*voluntary_ctxt.*/gm).join();
    await until('two quiet seconds', async () => {
      const before = switches();
      await sleep(2000);
      return switches() === before;
    }, 20_000);
  });
});

describe('output', { concurrency: 4 }, () => {
  test('lines are prefixed, timed and made safe, and what is said stays out of the logs', async (t) => {
    const watchdog = Watchdog.start(t, {
      job: shot(String.raw`echo say the secret link >&3
        printf 'crlf\r\n\033[31mred\033[0m \033]0;title\007 \377\nno line end'`),
    });
    await watchdog.until('job', 'done');
    await watchdog.stop();
    const lines = ['crlf', 'red  ]0;title  \ufffd', 'no line end'];
    assert.deepEqual(watchdog.read('logs/job.log').split(/^\d{4}-\d\d-\d\dT[\d:.]{12}Z /m).slice(1),
      lines.map((line) => `${line}\n`));
    await until('the terminal', () => lines.every((line) => watchdog.output.includes(`[job] ${line}\n`)));
    assert.match(watchdog.output, /^the secret link$/m);
    assert.doesNotMatch(watchdog.read('logs/watchdog.log'), /secret/);
  });

  test('a flood is rotated, and a terminal that reads nothing holds nothing up', async (t) => {
    const watchdog = Watchdog.start(t, { flood: shot('head -c 20000000 /dev/zero | tr "\\0" x; echo; echo end') });
    watchdog.process.stdout.pause();
    await watchdog.until('flood', 'done');
    const logs = fs.readdirSync(watchdog.path('logs')).filter((name) => name.startsWith('flood'));
    assert.deepEqual(logs.sort(), ['flood.log', 'flood.log.1', 'flood.log.2', 'flood.log.3']);
    for (const name of logs) assert.ok(fs.statSync(path.join(watchdog.path('logs'), name)).size < 4.1 * 2 ** 20);
    assert.match(watchdog.read('logs/flood.log').slice(-10), / end\n$/);
    assert.equal(await watchdog.stop(), 0);
  });

  test('a closed terminal is survived', async (t) => {
    const watchdog = Watchdog.start(t, {}, { wrapper: ['sh', '-c', 'exec "$@" <&- >&-', 'sh'] });
    const hungUp = Watchdog.start(t);
    hungUp.process.stdout.destroy();
    for (const each of [watchdog, hungUp]) {
      each.writeJob('job', shot('echo hello'));
      await each.until('job', 'done');
      await each.caughtUp();
      assert.match(each.read('logs/job.log'), /hello/);
      assert.equal(await each.stop(), 0);
    }
  });

  test('a full disk under the logs is reported, and stops no job', async (t) => {
    const watchdog = Watchdog.start(t);
    await watchdog.caughtUp();
    fs.symlinkSync('/dev/full', watchdog.path('logs/job.log'));
    watchdog.writeJob('job', shot('echo hello'));
    await watchdog.until('job', 'done');
    await until('the report', () => /cannot write .*job\.log: No space left/.test(watchdog.output));
  });
});
