// Starting a run, with its files and its memory shown first.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, plural, sentence } from '../lib/format.js';
import { live } from '../lib/live.js';
import { dialog, failure, previewed } from '../parts/actions.js';
import { check, field, muted, notice, numberInput, prose, select } from '../parts/widgets.js';
import { REPEAT_WARNING } from './finetune-adapters.js';

const DEFAULT_MINUTES = 20;

/** @param {RunPlan} plan */
function planView(plan) {
  const training = `${plural(plan.train_files, 'file')} to train on (${bytes(plan.train_bytes)})`;
  const split = `${training}, and ${count(plan.held_out_files)} held out to judge it by.`;
  return [
    h('p', null, h('strong', null, split)),
    plan.refusal ? failure(plan.refusal) : muted(`It needs ${bytes(plan.planned_bytes)} on ${plan.device}.`),
    plan.note && muted(prose(sentence(plan.note))),
    plan.warning && notice('warn', sentence(plan.warning)),
  ];
}

export function startDialog() {
  const { models = [], sources = [] } = live.status ?? {};
  const bases = models.filter((each) => !each.roles.includes('embedding'));
  const usual = bases.find((each) => each.default_for.includes('completion'));
  const model = select(bases.map(({ name }) => [name, name]), {}, usual?.name);
  const minutes = numberInput('minutes', { min: 0.01, step: 'any', required: true, value: DEFAULT_MINUTES });
  const scanned = sources.filter((each) => each.summary);
  const boxes = scanned.map(({ name }) => h('input', { type: 'checkbox', value: name, checked: true }));
  const [atNight, activate] = [false, true].map((checked) => h('input', { type: 'checkbox', checked }));
  const body = () => ({
    model: model.value,
    sources: boxes.filter((box) => box.checked).map((box) => box.value),
    minutes: Number(minutes.value) || null,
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
      () => api('POST', '/run-plan', body()).then(planView),
      h('div', { class: 'columns' }, field('Model', model), field('Minutes of training', minutes)),
      h('fieldset', null, h('legend', null, 'Sources'), boxes.map((box) => check(box, box.value))),
      check(atNight, 'Work only at night, from 22:00 to 06:00 on the server'),
      check(activate, 'Activate it if it is clearly better than what serves now'),
      h('small', { class: 'muted' }, 'Scoring follows the training, and may take longer than it.'),
      h('small', { class: 'muted' }, REPEAT_WARNING),
    ),
  );
}
