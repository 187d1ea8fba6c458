// Who may use a source, a model or an adapter.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { dialog, failure } from './actions.js';
import { check, field, muted, nameInput, select } from './widgets.js';

const SHOWN = 12;

/**
 * Check boxes for the chosen names and a few others, with a search once there are more.
 * @param {string} title
 * @param {(search: string) => Promise<string[]>} load may give names that do not match
 * @param {string[]} [names] those that are chosen at first
 */
export function namePicker(title, load, names = []) {
  const chosen = new Set(names);
  const boxes = h('div');
  const label = `Find ${title.toLowerCase()}`;
  const search = nameInput({ type: 'search', 'aria-label': label, placeholder: label, hidden: true });
  /** @param {string} name */
  function box(name) {
    const input = h('input', { type: 'checkbox', checked: chosen.has(name) });
    input.onchange = () => (input.checked ? chosen.add(name) : chosen.delete(name));
    return check(input, name);
  }
  async function show() {
    const wanted = search.value;
    const found = (await load(wanted)).filter((name) => name.toLowerCase().includes(wanted.toLowerCase()));
    if (wanted !== search.value) return;
    search.hidden &&= found.length <= SHOWN;
    const offered = [...new Set([...chosen, ...found.slice(0, SHOWN)])];
    boxes.replaceChildren(...offered.length ? offered.map(box) : [muted('None.')]);
  }
  const refresh = () => show().catch((error) => render(boxes, failure(error)));
  search.oninput = refresh;
  search.onkeydown = (event) => event.key !== 'Enter';
  refresh();
  return { element: h('fieldset', null, h('legend', null, title), search, boxes), read: () => [...chosen] };
}

/** @param {{ name: string }[]} items */
const namesOf = (items) => items.map(({ name }) => name);

/** A `load` for namePicker(), which asks once. */
export function groupNames() {
  const names = api('GET', '/groups').then(({ groups }) => namesOf(groups).filter((name) => name !== 'everyone'));
  return () => names;
}

/** @param {string} search */
const peopleNames = (search) =>
  api('GET', `/people?limit=${SHOWN + 1}&search=${encodeURIComponent(search)}`).then(({ people }) => namesOf(people));

/** @param {Key} key */
const fullName = ({ owner, name }) => (owner ? `${owner}/${name}` : name);

/**
 * @param {Audience | undefined} audience
 * @param {string} hint
 */
export function audienceFields(audience, hint) {
  const choice = select(
    [['open', 'Everyone who may use this server'], ['limited', 'Only certain groups, people and keys']],
    { onchange: showLists },
    audience?.limited ? 'limited' : 'open',
  );
  const keyNames = api('GET', '/keys').then((reply) => reply.keys.map(fullName));
  const groups = namePicker('Groups', groupNames(), audience?.groups);
  const people = namePicker('People', peopleNames, audience?.people);
  const keys = namePicker('Keys', () => keyNames, audience?.keys);
  const lists = h('div', { class: 'stack' }, groups.element, people.element, keys.element,
    h('small', { class: 'muted' }, 'An admin\'s login always may.'));

  function showLists() {
    lists.hidden = choice.value === 'open';
  }

  showLists();
  return {
    element: h('div', { class: 'stack' }, field('Who may use it', choice, hint), lists),
    read: () => choice.value === 'open'
      ? { limited: false }
      : { limited: true, groups: groups.read(), people: people.read(), keys: keys.read() },
  };
}

export const AUDIENCE_HINTS = {
  source: 'In completion, chat and search. An adapter trained on it has the same limit.',
  model: 'With its adapters and aliases.',
  adapter: 'The limits of its model and of its sources hold as well.',
};

/**
 * @param {keyof typeof AUDIENCE_HINTS} kind
 * @param {Audience & { name: string }} thing
 */
export function audienceDialog(kind, thing) {
  const fields = audienceFields(thing, AUDIENCE_HINTS[kind]);
  const path = `${kind === 'source' ? '/sources' : `/grants/${kind}`}/${encodeURIComponent(thing.name)}`;
  const submit = () => api('PATCH', path, fields.read());
  return dialog({ title: `Access to ${thing.name}`, verb: 'Save', submit }, fields.element);
}

/** @param {Audience} audience */
export function audienceCell({ limited, groups, people, keys }) {
  if (!limited) return 'Everyone';
  const names = [...groups.map((name) => `group ${name}`), ...people, ...keys.map((name) => `key ${name}`)];
  const more = names.length > SHOWN ? ` and ${names.length - SHOWN} more` : '';
  return names.length === 0 ? 'Admins only' : names.slice(0, SHOWN).join(', ') + more;
}
