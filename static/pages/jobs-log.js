// One job's log, live, with a filter.
import { follow } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { withStatus } from '../lib/live.js';
import { section } from '../parts/widgets.js';

const MAX_LINES = 2000;
const NEAR_END_PX = 40;

/** @param {string} line "TIME text" */
function lineView(line) {
  const [, time, text] = line.match(/^(\d{4}-\S+) (.*)$/s) ?? ['', '', line];
  const level = text.match(/^(error|warning):/)?.[1];
  return h('div', { class: level }, time && h('time', { title: time }, new Date(time).toLocaleTimeString(), ' '), text);
}

/**
 * @param {string} first the job to start with
 * @param {AbortSignal} signal
 * @returns {{ element: HTMLElement, open: (job: string) => void }}
 */
export function logViewer(first, signal) {
  const picker = h('select', { 'aria-label': 'Job' });
  const filter = h('input', { type: 'search', 'aria-label': 'Filter', placeholder: 'Filter' });
  const output = h('div', { class: 'log', role: 'log', 'aria-live': 'off', 'aria-label': 'Log', tabindex: 0 });
  const tally = h('small', { class: 'muted' });
  let [job, following, lines] = [first, new AbortController(), /** @type {string[]} */ ([])];

  function draw() {
    const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < NEAR_END_PX;
    const shown = lines.filter((line) => line.toLowerCase().includes(filter.value.toLowerCase()));
    render(output, shown.map(lineView));
    render(
      tally,
      lines.length > 0 ? `${count(shown.length)} of ${count(lines.length)} lines` : `${job} has logged nothing.`,
    );
    if (atEnd) output.scrollTop = output.scrollHeight;
  }

  /** @param {string} name */
  function open(name) {
    following.abort();
    [job, picker.value, following, lines] = [name, name, new AbortController(), []];
    let restarted = false; // each connection begins with the end of the log again
    follow(
      `/logs/${encodeURIComponent(name)}?follow=true`,
      following.signal,
      (added, event) => {
        if (event !== 'lines') return;
        [lines, restarted] = [[...(restarted ? [] : lines), ...added].slice(-MAX_LINES), false];
        draw();
      },
      () => {
        restarted = true;
      },
    );
    draw();
  }

  withStatus(signal, ({ jobs }) => {
    const names = new Set(['watchdog', ...jobs.map((each) => each.name), job]);
    render(
      picker,
      [...names].map((name) => h('option', { value: name }, name)),
    );
    picker.value = job;
  });
  picker.onchange = () => open(picker.value);
  filter.oninput = draw;
  signal.addEventListener('abort', () => following.abort());
  open(first);
  return { element: section('Log', [picker, filter], output, tally), open };
}
