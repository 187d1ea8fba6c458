// Organisations on GitHub, GitLab and Gitea, whose repositories are picked as sources.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ago, count, sentence } from '../lib/format.js';
import { button, confirmFirst, copyButton, dialog, fetched, keepFresh } from '../parts/actions.js';
import { audienceCell, audienceFields } from '../parts/audience.js';
import {
  check, codeBlock, field, muted, nameInput, notice, prose, row, section, select, table,
} from '../parts/widgets.js';

const SHOWN = 100;
const TITLES = { github: 'GitHub', gitlab: 'GitLab', gitea: 'Gitea' };

/** @param {Forge} forge */
function readersOf(forge) {
  return forge.limited || forge.opens_private
    ? `Who may use them: ${audienceCell(forge)}.`
    : 'A private repository is for admins only, until you change its access. A public one is for everyone.';
}

/** @param {Forge} forge as the server has just given it, with its repositories */
function pickDialog(forge) {
  const { name, repositories = [] } = forge;
  /** @type {Set<string>} */
  const chosen = new Set();
  const [search, boxes] = [nameInput({ type: 'search' }), h('div')];
  const matching = () => repositories.filter(({ path }) => path.toLowerCase().includes(search.value.toLowerCase()));
  /** @param {Repository} repository */
  function box(repository) {
    const { path, source } = repository;
    const input = h('input', { type: 'checkbox', checked: chosen.has(path) || !!source, disabled: !!source });
    input.onchange = () => (input.checked ? chosen.add(path) : chosen.delete(path));
    const traits = /** @type {const} */ (['private', 'fork', 'archived', 'empty']).filter((key) => repository[key]);
    return check(input, traits.length ? `${path} (${traits.join(', ')})` : path);
  }
  function show() {
    const found = matching();
    const more = found.length > SHOWN && muted(`And ${count(found.length - SHOWN)} more.`);
    boxes.replaceChildren(...found.slice(0, SHOWN).map(box), more || (found.length ? '' : muted('None.')));
  }
  function chooseAll() {
    for (const each of matching()) if (!each.fork && !each.archived && !each.empty) chosen.add(each.path);
    show();
  }
  search.oninput = show;
  search.onkeydown = (event) => event.key !== 'Enter';
  show();
  const submit = () => api('POST', `/forges/${name}/sources`, { repositories: [...chosen] });
  return dialog(
    { title: `Repositories of ${name}`, verb: 'Add as sources', submit },
    h('p', null, readersOf(forge)),
    field('Find', search),
    row(button('Choose all', chooseAll), muted('but forks, and archived or empty ones')),
    h('fieldset', null, h('legend', null, 'Repositories'), boxes),
  );
}

/** @param {Forge} [forge] the one to change */
async function forgeDialog(forge) {
  const url = nameInput({ name: 'url', placeholder: 'https://github.com/ORGANISATION', required: true });
  const [kind, name] = [select(Object.entries(TITLES)), nameInput({ placeholder: 'Made from its address' })];
  const token = h('input', { type: 'password', autocomplete: 'off', placeholder: forge?.has_token && 'Unchanged' });
  const audience = audienceFields(forge, 'For each source that is added from now on.');
  const news = select([['list', 'Only list them'], ['add', 'Add them']], {}, forge?.adds_new ? 'add' : 'list');
  const privates = select(
    [['closed', 'For admins only, or those named above'], ['open', 'The same as public ones']],
    {},
    forge?.opens_private ? 'open' : 'closed',
  );
  url.oninput = () => {
    kind.value = Object.keys(TITLES).find((each) => url.value.split('/')[2]?.includes(each)) ?? kind.value;
  };
  /** @type {Forge | undefined} */
  let added;
  async function submit() {
    const settings = {
      ...audience.read(),
      token: token.value || undefined,
      adds_new: news.value !== 'list',
      opens_private: privates.value === 'open',
    };
    if (forge) return api('PATCH', `/forges/${forge.name}`, settings);
    const place = { url: url.value.trim(), kind: kind.value, name: name.value.trim() || undefined };
    added = await api('POST', '/forges', { ...place, ...settings });
  }
  await dialog(
    { title: forge ? `Settings of ${forge.name}` : 'Connect a forge', verb: forge ? 'Save' : 'Connect', submit },
    !forge && field('Address of the organisation or group', url),
    !forge && h('div', { class: 'columns' }, field('Kind', kind), field('Name', name)),
    field('Token', token, 'It needs only to list and read the repositories.'),
    audience.element,
    field('Private repositories', privates),
    field('New repositories', news),
  );
  if (added) await pickDialog(added);
}

