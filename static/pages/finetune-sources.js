// The sources: their list, and the dialog that adds or changes one.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { ago, bytes, count, duration, sentence } from '../lib/format.js';
import { withStatus } from '../lib/live.js';
import { button, confirmFirst, copyButton, dialog } from '../parts/actions.js';
import { upload } from '../parts/upload.js';
import {
  badge, codeBlock, field, nameInput, notice, progressBar, prose, row, section, select, table,
} from '../parts/widgets.js';
import { scanDialog } from './finetune-scan.js';
import { accessFields } from './sources-access.js';

const HOUR_MS = 3_600_000;
/** @type {Partial<Record<Source['state'], import('../parts/widgets.js').Tone>>} */
const TONES = { ready: 'good', failed: 'bad', 'awaiting upload': 'warn' };

/**
 * @param {File} file
 * @param {object} limit
 * @param {HTMLElement} region
 */
async function addArchive(file, limit, region) {
  const name = file.name.split('.')[0].replace(/[^\w-]+/g, '-').replace(/^[-_]+/, '').slice(0, 60) || 'archive';
  await api('POST', '/sources', { name, ...limit });
  await upload(`/sources/${name}/upload`, {}, file, region).catch(async (error) => {
    await api('DELETE', `/sources/${name}`);
    throw error;
  });
}

/** @param {Source} [source] */
function gitFields(source) {
  const branch = nameInput({ value: source?.branch });
  const token = h('input', { type: 'password', autocomplete: 'off', placeholder: source?.has_token && 'Unchanged' });
  const username = nameInput({ value: source?.username });
  const hostKey = nameInput({ value: source?.host_key, placeholder: 'ssh-ed25519 AAAA…' });
  const changed = (/** @type {HTMLInputElement} */ input) =>
    input.value === input.defaultValue ? undefined : input.value.trim();
  return {
    element: h('details', { open: source?.kind === 'git' }, h('summary', null, 'For a git URL'), h(
      'div',
      { class: 'stack' },
      h('div', { class: 'columns' }, field('Branch', branch), field('Token', token), field('User name', username)),
      field('SSH host key', hostKey, 'Without one, the first that is seen is kept. Kennel makes the deploy key.'),
    )),
    read: () => ({
      branch: changed(branch),
      token: changed(token),
      username: changed(username),
      host_key: changed(hostKey),
    }),
  };
}

/** @param {number} chosenMs */
function scheduleSelect(chosenMs) {
  const times = new Set([HOUR_MS, 24 * HOUR_MS, 168 * HOUR_MS].concat(chosenMs || []));
  const every = [...times].map((ms) => /** @type {[string, string]} */ ([`${ms}`, `Every ${duration(ms)}`]));
  return select([['0', 'On demand'], ...every], {}, `${chosenMs}`);
}

/** @param {Source} [source] the one to change */
export function sourceDialog(source) {
  const location = nameInput();
  const archive = h('input', { type: 'file' });
  const [git, schedule, progress] = [gitFields(source), scheduleSelect(source?.refresh_every_ms ?? 0), h('div')];
  const access = source ? undefined : accessFields();
  function submit() {
    const [file, limit] = [archive.files?.[0], access?.read() ?? {}];
    const settings = { ...git.read(), refresh_every_ms: Number(schedule.value) };
    if (file && source) return upload(`/sources/${source.name}/upload`, {}, file, progress);
    if (file) return addArchive(file, limit, progress);
    if (source) return api('PATCH', `/sources/${source.name}`, settings);
    return api('POST', '/sources', { location: location.value.trim(), ...settings, ...limit });
  }
  return dialog(
    { title: source ? `Settings of ${source.name}` : 'Add a source', verb: source ? 'Save' : 'Add', submit },
    !source && field('Git URL, or a folder on the server', location),
    !source?.location && field(source ? 'A new archive' : 'Or upload a zip or a tarball', archive),
    field('Refresh', schedule),
    access?.element,
    (!source || source.kind === 'git') && git.element,
    progress,
  );
}

/** @param {Source} source */
export function removeButton({ name: about }) {
  const remove = () => confirmFirst(
    { title: `Remove ${about}?`, verb: 'Remove', submit: () => api('DELETE', `/sources/${about}`) },
    h('p', null, 'Kennel deletes its own copy, the index and the credentials. Runs and their adapters stay.'),
  );
  return button('Remove', remove, { kind: 'danger', about });
}

/** @param {Source} source */
function actions(source) {
  const about = source.name;
  return row(
    source.summary && button('Files', () => scanDialog(source), { about: `of ${about}` }),
    button('Refresh', () => api('POST', `/sources/${about}/refresh`), { about }),
    button('Settings', () => sourceDialog(source), { about: `of ${about}` }),
    removeButton(source),
  );
}

/** @param {Source} source */
export function stateCell({ name, state, progress, scanned_ms: scannedMs }) {
  const detail = state === 'scanning' ? progressBar(`Scan of ${name}`, progress) : scannedMs > 0 && ago(scannedMs);
  return [badge(TONES[state] ?? 'busy', state), h('small', null, detail)];
}

/** @param {Source} source */
function trainCell({ summary }) {
  return summary && [count(summary.train_files), h('small', null, bytes(summary.train_bytes))];
}

/** @param {Source} source */
export function sourceNotices({ name, error, index, warning, public_key: key }) {
  const say = (/** @type {string} */ subject, /** @type {string[]} */ ...clauses) => {
    return h('p', null, h('strong', null, `${subject}: `), prose(clauses.filter(Boolean).map(sentence).join(' ')));
  };
  const deployKey = key && [codeBlock(`Deploy key of ${name}`, key), row(copyButton('the deploy key', key))];
  return [
    error && notice('bad', say(name, error.cause, error.remedy), deployKey),
    index.error && notice('bad', say(`The index of ${name}`, index.error.cause, index.error.remedy)),
    warning && notice('warn', say(name, warning)),
  ];
}

/** @param {PageContext} context */
export function sourcesSection({ isAdmin, signal }) {
  const region = h('div', { class: 'stack' });
  withStatus(signal, ({ sources }) => render(region, sources.map(sourceNotices), table(
    sources,
    [
      ['Source', (each) => [h('strong', null, each.name), h('small', null, each.location ?? 'uploaded')], 'wide'],
      ['State', stateCell],
      ['To train on', trainCell, 'number'],
      ['Held out', ({ summary }) => summary && count(summary.held_out_files), 'number'],
      ['Actions', (each) => isAdmin && actions(each), 'actions'],
    ],
    'Add the code that your team works on: a git URL, a folder or an archive.',
  )));
  return section('Sources', isAdmin && button('Add a source', () => sourceDialog()), region);
}
