// Run inside a network namespace that has only loopback: serves one GGUF, uses it, and prints what
// worked and how many packets the kernel saw try to leave.
import fs from 'node:fs';
import { refused } from './pull.js';
import { Server, tinyModel } from './server.js';

/** Connections with no route, and look-ups sent to a resolver on loopback that is not there. */
function attempts() {
  const rows = fs
    .readFileSync('/proc/net/snmp', 'utf8')
    .split('\n')
    .map((line) => line.split(' '));
  const counter = (protocol, name) => {
    const [names, values] = rows.filter(([first]) => first === `${protocol}:`);
    return Number(values[names.indexOf(name)]);
  };
  return counter('Ip', 'OutNoRoutes') + counter('Udp', 'NoPorts');
}

const server = await Server.ready({ models: [tinyModel()], defaults: true });
const replies = {
  page: await server.call('/admin/'),
  catalogue: await server.admin('GET', '/catalogue'),
  completion: await server.post('/v1/completions', { prompt: 'def', max_tokens: 2 }),
  chat: await server.post('/v1/chat/completions', { messages: [{ role: 'user', content: 'Hi' }], max_tokens: 2 }),
};
await server.stop();
const attemptsWhileServing = attempts();
await refused('acme/tiny');

const statuses = Object.fromEntries(Object.entries(replies).map(([name, { status }]) => [name, status]));
console.log(JSON.stringify({ statuses, attemptsWhileServing, attemptsOfDownload: attempts() - attemptsWhileServing }));
