// How well models complete the team's own code, with and without retrieval and adapters.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { ago, duration, percent } from '../lib/format.js';
import { live, withStatus } from '../lib/live.js';
import { button, confirmFirst, dialog, failure } from '../parts/actions.js';
import { badge, check, field, muted, numberInput, progressBar, row, section, select, table } from '../parts/widgets.js';
import { resultView } from './evaluate-result.js';
import { failureView } from './finetune-verdict.js';
import { sourceNeeded } from './sources.js';

const DEFAULT_LINES = 300;
/** @type {Record<Evaluation['state'], import('../parts/widgets.js').Tone>} */
const TONES = { queued: 'busy', scoring: 'busy', done: 'quiet', failed: 'bad' };

/** A box for each model that completes code and for each of its adapters, with what now serves by default ticked. */
function modelBoxes() {
  const { models = [], adapters = [] } = live.status ?? {};
  return models.filter((model) => model.roles.includes('completion')).flatMap((model) => {
    const own = adapters.filter((adapter) => adapter.model === model.name);
    const isDefault = model.default_for.includes('completion');
    return [{ name: 'base', active: true }, ...own].map(({ name, active }) => {
      return h('input', { type: 'checkbox', value: `${model.name}:${name}`, checked: isDefault && active });
    });
  });
}

function startDialog() {
  const scanned = live.status?.sources.filter((each) => each.summary) ?? [];
  const source = select(scanned.map(({ name }) => [name, name]), { required: true });
  const retrieval = select([['both', 'With and without'], ['on', 'With only'], ['off', 'Without only']]);
  const lines = numberInput('lines', { min: 1, max: 100_000, required: true, value: DEFAULT_LINES });
  const boxes = modelBoxes();
  async function submit() {
    const models = boxes.filter((box) => box.checked).map((box) => box.value);
    if (models.length === 0) throw new Error('Tick at least one model.');
    const settings = { source: source.value, models, retrieval: retrieval.value, lines: Number(lines.value) };
    location.hash = `#/evaluate/${(await api('POST', '/evaluations', settings)).name}`;
  }
  return dialog(
    { title: 'Evaluate', verb: 'Start', submit },
    field('Source', source, scanned.length === 0 ? 'Add a source on the Sources page first.' : undefined),
    h('fieldset', null, h('legend', null, 'Models, up to four'), boxes.map((box) => check(box, box.value))),
    h('div', { class: 'columns' }, field('Retrieval', retrieval), field('Lines', lines)),
  );
}

/** @param {Evaluation} evaluation */
function removeButton({ name }) {
  const submit = () => api('DELETE', `/evaluations/${name}`);
  const question = { title: `Delete ${name}?`, verb: 'Delete', submit };
  const ask = () => confirmFirst(question, h('p', null, 'Its result is lost.'));
  return button('Delete', ask, { kind: 'danger', about: name });
}

/**
 * @param {Evaluation} evaluation
 * @param {boolean} isAdmin
 */
function summary(evaluation, isAdmin) {
  const { name, settings, state, progress, error, eta_ms: etaMs } = evaluation;
  const title = row(h('h3', null, `${name}, on ${settings.source}`), badge(TONES[state], state));
  const left = etaMs >= 1000 ? `, ${duration(etaMs)} left` : '';
  return [
    h('div', { class: 'card-head' }, title, isAdmin && removeButton(evaluation)),
    error && failureView(error, isAdmin),
    state === 'scoring'
    && h('div', { class: 'progress' }, progressBar(state, progress), muted(percent(progress), left)),
  ];
}

/**
 * The one that the address names, or else the newest.
 * @param {PageContext} context
 */
function evaluationInFull({ isAdmin, signal, parameter }) {
  const [head, figures] = [h('article', { class: 'card stack' }), h('div', { class: 'stack' })];
  const element = h('div', { hidden: true, 'data-subject': true }, h('div', { class: 'stack' }, head, figures));
  let shown = '';
  async function showResult(/** @type {Evaluation} */ { name, state }) {
    const wanted = `${name} ${state}`;
    if (wanted === shown) return;
    shown = wanted;
    const view = state === 'done'
      && await api('GET', `/evaluations/${name}`).then(({ result }) => resultView(result), failure);
    if (wanted === shown) render(figures, view);
  }
  withStatus(signal, ({ evaluations }) => {
    const evaluation = parameter ? evaluations.find((each) => each.name === parameter) : evaluations.at(-1);
    element.hidden = !evaluation && !parameter;
    if (!evaluation) {
      shown = '';
      render(figures);
      return render(head, muted(`There is no evaluation ${parameter}.`));
    }
    render(head, summary(evaluation, isAdmin));
    showResult(evaluation);
  });
  return element;
}

/** @param {PageContext} context */
export function evaluatePage(context) {
  const list = h('div');
  withStatus(context.signal, ({ evaluations }) => render(list, table(
    evaluations.toReversed(),
    [
      ['Evaluation', ({ name }) => h('a', { href: `#/evaluate/${name}` }, name)],
      ['Source', ({ settings }) => settings.source],
      ['Models', ({ settings }) => settings.models.join(', '), 'wide'],
      ['State', ({ state }) => badge(TONES[state], state)],
      ['Started', (evaluation) => ago(evaluation.created_ms), 'number'],
    ],
    'No evaluation yet. One hides lines of your own code, and counts how many each model writes back.',
  )));
  const start = context.isAdmin && button('Evaluate', startDialog, { kind: 'primary' });
  return [sourceNeeded(context), section('Evaluations', start, list, evaluationInFull(context))];
}
