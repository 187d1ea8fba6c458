// Personal keys: the list, and issuing and revoking one.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { ago, count, dateTime } from '../lib/format.js';
import { serverNow } from '../lib/live.js';
import { button, confirmFirst, dialog, fetched, keepFresh, showOnce } from './actions.js';
import {
  badge, card, facts, field, muted, nameInput, notice, numberInput, row, section, select, table,
} from './widgets.js';

const DAY_MS = 86_400_000;

/**
 * The first key closes a server that was open, which nobody should learn from a broken editor.
 * @param {Session} session
 */
export function firstKeyWarning(session) {
  const region = h('div');
  const text = 'Editors on the server\'s own machine need no key now. After the first key, every editor does.';
  const warn = (/** @type {{ keys: Key[] }} */ { keys }) => render(region, keys.length === 0 && notice('warn', text));
  // The session may be older than a key that someone else has issued.
  if (!session.keys_required) api('GET', '/keys').then(warn, () => warn({ keys: [] }));
  return region;
}

/**
 * @param {Session} session
 * @param {object} settings the body of POST /keys
 * @returns {Promise<Key & { key: string }>}
 */
export async function issueKey(session, settings) {
  const issued = await api('POST', '/keys', settings);
  session.keys_required = true;
  return issued;
}

/**
 * @param {Limits | undefined} old
 * @param {{ withTokens?: boolean, unset?: string }} [options] `unset` is what an empty field means
 */
export function limitFields(old, { withTokens = false, unset = 'No limit' } = {}) {
  /** @type {[keyof Limits, string][]} */
  const kinds = [['requests_per_minute', 'Requests a minute'], ['max_concurrent', 'Requests at once']];
  if (withTokens) kinds.push(['tokens_per_day', 'Tokens a day']);
  const inputs = kinds.map(([name]) => numberInput(name, { min: 1, placeholder: unset, value: old?.[name] }));
  return {
    element: h('div', { class: 'columns' }, kinds.map(([, label], place) => field(label, inputs[place]))),
    read: () => Object.fromEntries(inputs.map((input) => [input.name, Number(input.value)])),
  };
}

/** @param {Limits & { tokens_today?: number | null }} limits */
export function limitsText(limits) {
  const { requests_per_minute: rate, max_concurrent: atOnce, tokens_per_day: tokens, tokens_today: used } = limits;
  const parts = [
    rate && `${count(rate)} a minute`,
    atOnce && `${count(atOnce)} at once`,
    tokens && `${count(tokens)} tokens a day${used ? ` (${count(used)} used)` : ''}`,
  ];
  return parts.filter(Boolean).join(', ') || muted('none');
}

/** @param {string} hint */
function personField(hint) {
  const input = nameInput({ name: 'owner', list: 'people-names', autocomplete: 'off' });
  const list = h('datalist', { id: 'people-names' });
  const offer = () => api('GET', `/people?limit=20&search=${encodeURIComponent(input.value)}`).then(
    (/** @type {{ people: Person[] }} */ { people }) =>
      render(list, people.map(({ name }) => h('option', { value: name }))),
    () => {},
  );
  input.oninput = offer;
  offer();
  return { element: [field('Person', input, hint), list], read: () => input.value.trim() || undefined };
}

/** @param {Session} session */
async function askForKey(session) {
  const name = h('input', { name: 'name', required: true, maxlength: 100, autocomplete: 'off' });
  const owner = session.role === 'admin' && personField('Leave it empty for a service, such as CI.');
  const life = select([['0', 'Never'], ['30', 'In 30 days'], ['90', 'In 90 days'], ['365', 'In a year']]);
  const limits = limitFields(undefined);
  let secret = '';
  const submit = async () => {
    ({ key: secret } = await issueKey(session, {
      name: name.value.trim(),
      ...owner && { owner: owner.read() },
      expires_in_ms: Number(life.value) * DAY_MS,
      ...limits.read(),
    }));
  };
  const issued = await dialog(
    { title: 'Issue a key', verb: 'Issue', submit },
    field('Name', name, 'Where it is used, such as laptop.'),
    owner && owner.element,
    field('Expires', life),
    limits.element,
    firstKeyWarning(session),
  );
  if (issued) await showOnce({ title: `The key for ${name.value}`, what: 'new key', text: secret });
}

/** @param {Key} key */
function give(key) {
  const owner = personField('The key gets their grants and limits, and ends when they are disabled.');
  const submit = () => api('PATCH', `/keys/${key.id}?by=id`, { owner: owner.read() });
  return dialog({ title: `Give ${key.name} to a person`, verb: 'Give', submit }, owner.element);
}

/** @param {Key} key */
function revoke(key) {
  const submit = () => api('DELETE', `/keys/${key.id}?by=id`);
  return confirmFirst(
    { title: `Revoke ${key.name}?`, verb: 'Revoke', submit },
    h('p', null, 'Editors that use it are refused at once. This cannot be undone.'),
  );
}

/** @param {Key} key */
function expiry({ expires_ms: time }) {
  if (!time) return muted('never');
  return time < serverNow() ? badge('warn', 'expired') : dateTime(time);
}

/**
 * @param {PageContext} context
 * @param {string} title
 */
export function keysSection({ session, isAdmin, signal }, title) {
  const { region, refresh } = fetched(
    () => '/keys',
    (/** @type {{ keys: Key[] }} */ { keys }) =>
      table(
        keys,
        [
          ['Name', (key) => [h('strong', null, key.name), key.owner && muted(` ${key.owner}`)], 'wide'],
          ['Key', (key) => h('code', null, `…${key.hint}`)],
          ['Last used', (key) => (key.last_used_ms ? ago(key.last_used_ms) : muted('never'))],
          ['Expires', expiry],
          ['Limits', limitsText],
          [
            'Actions',
            (key) => row(
              isAdmin && !key.owner
              && button('Give', () => give(key).then(refresh), { about: `${key.name} to a person` }),
              (isAdmin || key.owner === session.name || key.id === session.key?.id)
              && button('Revoke', () => revoke(key).then(refresh), { kind: 'danger', about: key.name }),
            ),
            'actions',
          ],
        ],
        'No keys yet.',
      ),
  );
  keepFresh(signal, 3000, refresh);
  return section(
    title,
    !session.key && button('Issue a key', () => askForKey(session).then(refresh), { kind: 'primary' }),
    region,
  );
}

/**
 * What a person has been granted, for their own page.
 * @param {PageContext} context
 */
export const accountSection = ({ session: { account } }) => account && section('Your account', null, card(facts([
  ['Name', account.name],
  ['Groups', [...account.groups, ...account.lapsed ? [] : account.provided_groups].join(', ') || muted('none')],
  ['Limits', limitsText(account.effective)],
])));
