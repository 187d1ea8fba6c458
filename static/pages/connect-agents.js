// Each coding agent's settings, as docs/clients.md gives them.

/** @typedef {import('./connect-editors.js').Values} Values */

/** The least context that leaves an agent room to work, after its instructions and tools. */
export const AGENT_CONTEXT = 32768;

/**
 * Agents set this much of the context aside for a reply, and assume far more than a small one has.
 * @param {Values} values
 */
export const replyTokens = ({ context }) => Math.min(Math.floor(context / 4), 16384);

/** @type {import('./connect-editors.js').Plugin[]} */
export const AGENTS = [
  {
    name: 'Codex',
    editors: ['Terminal agent'],
    uses: ['chat'],
    callsTools: true,
    where: 'Put this in `~/.codex/config.toml`.',
    file: '~/.codex/config.toml',
    settings: ({ url, key, chat, context }) => `model = "${chat}"
model_provider = "kennel"
model_context_window = ${context}

[model_providers.kennel]
name = "Kennel"
base_url = "${url}/v1"
wire_api = "responses"
http_headers = { Authorization = "Bearer ${key}" }`,
  },
  {
    name: 'Claude Code',
    editors: ['Terminal agent'],
    uses: ['chat'],
    callsTools: true,
    where: 'Put this in `~/.claude/settings.json`.',
    file: '~/.claude/settings.json',
    settings: (values) => JSON.stringify({
      env: {
        ANTHROPIC_BASE_URL: values.url,
        ANTHROPIC_AUTH_TOKEN: values.key,
        ANTHROPIC_MODEL: values.chat,
        ANTHROPIC_DEFAULT_OPUS_MODEL: values.chat,
        ANTHROPIC_DEFAULT_SONNET_MODEL: values.chat,
        ANTHROPIC_DEFAULT_HAIKU_MODEL: values.chat,
        CLAUDE_CODE_MAX_CONTEXT_TOKENS: `${values.context}`,
        CLAUDE_CODE_MAX_OUTPUT_TOKENS: `${replyTokens(values)}`,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      },
    }, null, 2),
  },
  {
    name: 'opencode',
    editors: ['Terminal agent'],
    uses: ['chat'],
    callsTools: true,
    where: 'Put this in `~/.config/opencode/opencode.json`.',
    file: '~/.config/opencode/opencode.json',
    settings: (values) => JSON.stringify({
      model: `kennel/${values.chat}`,
      provider: {
        kennel: {
          npm: '@ai-sdk/openai-compatible',
          name: 'Kennel',
          options: { baseURL: `${values.url}/v1`, apiKey: values.key },
          models: { [values.chat]: { limit: { context: values.context, output: replyTokens(values) } } },
        },
      },
    }, null, 2),
  },
  {
    name: 'aider',
    editors: ['Terminal agent'],
    uses: ['chat'],
    where: 'Put this in `~/.aider.conf.yml`.',
    file: '~/.aider.conf.yml',
    settings: ({ url, key, chat }) =>
      `model: openai/${chat}\nopenai-api-base: ${url}/v1\nopenai-api-key: ${key}\nshow-model-warnings: false`,
  },
  {
    name: 'Cline',
    editors: ['VS Code', 'JetBrains'],
    uses: ['chat'],
    where: 'Enter these in Cline\'s settings. The last two are under Model Configuration.',
    settings: (values) => `API Provider:        OpenAI Compatible
Base URL:            ${values.url}/v1
API Key:             ${values.key}
Model ID:            ${values.chat}
Context Window Size: ${values.context}
Max Output Tokens:   ${replyTokens(values)}`,
  },
];
