// Adding a model or changing one, with its memory plan redrawn at each change.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, duration, sentence } from '../lib/format.js';
import { live } from '../lib/live.js';
import { dialog, previewed } from '../parts/actions.js';
import { memoryBar } from '../parts/memory-bar.js';
import { badge, check, field, muted, nameInput, notice, numberInput, prose, row, select } from '../parts/widgets.js';

const MINUTE_MS = 60_000;
/** @type {Record<Fit['verdict'], import('../parts/widgets.js').Tone>} */
const FIT_TONES = { fits: 'good', fits_after_evicting: 'warn', needs_more: 'quiet', unknown: 'quiet' };
/** @type {[string, string][]} */
const ROLES = [
  ['', 'All that it can fill'],
  ['completion', 'Completion'],
  ['chat', 'Chat'],
  ['completion,chat', 'Completion and chat'],
  ['edit', 'Next-edit prediction'],
  ['embedding', 'Embedding'],
];
/** @type {[string, string][]} */
const ENGINES = [['', 'Automatic'], ['kennel', 'Kennel\'s own'], ['llama-server', 'llama-server'], ['vllm', 'vLLM']];

/** @param {Fit} fit */
export function fitBadge({ verdict, message, stops, lowers }) {
  const hasCatch = verdict === 'fits' && (message !== 'fits' || lowers?.length);
  return badge(stops?.length ? 'bad' : hasCatch ? 'warn' : FIT_TONES[verdict], message);
}

/**
 * @param {string[]} names models that would no longer answer
 * @param {string} because
 */
export function stopsNotice(names, because) {
  const { models = [], aliases = [] } = live.status ?? {};
  const roles = models.filter(({ name }) => names.includes(name)).flatMap((model) => model.default_for);
  const leadsTo = (/** @type {Alias} */ { target }) => names.some((name) => `${target}:`.startsWith(`${name}:`));
  const hit = [
    ...names,
    ...roles.map((role) => `the default for ${role}`),
    ...aliases.filter(leadsTo).map(({ name }) => `the alias ${name}`),
  ];
  const list = new Intl.ListFormat('en').format(hit);
  return names.length > 0 && notice('bad', h('strong', null, `Requests for ${list} would fail: `), because);
}

/**
 * @param {Model} model
 * @param {Role[]} kept the roles that it would still have
 */
export function lastOfRoleNotice(model, kept) {
  const others = live.status?.models.filter(({ name }) => name !== model.name).flatMap(({ roles }) => roles) ?? [];
  const lost = model.roles.filter((role) => !kept.includes(role) && !others.includes(role));
  return lost.length > 0 && notice('bad', `No model would be left for ${lost.join(' or ')}.`);
}

/** @param {Fit} fit */
function planView(fit) {
  const nameOf = (/** @type {string} */ id) => live.status?.devices.find((device) => device.id === id)?.name ?? id;
  const figures
    = fit.plan
      && [
        `${bytes(fit.needed_bytes ?? 0)} at a context of ${count(fit.context ?? 0)}`,
        fit.largest_context && `up to ${count(fit.largest_context)} would fit`,
      ]
        .filter(Boolean)
        .join('; ');
  return [
    row(fitBadge(fit), figures && muted(figures)),
    stopsNotice(fit.stops ?? [], 'a pinned model never gives up its memory.'),
    fit.lowers?.map((name) => notice('warn', `Beside it, ${name} would run with less: a shorter context, or slower.`)),
    fit.plan?.devices.map((device) => {
      const cache = device.kv_cache_bytes + device.host_cache_bytes;
      const compute = device.total_bytes - device.weights_bytes - cache;
      return memoryBar(
        [{ name: nameOf(device.id), weights: device.weights_bytes, cache, compute }],
        [['free', 'left', Math.max(0, device.free_bytes - device.total_bytes)]],
      );
    }),
    fit.error && h('p', null, prose(sentence(fit.error))),
    fit.notes?.map((note) => h('p', { class: 'muted' }, note)),
  ];
}

