// What a scan made of each file, and the admin's overrides.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { bytes, count, plural } from '../lib/format.js';
import { withStatus } from '../lib/live.js';
import { button, confirmFirst, dialog, fetched } from '../parts/actions.js';
import { badge, muted, row, table } from '../parts/widgets.js';

const PAGE = 100;

/** @param {string} verdict */
const wordsOf = (verdict) => verdict.replace('_', ' ');

/** @param {SourceFile} file */
function fileBadge({ verdict, held_out: heldOut }) {
  return badge(verdict === 'accepted' ? 'good' : 'quiet', heldOut ? 'held out' : wordsOf(verdict));
}

/**
 * A path as a pattern that matches nothing else.
 * @param {string} path
 */
const patternOf = (path) => `/${path.replace(/[*?[\\]/g, '\\$&')}`;

/**
 * @param {Source} source
 * @param {string} chosen
 * @param {(verdict: string) => void} choose
 */
function breakdown({ summary, state }, chosen, choose) {
  const tallies = Object.entries(summary?.verdicts ?? {}).filter(([name, { files }]) => files > 0 || name === chosen);
  const choice = (/** @type {string} */ verdict, /** @type {string} */ label) => h(
    'button',
    {
      type: 'button',
      class: verdict === chosen && 'primary',
      'aria-pressed': `${verdict === chosen}`,
      onclick: () => choose(verdict),
    },
    label,
  );
  const languages = Object.entries(summary?.languages ?? {}).sort(([, a], [, b]) => b.bytes - a.bytes);
  return [
    row(choice('', 'all'), tallies.map(([name, { files }]) => choice(name, `${wordsOf(name)} ${count(files)}`))),
    row(
      muted(languages.slice(0, 6).map(([name, tally]) => `${name} ${bytes(tally.bytes)}`).join(' · ')),
      state !== 'ready' && badge(state === 'failed' ? 'bad' : 'busy', state),
    ),
  ];
}

/**
 * @param {{ files: SourceFile[], total: number }} page
 * @param {(pattern: string, action: Override['action'], confirmed?: true) => unknown} override
 */
function fileTable({ files, total }, override) {
  function toggle(/** @type {SourceFile} */ { path, verdict, reason }) {
    const out = verdict === 'accepted';
    const flip = () => override(patternOf(path), out ? 'exclude' : 'include');
    const askFirst = () => confirmFirst(
      { title: `Include ${path}?`, verb: 'Include it', submit: () => override(`/${path}`, 'include', true) },
      h('p', null, `${reason} Everyone who may use the source could read it, and an adapter could repeat it.`),
    );
    return button(out ? 'Exclude' : 'Include', verdict === 'secret' ? askFirst : flip, { about: path });
  }
  return [
    table(
      files,
      [
        ['File', (file) => [file.path, h('small', null, file.reason)], 'wide'],
        ['Verdict', fileBadge],
        ['Override', toggle, 'actions'],
      ],
      'No file matches.',
    ),
    total > files.length && muted(`The first ${files.length} of ${plural(total, 'file')}. Search to see others.`),
  ];
}

/** @param {Source} source */
export async function scanDialog(source) {
  const [path, closed, head] = [`/sources/${source.name}`, new AbortController(), h('div', { class: 'stack' })];
  const search = h('input', { type: 'search', 'aria-label': 'Search by path', placeholder: 'Search by path' });
  let verdict = '';

  /**
   * @param {string} pattern
   * @param {Override['action']} [action] none takes the override back
   * @param {true} [confirmed] for a file with a secret
   * @returns {Promise<void>}
   */
  async function override(pattern, action, confirmed) {
    /** @type {Override[]} */
    const before = (await api('GET', path)).overrides;
    const others = before.filter((each) => each.pattern !== pattern);
    await api('PATCH', path, { overrides: action ? [...others, { pattern, action, confirmed }] : others });
    await overrides.refresh();
  }
  const overrides = fetched(() => path, (/** @type {{ overrides: Override[] }} */ answer) =>
    answer.overrides.map(({ pattern, action }) =>
      row(`You ${action}`, h('code', null, pattern), button('Undo', () => override(pattern), { about: pattern }))));
  const files = fetched(
    () => `${path}/files?${new URLSearchParams({ verdict, search: search.value, limit: `${PAGE}` })}`,
    (page) => fileTable(page, override),
  );
  function choose(/** @type {string} */ chosen) {
    verdict = chosen;
    render(head, breakdown(source, verdict, choose));
    files.refresh();
  }
  search.oninput = files.refresh;
  withStatus(closed.signal, ({ sources }) => {
    const triedMs = source.tried_ms;
    source = sources.find((each) => each.name === source.name) ?? source;
    if (source.tried_ms !== triedMs) files.refresh();
    render(head, breakdown(source, verdict, choose));
  });
  const options = { title: `Files of ${source.name}`, verb: 'Close' };
  await dialog(options, head, overrides.region, search, h('div', { class: 'scan-files' }, files.region));
  closed.abort();
}
