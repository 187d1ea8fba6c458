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
   */
  function half(title, names, panel) {
    if (names.length === 0) {
      const remedy = isAdmin ? h('a', { href: '#/models' }, 'Add one.') : 'An admin can add one.';
      return section(title, null, card(empty(`No model is assigned for ${title.toLowerCase()}. `, remedy)));
    }
    const model = select(names.map((name) => [name, name]), { 'aria-label': `${title} model` });
    return section(title, model, h('div', { class: 'card stack' }, panel(() => model.value, signal)));
  }

  const page = h('div', { class: 'grid halves' });
  api('GET', '/playground/models').then(
    ({ completion, chat }) => page.append(half('Completion', completion, ghostEditor), half('Chat', chat, chatPanel)),
    (error) => page.append(failure(error)));
  return [page];
}
