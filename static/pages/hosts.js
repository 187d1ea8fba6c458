// The worker hosts, where each model runs, and the tokens with which hosts join.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { ago, count, dateTime, percent, plural, sentence } from '../lib/format.js';
import { live, withStatus } from '../lib/live.js';
import { button, confirmFirst, dialog, fetched, keepFresh, previewed, showOnce } from '../parts/actions.js';
import { deviceCard } from '../parts/memory-bar.js';
import { hostLog } from '../parts/model-card.js';
import {
  badge, card, empty, field, muted, notice, numberInput, progressBar, prose, row, section, table,
} from '../parts/widgets.js';
import { stopsNotice } from './model-dialog.js';

/** @type {Record<string, import('../parts/widgets.js').Tone>} */
const TONES = { up: 'good', serving: 'good', idle: 'quiet', lost: 'bad', failed: 'bad', 'out of memory': 'bad' };

/** @param {string} state */
const stateBadge = (state) => badge(TONES[state] ?? 'busy', state);

/** @param {string} text */
const shellQuoted = (text) => (/^[\w.:/-]+$/.test(text) ? text : `'${text.replaceAll('\'', '\'\\\'\'')}'`);

/**
 * @param {Session} session
 * @param {string} token
 */
function showCommand(session, token) {
  const url = new URL(session.public_url ?? '..', location.href);
  const command = `KENNEL_JOIN_TOKEN=${token} kennel worker --join ${shellQuoted(url.href.replace(/\/$/, ''))}`;
  const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(url.hostname);
  return showOnce(
    { title: 'Run this on the new host', what: 'command', text: command },
    isLocal
    && notice('warn', prose('Other machines cannot reach this address. Start the server with `--host 0.0.0.0`, '
      + 'and put its own address in the command.')),
  );
}

/** @param {Session} session */
async function addWorker(session) {
  const name = h('input', { name: 'name', required: true, maxlength: 127, autocomplete: 'off' });
  let token = '';
  const submit = async () => ({ token } = await api('POST', '/join-tokens', { name: name.value.trim() }));
  const issued = await dialog(
    { title: 'Add a worker', verb: 'Issue a token', submit },
    field('Name of the token', name, 'Hosts that share a token are revoked together.'),
  );
  if (issued) await showCommand(session, token);
}

/**
 * @param {string} token
 * @param {string[]} hosts
 */
function revoke(token, hosts) {
  const submit = () => api('DELETE', `/join-tokens/${encodeURIComponent(token)}`);
  const who = hosts.length > 0 ? `This cuts off ${hosts.join(', ')} at once.` : 'No host is using it.';
  const consequence = h('p', null, `${who} It cannot be undone.`);
  const onlyThere = (/** @type {Model} */ { placement, replicas }) =>
    !placement.on_server && replicas.length > 0 && replicas.every(({ host }) => hosts.includes(host));
  const stopped = live.status?.models.filter(onlyThere).map(({ name }) => name) ?? [];
  const question = { title: `Revoke ${token}?`, verb: 'Revoke', submit };
  return confirmFirst(question, consequence, stopsNotice(stopped, 'no other host runs it.'));
}

/** @param {Replica} replica */
function standing(replica) {
  const isMoving = ['downloading', 'loading', 'test batch'].includes(replica.phase);
  return [
    isMoving && progressBar(`${replica.model}: ${replica.phase}`, replica.progress),
    h('div', null, prose(sentence(replica.message))),
    replica.notes.map((note) => h('small', null, prose(note))),
  ];
}

/** @param {WorkerHost} host */
function replicaTable(host) {
  return table(
    host.models,
    [
      ['Model', (replica) => h('strong', null, replica.model)],
      ['Phase', (replica) => stateBadge(replica.phase)],
      ['Standing', standing, 'wide'],
      ['Context', (replica) => (replica.context ? count(replica.context) : muted('–')), 'number'],
      ['Requests', (replica) => replica.running, 'number'],
    ],
    'No model is placed here.',
  );
}

/**
 * @param {WorkerHost} host
 * @param {WorkerHost[]} all
 */
function hostButtons({ name, state, token }, all) {
  const sharing = all.filter((other) => other.token === token).map((other) => other.name);
  return [
    state === 'lost' && button('Forget', () => api('DELETE', `/hosts/${encodeURIComponent(name)}`), { about: name }),
    token && button('Revoke', () => revoke(token, sharing), { kind: 'danger', about: `the token of ${name}` }),
  ];
}

/**
 * @param {WorkerHost} host
 * @param {import('../lib/dom.js').Child} buttons
 */
