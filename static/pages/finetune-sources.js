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
 * @param {object} settings
 * @param {HTMLElement} region
 */
async function addArchive(file, settings, region) {
  const { name } = await api('POST', '/sources', { file_name: file.name, ...settings });
  await upload(`/sources/${name}/upload`, {}, file, region).catch(async (error) => {
    await api('DELETE', `/sources/${name}`);
    throw error;
  });
}

/** @param {HTMLInputElement} input */
const changed = (input) => input.value === input.defaultValue ? undefined : input.value.trim();

/** @param {Source} [source] */
function gitFields(source) {
  const branch = nameInput({ value: source?.branch });
  const token = h('input', { type: 'password', autocomplete: 'off', placeholder: source?.has_token && 'Unchanged' });
  const username = nameInput({ value: source?.username });
  const hostKey = nameInput({ value: source?.host_key, placeholder: 'ssh-ed25519 AAAA…' });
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
  const [location, name] = [nameInput(), nameInput({ placeholder: 'Made from its address' })];
  const encoding = nameInput({ value: source?.encoding, placeholder: 'Such as CP1252 or Shift_JIS' });
  const archive = h('input', { type: 'file' });
  const [git, schedule, progress] = [gitFields(source), scheduleSelect(source?.refresh_every_ms ?? 0), h('div')];
  const access = source ? undefined : accessFields();
  async function submit() {
    const file = archive.files?.[0];
    const own = { ...git.read(), encoding: changed(encoding), refresh_every_ms: Number(schedule.value) };
    if (source) {
      await api('PATCH', `/sources/${source.name}`, own);
      return file && upload(`/sources/${source.name}/upload`, {}, file, progress);
    }
    if (file && own.refresh_every_ms) {
      throw new Error('an upload changes only when you upload another, so choose “On demand” under Refresh');
    }
    const settings = { ...own, ...access?.read(), name: changed(name), location: changed(location) };
    if (!file && !settings.location) throw new Error('give a git URL or a folder, or choose an archive');
    return file ? addArchive(file, settings, progress) : api('POST', '/sources', settings);
  }
  return dialog(
    { title: source ? `Settings of ${source.name}` : 'Add a source', verb: source ? 'Save' : 'Add', submit },
    !source && field('Git URL, or a folder on the server', location),
    !source?.location && field(source ? 'A new archive' : 'Or upload a zip or a tarball', archive),
    !source && field('Name', name),
    (!source || source.location) && field('Refresh', schedule),
    field('Encoding of files that are not UTF-8', encoding),
    access?.element,
    (!source || source.kind === 'git') && git.element,
    progress,
  );
}

/** @param {Source} source */
function removeButton({ name: about }) {
  async function remove() {
    /** @type {{ effects: string[] }} */
    const { effects } = await api('GET', `/sources/${about}/removal`);
    confirmFirst(
      { title: `Remove ${about}?`, verb: 'Remove', submit: () => api('DELETE', `/sources/${about}`) },
      h('p', null, 'Kennel deletes its own copy, the index and the credentials.'),
      effects.map((effect) => h('p', null, `Removing it ${effect}.`)),
    );
  }
  return button('Remove', remove, { kind: 'danger', about });
}

/**
 * @param {Source} source
 * @param {HTMLElement} [first]
 */
export function sourceActions(source, first) {
  const about = source.name;
  return row(
    first,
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
      ['Actions', (each) => isAdmin && sourceActions(each), 'actions'],
    ],
    'Add the code that your team works on: a git URL, a folder or an archive.',
  )));
  return section('Sources', isAdmin && button('Add a source', () => sourceDialog()), region);
}
