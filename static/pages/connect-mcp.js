// The settings that give an agent the team's sources, as docs/clients.md gives them.

/** @typedef {{ url: string, headers: { Authorization: string } }} Address */

/** @param {object} value */
const json = (value) => JSON.stringify(value, null, 2);

/**
 * By the name of a plugin, or else of an editor.
 * @type {Record<string, { where: string, settings: (address: Address) => string }>}
 */
const CLIENTS = {
  'Claude Code': {
    where: 'run this',
    settings: ({ url, headers }) =>
      `claude mcp add --scope user --transport http kennel ${url} --header "Authorization: ${headers.Authorization}"`,
  },
  Codex: {
    where: 'add this to `~/.codex/config.toml`',
    settings: ({ url, headers }) =>
      `[mcp_servers.kennel]\nurl = "${url}"\nhttp_headers = { Authorization = "${headers.Authorization}" }`,
  },
  opencode: {
    where: 'add this to `~/.config/opencode/opencode.json`',
    settings: (address) => json({ mcp: { kennel: { type: 'remote', ...address } } }),
  },
  Zed: {
    where: 'add this to Zed\'s `settings.json`',
    settings: (address) => json({ context_servers: { kennel: address } }),
  },
  'VS Code': {
    where: 'add this to the file that VS Code\'s "MCP: Open User Configuration" opens',
    settings: (address) => json({ servers: { kennel: { type: 'http', ...address } } }),
  },
};

/**
 * @param {string} plugin
 * @param {string} editor
 * @param {string} url the server's
 * @param {string} key
 */
export function mcpSettings(plugin, editor, url, key) {
  const client = CLIENTS[plugin] ?? CLIENTS[editor];
  return client && {
    where: `To let its agent search the team's sources, ${client.where}.`,
    text: client.settings({ url: `${url}/mcp`, headers: { Authorization: `Bearer ${key}` } }),
  };
}
