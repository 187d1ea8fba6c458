// The dialog that adds a source, or changes one.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { duration } from '../lib/format.js';
import { dialog } from '../parts/actions.js';
import { AUDIENCE_HINTS, audienceFields } from '../parts/audience.js';
import { upload } from '../parts/upload.js';
import { field, nameInput, select } from '../parts/widgets.js';

const HOUR_MS = 3_600_000;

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
  const branch = nameInput({ name: 'branch', value: source?.branch });
  const token = h('input', { type: 'password', autocomplete: 'off', placeholder: source?.has_token && 'Unchanged' });
  const username = nameInput({ value: source?.username });
  const hostKey = nameInput({ name: 'host_key', value: source?.host_key, placeholder: 'ssh-ed25519 AAAA…' });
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
  return select([['0', 'On demand'], ...every], { name: 'refresh_every_ms' }, `${chosenMs}`);
}

/** @param {Source} [source] the one to change */
export function sourceDialog(source) {
  const location = nameInput({ name: 'location' });
  const name = nameInput({ name: 'name', placeholder: 'Made from its address' });
  const encoding = nameInput({ value: source?.encoding, placeholder: 'Such as CP1252 or Shift_JIS' });
  const archive = h('input', { type: 'file' });
  const [git, schedule, progress] = [gitFields(source), scheduleSelect(source?.refresh_every_ms ?? 0), h('div')];
  const access = source ? undefined : audienceFields(undefined, AUDIENCE_HINTS.source);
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
