// Whether a run helped: base beside tuned, in figures and in examples.
import { h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { badge, muted, table } from '../parts/widgets.js';

/** @type {Record<string, import('../parts/widgets.js').Tone>} */
const TONES = { 'better': 'good', 'no change': 'quiet', 'worse': 'bad' };
/** @type {[Measure, string][]} */
const MEASURES = [
  ['loss', 'Loss (lower is better)'],
  ['exact_match', 'Lines exactly right'],
  ['edit_similarity', 'Edit similarity'],
  ['stop_rate', 'Stops by itself'],
];

/** @param {Run} run */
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
const change = (measure, value) => `${value < 0 ? '−' : '+'}${figure(measure, Math.abs(value)).replace('%', '')}`;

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
        ['95% interval', ([key]) => `${change(key, difference[key].low)} to ${change(key, difference[key].high)}`, 'number'],
      ],
      '',
    ),
    h('small', { class: 'muted' }, `On ${plural(lines ?? 0, 'line')} of ${plural(files ?? 0, 'held-out file')}, which it never saw.`),
  ];
}

/** @param {Example[]} examples */
export function exampleTable(examples) {
  const code = (/** @type {string} */ text) => (text.trim() ? h('code', null, text) : muted('nothing'));
  const answer = (/** @type {string} */ text, /** @type {Example} */ { expected }) =>
    [code(text), text.trim() === expected.trim() && [' ', badge('good', 'right')]];
  const lead = (/** @type {Example} */ each) => each.before.slice(each.before.lastIndexOf('\n') + 1).trimStart();
  return examples.length > 0 && table(
    examples,
    [
      ['The real line', (each) => [h('code', null, muted(lead(each)), each.expected), h('small', null, `${each.path}:${each.line}`)], 'wide'],
      ['Base', (each) => h('div', null, h('small', { class: 'narrow-only' }, 'Base'), answer(each.base, each)), 'wide'],
      ['Tuned', (each) => h('div', null, h('small', { class: 'narrow-only' }, 'Tuned'), answer(each.tuned, each)), 'wide'],
    ],
    '',
  );
}
