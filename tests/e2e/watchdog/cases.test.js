// Faults that people have met with other supervisors of model servers.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';

import { run, until } from '../../support/server.js';
import { childrenOf, isAlive, processState, script, sleeper, Watchdog } from '../../support/watchdog.js';

// A child in its group, and a grandchild in a session of its own whose parent has gone: all deaf to SIGTERM.
const stubbornFamily = (keys) => script(`
  trap '' TERM
  sleep 600 & echo $! >"$1/child"
  setsid sh -c 'sleep 600 & echo $! >"$1/daemon"' sh "$1"
  echo ready >&3; exec sleep 600`, { stop_timeout: 0.3, ...keys });

async function familyOf(watchdog, name) {
  const { pid } = await watchdog.until(name, (status) => status.ready);
  const family = [pid, Number(watchdog.read('child')), Number(watchdog.read('daemon'))];
  assert.deepEqual(family.map(isAlive), [true, true, true]);
  return family;
}

describe('the watchdog', { concurrency: true }, () => {
  test('Status: stuck load is killed and retried, with the reason kept', async (t) => {
    const stuckOnce = script(`
      [ -e "$1/tried" ] && { echo ready >&3; echo waiting >&3; exec sleep 600; }
      touch "$1/tried"; echo progress >&3; echo 'loading 40%' >&2; exec sleep 600`, { stall_timeout: 3 });
    const watchdog = Watchdog.start(t, { load: stuckOnce });
    const { last_exit: exit, crashes } = await watchdog.until('load', (status) => status.ready);
    assert.deepEqual([exit.stalled, exit.requested, exit.stderr_tail, crashes], [true, false, 'loading 40%', 1]);
    assert.match(watchdog.read('logs/watchdog.log'), /load made no progress for 3 s/);
  });

  test('Status: false timeout spares a slow load that advances, and a job that waits', async (t) => {
    const watchdog = Watchdog.start(t, {
      slow: script('for i in $(seq 14); do echo progress >&3; sleep 0.5; done; echo ready >&3; exec sleep 600',
        { stall_timeout: 3 }),
      idle: script('echo ready >&3; echo waiting >&3; exec sleep 600', { stall_timeout: 3 }),
    });
    assert.equal((await watchdog.until('slow', (status) => status.ready)).restarts, 0);
    assert.deepEqual([watchdog.status('idle').state, watchdog.status('idle').restarts], ['running', 0]);
  });

  test('a job that is suspended while it waits is replaced, unless it goes on in time', async (t) => {
    const idle = script('echo ready >&3; echo waiting >&3; exec sleep 600', { stall_timeout: 3 });
    const watchdog = Watchdog.start(t, { paused: idle, frozen: idle });
    const [paused, frozen] = [await watchdog.until('paused', 'running'), await watchdog.until('frozen', 'running')];
    process.kill(paused.pid, 'SIGSTOP');
    await watchdog.caughtUp();
    process.kill(paused.pid, 'SIGCONT');
    process.kill(frozen.pid, 'SIGSTOP');
    assert.equal((await watchdog.until('frozen', (status) => status.last_exit)).last_exit.stalled, true);
    assert.equal(watchdog.status('paused').last_exit, null);
  });

  test('Status: false timeout does not blame a job for a pause of the watchdog', async (t) => {
    const ticking = script('while :; do echo progress >&3; echo >>"$1/ticks"; sleep 0.2; done', { stall_timeout: 3 });
    const watchdog = Watchdog.start(t, { ticking });
    await until('the first tick', () => watchdog.read('ticks'));
    const { supervisor } = watchdog;
    process.kill(supervisor, 'SIGSTOP');
    await until('the stall limit to pass', () => watchdog.read('ticks').length > 20)
      .finally(() => process.kill(supervisor, 'SIGCONT'));
    await watchdog.caughtUp();
    assert.equal(watchdog.status('ticking').last_exit, null);
  });

  test('Watchdog: stop taken for crash does not happen to a job removed and added again', async (t) => {
    const slowToStop = script('trap "sleep 0.5; exit 1" TERM; echo ready >&3; sleep 600 & wait');
    const watchdog = Watchdog.start(t, { pull: slowToStop });
    const first = await watchdog.until('pull', 'running');
    watchdog.removeJob('pull');
    await until('the stop', () => watchdog.status('pull')?.state !== 'running');
    watchdog.writeJob('pull', slowToStop);
    const second = await watchdog.until('pull', (status) => status.ready && status.pid !== first.pid);
    assert.equal(second.crashes, 0);
    assert.deepEqual(childrenOf(watchdog.supervisor), [second.pid]);
  });

  test('Crash loop ends in a lasting failure with the last of stderr, and can be retried', async (t) => {
    const watchdog = Watchdog.start(t, {
      other: sleeper(),
      broken: script(`echo >>"$1/runs"; [ -e "$1/mended" ] && { echo ready >&3; exec sleep 600; }
        seq 30 >&2; echo 'cut.gguf is truncated' >&2; exit 3`),
    });
    assert.ok((await watchdog.until('broken', 'backoff')).retry_at_ms > 0);
    const failed = await watchdog.until('broken', 'failed');
    assert.equal(failed.error, 'exited with code 3, and has crashed 7 times in a row: cut.gguf is truncated');
    const tail = failed.last_exit.stderr_tail.split('\n');
    assert.deepEqual([tail.length, tail[0]], [20, '12']);
    await watchdog.caughtUp();
    assert.equal(watchdog.read('runs').length, 7);
    assert.deepEqual([watchdog.status('other').state, watchdog.status('other').restarts], ['running', 0]);

    watchdog.write('mended');
    watchdog.write('run/requests/broken.restart');
    const mended = await watchdog.until('broken', (status) => status.ready);
    assert.deepEqual([mended.crashes, mended.error], [0, null]);
  });

  test('Crash loop is not entered by a one-off crash, nor by an exit that asks for no restart', async (t) => {
    const watchdog = Watchdog.start(t, { once: sleeper({ tag: 'v1' }), refuses: script('echo no >&2; exit 78') });
    const { pid } = await watchdog.until('once', 'running');
    process.kill(pid, 'SIGKILL');
    const { last_exit: exit, crashes } = await watchdog.until('once', (status) => status.pid && status.pid !== pid);
    assert.deepEqual([exit.pid, exit.tag, exit.signal, exit.code, crashes], [pid, 'v1', 9, null, 1]);
    const refused = await watchdog.until('refuses', 'failed');
    assert.deepEqual([refused.error, refused.restarts], ['exited with code 78: no', 0]);
  });

  test('Hang is seen although the job goes on writing, and the job is replaced', async (t) => {
    const frozen = script('echo ready >&3; while :; do echo healthy; sleep 0.2; done', { stall_timeout: 2 });
    const watchdog = Watchdog.start(t, { frozen });
    const replaced = await watchdog.until('frozen', (status) => status.last_exit && status.pid);
    assert.equal(replaced.last_exit.stalled, true);
    assert.equal(isAlive(replaced.last_exit.pid), false);
  });

  for (const victim of ['keeper', 'supervisor']) {
    test(`Orphan: nothing outlives kill -9 of the ${victim}, and a new start succeeds`, async (t) => {
      const watchdog = Watchdog.start(t, { family: stubbornFamily({ stop_timeout: 600 }) });
      const everyone = [...await familyOf(watchdog, 'family'), watchdog.supervisor, watchdog.process.pid];
      process.kill(victim === 'keeper' ? watchdog.process.pid : watchdog.supervisor, 'SIGKILL');
      await watchdog.exited;
      const next = Watchdog.start(t, { family: sleeper() }, { data: watchdog.data });
      await until('every descendant to go', () => !everyone.some(isAlive));
      await next.until('family', (status) => status.ready && isAlive(status.pid));
    });
  }

  test('Orphan: a job\'s group dies even when both watchdog processes are killed at once', async (t) => {
    const job = script('trap "" TERM; sleep 600 & echo $! >"$1/child"; echo ready >&3; wait');
    const watchdog = Watchdog.start(t, { job });
    const { pid } = await watchdog.until('job', (status) => status.ready);
    const both = [watchdog.supervisor, watchdog.process.pid];
    for (const each of both) process.kill(each, 'SIGSTOP');
    await until('both to stand still', () => both.every((each) => processState(each) === 'T'));
    for (const each of both) process.kill(each, 'SIGKILL');
    await until('the group to go', () => !isAlive(pid) && !isAlive(watchdog.read('child').trim()));
  });

  test('Orphan: a stop ends a family that ignores SIGTERM, and only then is the job gone', async (t) => {
    const watchdog = Watchdog.start(t, { family: stubbornFamily() });
    const family = await familyOf(watchdog, 'family');
    watchdog.removeJob('family');
    await until('the status to go', () => !watchdog.status('family'));
    assert.deepEqual(family.map(processState), [undefined, undefined, undefined]);
  });

  test('Orphan: what a crashed job leaves is gone before it starts again', async (t) => {
    const watchdog = Watchdog.start(t, { family: stubbornFamily() });
    const family = await familyOf(watchdog, 'family');
    process.kill(family[0], 'SIGKILL');
    await watchdog.until('family', (status) => status.restarts === 1);
    assert.deepEqual(family.map(processState), [undefined, undefined, undefined]);
  });

  test('a clean shutdown waits for the child of a wrapper to finish its work', async (t) => {
    const careful = `trap 'sleep 0.3; echo saved >"$1/work"; exit' TERM; echo ready >&3; sleep 600 & wait`;
    const wrapped = script('sh -c "$INNER" sh "$1"; echo never', { env: { INNER: careful }, stop_timeout: 60 });
    const watchdog = Watchdog.start(t, { wrapped });
    await watchdog.until('wrapped', (status) => status.ready);
    assert.equal(await watchdog.stop(), 0);
    assert.equal(watchdog.read('work'), 'saved\n');
    assert.equal(watchdog.status('wrapped').state, 'stopped');
  });

  test('a second watchdog on one data directory is refused, and harms nothing', async (t) => {
    const watchdog = Watchdog.start(t, { job: sleeper() });
    const before = await watchdog.until('job', (status) => status.ready);
    const second = await watchdog.cli('serve');
    assert.equal(second.code, 78);
    assert.ok(second.stderr.includes(`already running on ${watchdog.data} (pid ${watchdog.process.pid})`));
    assert.deepEqual(watchdog.status('job'), before);
  });

  test('as PID 1 it reaps orphans that are not of its jobs, and stops on SIGTERM', async (t) => {
    const namespace = ['--user', '--map-root-user', '--pid', '--fork', '--mount-proc', '--kill-child'];
    if ((await run('unshare', [...namespace, 'true'])).code !== 0) return t.skip('PID namespaces are not allowed here');
    const wrapper = ['unshare', ...namespace, 'sh', '-c', 'sleep 600 & exec "$@"', 'sh'];
    const watchdog = Watchdog.start(t, { job: sleeper() }, { wrapper });
    await watchdog.until('job', (status) => status.ready);
    const [init] = childrenOf(watchdog.process.pid);
    const stranger = childrenOf(init).find((pid) => childrenOf(pid).length === 0);
    process.kill(stranger, 'SIGKILL');
    await until('the zombie to be reaped', () => !processState(stranger));
    process.kill(init, 'SIGTERM');
    assert.equal((await watchdog.exited)[0], 0);
  });
});
