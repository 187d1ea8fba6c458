// People and groups, and what each has been granted.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { live } from '../lib/live.js';
import { button, confirmFirst, dialog, fetched, keepFresh, showOnce } from '../parts/actions.js';
import { audienceCell, audienceDialog, groupNames, namePicker } from '../parts/audience.js';
import { limitFields, limitsText } from '../parts/keys.js';
import { badge, field, muted, nameInput, row, section, select, table } from '../parts/widgets.js';

const PAGE = 25;
const NAME_HINTS = { person: 'Such as their e-mail address.', group: 'A provider\'s group of this name is the same.' };

/** @param {Person | Group} who */
const pathOf = (who) => `/${'members' in who ? 'groups' : 'people'}/${encodeURIComponent(who.name)}`;

/**
 * @param {'person' | 'group'} kind
 * @param {Person | Group} [who] a new one, if absent
 */
async function edit(kind, who) {
  const name = nameInput({ name: 'name', required: true, maxlength: 127, autocomplete: 'off' });
  const role = select(
    [['none', 'None granted'], ['user', 'User'], ['viewer', 'Viewer'], ['admin', 'Admin']],
    { name: 'role' },
    who?.role ?? 'none',
  );
  const limits = limitFields(who, { withTokens: true, unset: kind === 'person' ? 'As their groups' : 'No limit' });
  const groups = kind === 'person' && namePicker('Groups', groupNames(), who && 'groups' in who ? who.groups : []);
  function submit() {
    const body = { role: role.value, ...limits.read(), ...groups && { groups: groups.read() } };
    if (who) return api('PATCH', pathOf(who), body);
    return api('POST', kind === 'person' ? '/people' : '/groups', { name: name.value.trim(), ...body });
  }
  await dialog(
    { title: who ? `Change ${who.name}` : `Add a ${kind}`, verb: who ? 'Save' : 'Add', submit },
    !who && field('Name', name, NAME_HINTS[kind]),
    field('Role', role, 'A viewer reads every page, and an admin changes everything. The highest role counts.'),
    groups && groups.element,
    limits.element,
    kind === 'group' && h('small', { class: 'muted' }, 'Each member gets these limits for themselves.'),
  );
}

/** @param {Person} person */
async function invite({ name }) {
  const { url } = await api('POST', `/invitations/${encodeURIComponent(name)}`);
  await showOnce(
    { title: `The invitation for ${name}`, what: 'link', text: url },
    h('p', null, 'Send it to them. It logs them in once, within a week.'),
  );
}

/** @param {Person} person */
const disable = (person) => confirmFirst(
  { title: `Disable ${person.name}?`, verb: 'Disable', submit: () => api('PATCH', pathOf(person), { disabled: true }) },
  h('p', null, 'Their logins and running requests end at once, and their keys are revoked for good.'),
);

/**
 * @param {Person | Group} who
 * @param {string} consequence
 */
const remove = (who, consequence) => confirmFirst(
  { title: `Remove ${who.name}?`, verb: 'Remove', submit: () => api('DELETE', pathOf(who)) },
  h('p', null, consequence),
);

/** @param {Person} person */
const personCell = ({ name, disabled, effective: { refused } }) => [
  h('strong', null, name),
  refused && [' ', badge(disabled ? 'bad' : 'warn', disabled ? 'disabled' : 'refused')],
  refused && !disabled && h('small', null, refused),
];

/** @param {Person} person */
const groupsCell = ({ groups, provided_groups: provided, lapsed }) =>
  [...groups, ...provided.map((name) => `${name} (${lapsed ? 'lapsed' : 'provider'})`)].join(', ') || muted('none');

/** @typedef {(label: string, work: () => Promise<unknown>, about?: string, kind?: string) => Element | false} Act */

/**
 * @param {Person} person
 * @param {Act} act
 */
function personActions(person, act) {
  const { name } = person;
  if (!person.disabled) {
    return [
      act('Change', () => edit('person', person), name),
      !person.issuer && act('Invite', () => invite(person), name),
      act('Disable', () => disable(person), name, 'danger'),
    ];
  }
  const consequence = 'Their grants go too. If a provider still vouches for them, they can sign in as a new person.';
  return [
    act('Enable', () => api('PATCH', pathOf(person), { disabled: false }), name),
    act('Remove', () => remove(person, consequence), name, 'danger'),
  ];
}

