// One model: its phase, how far along it is, and what to do if it is in trouble.
import { h } from '../lib/dom.js';
import { ago, bytes, count, duration, percent, sentence } from '../lib/format.js';
import { serverNow } from '../lib/live.js';
import { remedyButton } from './actions.js';
import { badge, codeBlock, facts, muted, notice, progressBar, prose, row } from './widgets.js';

const QUIET_MS = 5000;
const RECENT_MS = 10 * 60_000;

/** @param {string} host a worker host, whose log the server keeps under this name */
export const hostLog = (host) => `kennel-host-${host}`;

/** @param {Model} model */
const isUnreachable = (model) => model.phase === 'waiting' && Boolean(model.endpoint && model.cause);

/** @param {Model} model */
const isFailing = (model) => model.phase === 'failed' || model.phase === 'out of memory' || isUnreachable(model);

/** @param {Model} model */
export const isOnItsWay = (model) => !isFailing(model) && model.phase !== 'serving' && model.phase !== 'idle';

/** @param {Model} model */
export function phaseBadge(model) {
  if (isUnreachable(model)) return badge('bad', 'unreachable');
  if (model.phase === 'serving' && model.cause) return badge('warn', 'failing');
  if (model.phase === 'serving') return model.degraded ? badge('warn', 'degraded') : badge('good', 'serving');
  return badge(isFailing(model) ? 'bad' : isOnItsWay(model) ? 'busy' : 'quiet', model.phase);
}

/** @param {Model} model */
function progress(model) {
  const figures = [
    model.total_bytes ? `${percent(model.progress)} of ${bytes(model.total_bytes)}` : percent(model.progress),
    model.bytes_per_second && `${bytes(model.bytes_per_second)}/s`,
    model.eta_ms && `${duration(model.eta_ms)} left`,
    model.since_progress_ms > QUIET_MS && `no progress for ${duration(model.since_progress_ms)}`,
  ];
  const doing = model.phase === 'waiting' && /^(for|to) /.test(model.detail) ? `waiting ${model.detail}` : model.detail;
  if (model.phase === 'waiting') return h('p', null, prose(sentence(doing)), ' ', muted(figures.at(-1)));
  return h(
    'div',
    { class: 'progress' },
    progressBar(`${model.name}: ${model.phase}`, model.progress),
    h('p', null, figures.filter(Boolean).join(' · ')),
    doing && h('p', { class: 'muted' }, doing),
  );
}

/**
 * @param {Model} model
 * @returns {[string, import('../lib/dom.js').Child][]}
 */
const factsOf = (model) => [
  model.endpoint ? ['Model', model.options.upstream_model] : ['Device', model.device],
  ['Context', model.context > 0 && `${count(model.context)} tokens`],
  model.endpoint
    ? ['Key', model.endpoint.key_set ? 'set' : 'none']
    : ['Memory', model.planned_bytes > 0 && bytes(model.planned_bytes)],
  ['Code of sources', model.endpoint && (model.options.allow_sources ? 'allowed' : 'not sent')],
  ['On the GPU', model.planned_gpu_bytes > 0 && bytes(model.used_gpu_bytes ?? model.planned_gpu_bytes)],
  ['People kept warm', model.warm_people && count(model.warm_people)],
];

/** @param {Model} model */
function logOf({ job, path, placement, replicas: [replica] }) {
  return path && replica && !placement.on_server ? hostLog(replica.host) : job;
}

/** @param {Failure} failure */
function lastLines({ stderr_tail: tail }) {
  return tail && h('details', null, h('summary', null, 'Its last lines'), codeBlock('Last lines of the log', tail));
}

/** @param {Model} model */
function trouble(model) {
  const failure = model.last_failure;
  if (isFailing(model))
    return notice('bad', h('p', null, prose(sentence(model.cause ?? ''))), failure && lastLines(failure));
  if (model.cause) return notice('warn', h('p', null, 'Its last error: ', prose(model.cause)));
  if (!failure || failure.kind === 'failed' || serverNow() - failure.time_ms > RECENT_MS) return null;
  return notice(
    'warn',
    h('p', null, prose(sentence(failure.message)), ' ', muted(ago(failure.time_ms))),
    lastLines(failure),
  );
}

/**
 * @param {Model} model
 * @param {boolean} isAdmin
 * @param {...import('../lib/dom.js').Child} buttons
 */
export function modelCard(model, isAdmin, ...buttons) {
  const roles = model.roles.map((role) => (model.default_for.includes(role) ? `${role} (default)` : role));
  const about = [...roles, model.quantization, model.endpoint?.url];
  return h(
    'article',
    { class: `card model ${trouble(model) || model.notes.length > 1 ? 'troubled' : ''}`, 'aria-label': model.name },
    h(
      'div',
      { class: 'card-head' },
      h('h3', null, model.name),
      row(model.stand_in && badge('warn', 'stand-in'), model.pinned && badge('quiet', 'pinned'), phaseBadge(model)),
    ),
    h('p', { class: 'muted' }, about.filter(Boolean).join(' · ') || model.source),
    h(
      'div',
      { class: 'stack' },
      isOnItsWay(model) && progress(model),
      model.phase === 'idle' && h('p', null, 'Not in memory. It loads at its next request.'),
      trouble(model),
      model.phase === 'serving'
      && facts(factsOf(model)),
      model.notes.length > 0
      && h(
        'ul',
        { class: 'notes' },
        model.notes.map((note) => h('li', null, prose(note))),
      ),
      model.remedy && h('p', null, h('strong', null, 'What to do: '), prose(sentence(model.remedy))),
    ),
    h(
      'div',
      { class: 'row foot' },
      h('a', { href: `#/jobs/${encodeURIComponent(logOf(model))}`, 'aria-label': `Log of ${model.name}` }, 'Log'),
      isAdmin && buttons.flat(2),
      isAdmin && model.action && remedyButton(model.action),
    ),
  );
}
