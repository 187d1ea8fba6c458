// Try the models: completion at a cursor, and chat.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { whileLoaded } from '../parts/actions.js';
import { card, empty, offerOptions, section } from '../parts/widgets.js';
import { chatPanel } from './playground-chat.js';
import { ghostEditor } from './playground-editor.js';

/**
 * @typedef {object} Bench What a panel works with.
 * @property {() => string} modelOf
 * @property {any} kept its own memory, which outlasts the page
 * @property {AbortSignal} signal
 */

/** @typedef {{ elements: import('../lib/dom.js').Child, offer: (sources: string[], models: Offer) => void }} Panel */

/**
 * @param {PageContext} context
 * @param {string} title
 * @param {(bench: Bench) => Panel} makePanel
 */
function half({ isAdmin, signal, memory }, title, makePanel) {
  const kept = memory[title] ??= {};
  const model = h('select', { 'aria-label': `${title} model` });
  model.onchange = () => (kept.model = model.value);
  const body = h('div', { class: 'stack' });
  const remedy = isAdmin ? h('a', { href: '#/models' }, 'Add one.') : 'An admin can add one.';
  const none = () => empty(`No model is assigned for ${title.toLowerCase()}. `, remedy);
  /** @type {Panel | undefined} */
  let panel;
  return {
    element: section(title, model, card(body)),
    /**
     * @param {string[]} names
     * @param {string[]} sources
     * @param {Offer} models
     */
    offer(names, sources, models) {
      offerOptions(model, names.map((name) => [name, name]), kept.model);
      model.hidden = names.length === 0;
      if (!panel && model.hidden) return render(body, none());
      if (!panel) {
        panel = makePanel({ modelOf: () => model.value, kept, signal });
        body.replaceChildren(...h('div', null, panel.elements).childNodes);
      }
      panel.offer(sources, models);
    },
  };
}

/** @returns {Promise<[Offer, string[]]>} */
async function load() {
  const [models, { sources }] = await Promise.all(['models', 'sources'].map((of) => api('GET', `/playground/${of}`)));
  return [models, sources.map((/** @type {UsableSource} */ source) => source.name)];
}

/** @param {PageContext} context */
export function playgroundPage(context) {
  const [completion, chat] = [half(context, 'Completion', ghostEditor), half(context, 'Chat', chatPanel)];
  const [problem, halves] = [h('div'), h('div', { class: 'grid halves' })];
  whileLoaded({ load, problem, signal: context.signal }, ([models, sources]) => {
    if (!halves.firstChild) halves.append(completion.element, chat.element);
    completion.offer(models.completion, sources, models);
    chat.offer(models.chat, sources, models);
  });
  return [problem, halves];
}
