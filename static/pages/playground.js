// Try the models: completion at a cursor, and chat.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { failure } from '../parts/actions.js';
import { card, empty, section, select } from '../parts/widgets.js';
import { chatPanel } from './playground-chat.js';
import { ghostEditor } from './playground-editor.js';

/** @param {PageContext} context */
export function playgroundPage({ isAdmin, signal }) {
  /**
   * @param {string} title
   * @param {string[]} names
   * @param {typeof ghostEditor} panel
   * @param {string[]} sources
   */
  function half(title, names, panel, sources) {
    if (names.length === 0) {
      const remedy = isAdmin ? h('a', { href: '#/models' }, 'Add one.') : 'An admin can add one.';
      return section(title, null, card(empty(`No model is assigned for ${title.toLowerCase()}. `, remedy)));
    }
    const model = select(names.map((name) => [name, name]), { 'aria-label': `${title} model` });
    return section(title, model, h('div', { class: 'card stack' }, panel(() => model.value, sources, signal)));
  }

  const page = h('div', { class: 'grid halves' });
  Promise.all([api('GET', '/playground/models'), api('GET', '/playground/sources')]).then(
    ([{ completion, chat }, { sources }]) => {
      const names = sources.map((/** @type {UsableSource} */ source) => source.name);
      page.append(half('Completion', completion, ghostEditor, names), half('Chat', chat, chatPanel, names));
    },
    (error) => page.append(failure(error)),
  );
  return [page];
}
