// A new admin's way from an empty server to a first accepted suggestion.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { live, withStatus } from '../lib/live.js';
import { button, whileLoaded } from '../parts/actions.js';
import { badge, muted, section } from '../parts/widgets.js';

const HIDDEN_AS = 'kennel-first-steps-hidden';

/** @typedef {{ answered: boolean, connected: boolean, accepted: boolean }} Reached */

/** @returns {Promise<Reached>} */
async function howFar() {
  /** @type {[{ usage: Record<string, number>[] }, { keys: Key[] }]} */
  const [{ usage }, { keys }] = await Promise.all([api('GET', '/usage?by=kind&days=3660'), api('GET', '/keys')]);
  return {
    answered: usage.some(({ requests, cancelled, failed }) => requests > cancelled + failed),
    connected: keys.some((key) => key.answered_ms) || usage.some((each) => each.shown),
    accepted: usage.some((each) => each.accepted),
  };
}

/** @param {Reached} reached */
function stepList({ answered, connected, accepted }) {
  const serves = live.status?.models.some(({ phase }) => phase === 'serving' || phase === 'idle');
  /** @type {[done: unknown, title: string, page: string, words: string][]} */
  const steps = [
    [serves, 'Choose a model', 'models', 'The catalogue says which fit this machine.'],
    [answered, 'Try it here', 'playground', 'See how quick it is, and how good.'],
    [connected, 'Connect an editor', 'connect', 'Make a key, and paste the settings.'],
    [accepted, 'Accept a suggestion', 'team', 'Type in your editor, and press Tab. Only Tabby and Refact report it.'],
  ];
  const next = steps.findIndex(([done]) => !done);
  return h('ol', { class: 'first-steps' }, steps.map(([done, title, page, words], place) => h(
    'li',
    { class: 'card', 'aria-current': place === next && 'step' },
    done ? badge('good', 'done') : badge(place === next ? 'busy' : 'quiet', `step ${place + 1}`),
    h('a', { href: `#/${page}` }, title),
    muted(words),
  )));
}

/**
 * It goes by itself once a suggestion has been accepted.
 * @param {AbortSignal} signal
 */
export function firstSteps(signal) {
  if (localStorage.getItem(HIDDEN_AS)) return null;
  const [region, over] = [h('div'), new AbortController()];
  const during = AbortSignal.any([signal, over.signal]);
  /** @type {Reached | undefined} */
  let reached;
  function end() {
    over.abort();
    render(region);
  }
  function hide() {
    localStorage.setItem(HIDDEN_AS, 'yes');
    end();
  }
  function draw() {
    if (reached?.accepted) end();
    else if (reached) render(region, section('First steps', button('Hide', hide), stepList(reached)));
  }
  withStatus(during, draw);
  // The shell's banner tells of a server that is down.
  whileLoaded({ load: howFar, problem: h('div'), signal: during }, (answer) => {
    reached = answer;
    draw();
  });
  return region;
}
