// Keys, who uses what, and who changed what.
import { h } from '../lib/dom.js';
import { count, dateTime, duration, percent } from '../lib/format.js';
import { button, fetched, keepFresh } from '../parts/actions.js';
import { keysSection } from '../parts/keys.js';
import { field, muted, nameInput, row, section, select, table } from '../parts/widgets.js';

const AUDIT_PAGE = 25;
/** @type {[string, string][]} */
const GROUPS = [
  ['model', 'Model'],
  ['language', 'Language'],
  ['user', 'Person'],
  ['group', 'Group'],
  ['day', 'Day'],
];
/** @type {Record<string, string>} What an empty label means. */
const BLANKS = { model: 'none reached', language: 'unknown', user: 'not kept', group: 'in no group' };

/**
 * @param {number | null} value
 * @param {(value: number) => string} format
 */
const known = (value, format) => (value === null ? muted('unknown') : format(value));

/** @param {Record<string, any>} each */
const failedCell = (each) =>
  [count(each.failed), each.refused > 0 && h('small', null, `${count(each.refused)} refused`)];

/** @param {Record<string, any>} each */
const estimateCell = (each) => known(each.estimated_acceptance, (share) => `≈ ${percent(share)}`);

/** @param {PageContext} context */
function usageSection({ session, signal }) {
  const groups = GROUPS.filter(([name]) => !['user', 'group'].includes(name) || !session.anonymous_usage);
  const by = select(
    groups.map(([name, title]) => [name, `By ${title.toLowerCase()}`]),
    { 'aria-label': 'Group by' },
  );
  const days = select(
    [
      ['1', 'Today'],
      ['7', 'Last 7 days'],
      ['30', 'Last 30 days'],
      ['365', 'Last year'],
    ],
    { 'aria-label': 'Period' },
    '30',
  );
  const download = h('a', { class: 'button', download: true }, 'Export CSV');
  function path() {
    const query = `/usage?by=${by.value}&days=${days.value}`;
    download.href = `api${query}&format=csv`;
    return query;
  }
  const { region, refresh } = fetched(path, (/** @type {{ usage: Record<string, any>[] }} */ { usage }) =>
    table(
      usage,
      [
        [groups[by.selectedIndex][1], (each) => h('strong', null, each[by.value] || BLANKS[by.value]), 'wide'],
        ['Requests', (each) => count(each.requests), 'number'],
        ['Failed', failedCell, 'number'],
        ['First token', (each) => known(each.mean_first_token_ms, duration), 'number'],
        ['Tokens in', (each) => count(each.prompt_tokens), 'number'],
        ['Tokens out', (each) => count(each.completion_tokens), 'number'],
        ['Shown', (each) => known(each.shown, count), 'number'],
        [
          'Accepted',
          (each) => [known(each.accepted, count), each.acceptance !== null && muted(` (${percent(each.acceptance)})`)],
          'number',
        ],
        ['Estimated acceptance', estimateCell, 'number'],
      ],
      'No requests in this period.',
    ),
  );
  by.onchange = days.onchange = refresh;
  keepFresh(signal, 5000, refresh);
  return section(
    'Usage',
    [by, days, download],
    region,
    h(
      'small',
      { class: 'muted' },
      'Only the Tabby and Refact plugins report acceptance. The estimate is for any plugin: how often the next text ',
      'that it sent had the suggestion in it. Code is never stored.',
    ),
  );
}

/** @param {PageContext} context */
function auditSection({ signal }) {
  let limit = AUDIT_PAGE;
  const search = nameInput({ type: 'search' });
  const [from, to] = [h('input', { type: 'date' }), h('input', { type: 'date' })];
  const filter = () => new URLSearchParams({ search: search.value, from: from.value, to: to.value });
  // A link would save a refusal as if it were the export.
  async function exportLog() {
    const reply = await fetch(`api/audit?format=csv&${filter()}`);
    if (!reply.ok) throw new Error((await reply.json()).error.message);
    const href = URL.createObjectURL(await reply.blob());
    h('a', { href, download: 'kennel-audit.csv' }).click();
    URL.revokeObjectURL(href);
  }
  /** @returns {unknown} */
  function showMore() {
    limit = Math.min(4 * limit, 10_000);
    return refresh();
  }
  const { region, refresh } = fetched(
    () => `/audit?limit=${limit}&${filter()}`,
    (/** @type {{ audit: Record<string, any>[] }} */ { audit }) => [
      table(
        audit,
        [
          [
            'What',
            (entry) => [entry.action.replaceAll('_', ' '), entry.subject && [': ', h('strong', null, entry.subject)]],
            'wide',
          ],
          ['Who', (entry) => entry.actor],
          ['From', (entry) => entry.address],
          ['When', (entry) => dateTime(entry.time_ms)],
        ],
        'No entries.',
      ),
      audit.length === limit && row(button('Show more', showMore)),
    ],
  );
  search.oninput = from.onchange = to.onchange = refresh;
  keepFresh(signal, 3000, refresh);
  return section(
    'Audit log',
    button('Export the log', exportLog),
    h('div', { class: 'columns' }, field('Find in the log', search), field('From (UTC)', from), field('To (UTC)', to)),
    region,
  );
}

/** @param {PageContext} context */
export const teamPage = (context) => [keysSection(context, 'Keys'), usageSection(context), auditSection(context)];
