// Buttons that call the server, and the dialogs and toasts around them.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { notice, prose } from './widgets.js';

/** @typedef {import('../lib/dom.js').Child} Child */

/**
 * @param {string} text
 * @param {'good' | 'bad'} [tone]
 */
export function toast(text, tone = 'good') {
  const dismiss = h('button', { class: 'plain', 'aria-label': 'Dismiss', onclick: () => item.remove() }, '×');
  const item = h('div', { class: `toast ${tone}` }, h('span', null, prose(text)), dismiss);
  document.getElementById('toasts')?.append(item);
  setTimeout(() => item.remove(), tone === 'good' ? 4000 : 30_000);
}

/** @param {unknown} error */
export const reasonOf = (error) => sentence(error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const failure = (error) => notice('bad', prose(reasonOf(error)));

/**
 * A button that is busy until `work` ends, and shows its failure.
 * @param {string} label
 * @param {() => unknown} work
 * @param {{ kind?: 'primary' | 'danger', about?: string }} [options] `about` tells it from its twins, when read aloud
 */
export function button(label, work, { kind, about } = {}) {
  return h(
    'button',
    {
      type: 'button',
      class: kind,
      'aria-label': about && `${label} ${about}`,
      async onclick(/** @type {MouseEvent} */ event) {
        const pressed = /** @type {HTMLElement} */ (event.currentTarget);
        if (pressed.ariaBusy === 'true') return;
        pressed.ariaBusy = 'true';
        try {
          await work();
        } catch (error) {
          toast(reasonOf(error), 'bad');
        }
        pressed.ariaBusy = null;
      },
    },
    label,
  );
}

/**
 * A modal form. It stays open, with the reason, if `submit` fails.
 * @param {{ title: string, verb: string, kind?: string, submit: () => unknown, cancel?: boolean }} options
 * @param {...Child} children
 * @returns {Promise<boolean>} whether it was submitted
 */
export function dialog({ title, verb, kind = 'primary', submit, cancel = true }, ...children) {
  const problem = h('div', { role: 'alert' });
  const confirm = h('button', { class: kind }, verb);
  const box = h('dialog', { 'aria-label': title });
  const buttons = h('div', { class: 'row end' }, cancel && button('Cancel', () => box.close()), confirm);
  const form = box.appendChild(h('form', null, h('h2', null, title), ...children, problem, buttons));
  form.onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit();
      box.close('submitted');
    } catch (error) {
      render(problem, failure(error));
    }
    confirm.disabled = false;
  };
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) => {
    box.onclose = () => {
      box.remove();
      resolve(box.returnValue === 'submitted');
    };
  });
}

/**
 * Asks before something that cannot be taken back.
 * @param {{ title: string, verb: string, submit: () => unknown }} options
 * @param {...Child} consequences
 */
export const confirmFirst = (options, ...consequences) => dialog({ ...options, kind: 'danger solid' }, ...consequences);

/** @param {Action} action a remedy that the server offers */
export function remedyButton({ label, method, path, body }) {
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
        (document.querySelector('dialog') ?? document.body).append(holder);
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
 * A region that shows what a GET answers, or why it could not. Only the newest answer is shown.
 * @param {() => string} pathOf
 * @param {(answer: any) => Child} view
 * @returns {{ region: HTMLElement, refresh: () => Promise<void> }}
 */
export function fetched(pathOf, view) {
  const region = h('div', { class: 'stack' });
  let newest = 0;
  async function refresh() {
    const turn = ++newest;
    const content = await api('GET', pathOf()).then(view, failure);
    if (turn === newest) render(region, content);
  }
  refresh();
  return { region, refresh };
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