/** @param {Act} act */
function peopleSection(act) {
  let limit = PAGE;
  const search = nameInput({ type: 'search', 'aria-label': 'Find a person', placeholder: 'Find a person' });
  /** @returns {unknown} */
  function showMore() {
    limit = Math.min(4 * limit, 1000);
    return refresh();
  }
  const { region, refresh } = fetched(
    () => `/people?limit=${limit}&search=${encodeURIComponent(search.value)}`,
    (/** @type {{ people: Person[], total: number }} */ { people, total }) => [
      table(people, [
        ['Name', personCell, 'wide'],
        ['Role', (person) => person.effective.role ?? muted('none')],
        ['Groups', groupsCell],
        ['Limits', (person) => limitsText(person.effective)],
        ['Actions', (person) => row(personActions(person, act)), 'actions'],
      ], search.value ? 'Nobody has such a name.' : 'Nobody yet. People appear when they sign in, or are added.'),
      total > people.length
      && row(muted(`${count(people.length)} of ${count(total)}`), limit < 1000 && button('Show more', showMore)),
    ],
  );
  search.oninput = refresh;
  const add = act('Add a person', () => edit('person'), undefined, 'primary');
  return { element: section('People', [search, add], region), refresh };
}

/** @param {Act} act */
function groupsSection(act) {
  const consequence = 'Its members lose what it was granted. What was limited to it stays closed.';
  const { region, refresh } = fetched(() => '/groups', (/** @type {{ groups: Group[] }} */ { groups }) =>
    table(groups, [
      ['Name', (group) => h('strong', null, group.name), 'wide'],
      ['Members', (group) => count(group.members), 'number'],
      ['Role', ({ role, flag_role: flagged }) =>
        [role, flagged && `${flagged} (by flag)`].filter(Boolean).join(', ') || muted('none')],
      ['Limits', limitsText],
      ['Actions', (group) => row(
        act('Change', () => edit('group', group), `the group ${group.name}`),
        group.name !== 'everyone'
        && act('Remove', () => remove(group, consequence), `the group ${group.name}`, 'danger'),
      ), 'actions'],
    ], 'No groups.'));
  return { element: section('Groups', act('Add a group', () => edit('group')), region), refresh };
}

/** @typedef {Audience & { kind: 'source' | 'model' | 'adapter', name: string }} Grant */

/**
 * Everything that can be limited. A limit outlives its model, so some may name nothing that is here.
 * @param {Grant[]} grants
 */
function withTheOpen(grants) {
  const { sources = [], models = [], adapters = [] } = live.status ?? {};
  const open = { limited: false, people: [], groups: [], keys: [] };
  const all = /** @type {Grant[]} */ ([
    ...sources.map((source) => ({ ...source, kind: 'source' })),
    ...models.map(({ name }) => ({ ...open, kind: 'model', name })),
    ...adapters.map(({ name }) => ({ ...open, kind: 'adapter', name })),
    ...grants,
  ]).map((grant) => ({ ...grant, id: `${grant.kind} ${grant.name.toLowerCase()}` }));
  return [...new Map(all.map((grant) => [grant.id, grant])).values()];
}

/** @param {Act} act */
function grantsSection(act) {
  const { region, refresh } = fetched(() => '/grants', (/** @type {{ grants: Grant[] }} */ { grants }) =>
    table(withTheOpen(grants), [
      ['Name', (grant) => [h('strong', null, grant.name), muted(` ${grant.kind}`)], 'wide'],
      ['Open to', audienceCell],
      ['Actions', (grant) => act('Access', () => audienceDialog(grant.kind, grant), `to ${grant.name}`), 'actions'],
    ], 'There are no sources, models or adapters yet.'));
  return { element: section('Who may use what', null, region), refresh };
}

/** @param {PageContext} context */
export function peoplePage({ isAdmin, signal }) {
  /** @returns {unknown} */
  const refresh = () => Promise.all(sections.map((each) => each.refresh()));
  /** @type {Act} */
  const act = (label, work, about, kind) => isAdmin && button(label, () => work().then(refresh), { about, kind });
  const sections = [peopleSection(act), groupsSection(act), grantsSection(act)];
  keepFresh(signal, 3000, refresh);
  return sections.map((each) => each.element);
}
