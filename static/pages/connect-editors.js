// Each plugin's settings, as docs/clients.md gives them.
import { AGENTS, replyTokens } from './connect-agents.js';

/**
 * @typedef {object} Values A role with no model has no name.
 * @property {string} url
 * @property {string} key
 * @property {string} completion
 * @property {string} chat
 * @property {string} edit
 * @property {string} editFormat as Zed spells it
 * @property {number} context
 */

/**
 * @typedef {object} Plugin
 * @property {string} name
 * @property {string[]} editors
 * @property {Role[]} uses
 * @property {boolean} [callsTools]
 * @property {string} where
 * @property {string} [file] that the settings are the whole of
 * @property {(values: Values) => string} settings
 */

/** @param {object} value */
const json = (value) => JSON.stringify(value, null, 2);

/**
 * @param {Values} values
 * @param {string} model
 * @param {string} roles
 */
const continueModel = ({ url, key }, model, roles) => !model
  ? ''
  : `
  - name: ${model}
    provider: openai
    apiBase: ${url}/v1/
    apiKey: ${key}
    model: ${model}
    roles: [${roles}]`;

export const EDITORS = ['VS Code', 'JetBrains', 'Neovim', 'Vim', 'Zed', 'Terminal agent', 'Other'];

/** @type {Plugin[]} */
export const PLUGINS = [
  {
    name: 'Tabby',
    editors: ['VS Code', 'JetBrains', 'Neovim', 'Vim'],
    uses: ['completion', 'chat'],
    where: 'Put this in `~/.tabby-client/agent/config.toml`.',
    file: '~/.tabby-client/agent/config.toml',
    settings: ({ url, key }) =>
      `[server]\nendpoint = "${url}"\ntoken = "${key}"\n\n[anonymousUsageTracking]\ndisable = true`,
  },
  {
    name: 'llama.vscode',
    editors: ['VS Code'],
    uses: ['completion', 'chat'],
    where: 'Add this to `settings.json`.',
    settings: ({ url, key }) => {
      return json({ 'llama-vscode.endpoint': url, 'llama-vscode.endpoint_chat': url, 'llama-vscode.api_key': key });
    },
  },
  {
    name: 'VS Code\'s chat',
    editors: ['VS Code'],
    uses: ['chat'],
    callsTools: true,
    where: 'In the model picker, add a Custom Endpoint of the type Chat Completions, and set its `models` to this.',
    settings: (values) => `// Enter this key when VS Code asks for one: ${values.key}\n${json([{
      id: values.chat,
      name: values.chat,
      url: `${values.url}/v1/chat/completions`,
      toolCalling: true,
      vision: false,
      maxInputTokens: values.context - replyTokens(values),
      maxOutputTokens: replyTokens(values),
    }])}`,
  },
  {
    name: 'Refact',
    editors: ['VS Code', 'JetBrains'],
    uses: ['completion', 'chat'],
    where: 'Choose a self-hosted server in the plugin, and enter these.',
    settings: ({ url, key }) => `Address: ${url}/\nAPI key: ${key}`,
  },
  {
    name: 'llama.vim',
    editors: ['Neovim', 'Vim'],
    uses: ['completion', 'chat'],
    where: 'Put this in `.vimrc` or `init.vim`, before the plugin loads.',
    settings: ({ url, key }) => String.raw`let g:llama_config = {
    \ 'endpoint_fim':  '${url}/infill',
    \ 'endpoint_inst': '${url}/v1/chat/completions',
    \ 'api_key':       '${key}',
    \ }`,
  },
  {
    name: 'minuet',
    editors: ['Neovim'],
    uses: ['completion'],
    where: 'Put this in `init.lua`.',
    settings: ({ url, key }) => `vim.env.KENNEL_KEY = '${key}'
require('minuet').setup {
  provider = 'openai_fim_compatible',
  n_completions = 1,
  context_window = 4000,
  provider_options = {
    openai_fim_compatible = {
      name = 'Kennel',
      end_point = '${url}/v1/completions',
      api_key = 'KENNEL_KEY',
      model = '',
    },
  },
}`,
  },
  {
    name: 'Sweep',
    editors: ['VS Code'],
    uses: ['edit'],
    where: 'It calls only `localhost`, with no key. Save this as `Caddyfile`, and keep `caddy run` going beside it.',
    settings: ({ url, key }) => `{
  admin off
}
http://localhost:8081 {
  bind 127.0.0.1
  reverse_proxy ${new URL(url).origin} {
    rewrite ${new URL(url).pathname.replace(/\/$/, '')}{path}
    header_up Host {upstream_hostport}
    header_up Authorization "Bearer ${key}"
  }
}`,
  },
  {
    name: 'cursortab',
    editors: ['Neovim'],
    uses: ['edit'],
    where: 'Put this in `init.lua`.',
    settings: ({ url, key, editFormat }) => `vim.env.KENNEL_KEY = '${key}'
require('cursortab').setup {
  provider = { type = '${editFormat.replace('2', '-2')}', url = '${url}', api_key_env = 'KENNEL_KEY' },
}`,
  },
  {
    name: 'Built in',
    editors: ['Zed'],
    uses: ['completion', 'chat'],
    where: 'Add this to `settings.json`. `prompt_format` must name the model\'s family.',
    settings: ({ url, key, completion }) =>
      `// Enter this key on each provider's settings page: ${key}\n${json({
        edit_predictions: completion && {
          provider: 'open_ai_compatible_api',
          open_ai_compatible_api: {
            api_url: `${url}/v1/completions`,
            model: completion,
            prompt_format: 'qwen',
            max_output_tokens: 64,
          },
        },
        language_models: { ollama: { api_url: url } },
      })}`,
  },
  {
    name: 'Next edit',
    editors: ['Zed'],
    uses: ['edit'],
    where: 'Add this to `settings.json`, in place of plain completions.',
    settings: ({ url, key, edit, editFormat }) =>
      `// Enter this key on the provider's settings page: ${key}\n${json({
        edit_predictions: {
          provider: 'open_ai_compatible_api',
          open_ai_compatible_api: {
            api_url: `${url}/v1/completions`, model: edit, prompt_format: editFormat, max_output_tokens: 512,
          },
        },
      })}`,
  },
  ...AGENTS,
  {
    name: 'OpenAI-compatible',
    editors: ['JetBrains', 'Other'],
    uses: ['chat'],
    where: 'Enter these wherever the tool asks for an OpenAI-compatible provider.',
    settings: ({ url, key, chat }) => `Base URL: ${url}/v1\nAPI key:  ${key}\nModel:    ${chat}`,
  },
  {
    name: 'Continue',
    editors: ['VS Code', 'JetBrains'],
    uses: ['completion', 'chat'],
    where: 'Continue is no longer maintained. Put this in `~/.continue/config.yaml`.',
    file: '~/.continue/config.yaml',
    settings: (values) =>
      `name: Kennel\nversion: 1.0.0\nschema: v1\nmodels:${continueModel(
        values,
        values.completion,
        'autocomplete',
      )}${continueModel(values, values.chat, 'chat, edit, apply')}`,
  },
  {
    name: 'curl',
    editors: ['Other'],
    uses: ['completion'],
    where: 'Run this in a terminal.',
    settings: ({ url, key }) => String.raw`curl ${url}/v1/completions \
  -H 'Authorization: Bearer ${key}' \
  -d '{"prompt": "def fibonacci(n):", "max_tokens": 48}'`,
  },
];
