// What stands around every page: navigation, who is logged in, and whether what is shown is current.
import { api } from './lib/api.js';
import { h, render } from './lib/dom.js';
import { live, onLive, startLive } from './lib/live.js';
import { connectPage } from './pages/connect.js';
import { evaluatePage } from './pages/evaluate.js';
import { finetunePage } from './pages/finetune.js';
import { hostsPage } from './pages/hosts.js';
import { jobsPage } from './pages/jobs.js';
import { modelsPage } from './pages/models.js';
import { overviewPage } from './pages/overview.js';
import { playgroundPage } from './pages/playground.js';
import { sourcesPage } from './pages/sources.js';
import { teamPage } from './pages/team.js';
import { button } from './parts/actions.js';
import { themeButton } from './parts/theme.js';
import { notice } from './parts/widgets.js';

/** @typedef {(context: PageContext) => import('./lib/dom.js').Child} View */

/** @type {{ id: string, title: string, view: View, forUsers?: boolean }[]} */
const PAGES = [
  { id: 'overview', title: 'Overview', view: overviewPage },
  { id: 'models', title: 'Models', view: modelsPage },
  { id: 'finetune', title: 'Fine-tune', view: finetunePage },
  { id: 'evaluate', title: 'Evaluate', view: evaluatePage },
  { id: 'playground', title: 'Playground', view: playgroundPage, forUsers: true },
  { id: 'sources', title: 'Sources', view: sourcesPage, forUsers: true },
  { id: 'connect', title: 'Connect', view: connectPage, forUsers: true },
  { id: 'hosts', title: 'Hosts', view: hostsPage },
  { id: 'jobs', title: 'Jobs and logs', view: jobsPage },
  { id: 'team', title: 'Team', view: teamPage },
];

/** @param {AbortSignal} signal */
function staleBanner(signal) {
  const banner = h('div', { class: 'banner', role: 'alert' });
  function update() {
    const since = live.status ? ` What you see is from ${new Date(live.status.time_ms).toLocaleTimeString()}.` : '';
    render(
      banner,
      !live.connected
      && notice('bad', h('p', null, h('strong', null, 'No contact with the server.'), `${since} Trying again…`)),
    );
  }
  onLive('status', signal, update);
  onLive('broken', signal, update);
  return banner;
}

/**
 * @param {Session} session
 * @param {() => void} loggedOut
 */
function account(session, loggedOut) {
  const who = session.name === session.role ? session.name : `${session.name} (${session.role})`;
  return h(
    'div',
    { class: 'account' },
    h('span', { class: 'muted who' }, who),
    themeButton(),
    !session.single_sign_on && button('Log out', () => api('DELETE', '/session').then(loggedOut)),
  );
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal ends the shell
 * @param {() => void} loggedOut
 */
export function shell(session, signal, loggedOut) {
  const pages = PAGES.filter((page) => page.forUsers || session.role !== 'user');
  const [nav, main] = [h('nav', { 'aria-label': 'Pages' }), h('main')];
  let visit = new AbortController();

  function route() {
    const [, id, parameter = ''] = location.hash.split('/');
    const page = pages.find((each) => each.id === id) ?? pages[0];
    visit.abort();
    visit = new AbortController();
    document.title = `${page.title} · Kennel`;
    document.querySelector('dialog')?.close();
    render(
      nav,
      pages.map((each) => h('a', { href: `#/${each.id}`, 'aria-current': each === page && 'page' }, each.title)),
    );
    const context = {
      session,
      isAdmin: session.role === 'admin',
      signal: visit.signal,
      parameter: decodeURIComponent(parameter),
    };
    main.replaceChildren(h('div', { class: 'page' }, h('h1', { tabindex: -1 }, page.title), page.view(context)));
  }

  if (session.role !== 'user') startLive(signal);
  window.addEventListener(
    'hashchange',
    () => {
      route();
      main.querySelector('h1')?.focus();
    },
    { signal },
  );
  signal.addEventListener('abort', () => visit.abort());
  route();
  const brand = h('div', { class: 'brand' }, h('img', { src: 'icon.svg', alt: '' }), 'Kennel');
  return h(
    'div',
    { class: 'shell' },
    h('header', null, brand, nav, account(session, loggedOut)),
    h('div', null, staleBanner(signal), main),
  );
}
