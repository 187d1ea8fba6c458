// A streamed chat that can be stopped. The conversation lives in this page alone.
import { readEvents } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { count, duration, plural } from '../lib/format.js';
import { markdown } from '../lib/markdown.js';
import { button, failure } from '../parts/actions.js';
import { retrievedView } from '../parts/passages.js';
import { empty, muted } from '../parts/widgets.js';

const NEAR_END_PX = 80;

/** @typedef {{ role: 'user' | 'assistant', content: string }} Message */

/** @param {Record<string, number>} timings */
function speedOf({ completion_tokens: tokens, queue_ms: queue, prefill_ms: prefill, decode_ms: decode }) {
  const rate = tokens > 1 && decode > 0 ? ` · ${count(Math.round((1000 * (tokens - 1)) / decode))} tokens/s` : '';
  return `first token in ${duration(queue + prefill)} · ${plural(tokens, 'token')}${rate}`;
}

/**
 * Streams a reply into the log, and gives the text that came.
 * @param {HTMLElement} log
 * @param {{ model: string, messages: Message[] }} request
 * @param {AbortSignal} signal
 */
async function streamReply(log, request, signal) {
  const [text, footer] = [h('div', { class: 'markdown' }, muted('Reading…')), h('div', { class: 'muted' })];
  const message = log.appendChild(h('div', { class: 'message assistant' }, text, footer));
  log.scrollTop = log.scrollHeight;
  let content = '';
  const body = { ...request, temperature: 0.3, stream: true, retrieval: { text: true } };
  await readEvents('/playground/chat', { body, signal }, (chunk) => {
    if (chunk.error) throw new Error(chunk.error.message);
    const following = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END_PX;
    content += chunk.choices[0]?.delta.content ?? '';
    render(text, markdown(content));
    if (chunk.timings) render(footer, h('small', null, speedOf(chunk.timings)));
    if (chunk.retrieved) message.append(retrievedView(chunk.retrieved));
    if (following) log.scrollTop = log.scrollHeight;
  }).catch((error) => render(footer, signal.aborted ? h('small', null, 'Stopped.') : failure(error)));
  if (!content) render(text, muted('No text came.'));
  return content;
}

/**
 * @param {() => string} modelOf
 * @param {string[]} sources
 * @param {AbortSignal} signal
 */
export function chatPanel(modelOf, sources, signal) {
  /** @type {Message[]} */
  let messages = [];
  /** @type {AbortController | null} */
  let running = null;
  const log = h('div', { class: 'chat-log', role: 'log', 'aria-label': 'Conversation', tabindex: 0 });
  const placeholder = sources.length > 0 ? `Ask about code, or about @${sources[0]}…` : 'Ask about code…';
  const input = h('textarea', { 'aria-label': 'Message', placeholder, rows: 2 });
  const sendOrStop = h('button', { class: 'primary' }, 'Send');

  function startOver() {
    running?.abort();
    messages = [];
    log.replaceChildren(empty('Nothing said here is stored.'));
  }

  async function send() {
    const [content, history] = [input.value.trim(), messages];
    if (!content || running) return;
    log.querySelector('.empty')?.remove();
    log.append(h('div', { class: 'message user' }, content));
    history.push({ role: 'user', content });
    [input.value, running, sendOrStop.textContent, log.ariaBusy] = ['', new AbortController(), 'Stop', 'true'];
    const reply = await streamReply(log, { model: modelOf(), messages: history }, running.signal);
    if (reply) history.push({ role: 'assistant', content: reply });
    else history.pop();
    [running, sendOrStop.textContent, log.ariaBusy] = [null, 'Send', null];
  }

  input.onkeydown = (event) => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  sendOrStop.onclick = () => (running ? running.abort() : send());
  signal.addEventListener('abort', startOver);
  startOver();
  return [log, input, h('div', { class: 'row end' }, button('New chat', startOver), sendOrStop)];
}
