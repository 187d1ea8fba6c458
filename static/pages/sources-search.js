// The search box.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { duration, plural } from '../lib/format.js';
import { failure } from '../parts/actions.js';
import { passageView } from '../parts/passages.js';
import { card, muted, nameInput, offerOptions, section } from '../parts/widgets.js';

const PAUSE_MS = 200;
const LIMIT = 20;
const SHOWN_OPEN = 3;

/** @param {{ passages: Passage[], sources: UsableSource[], took_ms: number }} reply */
function outcome({ passages, sources, took_ms: tookMs }) {
  if (sources.length === 0) return 'There is no source to search. An admin can add one.';
  const waiting = sources.filter((source) => !source.indexed).map((source) => source.name);
  const tally = `${plural(passages.length, 'passage')} in ${duration(tookMs)}.`;
  const found = passages.length > 0 ? tally : 'Nothing was found.';
  return waiting.length > 0 ? `${found} Not indexed yet: ${waiting.join(', ')}.` : found;
}

/** @param {AbortSignal} signal */
export function searchSection(signal) {
  const words = nameInput({ type: 'search', 'aria-label': 'Search the code', placeholder: 'A name, or some words' });
  const where = h('select', { 'aria-label': 'Source to search' }, h('option', { value: '' }, 'All sources'));
  const [status, results] = [h('div', { role: 'status' }), h('div', { class: 'found' })];
  let [pause, asking] = [0, new AbortController()];

  /**
   * @param {import('../lib/dom.js').Child} said
   * @param {Passage[]} passages
   */
  function show(said, passages = []) {
    render(status, said);
    results.replaceChildren(...passages.map((passage, place) => passageView(passage, place < SHOWN_OPEN)));
  }

  function stop() {
    clearTimeout(pause);
    asking.abort();
  }

  function search() {
    stop();
    const [query, own] = [words.value.trim(), (asking = new AbortController())];
    if (!query) return show(muted('In a chat, write @ and a source’s name to bring these passages in.'));
    api('POST', '/search', { query, sources: where.value ? [where.value] : [], limit: LIMIT }, own.signal).then(
      (reply) => show(muted(outcome(reply)), reply.passages),
      (error) => own.signal.aborted || show(failure(error)),
    );
  }

  /** Once the sources have changed, so may what is found. */
  async function refresh() {
    /** @type {{ sources: UsableSource[] }} */
    const { sources } = await api('GET', '/playground/sources').catch(() => ({ sources: [] }));
    offerOptions(where, ['', ...sources.map(({ name }) => name)].map((name) => [name, name || 'All sources']));
    search();
  }

  words.oninput = () => {
    stop();
    pause = setTimeout(search, PAUSE_MS);
  };
  where.onchange = search;
  const form = h('form', { class: 'search', role: 'search' }, words, where);
  form.onsubmit = (event) => {
    event.preventDefault();
    search();
  };
  signal.addEventListener('abort', stop);
  search();
  return { element: section('Search', null, card(h('div', { class: 'stack' }, form, status, results))), refresh };
}
