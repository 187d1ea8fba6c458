// One server and two worker hosts, each in a network namespace of its own, joined by a bridge. Under load, one host
// is cut off for a while and the other is killed. Prints what became of every request, as JSON.
//
//   unshare --user --map-root-user --net node tests/support/three-hosts.js [MODEL.gguf [HOST_TIMEOUT]]
import { setTimeout as sleep } from 'node:timers/promises';
import { BRIDGE_ADDRESS, ip, joinOverBridge, makeBridge } from './namespaces.js';
import { Server, sseEvents, tinyModel, until } from './server.js';
import { issueToken, serves, untilHost } from './worker-host.js';

const [model = tinyModel(), hostTimeout = '6s'] = process.argv.slice(2);
const [USERS, TOKENS, ANSWERS_A_STAGE] = [8, Number(process.env.TOKENS ?? 48), 24];

makeBridge();
const server = await Server.start({
  models: [model],
  args: ['--host', BRIDGE_ADDRESS, '--no-local-models'],
  env: { KENNEL_HOST_TIMEOUT: hostTimeout },
});
const token = await issueToken(server);

async function startHost(name, number) {
  const host = await joinOverBridge(server.url, { name, token }, number);
  await untilHost(server, name, serves, 300_000);
  return host;
}

const [a, b] = await Promise.all([startHost('a', 2), startHost('b', 3)]);
const issueKey = async (_, user) => (await server.admin('POST', '/keys', { name: `user-${user}` })).body.key;
const keys = await Promise.all(Array.from({ length: USERS }, issueKey));

/** One token is forced, so that every whole answer is the same and a doubled piece shows. */
async function ask(key, number, stream) {
  const forced = { max_tokens: TOKENS, temperature: 0, logit_bias: { 97: 100 }, logprobs: 0 };
  const body = { prompt: `def f${number}(`, ...forced, stream };
  const reply = await server.post('/v1/completions', body, { key });
  const events = reply.body ? [reply.body] : sseEvents(reply.text);
  const choices = events.flatMap((event) => event.choices ?? []);
  return {
    text: choices.map(({ text }) => text).join(''),
    ends: choices.filter((choice) => choice.finish_reason).length,
    errors: events.flatMap((event) => event.error ?? []),
  };
}

const whole = (await ask(keys[0], 0, false)).text;
const counts = { sent: 0, answered: 0, errors: {}, wrong: [], slowestMs: 0 };
function judge({ text, ends, errors }) {
  if (errors.length === 0 && ends === 1 && text === whole) counts.answered++;
  else if (errors.length === 1 && ends === 0 && whole.startsWith(text)) {
    const said = `${errors[0].code}: ${errors[0].message}`;
    counts.errors[said] = (counts.errors[said] ?? 0) + 1;
  } else counts.wrong.push({ text, ends, errors });
}

let loading = true;
const users = keys.map(async (key, user) => {
  while (loading) {
    const began = Date.now();
    judge(await ask(key, ++counts.sent, user % 2 === 0));
    counts.slowestMs = Math.max(counts.slowestMs, Date.now() - began);
  }
});

async function untilMoreAnswers() {
  const target = counts.answered + ANSWERS_A_STAGE;
  await until('more answers', () => counts.answered >= target, 300_000);
}

async function timed(waiting) {
  const began = Date.now();
  await waiting;
  return Date.now() - began;
}

const isBusy = (host) => host.models[0].running > 0;
await untilMoreAnswers();
await untilHost(server, 'b', isBusy);
ip('link set port-b nomaster');
counts.noticedMs = await timed(untilHost(server, 'b', ({ state }) => state === 'lost'));
await untilMoreAnswers();
await sleep(1000 * Number(process.env.MORE_SILENCE_S ?? 0));
await untilHost(server, 'a', isBusy);
ip('link set port-b master hub');
counts.returnedMs = await timed(untilHost(server, 'b', serves));

await untilHost(server, 'a', isBusy);
a.process.kill('SIGKILL');
await untilHost(server, 'a', ({ state }) => state === 'lost');
await untilMoreAnswers();
loading = false;
await Promise.all(users);

const metrics = (await server.call('/metrics', { key: server.token('metrics') })).text;
const recorded = (outcome) => Number(metrics.match(`kennel_requests_total{.*outcome="${outcome}"} (\\d+)`)[1]);
counts.byServer = { answered: recorded('answered') - 1, failed: recorded('failed'), cancelled: recorded('cancelled') };
counts.textBytes = whole.length;
b.process.kill('SIGKILL');
await Promise.all([a.exited, b.exited, server.stop()]);
console.log(JSON.stringify(counts, null, 2));
