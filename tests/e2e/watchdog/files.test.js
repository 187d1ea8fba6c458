// Job files, as editors, scripts and Kubernetes write them.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { until } from '../../support/server.js';
import { isAlive, processState, script, sleeper, Watchdog } from '../../support/watchdog.js';

async function runningJob(t) {
  const watchdog = Watchdog.start(t, { job: sleeper({ env: { A: '1', B: '2' } }) });
  return { watchdog, pid: (await watchdog.until('job', 'running')).pid };
}

const untilTagged = (watchdog, name, tag) => watchdog.until(name, (status) => status.tag === tag && status.ready);

describe('job files', { concurrency: 4 }, () => {
  test('a new file starts a job, a changed one replaces it, and a deleted one ends it', async (t) => {
    const { watchdog, pid } = await runningJob(t);
    watchdog.writeJob('job', sleeper({ tag: 'v2' }));
    const second = await untilTagged(watchdog, 'job', 'v2');
    assert.deepEqual([isAlive(pid), second.crashes, second.last_exit.requested], [false, 0, true]);
    watchdog.removeJob('job');
    await until('the status to go', () => !watchdog.status('job'));
    assert.equal(isAlive(second.pid), false);
  });

  test('reformatting, a BOM, CRLF, spelled-out defaults and a save by rename restart nothing', async (t) => {
    const { watchdog, pid } = await runningJob(t);
    const same = { env: { B: '2', A: '1' }, share_gpu: false, ...sleeper({ policy: ['always_on'] }) };
    watchdog.writeJob('job', `\ufeff${JSON.stringify(same, null, 4).replaceAll('\n', '\r\n')}`);
    await watchdog.caughtUp();
    watchdog.write('jobs.d/sedAb12', same);
    fs.renameSync(watchdog.path('jobs.d/sedAb12'), watchdog.path('jobs.d/job.cfg'));
    await watchdog.caughtUp();
    assert.deepEqual([watchdog.status('job').pid, watchdog.status('job').error], [pid, null]);
  });

  test('a file that is moved aside and then written anew, as Vim saves, keeps its process', async (t) => {
    const { watchdog } = await runningJob(t);
    const file = watchdog.path('jobs.d/job.cfg');
    await until('a save that a busy machine has not drawn out into a deletion', async () => {
      const { pid } = await watchdog.until('job', 'running');
      const began = performance.now();
      fs.renameSync(file, `${file}~`);
      await sleep(10);
      const fd = fs.openSync(file, 'w');
      const wasPrompt = performance.now() - began < 45;
      await watchdog.caughtUp();
      fs.writeSync(fd, watchdog.read('jobs.d/job.cfg~'));
      fs.closeSync(fd);
      await watchdog.caughtUp();
      if (wasPrompt) assert.deepEqual([watchdog.status('job').pid, watchdog.status('job').error], [pid, null]);
      return wasPrompt;
    });
  });

  test('swap files, backups and templates are no jobs, and odd names are', async (t) => {
    const watchdog = Watchdog.start(t, { 'my jöb; 1': sleeper(), template: sleeper({ unfinished: true }) });
    for (const name of ['.a.cfg.swp', 'a.cfg~', '#a.cfg#', '.#a.cfg', 'a.cfg.bak', '4913']) {
      watchdog.write(`jobs.d/${name}`, sleeper());
    }
    await watchdog.caughtUp();
    assert.deepEqual(fs.readdirSync(watchdog.path('run/jobs')).filter((name) => name[0] !== '.'), ['my jöb; 1.json']);
  });

  test('a bad file is reported by name and line while its last good version runs on', async (t) => {
    const { watchdog, pid } = await runningJob(t);
    const good = watchdog.read('jobs.d/job.cfg');
    for (const [text, error] of [
      ['{\n"command_line": ["true"],\n"policy" "always_on"}', /job\.cfg: line 3, column \d+: not valid JSON/],
      ['{\n"command_line": ["tr', /job\.cfg: line 2.*ends early/],
      ['{"command_line": ["true"],\n"polcy": "always_on"}', /job\.cfg: line 2: unknown key "polcy"; did you mean/],
      ['{"command_line": ["true"],\n\n"policy": "often"}', /job\.cfg: line 3: unknown policy "often"/],
      ['', /job\.cfg: line 1/],
      [' '.repeat(2 << 20), /job\.cfg is over the limit/],
    ]) {
      watchdog.writeJob('job', text);
      const status = await watchdog.until('job', (each) => error.test(each.error));
      assert.deepEqual([status.state, status.pid], ['running', pid]);
      assert.match(watchdog.read('logs/watchdog.log'), error);
    }
    process.kill(pid, 'SIGKILL');
    const again = await watchdog.until('job', (status) => status.ready && status.pid !== pid);
    watchdog.writeJob('job', good);
    assert.equal((await watchdog.until('job', (status) => !status.error)).pid, again.pid);
  });

  test('a file that was never good is invalid, and so is a folder', async (t) => {
    const watchdog = Watchdog.start(t, { bad: '{"policy": "always_on"}' });
    fs.mkdirSync(watchdog.path('jobs.d/folder.cfg'));
    assert.match((await watchdog.until('bad', 'invalid')).error, /bad\.cfg: line 1: "command_line" is missing/);
    assert.match((await watchdog.until('folder', 'invalid')).error, /Is a directory/);
    watchdog.removeJob('bad');
    await until('the status to go', () => !watchdog.status('bad'));
  });

  test('an override replaces a shipped job, which returns when it is deleted', async (t) => {
    const watchdog = Watchdog.start(t, { web: sleeper({ tag: 'mine' }) }, { env: { KENNEL_PORT: '0' } });
    await untilTagged(watchdog, 'web', 'mine');
    watchdog.removeJob('web');
    const shipped = await watchdog.until('web', (status) => status.tag === null);
    assert.match(shipped.file, /share\/kennel\/jobs\.d\/web\.cfg$/);
  });

  test('a Kubernetes symlink swap restarts only the job that changed', async (t) => {
    const watchdog = Watchdog.start(t);
    const publish = (version, jobs) => {
      for (const [name, job] of Object.entries(jobs)) watchdog.write(`jobs.d/..${version}/${name}.cfg`, job);
      fs.symlinkSync(`..${version}`, watchdog.path('jobs.d/..data_tmp'));
      fs.renameSync(watchdog.path('jobs.d/..data_tmp'), watchdog.path('jobs.d/..data'));
    };
    publish('v1', { same: sleeper(), changed: sleeper({ tag: 'v1' }), dropped: sleeper() });
    for (const name of ['same', 'changed', 'dropped']) {
      fs.symlinkSync(`..data/${name}.cfg`, watchdog.path(`jobs.d/${name}.cfg`));
      await watchdog.until(name, 'running');
    }
    const { pid } = watchdog.status('same');
    for (const [old, version] of [['v1', 'v2'], ['v2', 'v3']]) {
      publish(version, { same: sleeper(), changed: sleeper({ tag: version }) });
      fs.rmSync(watchdog.path(`jobs.d/..${old}`), { recursive: true });
      await untilTagged(watchdog, 'changed', version);
    }
    await until('the dropped job to go', () => !watchdog.status('dropped'));
    assert.equal(watchdog.status('same').pid, pid);
  });

  test('an edit behind a link is seen, and so is a new jobs.d', async (t) => {
    const watchdog = Watchdog.start(t);
    watchdog.write('elsewhere/real.json', sleeper({ tag: 'v1' }));
    fs.symlinkSync('../elsewhere/real.json', watchdog.path('jobs.d/job.cfg'));
    await untilTagged(watchdog, 'job', 'v1');
    watchdog.write('elsewhere/real.json', sleeper({ tag: 'v2' }));
    await untilTagged(watchdog, 'job', 'v2');

    fs.cpSync(watchdog.path('jobs.d'), watchdog.path('next'), { recursive: true });
    watchdog.write('next/added.cfg', sleeper());
    fs.renameSync(watchdog.path('jobs.d'), watchdog.path('previous'));
    fs.renameSync(watchdog.path('next'), watchdog.path('jobs.d'));
    await watchdog.until('added', 'running');
    await watchdog.caughtUp();
  });

  test('changes that an inotify overflow hides are found all the same', async (t) => {
    const room = Number(fs.readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'));
    if (room > 200_000) return t.skip(`the queue holds ${room} events, too many to fill`);
    const { watchdog, pid } = await runningJob(t);
    watchdog.writeJob('doomed', sleeper());
    await watchdog.until('doomed', 'running');
    const { supervisor } = watchdog;
    const noise = [0, 1].map((index) => watchdog.path(`jobs.d/noise${index}`));
    process.kill(supervisor, 'SIGSTOP');
    await until('the watchdog to stand still', () => processState(supervisor) === 'T');
    for (let i = 0; i <= room; i++) fs.closeSync(fs.openSync(noise[i % 2], 'a'));
    watchdog.writeJob('late', sleeper());
    watchdog.removeJob('doomed');
    process.kill(supervisor, 'SIGCONT');
    await watchdog.until('late', 'running');
    await until('the deleted job to go', () => !watchdog.status('doomed'));
    assert.match(watchdog.read('logs/watchdog.log'), /too many files changed at once/);
    assert.equal(watchdog.status('job').pid, pid);
  });

  test('a start removes the last run\'s state and derived files, and keeps the operator\'s', async (t) => {
    const watchdog = new Watchdog();
    watchdog.write('run/jobs/stale.json', '{}');
    const jobs = { 'kennel-derived': sleeper({ tag: 'x' }), 'kennel-mine': sleeper(), tagged: sleeper({ tag: 'x' }) };
    await Watchdog.start(t, jobs, { data: watchdog.data }).caughtUp();
    const names = ['stale', ...Object.keys(jobs)];
    assert.deepEqual(names.filter((name) => watchdog.status(name)), ['kennel-mine', 'tagged']);
  });

  test('more jobs run than the soft limit on open files would allow, and each gets that limit', async (t) => {
    const jobs = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`job${index}`, sleeper()]));
    jobs.last = script('ulimit -n', { policy: 'single_shot' });
    const watchdog = Watchdog.start(t, jobs, { wrapper: ['sh', '-c', 'ulimit -Sn 64 && exec "$@"', 'sh'] });
    await watchdog.until('last', 'done');
    assert.match(watchdog.read('logs/last.log'), / 64\n/);
    for (let index = 0; index < 40; index++) await watchdog.until(`job${index}`, 'running');
  });

  test('past the hard limit on open files, a job says so and the others carry on', async (t) => {
    const jobs = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`job${10 + index}`, sleeper()]));
    const watchdog = Watchdog.start(t, jobs, { wrapper: ['sh', '-c', 'ulimit -n 64 && exec "$@"', 'sh'] });
    const refused = await watchdog.until('job29', (status) => status.last_exit);
    assert.match(refused.last_exit.stderr_tail, /limit of 64 open files/);
    await watchdog.until('job10', 'running');
  });
});
