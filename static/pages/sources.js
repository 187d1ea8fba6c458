// The team's code, which models draw on and are trained on: each source, who may use it, and a search box.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { ago, bytes, count, plural, sentence } from '../lib/format.js';
import { withStatus } from '../lib/live.js';
import { button, confirmFirst, copyButton } from '../parts/actions.js';
import { audienceCell, audienceDialog } from '../parts/audience.js';
import { badge, codeBlock, notice, progressBar, prose, row, section, table } from '../parts/widgets.js';
import { exclusionsSection } from './sources-exclusions.js';
import { scanDialog } from './sources-files.js';
import { forgesSection } from './sources-forges.js';
import { searchSection } from './sources-search.js';
import { sourceDialog } from './sources-settings.js';

/** @type {Partial<Record<Source['state'], import('../parts/widgets.js').Tone>>} */
const TONES = { ready: 'good', failed: 'bad', 'awaiting upload': 'warn' };

/** @param {Source} source */
function stateCell({ name, state, progress, scanned_ms: scannedMs }) {
  const detail = state === 'scanning' ? progressBar(`Scan of ${name}`, progress) : scannedMs > 0 && ago(scannedMs);
  return [badge(TONES[state] ?? 'busy', state), h('small', null, detail)];
}

/** @param {Source} source */
function indexCell(source) {
  const { state, progress, summary } = source.index;
  if (state === 'indexing') {
    return [badge('busy', state), h('small', null, progressBar(`Index of ${source.name}`, progress))];
  }
  if (state === 'none' || (state === 'ready' && source.state !== 'ready')) return stateCell(source);
  if (state === 'ready' && source.vectors.state === 'embedding') {
    const bar = progressBar(`Vectors of ${source.name}`, source.vectors.progress);
    return [badge('good', 'indexed'), h('small', null, 'embedding', bar)];
  }
  const tone = state === 'ready' ? 'good' : state === 'failed' ? 'bad' : 'busy';
  return [badge(tone, state === 'ready' ? 'indexed' : state), h('small', null, summary && ago(summary.indexed_ms))];
}

/** @param {Source} source */
function sizeCell({ index: { summary } }) {
  return summary && [count(summary.files), h('small', null, plural(summary.lines, 'line'))];
}

/** @param {Source} source */
function definitionsCell({ index: { summary } }) {
  return summary && [count(summary.definitions), h('small', null, `${bytes(summary.bytes)} index`)];
}

/** @param {Source} source */
function trainCell({ summary }) {
  return summary && [count(summary.train_files), h('small', null, `${count(summary.held_out_files)} held out`)];
}

/** @param {Source} source */
function removeButton({ name: about }) {
  async function remove() {
    /** @type {{ effects: string[] }} */
    const { effects } = await api('GET', `/sources/${about}/removal`);
    await confirmFirst(
      { title: `Remove ${about}?`, verb: 'Remove', submit: () => api('DELETE', `/sources/${about}`) },
      h('p', null, 'Kennel deletes its own copy, the index and the credentials.'),
      effects.map((effect) => h('p', null, `Removing it ${effect}.`)),
    );
  }
  return button('Remove', remove, { kind: 'danger', about });
}

/** @param {Source} source */
function actions(source) {
  const about = source.name;
  return row(
    source.summary && button('Files', () => scanDialog(source), { about: `of ${about}` }),
    button('Access', () => audienceDialog('source', source), { about: `to ${about}` }),
    button('Refresh', () => api('POST', `/sources/${about}/refresh`), { about }),
    button('Settings', () => sourceDialog(source), { about: `of ${about}` }),
    removeButton(source),
  );
}

/** @param {Source} source */
function sourceNotices({ name, error, index, vectors, warning, public_key: key }) {
  const say = (/** @type {string} */ subject, /** @type {string[]} */ ...clauses) => {
    return h('p', null, h('strong', null, `${subject}: `), prose(clauses.filter(Boolean).map(sentence).join(' ')));
  };
  const deployKey = key && [codeBlock(`Deploy key of ${name}`, key), row(copyButton('the deploy key', key))];
  return [
    error && notice('bad', say(name, error.cause, error.remedy), deployKey),
    index.error && notice('bad', say(`The index of ${name}`, index.error.cause, index.error.remedy)),
    vectors.error && notice('warn', say(`The vectors of ${name}`, vectors.error.cause, vectors.error.remedy)),
    warning && notice('warn', say(name, warning)),
  ];
}

/**
 * @param {Source[]} sources
 * @param {boolean} isAdmin
 */
function indexTable(sources, isAdmin) {
  return table(
    sources,
    [
      ['Source', (each) => [h('strong', null, each.name), h('small', null, each.location ?? 'uploaded')], 'wide'],
      ['State', indexCell],
      ['Files', sizeCell, 'number'],
      ['Definitions', definitionsCell, 'number'],
      ['To train on', trainCell, 'number'],
      ['Open to', audienceCell],
      ['Actions', (each) => isAdmin && actions(each), 'actions'],
    ],
    'Add your team’s repositories, and completion and chat will draw on them.',
  );
}

/** @param {PageContext} context */
export function sourcesPage({ session, isAdmin, signal }) {
  const search = searchSection(signal);
  if (session.role === 'user') {
    search.refresh();
    return [search.element];
  }
  const region = h('div', { class: 'stack' });
  let listed = '';
  withStatus(signal, ({ sources }) => {
    render(region, sources.map(sourceNotices), indexTable(sources, isAdmin));
    const names = JSON.stringify(sources.map(({ name, limited, keys, index }) => [name, limited, keys, index.summary]));
    if (names !== listed) search.refresh();
    listed = names;
  });
  const add = isAdmin && button('Add a source', () => sourceDialog(), { kind: 'primary' });
  return [
    section('Repositories', add, region), isAdmin && forgesSection(signal), search.element, exclusionsSection(isAdmin),
  ];
}

/**
 * For a page that can do nothing without a source.
 * @param {PageContext} context
 */
export function sourceNeeded({ signal }) {
  const region = h('div');
  const hint = () => ['This works on your own code. ', h('a', { href: '#/sources' }, 'Add a source first.')];
  withStatus(signal, ({ sources }) => render(region, sources.length === 0 && notice('busy', hint())));
  return region;
}
