// Buttons that call the server, and the dialogs and toasts around them.
import { api, ApiError } from '../lib/api.js';
import { h, render, restFocusOn } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { codeBlock, notice, prose, row } from './widgets.js';

/** @typedef {import('../lib/dom.js').Child} Child */

const TYPING_PAUSE_MS = 250;

const toasts = /** @type {HTMLElement} */ (document.getElementById('toasts'));

/** All that is outside a modal dialog is dimmed, and cannot be selected or heard. */
const topLayer = () => [...document.querySelectorAll('dialog[open]')].at(-1) ?? document.body;

// A double click's second half lands on whatever the first put there: Stop after Send, or a dialog's Remove.
document.addEventListener('click', (event) => {
  if (event.detail < 2 || !(/** @type {Element} */ (event.target).closest('button'))) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

/**
 * @param {string} text
 * @param {'good' | 'bad'} [tone]
 */
export function toast(text, tone = 'good') {
  const item = h('div', { class: `toast ${tone}` }, h('span', null, prose(text)));
  const onclick = () => item.remove();
  item.append(h('button', { class: 'plain', 'aria-label': 'Dismiss', onclick }, '×'));
  toasts.append(item);
  setTimeout(() => item.remove(), tone === 'good' ? 4000 : 30_000);
}

/** @param {unknown} error */
export const reasonOf = (error) => sentence(error instanceof Error ? error.message : String(error));

/**
 * A failure. Where the server offers a remedy, its button takes the place of its command.
 * @param {unknown} error
 * @param {Action | null} [action]
 */
export function failure(error, action = error instanceof ApiError ? error.action : null) {
  if (!action) return notice('bad', prose(reasonOf(error)));
  const words = reasonOf(error).replace(` (\`${action.command}\`)`, '');
  return notice('bad', h('p', null, prose(words)), row(remedyButton(action)));
}

/**
 * Does `work`, unless the control is still busy with the last.
 * @param {HTMLElement} control
 * @param {() => unknown} work
 * @param {(error: unknown) => void} failed
 */
async function once(control, work, failed) {
  if (control.getAttribute('aria-busy')) return;
  control.setAttribute('aria-busy', 'true');
  try {
    await work();
  } catch (error) {
    failed(error);
  }
  control.removeAttribute('aria-busy');
}

/**
 * A button that is busy until `work` ends, and shows its failure.
 * @param {string} label
 * @param {() => unknown} work
 * @param {{ kind?: string, about?: string }} [options] `about` tells it from its twins, when read aloud
 */
export function button(label, work, { kind, about } = {}) {
  const onclick = (/** @type {MouseEvent} */ { currentTarget }) =>
    once(/** @type {HTMLElement} */ (currentTarget), work, (error) => toast(reasonOf(error), 'bad'));
  return h('button', { type: 'button', class: kind, 'aria-label': about && `${label} ${about}`, onclick }, label);
}

/**
 * The server names a field as the API does. A control whose `name` is that word lends the error its label.
 * @param {unknown} error
 * @param {Element | null} within
 */
function inFormWords(error, within) {
  if (!(error instanceof Error)) return error;
  error.message = error.message.replace(/"[a-z_]+"|(?<![\w/.-])[a-z]+(_[a-z]+)+\b/g, (quoted) => {
    const label = within?.querySelector(`[name=${quoted}]`)?.closest('.field')?.firstChild?.textContent;
    return label ? `“${label}”` : quoted;
  });
  return error;
}

/**
 * A form that is sent once at a time, and shows its failure in `problem`.
 * @param {{ submit: () => unknown, problem: HTMLElement, kind?: string }} options
 * @param {...Child} children
 */
export function form({ submit, problem, kind }, ...children) {
  const element = h('form', { class: kind }, ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    render(problem);
    once(element, submit, (error) => render(problem, failure(inFormWords(error, element))));
  };
  return element;
}

/**
 * A modal form. It stays open, with the reason, if `submit` fails. With no `submit` it only shows something, and Enter
 * in a field leaves it open. A request cannot be called back, so closing waits for one that is under way.
 * @param {{ title: string, verb: string, kind?: string, submit?: () => unknown }} options
 * @param {...Child} children
 * @returns {Promise<boolean>} whether `submit` succeeded
 */
export async function dialog({ title, verb, kind = 'primary', submit }, ...children) {
  const [box, problem] = [h('dialog', { 'aria-label': title }), h('div', { role: 'alert' })];
  const [opener, home] = [document.activeElement, document.activeElement?.closest('section') ?? null];
  let succeeded = Promise.resolve(false);
  async function send() {
    if (!submit) return;
    const attempt = (async () => submit())();
    succeeded = attempt.then(() => true, () => false);
    await attempt;
    if (!box.open) toast(`${title.replace(/\?$/, '')}: too late to cancel, it is done.`);
    box.close();
  }
  const close = submit ? button('Cancel', () => box.close()) : button(verb, () => box.close(), { kind });
  const buttons = h('div', { class: 'row end' }, close, submit && h('button', { class: kind }, verb));
  box.append(form({ submit: send, problem }, h('h2', null, title), ...children, problem, buttons));
  document.body.append(box);
  box.showModal();
  box.append(toasts);
  await new Promise((closed) => box.addEventListener('close', closed));
  topLayer().append(toasts);
  box.remove();
  if (!opener?.isConnected) restFocusOn(home);
  return succeeded;
}

/**
 * Asks before something that cannot be taken back.
 * @param {{ title: string, verb: string, submit: () => unknown }} options
 * @param {...Child} consequences
 */
export const confirmFirst = (options, ...consequences) => dialog({ ...options, kind: 'danger solid' }, ...consequences);

/**
 * Shows a secret, of which the server keeps only the hash.
 * @param {{ title: string, what: string, text: string }} secret
 * @param {...Child} children
 */
export const showOnce = ({ title, what, text }, ...children) => dialog(
  { title, verb: 'Done' },
  h('p', null, 'Copy it now. Kennel keeps only a hash, and cannot show it again.'),
  codeBlock(`The ${what}`, text),
  row(copyButton(`the ${what}`, text)),
  ...children,
);

/** @param {Action} action a remedy that the server offers */
export function remedyButton({ label, method, path, body, page }) {
  if (page) return h('a', { class: 'button', href: page }, label);
  const submit = () => api(method, path, body);
  const asked = () =>
    confirmFirst({ title: `${label}?`, verb: label, submit }, h('p', null, 'Its files stay on disk.'));
  return button(label, method === 'DELETE' ? asked : submit, { kind: 'primary' });
}

/**
 * Without HTTPS a browser has no clipboard API, so the older way stands behind it.
 * @param {string} about
 * @param {string} text
 */
export function copyButton(about, text) {
  return button(
    'Copy',
    async () => {
      if (navigator.clipboard) {
        await navigator.clipboard.writeText(text);
      } else {
        const holder = h('textarea', { class: 'unseen' }, text);
        topLayer().append(holder);
        holder.select();
        document.execCommand('copy');
        holder.remove();
      }
      toast('Copied.');
    },
    { about },
  );
}

/**
 * Gives a function that makes the region show what `load` draws, or why it could not. Only the newest is shown.
 * @param {HTMLElement} region
 * @param {() => Promise<Child>} load
 */
function refresher(region, load) {
  let newest = 0;
  async function refresh() {
    const turn = ++newest;
    const content = await load().catch((error) => failure(inFormWords(error, region.closest('form'))));
    if (turn === newest) render(region, content);
  }
  refresh();
  return refresh;
}

/**
 * A region that shows what a GET answers.
 * @param {() => string} pathOf
 * @param {(answer: any) => Child} view
 * @returns {{ region: HTMLElement, refresh: () => Promise<void> }}
 */
export function fetched(pathOf, view) {
  const region = h('div', { class: 'stack' });
  return { region, refresh: refresher(region, () => api('GET', pathOf()).then(view)) };
}

/**
 * A form's fields over what would come of them, which is redrawn as they change.
 * @param {() => Promise<Child>} load
 * @param {...Child} fields
 */
export function previewed(load, ...fields) {
  const region = h('div', { class: 'plan stack', 'aria-live': 'polite' });
  const refresh = refresher(region, load);
  let pause = 0;
  function oninput() {
    clearTimeout(pause);
    pause = setTimeout(refresh, TYPING_PAUSE_MS);
  }
  return [h('div', { class: 'stack', oninput }, ...fields), region];
}

/**
 * Shows what `load` gives, now and whenever it changes. While it fails, `problem` says why.
 * @template Answer
 * @param {{ load: () => Promise<Answer>, problem: HTMLElement, signal: AbortSignal }} options
 * @param {(answer: Answer) => void} show
 */
export function whileLoaded({ load, problem, signal }, show) {
  let last = '';
  const refresh = () => load().then((answer) => {
    render(problem);
    if (signal.aborted || JSON.stringify(answer) === last) return;
    last = JSON.stringify(answer);
    show(answer);
  }, (error) => render(problem, failure(error)));
  refresh();
  keepFresh(signal, 2000, refresh);
}

/**
 * Calls `refresh` while the page is open and in view.
 * @param {AbortSignal} signal
 * @param {number} intervalMs
 * @param {() => unknown} refresh
 */
export function keepFresh(signal, intervalMs, refresh) {
  const timer = setInterval(() => document.hidden || refresh(), intervalMs);
  signal.addEventListener('abort', () => clearInterval(timer));
}
