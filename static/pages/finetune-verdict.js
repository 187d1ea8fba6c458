// Whether a run helped: base beside tuned, in figures and in examples.
import { h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { badge, muted, table } from '../parts/widgets.js';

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
export const interval = (measure, { low, high }) => `${change(measure, low)} to ${change(measure, high)}`;

/** @param {Run} run */
export function verdictTable({ base, tuned, difference, lines, files }) {
  return base && tuned && difference && [
    table(
      MEASURES,
      [
        ['Measure', ([, label]) => label, 'wide'],
        ['Base', ([key]) => figure(key, base[key]), 'number'],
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

/** @param {Example[]} examples */
export function exampleTable(examples) {
  return examples.length > 0 && table(
    examples,
    [
      ['The real line', realLine, 'wide'],
      ['Base', (each) => answer('Base', each.base, each.expected), 'wide'],
      ['Tuned', (each) => answer('Tuned', each.tuned, each.expected), 'wide'],
    ],
    '',
  );
}
