// From "which editor?" to its first request.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { copyButton, failure, keepFresh } from '../parts/actions.js';
import { firstKeyWarning, issueKey, keysSection } from '../parts/keys.js';
import { codeBlock, field, muted, notice, prose } from '../parts/widgets.js';
import { AGENTS, AGENT_CONTEXT } from './connect-agents.js';
import { EDITORS, PLUGINS } from './connect-editors.js';

/**
 * @param {string} legend
 * @param {string[]} options
 * @param {string} chosen
 * @param {(option: string) => void} choose
 */
function choices(legend, options, chosen, choose) {
  return h(
    'fieldset',
    { class: 'choices' },
    h('legend', null, legend),
    options.map((option) =>
      h(
        'label',
        null,
        h('input', { type: 'radio', name: legend, checked: option === chosen, onchange: () => choose(option) }),
        option,
      ),
    ),
  );
}

/**
 * @param {string} title
 * @param {...import('../lib/dom.js').Child} children
 */
const step = (title, ...children) => h('li', { class: 'card stack' }, h('h2', null, title), ...children);

/**
 * @param {Session} session
 * @param {(key: Key & { key: string }) => void} issued
 */
function keyForm(session, issued) {
  const name = h('input', {
    required: true,
    maxlength: 100,
    autocomplete: 'off',
    placeholder: 'Such as "work laptop"',
  });
  const outcome = h('div', { role: 'status' }, firstKeyWarning(session));
  const form = h(
    'form',
    { class: 'inline' },
    field('Name of the key', name),
    h('button', { class: 'primary' }, 'Make a key'),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      issued(await issueKey(session, { name: name.value.trim() }));
      outcome.replaceChildren(
        notice('good', 'The key is in the settings below. Copy them now: it cannot be shown again.'),
      );
    } catch (error) {
      outcome.replaceChildren(failure(error));
    }
  };
  return [form, outcome];
}

/** @param {Key | undefined} key */
function arrival(key) {
  if (!key) return muted('Make a key, and its first request shows here.');
  if (key.last_used_ms) return notice('good', `The first request from ${key.name} has arrived. You are connected.`);
  return h('p', { class: 'headline small busy' }, `Waiting for a request from ${key.name}. Type some code, or chat.`);
}

/** @param {import('./connect-editors.js').Values} values */
const smallContextWarning = ({ chat, context }) =>
  notice(
    'warn',
    `${chat} has a context of ${context} tokens, and an agent's own prompt may fill that. `,
    `Give it at least ${AGENT_CONTEXT} on the Models page.`,
  );

/** @param {PageContext} context */
export function connectPage(context) {
  const { session, signal } = context;
  const url = session.public_url ?? new URL('..', location.href).href.replace(/\/$/, '');
  const values = { url, key: 'YOUR_KEY', completion: 'MODEL', chat: 'CHAT_MODEL', context: AGENT_CONTEXT };
  const [plugins, settings, watch] = [
    h('div'),
    h('div', { class: 'stack' }),
    h('div', { role: 'status' }, arrival(undefined)),
  ];
  let [plugin, keyId] = [PLUGINS[0], 0];

  function showSettings() {
    const text = plugin.settings(values);
    render(
      settings,
      h('div', { class: 'card-head' }, h('p', null, prose(plugin.where)), copyButton('the settings', text)),
      codeBlock('Settings', text),
      AGENTS.includes(plugin) && values.context < AGENT_CONTEXT && smallContextWarning(values),
    );
  }

  /** @param {string} editor */
  function chooseEditor(editor) {
    const offered = PLUGINS.filter((each) => each.editors.includes(editor));
    const choosePlugin = (/** @type {string} */ name) => {
      plugin = offered.find((each) => each.name === name) ?? plugin;
      showSettings();
    };
    plugins.replaceChildren(
      choices(
        'Plugin',
        offered.map((each) => each.name),
        offered[0].name,
        choosePlugin,
      ),
    );
    choosePlugin(offered[0].name);
  }

  async function lookForRequest() {
    const find = (/** @type {{ keys: Key[] }} */ { keys }) => arrival(keys.find((key) => key.id === keyId));
    if (keyId) render(watch, await api('GET', '/keys').then(find, failure));
  }

  chooseEditor(EDITORS[0]);
  keepFresh(signal, 1000, lookForRequest);
  api('GET', '/playground/models').then(
    ({ completion, chat, chat_context: tokens }) => {
      values.context = tokens ?? values.context;
      Object.assign(values, { completion: completion[0] ?? values.completion, chat: chat[0] ?? values.chat });
      showSettings();
    },
    (error) => render(watch, failure(error)),
  );
  return [
    h(
      'ol',
      { class: 'steps' },
      step('Choose your editor', choices('Editor', EDITORS, EDITORS[0], chooseEditor), plugins),
      step(
        'Get a key',
        keyForm(session, (key) => {
          [values.key, keyId] = [key.key, key.id];
          showSettings();
          lookForRequest();
        }),
      ),
      step('Paste the settings', settings),
      step('Try it', watch),
    ),
    session.role === 'user' && keysSection(context, 'Your keys'),
  ];
}
