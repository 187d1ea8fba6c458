// The browser's part in `kennel login`: makes a key, and hands it to the waiting terminal with a tool's settings.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { confirmFirst, form } from '../parts/actions.js';
import { firstKeyWarning, issueKey } from '../parts/keys.js';
import { field, nameInput, notice, prose, select } from '../parts/widgets.js';
import { PLUGINS } from './connect-editors.js';
import { settingsFor } from './connect.js';

/** @typedef {import('./connect-editors.js').Plugin} Plugin */

/**
 * A plugin that is one editor's own goes by the editor's name.
 * @param {Plugin} plugin
 */
const titleOf = ({ name, editors }) => (name === 'Built in' ? editors[0] : name);

/** @param {string} text */
const plain = (text) => text.toLowerCase().replace(/\W/g, '');

/**
 * @param {Plugin | undefined} plugin
 * @param {Offer} offer
 * @param {Session} session
 * @param {string} key
 */
function answerFor(plugin, offer, session, key) {
  if (!plugin) return { key };
  const { text, warnings } = settingsFor(plugin, offer, session, key);
  if (!text) return { key, notes: warnings };
  return { key, settings: text, file: plugin.file, notes: [...warnings, plugin.where] };
}

/** @param {PageContext} context the parameter is the tool that the terminal has named, or how its name begins */
export function terminalPage({ session, parameter }) {
  const titles = PLUGINS.map(titleOf);
  const named = parameter && titles.find((title) => plain(title).startsWith(plain(parameter)));
  const code = nameInput({ name: 'code', required: true, maxlength: 20, autocomplete: 'off' });
  const tool = select(['', ...titles].map((title) => [title, title || 'None: only a key']), {}, named);
  const [problem, outcome] = [h('div', { role: 'alert' }), h('div', { role: 'status' })];

  async function submit() {
    const path = `/terminal-logins/${encodeURIComponent(code.value.trim())}`;
    const [{ host, address }, offer] = await Promise.all([api('GET', path), api('GET', '/playground/models')]);
    async function allow() {
      const name = `${tool.value || 'terminal'} on ${host} (${plain(code.value).slice(0, 4)})`;
      const { id, key } = await issueKey(session, { name, ...session.person && { owner: session.name } });
      const answer = answerFor(PLUGINS[titles.indexOf(tool.value)], offer, session, key);
      await api('PUT', path, answer).catch(async (error) => {
        await api('DELETE', `/keys/${id}?by=id`);
        throw error;
      });
      code.value = '';
      render(outcome, notice('good', `The terminal on ${host} has its key. You can close this tab.`));
    }
    await confirmFirst(
      { title: `Give ${host} a key?`, verb: 'Allow', submit: allow },
      h('p', null, `It asked from ${address}, and will be able to read all the code that you may.`),
      h('p', null, prose('Allow it only if you ran `kennel login` yourself, just now.')),
      firstKeyWarning(session),
    );
  }

  return form(
    { submit, problem, kind: 'card stack' },
    field('Code', code, 'As your terminal shows it.'),
    field('Editor or agent', tool),
    problem,
    outcome,
    h('div', null, h('button', { class: 'primary' }, 'Continue')),
  );
}
