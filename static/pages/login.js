// What a browser sees until it has a session.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { failure, form } from '../parts/actions.js';
import { field } from '../parts/widgets.js';
import { signInButton } from './sign-in.js';

/**
 * @param {unknown} problem why an earlier try failed, if one did
 * @param {(session: Session) => void} loggedIn
 */
export function loginPage(problem, loggedIn) {
  const token = h('input', { type: 'password', required: true, autocomplete: 'current-password', autofocus: true });
  const outcome = h('div', { role: 'alert' }, Boolean(problem) && failure(problem));
  async function submit() {
    const secret = token.value.trim();
    /** @type {Session} */
    const session = await api('POST', '/session', { token: secret });
    if (session.key) session.key.key = secret;
    loggedIn(session);
  }
  return h('main', { class: 'login' }, form({ submit, problem: outcome, kind: 'card stack' },
    h('h1', { class: 'brand' }, h('img', { src: 'icon.svg', alt: '' }), 'Kennel'),
    signInButton(outcome),
    h('p', null, 'Open your invitation, or the link that ', h('code', null, 'kennel admin link'), ' prints.'),
    field('Admin token, or your key', token, 'The token is in admin.token, in the data directory.'),
    outcome,
    h('button', { class: 'primary' }, 'Log in')));
}
