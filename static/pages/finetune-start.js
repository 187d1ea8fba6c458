// Starting a run, with its files and its memory shown first.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, plural, sentence } from '../lib/format.js';
import { live } from '../lib/live.js';
import { dialog, failure, previewed } from '../parts/actions.js';
import { check, field, muted, notice, numberInput, prose, select } from '../parts/widgets.js';
import { REPEAT_WARNING } from './finetune-adapters.js';

const DEFAULT_MINUTES = 20;
const DAY_MS = 24 * 3600 * 1000;

/**
 * @param {RunPlan} plan
 * @param {boolean} edits
 */
function planView(plan, edits) {
  const training = `${plural(plan.train_files, 'file')} to train on (${bytes(plan.train_bytes)})`;
  const split = `${training}, and ${count(plan.held_out_files)} held out to judge it by.`;
  return [
    h('p', null, h('strong', null, edits ? 'It learns from the git history; the last commits judge it.' : split)),
    plan.refusal ? failure(plan.refusal) : muted(`It needs ${bytes(plan.planned_bytes)} on ${plan.device}.`),
    plan.note && muted(prose(sentence(plan.note))),
    plan.warning && notice('warn', sentence(plan.warning)),
    plan.doubt && notice('warn', sentence(plan.doubt)),
  ];
}

export function startDialog() {
  const { models = [], sources = [] } = live.status ?? {};
  const bases = models.filter((each) => !each.roles.includes('embedding'));
  const usual = bases.find((each) => each.default_for.includes('completion'));
  const model = select(bases.map(({ name }) => [name, name]), {}, usual?.name);
  const minutes = numberInput('minutes', { min: 0.01, step: 'any', required: true, value: DEFAULT_MINUTES });
  const task = select([['completion', 'Complete code'], ['edit', 'Predict the next edit']]);
  const every = select([['0', 'Never'], [`${DAY_MS}`, 'Daily'], [`${7 * DAY_MS}`, 'Weekly']]);
  const scanned = sources.filter((each) => each.summary);
  const boxes = scanned.map(({ name }) => h('input', { type: 'checkbox', value: name, checked: true }));
  const [atNight, activate] = [false, true].map((checked) => h('input', { type: 'checkbox', checked }));
  const body = () => ({
    model: model.value,
    sources: boxes.filter((box) => box.checked).map((box) => box.value),
    minutes: Number(minutes.value) || null,
    task: task.value,
    every_ms: Number(every.value),
    at_night: atNight.checked,
    activate: activate.checked,
  });
  async function submit() {
    if (body().sources.length === 0) throw new Error('Tick at least one source.');
    location.hash = `#/finetune/${(await api('POST', '/runs', body())).name}`;
  }
  return dialog(
    { title: 'Fine-tune', verb: 'Start', submit },
    previewed(
      () => api('POST', '/run-plan', body()).then((plan) => planView(plan, task.value === 'edit')),
      h('div', { class: 'columns' }, field('Model', model), field('Minutes of training', minutes)),
      h('div', { class: 'columns' }, field('Teach it to', task), field('Repeat, if the code has changed', every)),
      h('fieldset', null, h('legend', null, 'Sources'), boxes.map((box) => check(box, box.value))),
      check(atNight, 'Work only at night, from 22:00 to 06:00 on the server'),
      check(activate, 'Activate it if it is clearly better than what serves now'),
      h('small', { class: 'muted' }, 'Scoring follows the training, and may take longer than it.'),
      h('small', { class: 'muted' }, REPEAT_WARNING),
    ),
  );
}
