// Is it working, and if not, what do I do?
import { h, render } from '../lib/dom.js';
import { ago, bytes, count, dateTime, duration, sentence } from '../lib/format.js';
import { live, onLive, withStatus } from '../lib/live.js';
import { remedyButton } from '../parts/actions.js';
import { chart } from '../parts/chart.js';
import { deviceCard } from '../parts/memory-bar.js';
import { modelCard } from '../parts/model-card.js';
import { card, empty, facts, notice, prose, row, section } from '../parts/widgets.js';
import { firstSteps } from './overview-steps.js';

const EVENTS_SHOWN = 10;
const FEWEST_MINUTES = 10;
/** @type {Record<Health['level'], import('../parts/widgets.js').Tone>} */
const TONES = { ok: 'good', empty: 'quiet', busy: 'busy', warning: 'warn', error: 'bad' };

/** @param {Status} status */
const startsWithName = ({ health, models }) => models.some(({ name }) => health.summary.startsWith(`${name} `));

/**
 * A model's own card follows below, and says more than its problem does.
 * @param {Problem} problem
 */
function problemView({ level, kind, subject, message }) {
  if (kind === 'model' || kind === 'endpoint' || kind === 'degraded') return null;
  const page = { alias: 'models', host: 'hosts', source: 'sources', job: `jobs/${encodeURIComponent(subject)}` }[kind];
  const link = page && h('a', { href: `#/${page}`, 'aria-label': `More about ${subject}` }, 'More');
  return notice(TONES[level], prose(sentence(message)), ' ', link);
}

/**
 * The newest lack of memory of each model that has not got over it.
 * @param {Status} status
 * @param {boolean} isAdmin
 */
function memoryAlerts({ models, events }, isAdmin) {
  return models.map((model) => {
    const event = events.find((each) => each.kind === 'out_of_memory' && each.model === model.name);
    const details = event?.details;
    if (!details || !(model.degraded || (model.error && model.last_failure?.kind === event.kind))) return null;
    return h(
      'div',
      { class: `notice ${model.phase === 'failed' ? 'bad' : 'warn'}`, role: 'group', 'aria-label': 'Out of memory' },
      h(
        'p',
        null,
        h('strong', null, `${model.name} ran out of memory ${ago(event.time_ms)}. `),
        sentence(details.cause ?? ''),
      ),
      facts([
        ['Asked for', bytes(details.planned_bytes ?? 0)],
        ['Allocation that failed', details.wanted_bytes && bytes(details.wanted_bytes)],
        ['Free by the plan', bytes(details.free_bytes ?? 0)],
        ['What Kennel did', sentence(details.done ?? '')],
      ]),
      isAdmin && model.action && row(remedyButton(model.action)),
    );
  });
}

/** @param {Status} status */
function eventList({ events }) {
  if (events.length === 0) return empty('Nothing has happened yet.');
  return h(
    'ol',
    { class: 'events' },
    events
      .slice(0, EVENTS_SHOWN)
      .map((event) =>
        h(
          'li',
          { class: event.level },
          h(
            'span',
            null,
            event.level !== 'info' && h('span', { class: 'unseen' }, `${event.level}: `),
            prose(event.message),
          ),
          h('time', { title: dateTime(event.time_ms) }, ago(event.time_ms)),
        ),
      ),
  );
}

/**
 * A server that has just started would otherwise draw its whole life at the right edge.
 * @param {Minute[]} minutes
 */
function sinceFirstRequest(minutes) {
  const first = minutes.findIndex((minute) => minute.completion + minute.chat + minute.embedding > 0);
  return minutes.slice(Math.max(0, Math.min(first, minutes.length - FEWEST_MINUTES)));
}

/** @param {AbortSignal} signal */
function charts(signal) {
  const whenEmpty = 'No requests in the last hour.';
  const latency = chart(
    { type: 'line', label: 'Time to the first token, by minute', format: duration, whenEmpty },
    signal,
  );
  const requests = chart({ type: 'bar', label: 'Requests, by minute', format: count, whenEmpty }, signal);
  function draw() {
    const minutes = sinceFirstRequest(live.activity);
    const labels = minutes.map((minute) => new Date(minute.time_ms).toLocaleTimeString([], { timeStyle: 'short' }));
    const series = (/** @type {string} */ label, /** @type {keyof Minute} */ figure, /** @type {string} */ colour) => {
      return { label, colour, data: minutes.map((minute) => minute[figure]) };
    };
    latency.show(labels, [series('median', 'p50_ms', '--hue-0'), series('95th percentile', 'p95_ms', '--hue-2')]);
    requests.show(labels, [
      series('completion', 'completion', '--hue-0'),
      series('chat', 'chat', '--hue-1'),
      series('embedding', 'embedding', '--hue-3'),
    ]);
  }
  onLive('activity', signal, draw);
  queueMicrotask(draw);
  return h(
    'div',
    { class: 'grid halves' },
    card(h('h3', null, 'Time to the first token'), latency.element),
    card(h('h3', null, 'Requests a minute'), requests.element),
  );
}

/** @param {PageContext} context */
export function overviewPage({ isAdmin, signal }) {
  const headline = h('p', { role: 'status' });
  const [alerts, devices] = [h('div', { class: 'stack' }), h('div', { class: 'stack' })];
  const [models, events] = [h('div', { class: 'grid' }), h('div', { class: 'card flush' })];
  withStatus(signal, (status) => {
    const { level, summary, problems } = status.health;
    headline.className = `headline ${TONES[level]}`;
    render(headline, h('span', null, prose(startsWithName(status) ? `${summary}.` : sentence(summary))));
    render(alerts, problems.map(problemView), memoryAlerts(status, isAdmin));
    render(
      models,
      status.models.length > 0
        ? status.models.map((model) => modelCard(model, isAdmin))
        : card(empty('Nothing is assigned. ', h('a', { href: '#/models' }, 'Choose a model'), ' to begin.')),
    );
    render(devices, status.devices.length > 0 ? status.devices.map(deviceCard) : card(empty('Measuring the devices…')));
    render(events, eventList(status));
  });
  return [
    headline,
    alerts,
    isAdmin && firstSteps(signal),
    section('Models', null, models),
    section('Memory', null, devices),
    section('Last hour', null, charts(signal)),
    section('Recent events', null, events),
  ];
}
