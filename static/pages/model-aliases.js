// The aliases: stable names and patterns, and the models that they point at.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { live } from '../lib/live.js';
import { button, confirmFirst, dialog } from '../parts/actions.js';
import { badge, field, muted, nameInput, prose, row, select, table } from '../parts/widgets.js';

const routeOf = (/** @type {string} */ name) => `/aliases/${encodeURIComponent(name)}`;

/** @param {Alias} [alias] one to move */
export function aliasDialog(alias) {
  const name = nameInput({ required: true, value: alias?.name });
  const names = new Set((live.status?.models ?? []).map((model) => model.name).concat(alias?.target ?? []));
  const target = select(
    [...names].map((each) => [each, each]),
    { required: true },
    alias?.pending ?? alias?.target ?? undefined,
  );
  const fallback = select(['', ...names].map((each) => [each, each || 'None']), {}, alias?.fallback ?? '');
  const submit = () => {
    const body = { target: target.value, fallback: fallback.value || null };
    if (alias) return api('PUT', routeOf(alias.name), body);
    return api('POST', '/aliases', { name: name.value.trim(), ...body });
  };
  return dialog(
    { title: alias ? `Move ${alias.name}` : 'Add an alias', verb: alias ? 'Move' : 'Add', submit },
    !alias && field('Name or pattern', name, 'Such as team-chat, or claude-* for every name that starts so.'),
    field('Points at', target, 'It moves once this model has passed its test batch.'),
    field('Fallback', fallback, 'It answers while the first model is starting or has failed.'),
  );
}

/** @param {Alias} alias */
const remove = (alias) =>
  confirmFirst(
    { title: `Remove the alias ${alias.name}?`, verb: 'Remove', submit: () => api('DELETE', routeOf(alias.name)) },
    h('p', null, 'Requests for it will be refused. Its model stays.'),
  );

/** @param {Alias} alias */
function standing({ pending, message, error }) {
  const state = error ? badge('bad', pending ? 'cannot move' : 'broken') : pending && badge('busy', 'moving');
  return [state || badge('good', 'in place'), message && h('small', null, prose(sentence(message)))];
}

/**
 * @param {Alias[]} aliases
 * @param {boolean} isAdmin
 */
export function aliasTable(aliases, isAdmin) {
  const actions = (/** @type {Alias} */ alias) =>
    isAdmin
    && row(
      button('Move', () => aliasDialog(alias), { about: alias.name }),
      button('Remove', () => remove(alias), { kind: 'danger', about: `the alias ${alias.name}` }),
    );
  return table(
    aliases,
    [
      ['Alias', (alias) => h('strong', null, alias.name)],
      ['Model', (alias) => alias.target ?? muted('none yet')],
      ['Fallback', (alias) => alias.fallback ?? muted('none')],
      ['State', standing, 'wide'],
      ['Actions', actions, 'actions'],
    ],
    'With an alias in their settings, editors and agents follow when you change models.',
  );
}
