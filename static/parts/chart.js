// Chart.js, in the page's own colours.
import { h } from '../lib/dom.js';
import { themeEvents } from './theme.js';

/** @typedef {{ label: string, colour: string, data: (number | null)[] }} Series `colour` is a CSS variable */

/** @param {string} variable */
const colourOf = (variable) => getComputedStyle(document.documentElement).getPropertyValue(variable).trim();

/**
 * @param {boolean} stacked
 * @param {(value: number) => string} format
 */
function chartOptions(stacked, format) {
  const color = () => colourOf('--muted');
  const label = (/** @type {any} */ point) => `${point.dataset.label}: ${format(point.raw ?? 0)}`;
  return {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: 'index', intersect: false },
    plugins: {
      legend: { align: 'end', labels: { color: colourOf('--muted'), boxWidth: 8, boxHeight: 8 } },
      tooltip: { callbacks: { label } },
    },
    scales: {
      x: { stacked, grid: { display: false }, ticks: { color, maxTicksLimit: 5, maxRotation: 0, autoSkipPadding: 16 } },
      y: {
        stacked,
        beginAtZero: stacked,
        grid: { color: () => colourOf('--line'), drawBorder: false },
        ticks: { color, maxTicksLimit: 5, precision: stacked ? 0 : undefined, callback: format },
      },
    },
  };
}

/**
 * @param {{ type: 'line' | 'bar', label: string, format: (value: number) => string, whenEmpty: string }} options
 * @param {AbortSignal} signal
 * @returns {{ element: HTMLElement, show: (labels: string[], series: Series[]) => void }}
 */
export function chart({ type, label, format, whenEmpty }, signal) {
  const canvas = h('canvas', { role: 'img', 'aria-label': label });
  const element = h('div', { class: 'chart is-empty' }, canvas, h('p', { class: 'empty' }, whenEmpty));
  /** @type {any} */
  let drawn;
  /** @type {[labels: string[], series: Series[]]} */
  let shown = [[], []];

  function draw() {
    const [labels, series] = shown;
    const hasData = series.some((each) => each.data.some(Boolean));
    element.classList.toggle('is-empty', !hasData);
    if (!hasData || !canvas.isConnected) return;
    drawn ??= new window.Chart(canvas, { type, options: chartOptions(type === 'bar', format) });
    drawn.options.plugins.legend.labels.color = colourOf('--muted');
    drawn.data = {
      labels,
      datasets: series.map(({ colour, ...rest }, place) => ({
        ...rest,
        hidden: drawn.data.datasets[place] && !drawn.isDatasetVisible(place),
        backgroundColor: colourOf(colour),
        borderColor: colourOf(colour),
        borderWidth: type === 'line' ? 2 : 0,
        pointRadius: 2,
      })),
    };
    drawn.update();
  }

  signal.addEventListener('abort', () => drawn?.destroy());
  themeEvents.addEventListener('change', draw, { signal });
  return {
    element,
    show(labels, series) {
      shown = [labels, series];
      draw();
    },
  };
}
