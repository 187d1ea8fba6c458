// What stands around every page: navigation, who is logged in, and whether what is shown is current.
import { api } from './lib/api.js';
import { h, render, restFocusOn } from './lib/dom.js';
import { live, onLive, startLive, withStatus } from './lib/live.js';
import { connectPage } from './pages/connect.js';
import { evaluatePage } from './pages/evaluate.js';
import { finetunePage } from './pages/finetune.js';
import { hostsPage } from './pages/hosts.js';
import { jobsPage } from './pages/jobs.js';
import { modelsPage } from './pages/models.js';
import { overviewPage } from './pages/overview.js';
import { peoplePage } from './pages/people.js';
import { playgroundPage } from './pages/playground.js';
import { sourcesPage } from './pages/sources.js';
import { teamPage } from './pages/team.js';
import { terminalPage } from './pages/terminal.js';
import { button } from './parts/actions.js';
import { themeButton } from './parts/theme.js';
import { card, empty, notice } from './parts/widgets.js';

/** @typedef {(context: PageContext) => import('./lib/dom.js').Child} View */

/** @typedef {{ id: string, title: string, group: string, view: View, forUsers?: boolean }} Page */

/** @type {Page[]} In the order in which a newcomer needs them. One with no group is not in the menu. */
const PAGES = [
  { id: 'overview', title: 'Overview', group: 'Serve', view: overviewPage },
  { id: 'models', title: 'Models', group: 'Serve', view: modelsPage },
  { id: 'playground', title: 'Playground', group: 'Use', view: playgroundPage, forUsers: true },
  { id: 'connect', title: 'Connect', group: 'Use', view: connectPage, forUsers: true },
  { id: 'sources', title: 'Sources', group: 'Your code', view: sourcesPage, forUsers: true },
  { id: 'evaluate', title: 'Evaluate', group: 'Your code', view: evaluatePage },
  { id: 'finetune', title: 'Fine-tune', group: 'Your code', view: finetunePage },
  { id: 'people', title: 'People', group: 'Manage', view: peoplePage },
  { id: 'team', title: 'Team', group: 'Manage', view: teamPage },
  { id: 'hosts', title: 'Hosts', group: 'Manage', view: hostsPage },
  { id: 'jobs', title: 'Jobs and logs', group: 'Manage', view: jobsPage },
  { id: 'terminal', title: 'Connect a terminal', group: '', view: terminalPage, forUsers: true },
];

/** @type {Page} */
const NO_PAGE = {
  id: '',
  title: 'No such page',
  group: '',
  view: () => card(empty('There is nothing for you at this address. ', h('a', { href: '#/' }, 'Go to the start.'))),
};

/** The address is "#/PAGE/PARAMETER". A stray % stands for itself. */
function readAddress() {
  const [, id, ...rest] = location.hash.split('/');
  try {
    return { id, parameter: decodeURIComponent(rest.join('/')) };
  } catch {
    return { id, parameter: rest.join('/') };
  }
}

/**
 * @param {Page[]} pages
 * @param {Page} current
 */
function menu(pages, current) {
  const link = (/** @type {Page} */ page) =>
    h('a', { href: `#/${page.id}`, 'aria-current': page === current && 'page' }, page.title);
  return [...new Set(pages.map((page) => page.group))].filter(Boolean).map((group) => h(
    'div',
    { role: 'group', 'aria-label': group },
    h('small', { 'aria-hidden': 'true' }, group),
    pages.filter((page) => page.group === group).map(link),
  ));
}

/**
 * Brings what the address's parameter names into view, once the first status has given the page its height.
 * @param {Element} subject
 * @param {AbortSignal} signal
 */
function reveal(subject, signal) {
  const shown = new AbortController();
  withStatus(AbortSignal.any([signal, shown.signal]), () => {
    shown.abort();
    subject.scrollIntoView();
    restFocusOn(subject);
  });
}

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
 * @param {AbortSignal} signal
 * @param {() => void} loggedOut
 */
function account(session, signal, loggedOut) {
  const who = session.name === session.role ? session.name : `${session.name} (${session.role})`;
  return h(
    'div',
    { class: 'account' },
    h('span', { class: 'muted who' }, who),
    themeButton(signal),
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
  /** @type {Record<string, any>} */
  const memories = {};

  function route() {
    const { id, parameter } = readAddress();
    const page = id ? pages.find((each) => each.id === id) ?? NO_PAGE : pages[0];
    visit.abort();
    visit = new AbortController();
    document.title = `${page.title} · Kennel`;
    for (const open of document.querySelectorAll('dialog')) open.close();
    render(nav, menu(pages, page));
    const memory = memories[page.id] ??= {};
    const context = { session, isAdmin: session.role === 'admin', signal: visit.signal, parameter, memory };
    const heading = h('h1', null, page.title);
    main.replaceChildren(h('div', { class: 'page' }, heading, page.view(context)));
    const subject = parameter && main.querySelector('[data-subject]');
    if (subject) return reveal(subject, visit.signal);
    scrollTo(0, 0);
    restFocusOn(heading);
  }

  if (session.role !== 'user') startLive(signal);
  window.addEventListener('hashchange', route, { signal });
  signal.addEventListener('abort', () => visit.abort());
  route();
  const brand = h('div', { class: 'brand' }, h('img', { src: 'icon.svg', alt: '' }), 'Kennel');
  return h(
    'div',
    { class: 'shell' },
    h('header', null, brand, nav, account(session, signal, loggedOut)),
    h('div', null, staleBanner(signal), main),
  );
}