/** @param {Forge} forge */
async function showWebhook({ name, kind }) {
  const { path, public_url: base, secret } = await api('POST', `/forges/${name}/webhook`);
  const url = base ? base + path : new URL(`..${path}`, location.href).href;
  dialog(
    { title: `Webhook of ${name}`, verb: 'Done' },
    h('p', null, `On ${TITLES[kind]}, add a webhook for pushes, with this address and secret. You see it once.`),
    codeBlock('The address', url),
    codeBlock('The secret', secret),
    row(copyButton('the address', url), copyButton('the secret', secret)),
  );
}

/**
 * @param {Forge} forge
 * @param {() => unknown} refresh
 */
function actions(forge, refresh) {
  const { name: about } = forge;
  const list = () => api('POST', `/forges/${about}/refresh`).catch(() => api('GET', `/forges/${about}`));
  const firstSecret = () => showWebhook(forge).then(refresh);
  const replaceSecret = () => confirmFirst(
    { title: `Replace the secret of ${about}?`, verb: 'Replace', submit: () => showWebhook(forge) },
    h('p', null, 'Its webhooks fail until the forge has the new one.'),
  );
  const remove = () => confirmFirst(
    { title: `Remove ${about}?`, verb: 'Remove', submit: () => api('DELETE', `/forges/${about}`) },
    h('p', null, 'Kennel deletes the token. The sources stay, and are no longer refreshed.'),
  );
  /** @param {() => Promise<unknown>} work */
  const andRefresh = (work) => () => void work().then(refresh);
  return row(
    button('Repositories', async () => void pickDialog(await list()).then(refresh), { about: `of ${about}` }),
    button('Webhook', forge.has_webhook ? replaceSecret : firstSecret, { about: `of ${about}` }),
    button('Settings', andRefresh(() => forgeDialog(forge)), { about: `of the forge ${about}` }),
    button('Remove', andRefresh(remove), { kind: 'danger', about: `the forge ${about}` }),
  );
}

/** @param {Forge} forge */
function problemOf({ name, error }) {
  return error && notice('bad', h('strong', null, `${name}: `), prose(sentence(`${error.cause}; ${error.remedy}`)));
}

/** @param {Forge} forge */
function webhookCell({ has_webhook: has, delivered_ms: ms }) {
  return ms ? `Last called ${ago(ms)}` : has ? 'Waiting' : 'None';
}

/** @param {AbortSignal} signal */
export function forgesSection(signal) {
  /** @type {ReturnType<typeof fetched>} */
  const { region, refresh } = fetched(() => '/forges', (/** @type {{ forges: Forge[] }} */ { forges }) => [
    forges.map(problemOf),
    table(
      forges,
      [
        ['Forge', (each) => [h('strong', null, each.name), h('small', null, `${each.url}/${each.owner}`)], 'wide'],
        ['Sources', (each) => `${count(each.n_sources)} of ${count(each.n_repositories)}`, 'number'],
        ['Listed', (each) => ago(each.listed_ms)],
        ['Webhook', webhookCell],
        ['Actions', (each) => actions(each, refresh), 'actions'],
      ],
      'Connect GitHub, GitLab or Gitea, and pick an organisation’s repositories from a list.',
    ),
  ]);
  keepFresh(signal, 10_000, refresh);
  return section('Forges', button('Connect a forge', () => void forgeDialog().then(refresh)), region);
}
