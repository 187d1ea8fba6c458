// From "which editor?" to its first request.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { copyButton, failure, form, keepFresh, whileLoaded } from '../parts/actions.js';
import { accountSection, firstKeyWarning, issueKey, keysSection } from '../parts/keys.js';
import { codeBlock, field, muted, notice, prose } from '../parts/widgets.js';
import { AGENTS, AGENT_CONTEXT } from './connect-agents.js';
import { EDITORS, PLUGINS } from './connect-editors.js';
import { mcpSettings } from './connect-mcp.js';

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

/** @typedef {Key & { key: string }} NewKey */
/** @typedef {import('./connect-editors.js').Plugin} Plugin */

/**
 * @param {Plugin} plugin
 * @param {Offer} offer
 * @returns {[Role[], Role[]]} the roles that the plugin uses: those that have a model, and those that have none
 */
const rolesOf = ({ uses }, offer) => [uses.filter((role) => offer[role][0]), uses.filter((role) => !offer[role][0])];

/**
 * What the default models lack that this plugin needs.
 * @param {Plugin} plugin
 * @param {Offer} offer
 */
function shortcomings(plugin, offer) {
  const { completion: [completion], chat: [chat], chat_context: context = AGENT_CONTEXT } = offer;
  const [served, unserved] = rolesOf(plugin, offer);
  return [
    ...unserved.map((role) => `No model is assigned for ${role}, which ${plugin.name} uses.`),
    served.includes('completion') && offer.completion_fim === false
    && `${completion} cannot fill in the middle, so it ignores the code after the cursor.`,
    chat && plugin.callsTools && offer.chat_tools === false
    && `${chat} cannot call tools, and ${plugin.name} needs them. Choose another chat model.`,
    chat && AGENTS.includes(plugin) && context < AGENT_CONTEXT
    && `${chat} has a context of ${context} tokens, and an agent's own prompt may fill that. `
    + `Give it at least ${AGENT_CONTEXT}.`,
  ].filter((each) => typeof each === 'string');
}

/**
 * @param {Plugin} plugin
 * @param {Offer} offer
 * @param {Session} session
 * @param {string} key
 * @returns {{ url: string, text: string, warnings: string[] }} no text if there is no model that the plugin could use
 */
export function settingsFor(plugin, offer, session, key) {
  const url = session.public_url ?? new URL('..', location.href).href.replace(/\/$/, '');
  const { completion: [completion], chat: [chat], chat_context: context = AGENT_CONTEXT } = offer;
  const values = { url, key, completion, chat, context, edit: offer.edit[0], editFormat: offer.edit_format ?? '' };
  const text = rolesOf(plugin, offer)[0].length > 0 ? plugin.settings(values) : '';
  return { url, text, warnings: shortcomings(plugin, offer) };
}

/**
 * How the key's requests have fared. Only a model's answer proves a connection: a plugin's probes pass without one.
 * @param {Key | undefined} key
 */
function outcome(key) {
  if (!key) return notice('warn', 'That key has been revoked. Make another.');
  const { name, answered_ms: answeredMs, last_failure: failed } = key;
  const isLatest = failed && failed.time_ms > (answeredMs ?? 0);
  const reason = failed && [
    h('p', null, h('strong', null, `A request from ${name} failed: `), `${failed.request} got ${failed.status}.`),
    h('p', null, prose(sentence(failed.message))),
  ];
  if (isLatest) return notice('bad', reason, answeredMs && h('p', null, 'An earlier request was answered.'));
  if (answeredMs) return notice('good', `A model has answered ${name}. You are connected.`);
  const waiting = key.last_used_ms
    ? `${name} has reached the server, but no model has answered it yet.`
    : `Waiting for a request from ${name}.`;
  return h('p', { class: 'headline small busy' }, `${waiting} Type some code, or chat.`);
}

