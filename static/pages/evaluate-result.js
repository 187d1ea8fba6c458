// An evaluation's models side by side: in figures by kind of line, in cost, and in examples.
import { h } from '../lib/dom.js';
import { count, duration, plural } from '../lib/format.js';
import { muted, table } from '../parts/widgets.js';
import { answer, change, figure, interval, realLine, verdictBadge } from './finetune-verdict.js';

/** @type {[LineGroup, string][]} */
const GROUPS = [
  ['all', 'All lines'],
  ['cross_file', 'Lines that use a name defined in another file'],
  ['other', 'Other lines'],
];

/** @param {EvaluationEntry} entry */
const entryName = ({ model, retrieval }) => `${model}${retrieval ? ' with retrieval' : ''}`;

/**
 * @param {EvaluationEntry} entry
 * @param {LineGroup} group
 * @param {Measure} measure
 */
function ownFigure(entry, group, measure) {
  const own = entry[group]?.[measure];
  const bounds = own && own.low < own.high && `${figure(measure, own.low)} to ${figure(measure, own.high)}`;
  return own && [h('strong', null, figure(measure, own.mean)), h('small', null, bounds)];
}

/**
 * @param {EvaluationEntry} entry
 * @param {LineGroup} group
 * @param {Measure} measure
 */
function changeFromFirst(entry, group, measure) {
  const difference = entry[group]?.[measure].change;
  return difference && [change(measure, difference.mean), h('small', null, interval(measure, difference))];
}

/**
 * @param {EvaluationResult} result
 * @param {[LineGroup, string]} group
 */
function groupTable({ groups, entries }, [key, title]) {
  const size = groups[key];
  return size && h(
    'div',
    { class: 'stack' },
    h('h3', null, title, ' ', muted(`(${plural(size.lines, 'line')} of ${plural(size.files, 'file')})`)),
    table(
      entries,
      [
        ['Model', entryName, 'wide'],
        ['Exactly right', (entry) => ownFigure(entry, key, 'exact_match'), 'number'],
        ['Its change', (entry) => changeFromFirst(entry, key, 'exact_match'), 'number'],
        ['Edit similarity', (entry) => ownFigure(entry, key, 'edit_similarity'), 'number'],
        ['Its change', (entry) => changeFromFirst(entry, key, 'edit_similarity'), 'number'],
      ],
      '',
    ),
  );
}

/** @param {EvaluationEntry} entry */
const definitionsFound = ({ definitions }) =>
  definitions && `${count(definitions.retrieved)} of ${count(definitions.needed)}`;

/** @param {EvaluationResult} result */
function overview({ entries, files_from: filesFrom, files_left_out: leftOut }) {
  const heldOut = ` Only held-out files were used, less ${count(leftOut)} that an adapter was trained on.`;
  return [
    table(
      entries,
      [
        ['Model', entryName, 'wide'],
        ['Verdict', (entry) => [verdictBadge(entry), entry.reason && h('small', null, entry.reason)], 'wide'],
        ['Loss (lower is better)', (entry) => ownFigure(entry, 'all', 'loss'), 'number'],
        ['Median time', (entry) => duration(entry.latency_ms.p50), 'number'],
        ['95% within', (entry) => duration(entry.latency_ms.p95), 'number'],
        ['Needed definitions found', definitionsFound, 'number'],
      ],
      '',
    ),
    h(
      'small',
      { class: 'muted' },
      'Verdicts and changes are against the first row, and intervals are at 95%.',
      ' Prefer a row that is better. Where none is, keep the first, or score more lines to see a smaller difference.',
      filesFrom === 'held_out' && heldOut,
    ),
  ];
}

/** @param {EvaluationResult} result */
function examplesTable({ entries, examples }) {
  const suggestions = (/** @type {EvaluationResult['examples'][0]} */ example) =>
    entries.map((entry, place) => {
      const given = answer('', example.suggestions[place], example.expected);
      return h('div', null, h('small', null, entryName(entry)), given);
    });
  return examples.length > 0
    && table(examples, [['The real line', realLine, 'wide'], ['Suggestions', suggestions, 'wide']], '');
}

/** @param {EvaluationResult} result */
export function resultView(result) {
  // With one kind of line, "all" would say the same again.
  const groups = result.groups.cross_file && result.groups.other ? GROUPS : GROUPS.slice(1);
  return [...overview(result), ...groups.map((group) => groupTable(result, group)), examplesTable(result)];
}
