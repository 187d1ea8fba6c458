// A streamed chat that can be stopped and tried again. The conversation lives in this tab alone.
import { readEvents } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { count, duration, plural } from '../lib/format.js';
import { markdown } from '../lib/markdown.js';
import { button, copyButton, failure } from '../parts/actions.js';
import { retrievedView } from '../parts/passages.js';
import { empty, muted, row } from '../parts/widgets.js';

const NEAR_END_PX = 80;

/**
 * @typedef {object} Turn A question, and what has come of it.
 * @property {string} question
 * @property {string} reply
 * @property {'running' | 'done' | 'stopped' | 'failed'} state
 * @property {unknown} [error]
 * @property {Record<string, number>} [timings]
 * @property {Passage[]} [retrieved]
 */

/** @param {Record<string, number>} timings */
function speedOf({ completion_tokens: tokens, queue_ms: queue, prefill_ms: prefill, decode_ms: decode }) {
  const rate = tokens > 1 && decode > 0 ? ` · ${count(Math.round((1000 * (tokens - 1)) / decode))} tokens/s` : '';
  return `first token in ${duration(queue + prefill)} · ${plural(tokens, 'token')}${rate}`;
}

/** @param {string} text */
function replyView(text) {
  const view = h('div', { class: 'markdown' }, markdown(text));
  for (const block of view.querySelectorAll('pre')) {
    const frame = h('div', { class: 'fenced' }, copyButton('the code', block.textContent ?? ''));
    block.replaceWith(frame);
    frame.append(block);
  }
  return view;
}

/**
 * @param {Turn} turn
 * @param {false | (() => void)} retry
 */
function turnView({ question, reply, state, error, timings, retrieved }, retry) {
  return [
    h('div', { class: 'message user' }, question),
    h(
      'div',
      { class: 'message assistant stack' },
      reply && replyView(reply),
      !reply && state === 'running' && muted('Reading…'),
      !reply && state === 'done' && muted('No text came.'),
      timings && h('small', { class: 'muted' }, speedOf(timings)),
      retrieved && retrievedView(retrieved),
      state === 'stopped' && h('small', { class: 'muted' }, 'Stopped.'),
      state === 'failed' && failure(error),
      retry && (state === 'failed' || state === 'stopped') && row(button('Try again', retry)),
    ),
  ];
}

/**
 * The questions that were answered, and the last.
 * @param {Turn[]} turns
 */
const messagesOf = (turns) => turns.flatMap(({ question, reply, state }) => {
  const asked = { role: 'user', content: question };
  if (state === 'running') return [asked];
  return reply ? [asked, { role: 'assistant', content: reply }] : [];
});

/**
 * Streams the reply into the last turn.
 * @param {string} model
 * @param {Turn[]} turns
 * @param {AbortSignal} signal
 * @param {() => void} changed
 */
async function answer(model, turns, signal, changed) {
  const turn = turns[turns.length - 1];
  const body = { model, messages: messagesOf(turns), temperature: 0.3, stream: true, retrieval: { text: true } };
  let [ended, frame] = [false, 0];
  try {
    await readEvents('/playground/chat', { body, signal }, ({ error, choices, timings, retrieved }) => {
      if (error) throw new Error(error.message);
      turn.reply += choices[0]?.delta.content ?? '';
      turn.timings ??= timings;
      turn.retrieved ??= retrieved;
      ended ||= Boolean(choices[0]?.finish_reason);
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(() => changed());
    });
    if (!ended) throw new Error('the reply broke off');
    turn.state = 'done';
  } catch (error) {
    Object.assign(turn, { state: signal.aborted ? 'stopped' : 'failed', error });
  }
}

/**
 * @param {import('./playground.js').Bench} bench
 * @returns {import('./playground.js').Panel}
 */
export function chatPanel({ modelOf, kept, signal }) {
  /** @type {Turn[]} */
  const turns = kept.turns ??= [];
  /** @type {AbortController | null} */
  let running = null;
  const log = h('div', { class: 'chat-log', role: 'log', 'aria-label': 'Conversation', tabindex: 0 });
  const input = h('textarea', { 'aria-label': 'Message', rows: 2 }, kept.draft);
  const sendOrStop = h('button', { class: 'primary' });

  /** @param {boolean} [toEnd] even if the reader has scrolled up */
  function draw(toEnd = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END_PX) {
    const views = turns.map((turn) => turnView(turn, turn === turns.at(-1) && retry));
    render(log, turns.length > 0 ? views : empty('Nothing said here is stored.'));
    render(sendOrStop, running ? 'Stop' : 'Send');
    log.ariaBusy = running && 'true';
    if (toEnd) log.scrollTop = log.scrollHeight;
  }

  /** @param {string} text */
  function setDraft(text) {
    input.value = kept.draft = text;
  }

  /** @param {string} question */
  async function ask(question) {
    /** @type {Turn} */
    const turn = { question, reply: '', state: 'running' };
    if (input.value.trim() === question) setDraft('');
    turns.push(turn);
    running = new AbortController();
    draw(true);
    await answer(modelOf(), turns, running.signal, draw);
    running = null;
    // A question that was refused may need changing.
    if (turn.state === 'failed' && !input.value) setDraft(question);
    draw(turn.state === 'failed' || undefined);
  }

  function retry() {
    const turn = turns.pop();
    if (turn) ask(turn.question);
  }

  function send() {
    if (!input.value.trim() || running) return;
    if (turns.at(-1)?.state === 'failed' && !turns.at(-1)?.reply) turns.pop();
    ask(input.value.trim());
  }

  function startOver() {
    running?.abort();
    turns.length = 0;
    draw();
  }

  input.oninput = () => (kept.draft = input.value);
  input.onkeydown = (event) => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  sendOrStop.onclick = () => (running ? running.abort() : send());
  signal.addEventListener('abort', () => running?.abort());
  queueMicrotask(() => draw(true));
  return {
    elements: [log, input, h('div', { class: 'row end' }, button('New chat', startOver), sendOrStop)],
    offer([source]) {
      input.placeholder = source ? `Ask about code, or about @${source}…` : 'Ask about code…';
    },
  };
}