/** @param {PageContext} context */
export function connectPage(context) {
  const { session, isAdmin, signal } = context;
  /** @type {{ editor?: string, plugin?: Plugin, key?: NewKey }} */
  const kept = context.memory;
  const [plugins, settings, problem] = [h('div'), h('div', { class: 'stack' }), h('div')];
  const [made, watch] = [h('div', { role: 'status' }), h('div', { role: 'status' })];
  const placeholder = 'Such as "work laptop"';
  const keyName = h('input', { name: 'name', required: true, maxlength: 100, autocomplete: 'off', placeholder });
  const refusal = h('div', { role: 'alert' });
  /** @type {Offer | undefined} */
  let offer;

  function showSettings() {
    const { plugin, key } = kept;
    if (!offer || !plugin) return;
    const secret = key?.key ?? 'YOUR_KEY';
    const { url, text, warnings } = settingsFor(plugin, offer, session, secret);
    const mcp = mcpSettings(plugin.name, kept.editor ?? '', url, secret);
    const remedy = isAdmin ? h('a', { href: '#/models' }, 'Open Models.') : 'An admin can change that.';
    render(
      settings,
      warnings.map((each) => notice('warn', each, ' ', remedy)),
      text && [
        h('div', { class: 'card-head' }, h('p', null, prose(plugin.where)), copyButton('the settings', text)),
        codeBlock('Settings', text),
      ],
      mcp && [
        h('div', { class: 'card-head' }, h('p', null, prose(mcp.where)), copyButton('the MCP server', mcp.text)),
        codeBlock('MCP server', mcp.text),
      ],
    );
  }

  /** @param {string} editor */
  function chooseEditor(editor) {
    const offered = PLUGINS.filter((each) => each.editors.includes(editor));
    const choosePlugin = (/** @type {string} */ name) => {
      kept.plugin = offered.find((each) => each.name === name);
      showSettings();
    };
    const { name } = offered.find((each) => each === kept.plugin) ?? offered[0];
    kept.editor = editor;
    plugins.replaceChildren(choices('Plugin', offered.map((each) => each.name), name, choosePlugin));
    choosePlugin(name);
  }

  async function showOutcome() {
    if (!kept.key) return render(watch, muted('Make a key, and how its requests fare shows here.'));
    const find = (/** @type {{ keys: Key[] }} */ { keys }) => outcome(keys.find((key) => key.id === kept.key?.id));
    const text = `The key for ${kept.key.name} is in the settings below, until you reload or close this tab.`;
    if (made.textContent !== text) made.replaceChildren(notice('good', text));
    showSettings();
    render(watch, await api('GET', '/keys').then(find, failure));
  }

  async function makeKey() {
    kept.key = await issueKey(session, { name: keyName.value.trim(), ...session.person && { owner: session.name } });
    keyName.value = '';
    await showOutcome();
  }

  if (session.key?.key) kept.key ??= { ...session.key, key: session.key.key };
  const editor = kept.editor ?? EDITORS[0];
  chooseEditor(editor);
  if (!kept.key) made.append(firstKeyWarning(session));
  showOutcome();
  keepFresh(signal, 1000, showOutcome);
  whileLoaded({ load: () => api('GET', '/playground/models'), problem, signal }, (answer) => {
    offer = answer;
    showSettings();
  });
  const keyForm = form(
    { submit: makeKey, problem: refusal, kind: 'inline' },
    field('Name of the key', keyName),
    h('button', { class: 'primary' }, 'Make a key'),
  );
  return [
    h(
      'ol',
      { class: 'steps' },
      step('Choose your editor', choices('Editor', EDITORS, editor, chooseEditor), plugins),
      step('Get a key', session.key ? h('p', null, 'Use the key that you logged in with.') : keyForm, refusal, made),
      step('Paste the settings', problem, settings),
      step('Try it', watch),
    ),
    session.role === 'user' && keysSection(context, 'Your keys'),
    accountSection(context),
  ];
}
