// Starts the admin UI: logs in by the link's code or an existing session, or else asks for the token.
import { api, ApiError, apiEvents } from './lib/api.js';
import { loginPage } from './pages/login.js';
import { finishSignIn } from './pages/sign-in.js';
import { applyTheme } from './parts/theme.js';
import { shell } from './shell.js';

const root = /** @type {HTMLElement} */ (document.getElementById('app'));
let screen = new AbortController();

function nextScreen() {
  screen.abort();
  screen = new AbortController();
  for (const open of document.querySelectorAll('dialog')) open.close();
  return screen.signal;
}

/** @param {unknown} [problem] */
function showLogin(problem) {
  nextScreen();
  document.title = 'Log in · Kennel';
  root.replaceChildren(loginPage(problem, showShell));
}

/** @param {Session} session */
function showShell(session) {
  const signal = nextScreen();
  apiEvents.addEventListener('loggedout', () => showLogin('Your session has ended'), { signal });
  root.replaceChildren(shell(session, signal, () => showLogin()));
}

const linkCode = () => location.hash.match(/^#code=(\w+)/)?.[1];

async function start() {
  const code = linkCode();
  if (code) history.replaceState(null, '', '#/');
  const isBack = new URLSearchParams(location.search).has('state');
  try {
    if (isBack && await finishSignIn()) return;
    // A used link is no reason to turn away a browser that still has its session.
    const resume = (/** @type {unknown} */ refusal) => api('GET', '/session').catch(() => Promise.reject(refusal));
    showShell(await (code ? api('POST', '/session', { code }).catch(resume) : api('GET', '/session')));
  } catch (error) {
    const justNotLoggedIn = !code && !isBack && error instanceof ApiError && error.status === 401;
    showLogin(justNotLoggedIn ? undefined : error);
  }
}

window.addEventListener('hashchange', () => linkCode() && start());
applyTheme();
start();
