// One run in full, as it trains and once it is judged, and the list of them all.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { ago, count, duration, percent, sentence } from '../lib/format.js';
import { withStatus } from '../lib/live.js';
import { button, confirmFirst } from '../parts/actions.js';
import { chart } from '../parts/chart.js';
import { badge, facts, muted, progressBar, prose, row, section, table } from '../parts/widgets.js';
import { activateButton } from './finetune-adapters.js';
import { startDialog } from './finetune-start.js';
import { exampleTable, failureView, figure, verdictBadge, verdictTable } from './finetune-verdict.js';

const UNDER_WAY = ['queued', 'preparing', 'training', 'evaluating'];

/** @param {Run} run */
function badges(run) {
  const tone = run.state === 'failed' ? 'bad' : UNDER_WAY.includes(run.state) ? 'busy' : 'quiet';
  return [verdictBadge(run) || badge(tone, run.state), run.active && badge('good', 'active')];
}

/** @param {Run} run */
function actions(run) {
  const [about, path, underWay] = [run.name, `/runs/${run.name}`, UNDER_WAY.includes(run.state)];
  const remove = () => confirmFirst(
    { title: `Delete ${about}?`, verb: 'Delete', submit: () => api('DELETE', path) },
    h('p', null, 'Its adapter, its verdict and its copy of the sources are deleted.'),
  );
  return row(
    underWay && button('Stop', () => api('POST', `${path}/stop`), { about }),
    run.renew_at_ms !== null && button('Stop repeating', () => api('POST', `${path}/stop`), { about }),
    ['stopped', 'failed'].includes(run.state) && !run.lost_source
    && button('Resume', () => api('POST', `${path}/resume`), { about }),
    run.adapter_path && !run.active && !underWay && !run.lost_source && activateButton(run),
    !underWay && !run.active && button('Delete', remove, { kind: 'danger', about }),
  );
}

/**
 * @param {Run} run
 * @param {boolean} isAdmin
 */
function summary(run, isAdmin) {
  const moving = run.state === 'training' || run.state === 'evaluating';
  const title = row(h('h3', null, `${run.model}:${run.name}`), badges(run));
  const left = run.eta_ms >= 1000 ? `, ${duration(run.eta_ms)} left` : '';
  return [
    h('div', { class: 'card-head' }, title, isAdmin && actions(run)),
    run.error ? failureView(run.error, isAdmin) : h('p', null, prose(sentence(run.message))),
    run.advice && h('p', null, h('strong', null, run.advice)),
    moving && h('div', { class: 'progress' }, progressBar(run.state, run.progress), muted(percent(run.progress), left)),
    facts([
      ['Sources', run.settings.sources.join(', ')],
      [
        run.settings.task === 'edit' ? 'Examples' : 'Files',
        `${count(run.train_files)}, and ${count(run.held_out_files)} held out`,
      ],
      ['Tokens', run.tokens > 0 && count(run.tokens)],
      ['Trained for', run.elapsed_ms > 0 && duration(run.elapsed_ms)],
      ['Step kept', run.best_step > 0 && `${count(run.best_step)} of ${count(run.step)}`],
      ['Repeated', run.every_ms > 0 && `every ${duration(run.every_ms)}, if the code has changed`],
      ['Device', run.device],
    ]),
  ];
}

/**
 * The run that the address names, or else the newest.
 * @param {PageContext} context
 */
function runInFull({ isAdmin, signal, parameter }) {
  const [absence, head, figures, examples] = [0, 1, 2, 3].map(() => h('div', { class: 'stack' }));
  const loss = chart(
    { type: 'line', label: 'Training loss by step', format: (value) => value.toFixed(2), whenEmpty: 'No step yet.' },
    signal,
  );
  const card = h('article', { class: 'card stack' }, head, isAdmin && loss.element);
  const element = h('div', { class: 'stack', hidden: true, 'data-subject': true }, card, figures, examples);
  let shown = '';
  async function showDetails(/** @type {Run} */ run) {
    const wanted = `${run.name} ${run.step} ${run.state} ${run.lost_source}`;
    if (wanted === shown) return;
    shown = wanted;
    /** @type {{ history: { step: number, loss: number }[], examples: Example[] } | null} */
    const details = await api('GET', `/runs/${run.name}`).catch(() => null);
    if (!details || wanted !== shown || signal.aborted) return;
    const data = details.history.map((point) => point.loss);
    loss.show(details.history.map((point) => `${point.step}`), [{ label: 'Loss', colour: '--hue-0', data }]);
    render(examples, exampleTable(run, details.examples));
  }
  withStatus(signal, ({ runs }) => {
    const run = parameter ? runs.find((each) => each.name === parameter) : runs.at(-1);
    render(absence, parameter && !run && muted(`There is no run ${parameter}.`));
    element.hidden = !run;
    if (!run) return;
    render(head, summary(run, isAdmin));
    render(figures, verdictTable(run));
    if (isAdmin) showDetails(run);
  });
  return [absence, element];
}

/** @param {PageContext} context */
export function runsSection(context) {
  const list = h('div');
  const pair = (/** @type {Run} */ { base, tuned }, /** @type {Measure} */ key) =>
    base && tuned && key in base && `${figure(key, base[key])} → ${figure(key, tuned[key])}`;
  withStatus(context.signal, ({ runs }) => render(list, table(
    runs.toReversed(),
    [
      ['Run', (run) => [h('a', { href: `#/finetune/${run.name}` }, run.name), h('small', null, run.model)], 'wide'],
      ['Outcome', (run) => row(badges(run))],
      ['Loss', (run) => pair(run, 'loss'), 'number'],
      ['Exactly right', (run) => pair(run, 'exact_match'), 'number'],
      ['Started', (run) => ago(run.created_ms), 'number'],
    ],
    'No run yet. A run trains an adapter, and then measures whether it helped.',
  )));
  const start = context.isAdmin && button('Fine-tune', startDialog, { kind: 'primary' });
  return section('Runs', start, list, ...runInFull(context));
}
