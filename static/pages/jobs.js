// Every job that the watchdog runs, and its log.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { ago, duration } from '../lib/format.js';
import { serverNow, withStatus } from '../lib/live.js';
import { button, confirmFirst } from '../parts/actions.js';
import { badge, muted, notice, prose, row, section, table } from '../parts/widgets.js';
import { logViewer } from './jobs-log.js';

/** @type {Record<string, import('../parts/widgets.js').Tone>} */
const STATE_TONES = {
  running: 'good',
  starting: 'busy',
  stopping: 'busy',
  backoff: 'warn',
  failed: 'bad',
  invalid: 'bad',
};

/** @param {Job} job */
function lastExit({ last_exit: exit }) {
  if (!exit) return muted('none');
  const reasons = [
    exit.stalled && 'stalled',
    exit.oom_kills > 0 && 'killed for memory',
    exit.requested && 'stopped on request',
    exit.signal && `signal ${exit.signal}`,
    `status ${exit.code}`,
  ];
  return [reasons.find(Boolean), muted(`, ${ago(exit.time_ms)}`)];
}

/** @param {Job} job */
function restart(job) {
  const submit = () => api('POST', `/jobs/${encodeURIComponent(job.name)}/restart`);
  return confirmFirst(
    { title: `Restart ${job.name}?`, verb: 'Restart', submit },
    h('p', null, job.pid ? 'What it is doing is interrupted.' : 'It is not running, and starts now.'),
  );
}

/** @param {PageContext} context */
export function jobsPage(context) {
  const { isAdmin, signal } = context;
  const [errors, list] = [h('div', { class: 'stack' }), h('div')];
  const log = logViewer(context);
  const showLog = (/** @type {Job} */ job) => {
    log.open(job.name);
    log.element.scrollIntoView({ block: 'nearest' });
  };
  withStatus(signal, (status) => {
    const jobs = status.jobs.toSorted((a, b) => a.name.localeCompare(b.name));
    render(
      errors,
      jobs.map((job) => job.error && notice('bad', h('p', null, h('strong', null, `${job.name}: `), prose(job.error)))),
    );
    render(
      list,
      table(
        jobs,
        [
          [
            'Job',
            (job) => [
              h('strong', null, job.name),
              h('small', null, job.waiting_for ? `waits for ${job.waiting_for}` : job.policy?.replaceAll('_', ' ')),
            ],
            'wide',
          ],
          ['State', (job) => badge(STATE_TONES[job.state] ?? 'quiet', job.state)],
          [
            'Up for',
            (job) => (job.pid && job.started_ms ? duration(Math.max(0, serverNow() - job.started_ms)) : muted('–')),
            'number',
          ],
          ['Restarts', (job) => job.restarts, 'number'],
          ['Last exit', lastExit],
          [
            'Actions',
            (job) =>
              row(
                button('Log', () => showLog(job), { about: `of ${job.name}` }),
                isAdmin && job.state !== 'invalid' && button('Restart', () => restart(job), { about: job.name }),
              ),
            'actions',
          ],
        ],
        'The watchdog reports no jobs.',
      ),
    );
  });
  const title = 'The status, settings and Kennel\'s own logs, with no secrets and no code';
  const diagnostics = h(
    'a',
    { class: 'button', href: 'api/diagnostics', download: true, title },
    'Download diagnostics',
  );
  return [errors, section('Jobs', isAdmin && diagnostics, list), log.element];
}
