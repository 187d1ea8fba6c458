// Personal keys: the list, and issuing and revoking one.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { ago, count, dateTime } from '../lib/format.js';
import { serverNow } from '../lib/live.js';
import { button, confirmFirst, dialog, fetched, keepFresh, showOnce } from './actions.js';
import { badge, field, muted, notice, section, select, table } from './widgets.js';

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

/** @param {Session} session */
async function askForKey(session) {
  const name = h('input', { name: 'name', required: true, maxlength: 100, autocomplete: 'off' });
  const life = select([
    ['0', 'Never'],
    ['30', 'In 30 days'],
    ['90', 'In 90 days'],
    ['365', 'In a year'],
  ]);
  const [rate, concurrent] = ['requests_per_minute', 'max_concurrent'].map((each) => {
    return h('input', { name: each, type: 'number', min: 1, placeholder: 'No limit' });
  });
  let secret = '';
  const submit = async () => {
    ({ key: secret } = await issueKey(session, {
      name: name.value.trim(),
      expires_in_ms: Number(life.value) * DAY_MS,
      requests_per_minute: Number(rate.value),
      max_concurrent: Number(concurrent.value),
    }));
  };
  const issued = await dialog(
    { title: 'Issue a key', verb: 'Issue', submit },
    field('Name', name, 'Whose it is. Usage is counted under this name.'),
    h(
      'div',
      { class: 'columns' },
      field('Expires', life),
      field('Requests a minute', rate),
      field('Requests at once', concurrent),
    ),
    firstKeyWarning(session),
  );
  if (issued) await showOnce({ title: `The key for ${name.value}`, what: 'new key', text: secret });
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
function limits({ requests_per_minute: rate, max_concurrent: concurrent }) {
  const parts = [rate && `${count(rate)} a minute`, concurrent && `${count(concurrent)} at once`];
  return parts.filter(Boolean).join(', ') || muted('none');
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
          ['Limits', limits],
          [
            'Actions',
            (key) =>
              (isAdmin || key.owner === session.name)
              && button('Revoke', () => revoke(key).then(refresh), { kind: 'danger', about: key.name }),
            'actions',
          ],
        ],
        'No keys yet.',
      ),
  );
  keepFresh(signal, 3000, refresh);
  return section(
    title,
    button('Issue a key', () => askForKey(session).then(refresh), { kind: 'primary' }),
    region,
  );
}
