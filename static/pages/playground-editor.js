// A small editor with ghost text. A transparent <textarea> takes the keys, over a <pre> that shows the text.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { count, duration, plural } from '../lib/format.js';
import { button, failure } from '../parts/actions.js';
import { retrievedView } from '../parts/passages.js';
import { facts, field, muted, select } from '../parts/widgets.js';

const PAUSE_MS = 80;
const MAX_TOKENS = 48;
const SAMPLE = `def is_prime(n):
    """Whether n has no divisor but 1 and itself."""
    if n < 2:
        return False
    for divisor in range(2, n):
        `;

/**
 * @param {Record<string, number>} timings the server's
 * @param {number} totalMs by the browser's clock
 */
function stageView(timings, totalMs) {
  const { queue_ms: queue, prefill_ms: prefill, decode_ms: decode, retrieval_ms: lookUp = 0 } = timings;
  return facts([
    ['Look-up', lookUp > 0 && duration(lookUp)],
    ['Queue', duration(queue)],
    [
      'Prompt',
      [
        duration(prefill),
        h('small', null, `${count(timings.cached_tokens)} of ${count(timings.prompt_tokens)} tokens cached`),
      ],
    ],
    ['Generation', [duration(decode), h('small', null, plural(timings.completion_tokens, 'token'))]],
    ['Network', duration(Math.max(0, totalMs - lookUp - queue - prefill - decode))],
    ['Total', h('strong', null, duration(totalMs))],
  ]);
}

/**
 * Which source completions draw on, and what the last one was given.
 * @param {string[]} sources
 * @param {() => void} changed
 */
function retrievalPanel(sources, changed) {
  const named = sources.map((name) => /** @type {[string, string]} */ ([`@${name}`, name]));
  const choice = select([['', 'The one that this code is from'], ...named, ['none', 'None']], { onchange: changed });
  const region = h('div');
  return {
    element: sources.length > 0 && h('div', { class: 'stack' }, field('Repository to draw on', choice), region),
    wish: () => choice.value !== 'none' && { source: choice.value.slice(1), text: true },
    /** @param {Passage[] | undefined} passages */
    show: (passages) => render(region, passages ? retrievedView(passages) : muted('Nothing was retrieved.')),
  };
}

/**
 * @param {() => string} modelOf
 * @param {string[]} sources
 * @param {AbortSignal} signal
 */
export function ghostEditor(modelOf, sources, signal) {
  const retrieval = retrievalPanel(sources, suggestSoon);
  const input = h(
    'textarea',
    {
      'aria-label': 'Code',
      'aria-describedby': 'editor-help',
      spellcheck: 'false',
      autocapitalize: 'off',
      autocomplete: 'off',
    },
    SAMPLE,
  );
  const mirror = h('pre', { 'aria-hidden': 'true' });
  const [spoken, stages] = [h('span', { class: 'unseen', role: 'status' }), h('div', { class: 'stages' })];
  const acceptButton = button('Accept', accept, { about: 'the suggestion' });
  let [ghost, ghostAt, pause, asking] = ['', 0, 0, new AbortController()];

  /** @param {string} suggestion */
  function show(suggestion) {
    [ghost, ghostAt] = [suggestion, input.selectionStart];
    render(
      mirror,
      h('span', null, input.value.slice(0, ghostAt)),
      h('span', { class: 'ghost' }, ghost),
      `${input.value.slice(ghostAt)}\n`,
    );
    render(spoken, ghost && `Suggestion: ${ghost}`);
    acceptButton.disabled = !ghost;
  }

  function dismiss() {
    clearTimeout(pause);
    asking.abort();
    show('');
  }

  async function suggest() {
    const [began, own, at] = [performance.now(), (asking = new AbortController()), input.selectionStart];
    const [prompt, suffix] = [input.value.slice(0, at), input.value.slice(at)];
    try {
      const settings = { max_tokens: MAX_TOKENS, temperature: 0, retrieval: retrieval.wish() };
      const body = { model: modelOf(), prompt, suffix, ...settings };
      const { choices, timings, retrieved } = await api('POST', '/playground/completions', body, own.signal);
      if (input.selectionStart === at) show(choices[0].text);
      render(stages, stageView(timings, performance.now() - began));
      retrieval.show(retrieved);
    } catch (error) {
      if (!own.signal.aborted) render(stages, failure(error));
    }
  }

  function suggestSoon() {
    dismiss();
    if (input.selectionStart === input.selectionEnd) pause = setTimeout(suggest, PAUSE_MS);
  }

  function accept() {
    const [text, at] = [ghost, ghostAt];
    input.focus();
    input.setSelectionRange(at, at);
    document.execCommand('insertText', false, text); // unlike setRangeText(), it can be undone
  }

  input.oninput = input.onclick = suggestSoon;
  input.onpointerdown = dismiss;
  input.onkeydown = (event) => {
    if (event.key === 'Tab' && !event.shiftKey && ghost) {
      event.preventDefault();
      accept();
    } else if (/^(Escape|Arrow|Home|End|Page)/.test(event.key)) {
      dismiss();
    }
  };
  signal.addEventListener('abort', dismiss);
  input.setSelectionRange(SAMPLE.length, SAMPLE.length);
  show('');
  render(stages, muted('Click in the code, or type, and each stage of the answer is timed here.'));
  const help = h(
    'span',
    { id: 'editor-help', class: 'muted' },
    h('kbd', null, 'Tab'),
    ' accepts, ',
    h('kbd', null, 'Esc'),
    ' dismisses',
  );
  return [
    h('div', { class: 'editor' }, h('div', null, mirror, input)),
    h('div', { class: 'card-head' }, help, acceptButton),
    spoken,
    stages,
    retrieval.element,
  ];
}
