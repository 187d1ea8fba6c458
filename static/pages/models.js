// The assigned models, the catalogue, what is on disk, and the hub token.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { bytes } from '../lib/format.js';
import { withStatus } from '../lib/live.js';
import { button, confirmFirst, dialog, fetched, keepFresh } from '../parts/actions.js';
import { isOnItsWay, modelCard } from '../parts/model-card.js';
import { badge, card, check, empty, field, muted, row, section, table } from '../parts/widgets.js';
import { aliasDialog, aliasTable } from './model-aliases.js';
import { fitBadge, lastOfRoleNotice, modelDialog } from './model-dialog.js';
import { endpointDialog } from './model-endpoint.js';

/** @typedef {{ name: string, source: string | null, partial: boolean, assigned: boolean, bytes: number }} Stored */
/** @typedef {{ token_set: boolean, token_from: string | null }} Hub */

const isDownloading = (/** @type {Model} */ model) => !model.path && !model.endpoint && isOnItsWay(model);

/** @param {Model} model */
function remove(model) {
  const downloading = isDownloading(model);
  const files = h('input', { type: 'checkbox' });
  const submit = () => api('DELETE', `/models/${model.name}?files=${files.checked}`);
  const title = downloading ? `Cancel the download of ${model.name}?` : `Remove ${model.name}?`;
  return confirmFirst(
    { title, verb: downloading ? 'Stop downloading' : 'Remove', submit },
    h('p', null, downloading ? 'What is kept lets it resume later.' : 'Requests for it will be refused.'),
    !downloading && lastOfRoleNotice(model, []),
    !model.endpoint
    && check(files, 'Also delete what Kennel downloaded. Your own files are never deleted.'),
  );
}

/** @param {Model} model */
function modelButtons(model) {
  const about = model.name;
  const settings = () => (model.endpoint ? endpointDialog(model) : modelDialog({ model }));
  const ask = (/** @type {string} */ verb) => () => api('POST', `/models/${model.name}/${verb}`);
  return [
    button('Settings', settings, { about: `of ${about}` }),
    model.phase === 'idle' && button('Load', ask('load'), { about }),
    model.phase === 'serving' && !model.pinned && !model.endpoint
    && button('Unload', ask('unload'), { about }),
    button(isDownloading(model) ? 'Cancel' : 'Remove', () => remove(model), { kind: 'danger', about }),
  ];
}

/**
 * @param {CatalogueEntry[]} entries
 * @param {boolean} isAdmin
 */
function catalogueTable(entries, isAdmin) {
  const add = (/** @type {CatalogueEntry} */ entry) => {
    if (entry.assigned_as) return muted('added');
    return isAdmin && button('Add', () => modelDialog({ source: entry.name }), { about: entry.name });
  };
  return table(
    entries,
    [
      ['Model', (entry) => [h('strong', null, entry.name), h('small', null, entry.description)], 'wide'],
      ['For', (entry) => entry.roles.join(', ')],
      ['Licence', (entry) => entry.licence],
      ['Download', (entry) => bytes(entry.download_bytes), 'number'],
      ['Memory', (entry) => entry.fit && fitBadge(entry.fit)],
      ['Actions', add, 'actions'],
    ],
    'The catalogue is empty.',
  );
}

/**
 * @param {{ path: string, used_bytes: number, free_bytes: number, models: Stored[] }} storage
 * @param {boolean} isAdmin
 * @param {() => void} refresh
 */
function storageView(storage, isAdmin, refresh) {
  const erase = (/** @type {Stored} */ stored) =>
    confirmFirst(
      {
        title: `Delete the files of ${stored.name}?`,
        verb: 'Delete',
        submit: () => api('DELETE', `/storage/${stored.name}`),
      },
      h('p', null, `This frees ${bytes(stored.bytes)}. Adding the model again downloads it again.`),
    ).then(refresh);
  const stateOf = (/** @type {Stored} */ { partial, assigned }) => {
    return partial ? badge('warn', 'partial download') : badge('quiet', assigned ? 'in use' : 'not assigned');
  };
  return [
    h(
      'p',
      { class: 'muted' },
      `${bytes(storage.used_bytes)} used and ${bytes(storage.free_bytes)} free in `,
      h('code', null, storage.path),
    ),
    table(
      storage.models,
      [
        ['Model', (stored) => h('strong', null, stored.name), 'wide'],
        ['State', stateOf],
        ['Size', (stored) => bytes(stored.bytes), 'number'],
        [
          'Actions',
          (stored) =>
            isAdmin
            && !stored.assigned
            && button('Delete', () => erase(stored), { kind: 'danger', about: `the files of ${stored.name}` }),
          'actions',
        ],
      ],
      'Nothing has been downloaded.',
    ),
  ];
}

/**
 * @param {Hub} hub
 * @param {boolean} isAdmin
 * @param {() => void} refresh
 */
function hubCard(hub, isAdmin, refresh) {
  function set() {
    const token = h('input', { type: 'password', required: true, autocomplete: 'off' });
    const submit = () => api('PUT', '/hub-token', { token: token.value });
    return dialog(
      { title: 'Set the hub token', verb: 'Save', submit },
      field('Token', token, 'A read token is enough. It is never shown again.'),
    ).then(refresh);
  }
  const forget = () =>
    confirmFirst(
      { title: 'Forget the hub token?', verb: 'Forget', submit: () => api('DELETE', '/hub-token') },
      h('p', null, 'Gated and private models can no longer be downloaded.'),
    ).then(refresh);
  const fromVariable = hub.token_from === 'HF_TOKEN';
  const state = hub.token_set ? `A hub token is set${fromVariable ? ', by HF_TOKEN' : ''}.` : 'No hub token is set.';
  return card(
    h(
      'div',
      { class: 'card-head' },
      h('p', null, state, ' ', muted('Gated and private models need one.')),
      isAdmin
      && !fromVariable
      && row(
        button(hub.token_set ? 'Replace the token' : 'Set a token', set),
        hub.token_set && button('Forget', forget, { kind: 'danger', about: 'the token' }),
      ),
    ),
  );
}

/** @param {PageContext} context */
export function modelsPage({ isAdmin, signal }) {
  const assigned = h('div', { class: 'grid' });
  const aliasList = h('div');
  const catalogue = fetched(
    () => '/catalogue',
    ({ models, hub }) => {
      return [catalogueTable(models, isAdmin), hubCard(hub, isAdmin, refresh)];
    },
  );
  const storage = fetched(
    () => '/storage',
    (answer) => storageView(answer, isAdmin, refresh),
  );
  /** @returns {unknown} */
  const refresh = () => Promise.all([catalogue.refresh(), storage.refresh()]);
  let phases = '';
  withStatus(signal, ({ models, aliases }) => {
    render(aliasList, aliasTable(aliases, isAdmin));
    render(
      assigned,
      models.length > 0
        ? models.map((model) => modelCard(model, isAdmin, modelButtons(model)))
        : card(empty('Nothing is assigned. Pick a model below, or add your own.')),
    );
    const now = models.map((model) => model.name + model.phase).join();
    if (now !== phases) refresh();
    phases = now;
  });
  keepFresh(signal, 5000, refresh);
  return [
    section(
      'Assigned',
      isAdmin && [
        button('Add an endpoint', () => endpointDialog()),
        button('Add a model', () => modelDialog({}), { kind: 'primary' }),
      ],
      assigned,
    ),
    section('Aliases', isAdmin && button('Add an alias', () => aliasDialog()), aliasList),
    section('Catalogue', null, catalogue.region),
    section('On disk', null, storage.region),
  ];
}