/** @param {number | null} chosenMs */
function idleSelect(chosenMs) {
  const times = new Set([5, 15, 60, 480].map((minutes) => minutes * MINUTE_MS).concat(chosenMs || []));
  const after = [...times].map((ms) => /** @type {[string, string]} */ ([`${ms}`, `After ${duration(ms)}`]));
  return select([['', 'Default'], ['0', 'Never'], ...after], {}, `${chosenMs ?? ''}`);
}

/**
 * @param {string[]} chosen
 * @returns {{ element: HTMLElement, read: () => string[] }}
 */
function devicePicker(chosen) {
  const devices = live.status?.devices ?? [];
  const missing = chosen.filter((id) => !devices.some((device) => device.id === id));
  const choices = [
    ...devices.map(({ id, kind, name, total_bytes: total }) => [
      id,
      `${kind.toUpperCase()} · ${name}, ${bytes(total)}`,
    ]),
    ...missing.map((id) => [id, `${id} (missing)`]),
  ];
  const boxes = choices.map(([id]) => h('input', { type: 'checkbox', value: id, checked: chosen.includes(id) }));
  // A model is on the CPU alone, or on GPUs.
  function exclude(/** @type {Event} */ event) {
    const ticked = /** @type {HTMLInputElement} */ (event.target);
    for (const box of boxes) box.checked &&= (box.value === 'cpu') === (ticked.value === 'cpu');
  }
  return {
    element: h(
      'fieldset',
      { oninput: exclude },
      h('legend', null, 'Devices ', muted('(with none ticked, Kennel chooses)')),
      boxes.map((box, place) => check(box, choices[place][1])),
    ),
    read: () => boxes.filter((box) => box.checked).map((box) => box.value),
  };
}

/**
 * @param {ModelOptions} [options]
 * @returns {{ elements: HTMLElement[], read: () => ModelOptions }}
 */
function optionFields(options) {
  const roles = select(ROLES, {}, options?.roles.join(','));
  const context = numberInput('context', { min: 1, placeholder: 'Automatic', value: options?.context });
  const idle = idleSelect(options?.idle_timeout_ms ?? null);
  const engine = select(ENGINES, {}, options?.engine ?? '');
  const pinned = h('input', { type: 'checkbox', checked: options?.pinned });
  const devices = devicePicker(options?.gpus ?? []);
  return {
    elements: [
      h(
        'div',
        { class: 'columns' },
        field('Role', roles),
        field('Context, in tokens', context),
        field('Unload when idle', idle),
        field('Engine', engine),
      ),
      devices.element,
      check(pinned, 'Pinned: never evicted to make room for another'),
    ],
    read: () => ({
      roles: /** @type {Role[]} */ (roles.value.split(',').filter(Boolean)),
      context: Number(context.value) || null,
      gpus: devices.read(),
      pinned: pinned.checked,
      engine: engine.value || null,
      idle_timeout_ms: idle.value ? Number(idle.value) : null,
    }),
  };
}

/**
 * @param {{ model?: Model, source?: string }} start a model to change, or else what to add
 * @returns {Promise<boolean>}
 */
export function modelDialog({ model, source: suggested }) {
  const source = nameInput({ required: true, value: model?.source ?? suggested });
  const options = optionFields(model?.options);
  const body = () => ({ source: source.value.trim(), name: model?.name, ...options.read() });
  async function preview() {
    if (!body().source) return muted('Name a model to see whether it fits.');
    const fit = await api('POST', '/plan', body());
    return [model && lastOfRoleNotice(model, fit.roles), ...planView(fit)];
  }
  const hint
    = 'A catalogue name, a hub repository as OWNER/NAME[:QUANT], or a GGUF or safetensors folder on the server.';
  const submit = () => (model ? api('PATCH', `/models/${model.name}`, options.read()) : api('POST', '/models', body()));
  return dialog(
    { title: model ? `Settings of ${model.name}` : 'Add a model', verb: model ? 'Save' : 'Add', submit },
    previewed(preview, !model && field('Model', source, hint), options.elements),
  );
}
