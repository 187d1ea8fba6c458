// One job's log, live, with a filter.
import { follow } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { withStatus } from '../lib/live.js';
import { hostLog } from '../parts/model-card.js';
import { offerOptions, section } from '../parts/widgets.js';

const MAX_LINES = 2000;
const NEAR_END_PX = 40;
const stamp = new Intl.DateTimeFormat([], { dateStyle: 'medium', timeStyle: 'medium' });

/** @typedef {{ time: string, text: string }} Line as it is shown, and so as it is searched */

/**
 * @param {string} line "TIME text"
 * @returns {Line}
 */
function readLine(line) {
  const [, written, text] = line.match(/^(\d{4}-\S+) (.*)$/s) ?? [];
  const time = Date.parse(written);
  return time ? { time: `${stamp.format(time)} `, text } : { time: '', text: line };
}

/** @param {Line} line */
const lineView = ({ time, text }) =>
  h('div', { class: text.match(/^(?:\[\S+\] )?(error|warning):/)?.[1] }, time && h('time', null, time), text);

/**
 * The address names the job, so that a reload or a link finds it.
 * @param {PageContext} context
 * @returns {{ element: HTMLElement, open: (job: string) => void }}
 */
export function logViewer({ parameter, signal }) {
  const picker = h('select', { 'aria-label': 'Job' });
  const filter = h('input', { type: 'search', 'aria-label': 'Filter', placeholder: 'Filter' });
  const output = h('div', { class: 'log', role: 'log', 'aria-live': 'off', 'aria-label': 'Log', tabindex: 0 });
  const tally = h('small', { class: 'muted' });
  let [job, following, lines] = [parameter || 'web', new AbortController(), /** @type {Line[]} */ ([])];

  function draw() {
    const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < NEAR_END_PX;
    const shown = lines.filter(({ time, text }) => (time + text).toLowerCase().includes(filter.value.toLowerCase()));
    render(output, shown.map(lineView));
    render(
      tally,
      lines.length > 0 ? `${count(shown.length)} of ${plural(lines.length, 'line')}` : `${job} has logged nothing.`,
    );
    if (atEnd) output.scrollTop = output.scrollHeight;
  }

  /** @param {string} name */
  function watch(name) {
    following.abort();
    [job, picker.value, following, lines] = [name, name, new AbortController(), []];
    let restarted = false; // each connection begins with the end of the log again
    follow(
      `/logs/${encodeURIComponent(name)}?follow=true`,
      following.signal,
      (added, event) => {
        if (event !== 'lines') return;
        [lines, restarted] = [[...(restarted ? [] : lines), ...added.map(readLine)].slice(-MAX_LINES), false];
        draw();
      },
      () => {
        restarted = true;
      },
    );
    draw();
  }

  /** @param {string} name */
  function open(name) {
    history.replaceState(null, '', `#/jobs/${encodeURIComponent(name)}`);
    watch(name);
  }

  withStatus(signal, ({ jobs, hosts }) => {
    const logs = [...jobs.map((each) => each.name), ...hosts.map((each) => hostLog(each.name))];
    const names = new Set(['watchdog', ...logs, job].sort());
    offerOptions(picker, [...names].map((name) => [name, name]), job);
  });
  picker.onchange = () => open(picker.value);
  filter.oninput = draw;
  signal.addEventListener('abort', () => following.abort());
  watch(job);
  return { element: h('div', { 'data-subject': true }, section('Log', [picker, filter], output, tally)), open };
}