function hostView(host, buttons) {
  const about = [`last contact ${ago(host.last_contact_ms)}`, host.address, `Kennel ${host.version}`];
  return h(
    'article',
    { class: 'stack', 'aria-label': host.name },
    h(
      'div',
      { class: 'card-head' },
      row(h('h3', null, host.name), stateBadge(host.state), muted(about.join(' · '))),
      row(h('a', { href: `#/jobs/${hostLog(host.name)}`, 'aria-label': `Log of ${host.name}` }, 'Log'), buttons),
    ),
    host.gpu_error && notice('warn', prose(sentence(host.gpu_error))),
    host.missing_adapters.map(({ name, error, progress }) => {
      return notice(error ? 'bad' : 'busy', sentence(error ?? `fetching the adapter ${name}, ${percent(progress)}`));
    }),
    h('div', { class: 'grid' }, host.devices.map(deviceCard)),
    replicaTable(host),
  );
}

/** @param {Model} model */
function choosePlacement({ name, placement }) {
  const hosts = h('input', { value: placement.hosts?.join(', ') ?? '', placeholder: 'Any host', autocomplete: 'off' });
  const replicas = numberInput('replicas', { min: 1, value: placement.replicas, placeholder: 'One on each' });
  const path = `/models/${encodeURIComponent(name)}/placement`;
  const body = () => ({ hosts: hosts.value.split(/[\s,]+/).filter(Boolean), replicas: Number(replicas.value) });
  async function preview() {
    const { allowed } = await api('POST', `${path}-plan`, body());
    if (allowed.length === 0) return stopsNotice([name], 'no host in contact has such a name.');
    return h('p', null, `It may run on ${allowed.join(', ')}.`);
  }
  return dialog(
    { title: `Where ${name} runs`, verb: 'Save', submit: () => api('PATCH', path, body()) },
    previewed(
      preview,
      field('Hosts', hosts, 'Names, which may hold * and ?. The server\'s own machine is "server".'),
      field('Replicas', replicas),
    ),
  );
}

/** @param {Model} model */
function servedBy({ placement, replicas }) {
  const serving = replicas.filter(({ phase }) => phase === 'serving').length;
  return [placement.on_server && 'the server', serving > 0 && plural(serving, 'host')].filter(Boolean).join(' and ');
}

/**
 * @param {Model[]} models
 * @param {boolean} isAdmin
 */
function placementTable(models, isAdmin) {
  const change = (/** @type {Model} */ model) =>
    isAdmin && button('Change', () => choosePlacement(model), { about: `where ${model.name} runs` });
  return table(
    models.filter(({ placement }) => placement.movable),
    [
      ['Model', (model) => h('strong', null, model.name), 'wide'],
      ['Hosts', ({ placement }) => placement.hosts?.join(', ') ?? muted('any')],
      ['Replicas', ({ placement }) => placement.replicas ?? muted('one on each')],
      ['Runs on', (model) => servedBy(model) || muted('none yet')],
      ['Actions', change, 'actions'],
    ],
    'No model is assigned.',
  );
}

/** @param {boolean} isAdmin */
function tokenList(isAdmin) {
  const revokeButton = (/** @type {JoinToken} */ { name, hosts }) =>
    isAdmin && button('Revoke', () => revoke(name, hosts).then(list.refresh), { kind: 'danger', about: name });
  const list = fetched(
    () => '/hosts',
    (/** @type {{ tokens: JoinToken[] }} */ { tokens }) =>
      table(
        tokens,
        [
          ['Name', (token) => h('strong', null, token.name), 'wide'],
          ['Created', (token) => dateTime(token.created_ms)],
          ['Hosts', (token) => token.hosts.length, 'number'],
          ['Actions', revokeButton, 'actions'],
        ],
        'No join tokens yet.',
      ),
  );
  return list;
}

/** @param {PageContext} context */
export function hostsPage({ session, isAdmin, signal }) {
  const [hostList, placements, tokens] = [h('div', { class: 'stack' }), h('div'), tokenList(isAdmin)];
  const none = () => card(empty('No other machine has joined. A worker host takes a share of each model\'s requests.'));
  withStatus(signal, ({ hosts, models }) => {
    const views = hosts.map((host) => hostView(host, isAdmin && hostButtons(host, hosts)));
    render(hostList, hosts.length > 0 ? views : none());
    render(placements, placementTable(models, isAdmin));
  });
  keepFresh(signal, 3000, tokens.refresh);
  const add = button('Add a worker', () => addWorker(session).then(tokens.refresh), { kind: 'primary' });
  return [
    section('Worker hosts', isAdmin && add, hostList),
    section('Where models run', null, placements),
    section('Join tokens', null, tokens.region),
  ];
}
