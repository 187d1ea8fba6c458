// What completion and chat can draw on: each source's index, who may use it, and a search box.
import { h, render } from '../lib/dom.js';
import { ago, bytes, count, plural } from '../lib/format.js';
import { withStatus } from '../lib/live.js';
import { button } from '../parts/actions.js';
import { badge, progressBar, section, table } from '../parts/widgets.js';
import { sourceActions, sourceDialog, sourceNotices, stateCell } from './finetune-sources.js';
import { accessDialog } from './sources-access.js';
import { searchSection } from './sources-search.js';

/** @param {Source} source */
function indexCell(source) {
  const { state, progress, summary } = source.index;
  if (state === 'indexing') {
    return [badge('busy', state), h('small', null, progressBar(`Index of ${source.name}`, progress))];
  }
  if (state === 'none' || (state === 'ready' && source.state !== 'ready')) return stateCell(source);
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
function accessCell({ limited, keys }) {
  if (!limited) return 'Everyone';
  return keys.length === 0 ? 'Admins only' : [plural(keys.length, 'key'), h('small', null, keys.join(', '))];
}

/** @param {Source} source */
function actions(source) {
  return sourceActions(source, button('Access', () => accessDialog(source), { about: `to ${source.name}` }));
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
      ['Index', indexCell],
      ['Files', sizeCell, 'number'],
      ['Definitions', definitionsCell, 'number'],
      ['Open to', accessCell],
      ['Actions', (each) => isAdmin && actions(each), 'actions'],
    ],
    'Add your team’s repositories, and completion and chat will draw on them.',
  );
}

/** @param {PageContext} context */
export function sourcesPage({ session, isAdmin, signal }) {
  const search = searchSection(signal);
  if (session.role === 'user') {
    search.listSources();
    return [search.element];
  }
  const region = h('div', { class: 'stack' });
  let listed = '';
  withStatus(signal, ({ sources }) => {
    render(region, sources.map(sourceNotices), indexTable(sources, isAdmin));
    const names = JSON.stringify(sources.map(({ name, limited, keys }) => [name, limited, keys]));
    if (names !== listed) search.listSources();
    listed = names;
  });
  return [section('Indexes', isAdmin && button('Add a source', () => sourceDialog()), region), search.element];
}
