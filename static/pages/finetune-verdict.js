// Whether a run helped: what served before beside it, in figures and in examples.
import { h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { failure } from '../parts/actions.js';
import { badge, muted, row, table } from '../parts/widgets.js';

/** @type {Record<string, import('../parts/widgets.js').Tone>} */
const TONES = { better: 'good', 'no change': 'quiet', worse: 'bad' };
/** @type {[Measure, string][]} */
const MEASURES = [
  ['loss', 'Loss (lower is better)'],
  ['exact_match', 'Lines exactly right'],
  ['edit_similarity', 'Edit similarity'],
  ['stop_rate', 'Stops by itself'],
];

/** @param {{ verdict?: Run['verdict'] }} judged */
export const verdictBadge = ({ verdict }) => verdict && badge(TONES[verdict], verdict);

/**
 * @param {Measure} measure
 * @param {number} value
 */
export const figure = (measure, value) => (measure === 'loss' ? value.toFixed(3) : `${(100 * value).toFixed(1)}%`);

/**
 * A change in a share is in points.
 * @param {Measure} measure
 * @param {number} value
 */
export const change = (measure, value) =>
  `${value < 0 ? '−' : '+'}${figure(measure, Math.abs(value)).replace('%', '')}`;

/**
 * @param {Measure} measure
 * @param {{ low: number, high: number }} bounds
 */
export const interval = (measure, { low, high }) => low < high && `${change(measure, low)} to ${change(measure, high)}`;

/**
 * A failure, with its remedy as a link where that is a page. Its other actions stand beside it already.
 * @param {Failure} error
 * @param {boolean} isAdmin
 */
export function failureView({ cause, remedy, action }, isAdmin) {
  const words = failure([cause, action?.advice ?? remedy].filter(Boolean).join('; '));
  return [words, action?.page && isAdmin && row(h('a', { class: 'button', href: action.page }, action.label))];
}

/** @param {Run} run */
const rivalOf = ({ against }) => (against && against !== 'base' ? against : 'Base');

/**
 * @param {Contender[]} contenders
 * @param {Run} run
 */
const contenderTable = (contenders, { lines, files }) => [
  table(
    contenders,
    [
      ['Predictor', (each) => each.model, 'wide'],
      ['Right', (each) => figure('exact_match', each.exact_match), 'number'],
      ['Edits right', (each) => figure('exact_match', each.edits_right), 'number'],
      ['False alarms', (each) => figure('exact_match', each.false_alarms), 'number'],
      ['The adapter\'s lead, at 95%', ({ lead }) => lead && interval('exact_match', lead), 'number'],
    ],
    '',
  ),
  h('small', { class: 'muted' }, `On ${plural(lines ?? 0, 'example')} of ${plural(files ?? 0, 'later commit')}.`),
];

/** @param {Run} run */
export function verdictTable(run) {
  const { base, tuned, difference, lines, files, rivals } = run;
  if (tuned && rivals) return contenderTable([tuned, ...rivals], run);
  return base && tuned && difference && [
    table(
      MEASURES,
      [
        ['Measure', ([, label]) => label, 'wide'],
        [rivalOf(run), ([key]) => figure(key, base[key]), 'number'],
        ['Tuned', ([key]) => h('strong', null, figure(key, tuned[key])), 'number'],
        ['Change', ([key]) => change(key, difference[key].mean), 'number'],
        ['95% interval', ([key]) => interval(key, difference[key]), 'number'],
      ],
      '',
    ),
    h('small', { class: 'muted' }, `On ${plural(lines ?? 0, 'line')} of ${plural(files ?? 0, 'held-out file')}.`),
  ];
}

/** @param {Pick<Example, 'before' | 'expected' | 'path' | 'line'>} example */
export function realLine({ before, expected, path, line }) {
  const typed = before.slice(before.lastIndexOf('\n') + 1).trimStart();
  return [h('code', null, muted(typed), expected), h('small', null, `${path}:${line}`)];
}

/**
 * @param {string} who
 * @param {string} text
 * @param {string} expected
 */
export function answer(who, text, expected) {
  return [
    h('small', { class: 'narrow-only' }, who),
    text.trim() ? h('code', null, text) : muted('nothing'),
    text.trim() === expected.trim() && h('div', null, badge('good', 'right')),
  ];
}

/**
 * @param {Run} run
 * @param {Example[]} examples
 */
export function exampleTable(run, examples) {
  return examples.length > 0 && table(
    examples,
    [
      ['The real line', realLine, 'wide'],
      [rivalOf(run), (each) => answer(rivalOf(run), each.base, each.expected), 'wide'],
      ['Tuned', (each) => answer('Tuned', each.tuned, each.expected), 'wide'],
    ],
    '',
  );
}
