// The adapters that can serve, and which of them does.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { bytes } from '../lib/format.js';
import { live, withStatus } from '../lib/live.js';
import { button, confirmFirst, dialog, toast } from '../parts/actions.js';
import { upload } from '../parts/upload.js';
import { badge, field, row, section, select, table } from '../parts/widgets.js';

export const REPEAT_WARNING = 'An adapter can repeat its sources, so it answers only people who may read them all.';

/** @param {{ name: string, model: string, verdict?: Run['verdict'] }} adapter */
export function activateButton({ name, model, verdict }) {
  const ask = () => dialog(
    { title: `Activate ${name}?`, verb: 'Activate', submit: () => api('POST', `/adapters/${name}/activate`) },
    h('p', null, `Requests for ${model} will be answered with it, from the next one on. You can roll back.`),
    verdict !== 'better' && h('p', null, verdict ? `Its verdict is “${verdict}”.` : 'It has no verdict.'),
    h('p', null, REPEAT_WARNING),
  );
  return button('Activate', ask, { about: name });
}

/** @param {string} model */
async function rollBack(model) {
  const { active, active_for_edits: editing } = await api('POST', `/models/${model}/rollback`);
  const edits = editing ? `, and predicts edits with ${editing}` : '';
  toast(`${model} now answers with ${active ?? 'no adapter'}${edits}.`);
}

function importDialog() {
  const name = h('input', { required: true, pattern: '[\\w.\\-]+' });
  const [file, progress] = [h('input', { type: 'file', required: true, accept: '.gguf' }), h('div')];
  const model = select((live.status?.models ?? []).map((each) => [each.name, each.name]));
  const submit = () => upload(`/adapters/${name.value}/file`, { model: model.value }, file.files?.[0], progress);
  return dialog(
    { title: 'Import an adapter', verb: 'Import', submit },
    field('A LoRA, as a GGUF file', file),
    h('div', { class: 'columns' }, field('Name', name), field('Its base', model)),
    progress,
  );
}

/** @param {Adapter} adapter */
function actions(adapter) {
  const [about, href] = [adapter.name, `api/adapters/${adapter.name}/file`];
  const run = live.status?.runs.find((each) => each.name === about);
  async function submit() {
    if (run && !run.finished_ms) await api('POST', `/runs/${about}/stop`);
    if (adapter.active) await api('POST', `/models/${adapter.model}/deactivate`);
    await api('DELETE', `/${run ? 'runs' : 'adapters'}/${about}`);
  }
  const remove = () => confirmFirst(
    { title: `Delete ${about}?`, verb: 'Delete', submit },
    h('p', null, `Requests that name ${adapter.id} will be refused.`),
    adapter.active && h('p', null, `${adapter.model} will answer with no adapter.`),
    run && h('p', null, 'Its run goes too, with the verdict and the copy of the sources.'),
  );
  return row(
    adapter.active && button('Roll back', () => rollBack(adapter.model), { about }),
    !adapter.active && !run?.lost_source && activateButton({ ...adapter, verdict: run?.verdict }),
    h('a', { class: 'button', href, download: `${about}.gguf`, 'aria-label': `Export ${about}` }, 'Export'),
    button('Delete', remove, { kind: 'danger', about: `the adapter ${about}` }),
  );
}

/** @param {PageContext} context */
export function adaptersSection({ isAdmin, signal }) {
  const region = h('div');
  withStatus(signal, ({ adapters }) => render(region, table(
    adapters,
    [
      ['Name in requests', (each) => [h('code', null, each.id), ' ', each.active && badge('good', 'active')], 'wide'],
      ['Task', (each) => each.task],
      ['Origin', (each) => each.origin],
      ['Open to', ({ limited, sources }) => (limited ? `readers of ${sources?.join(', ')}` : 'everyone')],
      ['Size', (each) => bytes(each.bytes), 'number'],
      ['Actions', (each) => isAdmin && actions(each), 'actions'],
    ],
    'No adapter yet.',
  )));
  const warning = h('small', { class: 'muted' }, REPEAT_WARNING);
  return section('Adapters', isAdmin && button('Import', importDialog), region, warning);
}
