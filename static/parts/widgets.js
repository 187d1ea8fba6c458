// The small pieces that every page is made of.
import { h, render } from '../lib/dom.js';

/** @typedef {import('../lib/dom.js').Child} Child */
/** @typedef {'good' | 'busy' | 'warn' | 'bad' | 'quiet'} Tone */

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => h('span', { class: `badge ${tone}` }, text);

/** @param {...Child} children */
export const muted = (...children) => h('span', { class: 'muted' }, ...children);

/** @param {...Child} children */
export const empty = (...children) => h('p', { class: 'empty' }, ...children);

/** @param {...Child} children */
export const row = (...children) => h('div', { class: 'row' }, ...children);

/**
 * @param {Tone} tone
 * @param {...Child} children
 */
export const notice = (tone, ...children) => h('div', { class: `notice ${tone}` }, ...children);

/** @type {[command: RegExp, page: string, words: string][]} The commands whose work a page does. */
const PAGES_FOR_COMMANDS = [
  [/^kennel (model (add|set|remove|retry|list)|alias)\b.*/, 'models', 'the Models page'],
  [/^kennel source\b.*/, 'sources', 'the Sources page'],
  [/^kennel (finetune|adapter)\b.*/, 'finetune', 'the Fine-tune page'],
  [/^kennel key\b.*/, 'team', 'the Team page'],
  [/^kennel host\b.*/, 'hosts', 'the Hosts page'],
  [/^kennel logs ([\w.-]+)$/, 'jobs/$1', 'the log of $1'],
  [/^kennel status$/, 'overview', 'the Overview'],
];

/**
 * The server's words. What it puts in backticks is set as code, but a command becomes a link if a page does the same.
 * @param {string} text
 */
export function prose(text) {
  const parts = text.split(/`([^`]+)`/);
  const pageFor = (/** @type {number} */ place) => PAGES_FOR_COMMANDS.find(([command]) => command.test(parts[place]));
  return parts.map((part, place) => {
    if (place % 2 === 0) return pageFor(place + 1) ? part.replace(/\brun $/, 'use ').replace(/\bRun $/, 'Use ') : part;
    const [command, page = '', words = ''] = pageFor(place) ?? [];
    if (!command) return h('code', null, part);
    return h('a', { href: `#/${part.replace(command, page)}`, title: part }, part.replace(command, words));
  });
}

/**
 * @param {string} title
 * @param {Child} tools what stands beside the title
 * @param {...Child} children
 */
export function section(title, tools, ...children) {
  return h('section', null, h('div', { class: 'section-head' }, h('h2', null, title), row(tools)), ...children);
}

/** @param {...Child} children */
export const card = (...children) => h('div', { class: 'card' }, ...children);

/**
 * @param {string} label
 * @param {number} share from 0 to 1
 */
export const progressBar = (label, share) => h('progress', { 'aria-label': label, max: 1, value: share });

/** @param {[string, Child][]} pairs a pair with no value is left out */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h(
    'dl',
    { class: 'facts' },
    known.map(([name, value]) => {
      return h('div', null, h('dt', null, name), h('dd', null, value));
    }),
  );
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  return h('label', { class: 'field' }, h('span', null, label), control, hint && h('small', null, hint));
}

/**
 * @param {HTMLInputElement} box
 * @param {string} label
 */
export const check = (box, label) => h('label', { class: 'check' }, box, label);

/**
 * For a name or an address, which a browser should not correct.
 * @param {Record<string, any>} [attributes]
 */
export const nameInput = (attributes) => h('input', { spellcheck: 'false', autocapitalize: 'off', ...attributes });

/**
 * @param {string} name the API's, so that an error about it can use its label
 * @param {Record<string, any>} attributes
 */
export const numberInput = (name, attributes) => h('input', { type: 'number', name, ...attributes });

/**
 * @param {[value: string, label: string][]} options
 * @param {Record<string, any>} [attributes]
 * @param {string} [chosen]
 */
export function select(options, attributes, chosen) {
  return h(
    'select',
    attributes,
    options.map(([value, label]) => h('option', { value, selected: value === chosen }, label)),
  );
}

/**
 * Changes what a select offers, and keeps the choice if it is still there.
 * @param {HTMLSelectElement} control
 * @param {[value: string, label: string][]} options
 * @param {string} [chosen]
 */
export function offerOptions(control, options, chosen = control.value) {
  render(control, options.map(([value, label]) => h('option', { value }, label)));
  control.selectedIndex = Math.max(0, options.findIndex(([value]) => value === chosen));
}

/**
 * On a phone each row becomes a block, and each cell shows its column's title. A row stays its item's through updates,
 * by the item's `id`, `name` or `path`.
 * @template Item
 * @param {Item[]} items
 * @param {[title: string, cell: (item: Item) => Child, kind?: 'number' | 'actions' | 'wide'][]} columns
 * @param {string} whenEmpty
 */
export function table(items, columns, whenEmpty) {
  if (items.length === 0) return card(empty(whenEmpty));
  const heading = columns.map(([title, , kind]) => {
    return h('th', { scope: 'col', class: kind }, h('span', { class: kind === 'actions' && 'unseen' }, title));
  });
  const keyOf = (/** @type {any} */ item) => item.id ?? item.name ?? item.path;
  const rowOf = (/** @type {Item} */ item) =>
    h(
      'tr',
      { 'data-key': keyOf(item) },
      columns.map(([title, cell, kind]) => {
        return h('td', { class: kind, 'data-title': title }, cell(item));
      }),
    );
  return h(
    'div',
    { class: 'card flush' },
    h('table', { class: 'data' }, h('thead', null, h('tr', null, heading)), h('tbody', null, items.map(rowOf))),
  );
}

/**
 * @param {string} label
 * @param {string} text
 */
export function codeBlock(label, text) {
  return h('pre', { class: 'code', tabindex: 0, role: 'group', 'aria-label': label }, text);
}
