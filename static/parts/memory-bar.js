// Memory as one bar, with a legend that gives the same in figures.
import { h } from '../lib/dom.js';
import { bytes, plural } from '../lib/format.js';
import { card, muted } from './widgets.js';

/** @typedef {{ name: string, weights: number, cache: number, compute: number }} Tenant */

const HUES = 5;
const PARTS = /** @type {const} */ (['weights', 'cache', 'compute']);

/**
 * @param {string} kind its classes
 * @param {string} title
 * @param {number} amount
 */
const segment = (kind, title, amount) => {
  return (
    amount > 0 && h('span', { class: kind, style: `flex-grow: ${amount / 1024}`, title: `${title}: ${bytes(amount)}` })
  );
};

/**
 * @param {string} kind
 * @param {string} text
 */
const key = (kind, text) => h('span', { class: 'key' }, h('i', { class: kind }), text);

/**
 * @param {Tenant[]} tenants
 * @param {[kind: string, title: string, amount: number][]} rest
 */
export function memoryBar(tenants, rest) {
  const hueOf = (/** @type {number} */ place) => `hue-${place % HUES}`;
  const shown = rest.filter(([kind, , amount]) => amount > 0 || kind === 'free');
  return h(
    'div',
    null,
    h(
      'div',
      { class: 'memory-bar', 'aria-hidden': 'true' },
      tenants.flatMap((tenant, place) =>
        PARTS.map((part) => {
          return segment(`${hueOf(place)} ${part}`, `${tenant.name}, ${part}`, tenant[part]);
        }),
      ),
      shown.map((each) => segment(...each)),
    ),
    h(
      'ul',
      { class: 'legend' },
      tenants.map((tenant, place) =>
        h(
          'li',
          null,
          h('strong', null, tenant.name),
          PARTS.map((part) => tenant[part] > 0 && key(`${hueOf(place)} ${part}`, `${part} ${bytes(tenant[part])}`)),
        ),
      ),
      h(
        'li',
        null,
        shown.map(([kind, title, amount]) => key(kind, `${title} ${bytes(amount)}`)),
      ),
    ),
  );
}

/** @param {Device} device */
export function deviceCard(device) {
  const tenants = device.models.map((model) => {
    return { name: model.name, weights: model.weights_bytes, cache: model.cache_bytes, compute: model.compute_bytes };
  });
  const unplanned = device.total_bytes - device.planned_bytes - device.other_bytes - device.available_bytes;
  // Under a small --memory the models would be slivers of the whole, so the bar is then of the budget alone.
  const capped = unplanned > device.total_bytes / 4;
  const readings = [
    capped ? `${bytes(device.budget_bytes)} allowed of ${bytes(device.total_bytes)}` : bytes(device.total_bytes),
    capped && `other programs hold ${bytes(device.other_bytes)}`,
    typeof device.utilization_percent === 'number' && `${device.utilization_percent}% busy`,
    typeof device.temperature_c === 'number' && `${device.temperature_c} °C`,
    plural(tenants.length, 'model'),
  ];
  return card(
    h(
      'div',
      { class: 'card-head' },
      h('h3', null, `${device.kind.toUpperCase()} · ${device.name}`),
      muted(readings.filter(Boolean).join(' · ')),
    ),
    memoryBar(tenants, [
      ['others', 'other programs', capped ? 0 : device.other_bytes],
      ['reserve', 'kept in reserve', capped ? 0 : unplanned],
      ['free', 'free', device.available_bytes],
    ]),
  );
}
