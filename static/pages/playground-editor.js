// CodeMirror, with ghost text: a completion, or where there is none, the next edit.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { count, duration, plural } from '../lib/format.js';
import { button, failure } from '../parts/actions.js';
import { retrievedView } from '../parts/passages.js';
import { facts, field, muted, offerOptions } from '../parts/widgets.js';
import { editPredictor } from './playground-edits.js';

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
 * @param {{ source?: string }} kept
 * @param {() => void} changed
 */
function retrievalPanel(kept, changed) {
  const [choice, region] = [h('select'), h('div')];
  const element = h('div', { class: 'stack' }, field('Repository to draw on', choice), region);
  choice.onchange = () => {
    kept.source = choice.value;
    changed();
  };
  return {
    element,
    wish: () => choice.value !== 'none' && { source: choice.value.slice(1), text: true },
    /** @param {string[]} sources */
    offer(sources) {
      const named = sources.map((name) => /** @type {[string, string]} */ ([`@${name}`, name]));
      offerOptions(choice, [['', 'The one that this code is from'], ...named, ['none', 'None']], kept.source);
      element.hidden = sources.length === 0;
    },
    /** @param {Passage[] | undefined} passages */
    show: (passages) => render(region, passages ? retrievedView(passages) : muted('Nothing was retrieved.')),
  };
}

/**
 * @param {import('./playground.js').Bench} bench
 * @returns {import('./playground.js').Panel}
 */
export function ghostEditor({ modelOf, kept, signal }) {
  const retrieval = retrievalPanel(kept, suggestSoon);
  const [frame, stages] = [h('div', { class: 'editor' }), h('div', { class: 'stages' })];
  const spoken = h('span', { class: 'unseen', role: 'status' });
  const acceptButton = button('Accept', accept, { about: 'the suggestion' });
  let [ghost, pause, asking, tabLeaves] = ['', 0, new AbortController(), false];
  /** @type {{ clear: () => void } | undefined} */
  let mark;
  /** @type {import('./playground-edits.js').Edit | null} */
  let edit = null;
  let editModel = '';
  if (!kept.code) {
    kept.code = new window.CodeMirror.Doc(SAMPLE, 'python');
    kept.code.setCursor(kept.code.posFromIndex(SAMPLE.length));
  }
  const editor = new window.CodeMirror(frame, {
    value: kept.code,
    theme: 'kennel',
    inputStyle: 'textarea',
    screenReaderLabel: 'Code',
    lineNumbers: true,
    lineWrapping: true,
    indentUnit: 4,
    extraKeys: {
      Tab: () => (ghost || edit ? accept() : indent()),
      'Shift-Tab': 'indentLess',
    },
  });

  const predictor = editPredictor(editor);

  function indent() {
    editor.execCommand(editor.somethingSelected() ? 'indentMore' : 'insertSoftTab');
  }

  /**
   * @param {string} suggestion
   * @param {import('./playground-edits.js').Edit | null} [predicted]
   */
  function show(suggestion, predicted = null) {
    [ghost, edit] = [suggestion, predicted];
    predictor.show(edit);
    mark?.clear();
    const widget = h('span', { class: 'ghost' }, ghost);
    mark = ghost ? editor.setBookmark(editor.getCursor(), { widget, insertLeft: true }) : undefined;
    if (edit) render(spoken, `Edit in line ${editor.posFromIndex(edit.start).line + 1}: ${edit.text}`);
    else render(spoken, ghost && `Suggestion: ${ghost}`);
    acceptButton.disabled = !ghost && !edit;
  }

  function dismiss() {
    clearTimeout(pause);
    asking.abort();
    show('');
  }

  async function suggest() {
    const [began, own] = [performance.now(), (asking = new AbortController())];
    const [text, at] = [editor.getValue(), editor.indexFromPos(editor.getCursor())];
    try {
      const settings = { max_tokens: MAX_TOKENS, temperature: 0, retrieval: retrieval.wish() };
      const body = { model: modelOf(), prompt: text.slice(0, at), suffix: text.slice(at), ...settings };
      const { choices, timings, retrieved } = await api('POST', '/playground/completions', body, own.signal);
      show(choices[0].text);
      render(stages, stageView(timings, performance.now() - began));
      retrieval.show(retrieved);
      if (editModel && !ghost.trim()) show('', await predictor.predict(editModel, own.signal));
    } catch (error) {
      if (!own.signal.aborted) render(stages, failure(error));
    }
  }

  function suggestSoon() {
    dismiss();
    if (!editor.somethingSelected()) pause = setTimeout(suggest, PAUSE_MS);
  }

  function accept() {
    editor.focus();
    if (edit) predictor.take(edit);
    else editor.replaceSelection(ghost);
  }

  editor.on('cursorActivity', dismiss);
  editor.on('changes', suggestSoon);
  frame.onclick = suggestSoon;
  // Tab indents, so Esc opens a way out for the keyboard.
  editor.on('keydown', (/** @type {unknown} */ _, /** @type {KeyboardEvent} */ event) => {
    if (event.key === 'Tab') Object.assign(event, { codemirrorIgnore: tabLeaves });
    else if (event.key !== 'Shift') tabLeaves = event.key === 'Escape';
    if (event.key === 'Escape') dismiss();
  });
  editor.on('focus', () => (tabLeaves = false));
  signal.addEventListener('abort', () => {
    dismiss();
    editor.swapDoc(new window.CodeMirror.Doc(''));
  });
  queueMicrotask(() => editor.refresh());
  show('');
  render(stages, muted('Click in the code, or type, and each stage of the answer is timed here.'));
  const [tabKey, escKey] = ['Tab', 'Esc'].map((key) => () => h('kbd', null, key));
  const help = muted(tabKey(), ' accepts or indents. ', escKey(), ' dismisses, and then ', tabKey(), ' leaves.');
  return {
    elements: [frame, h('div', { class: 'card-head' }, help, acceptButton), spoken, stages, retrieval.element],
    offer(sources, models) {
      retrieval.offer(sources);
      editModel = models.edit[0] ?? '';
    },
  };
}
