// Figures, and the Markdown tables that show them.

/**
 * @typedef {object} Row
 * @property {string} measure
 * @property {Record<string, number[]>} runs every run's figure, by contender; Kennel is the first
 * @property {'higher' | 'lower'} [better] if given, Kennel's median is compared with the best peer's
 */

/**
 * @param {number[]} values
 * @param {number} share from 0 to 1
 */
export function percentile(values, share) {
  const sorted = [...values].sort((a, b) => a - b);
  const place = share * (sorted.length - 1);
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place % 1);
}

/** @param {number[]} values */
export const median = (values) => percentile(values, 0.5);

/** @param {number} value */
function shown(value) {
  return value.toLocaleString('en', value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

/** @param {Row} row */
function lead({ runs, better }) {
  const [own, ...peers] = Object.values(runs).map(median);
  if (!better || peers.length === 0) return '';
  return `${(better === 'higher' ? own / Math.max(...peers) : Math.min(...peers) / own).toFixed(2)}×`;
}

/**
 * @param {Row[]} rows
 * @returns {string}
 */
export function markdownTable(rows) {
  const labels = [...new Set(rows.flatMap((row) => Object.keys(row.runs)))];
  const cells = (/** @type {Row} */ row) => labels.map((label) => row.runs[label]?.map(shown).join(' · ') ?? '');
  const lines = [
    ['Measure', ...labels, 'Kennel to the best peer'],
    Array(labels.length + 2).fill('---'),
    ...rows.map((row) => [row.measure, ...cells(row), lead(row)]),
  ];
  return lines.map((line) => `| ${line.join(' | ')} |`).join('\n');
}

/**
 * @param {{ label: string }[]} contenders
 * @returns {Record<string, number[]>}
 */
export const noRuns = (contenders) => Object.fromEntries(contenders.map(({ label }) => [label, []]));
