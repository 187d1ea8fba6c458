// Adding or changing a model that an OpenAI-compatible endpoint serves.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { dialog } from '../parts/actions.js';
import { check, field, nameInput, numberInput, select } from '../parts/widgets.js';

/** @type {[string, string][]} */
const ROLES = [
  ['chat', 'Chat'],
  ['completion', 'Completion'],
  ['completion,chat', 'Completion and chat'],
  ['edit', 'Next-edit prediction'],
  ['embedding', 'Embedding'],
];
/** @type {[string, string][]} */
const FAMILIES = [
  ['', 'None'],
  ['qwen', 'Qwen'],
  ['starcoder', 'StarCoder'],
  ['granite', 'Granite'],
  ['mellum', 'Mellum'],
  ['seed-coder', 'Seed-Coder'],
  ['glm', 'GLM'],
  ['codellama', 'Code Llama'],
  ['deepseek', 'DeepSeek'],
  ['codegemma', 'CodeGemma'],
  ['codestral', 'Codestral'],
];

/**
 * @param {Model} [model]
 * @returns {{ elements: import('../lib/dom.js').Child, read: () => object }}
 */
function endpointFields(model) {
  const hasKey = model?.endpoint?.key_set;
  const theirName = nameInput({ name: 'upstream_model', value: model?.options.upstream_model });
  const key = h('input', { name: 'api_key', type: 'password', autocomplete: 'new-password' });
  const forget = h('input', { type: 'checkbox' });
  const roles = select(ROLES, {}, model?.roles.join(','));
  const context = numberInput('context', { min: 128, placeholder: 'As it says', value: model?.options.context });
  const parallel = numberInput('parallel', { min: 1, max: 256, placeholder: '16', value: model?.options.parallel });
  const family = select(FAMILIES, { name: 'fim_family' }, model?.options.fim_family);
  const allow = h('input', { type: 'checkbox', checked: model?.options.allow_sources ?? false });
  return {
    elements: [
      field('Its name for the model', theirName, 'May be empty if it lists only one.'),
      field('API key', key, hasKey ? 'A key is set; leave this empty to keep it.' : 'It is never shown again.'),
      hasKey && check(forget, 'Forget the key'),
      h('div', { class: 'columns' }, field('Role', roles), field('Context, in tokens', context)),
      h('div', { class: 'columns' }, field('Requests at once', parallel), field('FIM markers', family)),
      check(allow, 'Allow it the code of sources, for repository context and evaluations'),
    ],
    read: () => ({
      upstream_model: theirName.value.trim() || null,
      api_key: key.value.trim() || (forget.checked ? null : undefined),
      roles: roles.value.split(','),
      context: Number(context.value) || null,
      parallel: Number(parallel.value) || null,
      fim_family: family.value || null,
      allow_sources: allow.checked,
    }),
  };
}

/**
 * @param {Model} [model] one to change
 * @returns {Promise<boolean>}
 */
export function endpointDialog(model) {
  const { elements, read } = endpointFields(model);
  if (model) {
    const submit = () => api('PATCH', `/models/${model.name}`, read());
    return dialog({ title: `Settings of ${model.name}`, verb: 'Save', submit }, h('div', { class: 'stack' }, elements));
  }
  const url = nameInput({ type: 'url', required: true, placeholder: 'http://gpu-box:8000/v1' });
  const name = nameInput();
  const submit = () => api('POST', '/models', { source: url.value.trim(), name: name.value.trim() || null, ...read() });
  return dialog(
    { title: 'Add an endpoint', verb: 'Add', submit },
    h(
      'div',
      { class: 'stack' },
      field('Address', url, 'vLLM, TGI, LocalAI, llama-server or a hosted API. What people type is sent there.'),
      field('Name in Kennel', name, 'By default, the name that you give below, or else one made from its URL.'),
      elements,
    ),
  );
}
