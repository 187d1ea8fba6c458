// Signing in with the company's account: leaving for the OpenID provider, and coming back.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { failure } from '../parts/actions.js';

/** The attempt's secret, and the page that was wanted. Only this tab has them, so no other site can sign it in. */
const ATTEMPT = 'kennel-sign-in';

/** @param {{ url: string, secret: string }} next */
function leave({ url, secret }) {
  sessionStorage.setItem(ATTEMPT, JSON.stringify({ secret, page: location.hash }));
  location.assign(url);
}

/**
 * Empty where the server has no provider.
 * @param {HTMLElement} problem
 */
export function signInButton(problem) {
  const begin = () => api('POST', '/sign-in', {}).then(leave, (error) => render(problem, failure(error)));
  const region = h('div', { class: 'stack', hidden: true });
  api('GET', '/sign-in').then(({ issuer }) => {
    if (!issuer) return;
    const label = 'Sign in with your company account';
    region.append(h('button', { type: 'button', class: 'primary', onclick: begin }, label));
    region.hidden = false;
  }, () => {});
  return region;
}

/**
 * Opens a session, once the provider has sent the browser back.
 * @returns {Promise<boolean>} whether the browser is off to the provider once more
 */
export async function finishSignIn() {
  const { state, code, error, error_description: detail } = Object.fromEntries(new URLSearchParams(location.search));
  const { secret = '', page = '' } = JSON.parse(sessionStorage.getItem(ATTEMPT) ?? '{}');
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, '', location.pathname + page);
  if (error && secret) throw new Error(`The provider did not sign you in: ${detail ?? error}`);
  const next = await api('POST', '/sign-in', { secret, state, code });
  if (next.url) leave(next);
  return Boolean(next.url);
}
