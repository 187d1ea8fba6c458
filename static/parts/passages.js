// Passages of the team's code, as a search finds them and as a model is given them.
import { h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { codeBlock, muted } from './widgets.js';

const NAMES_SHOWN = 4;

/** @param {Passage} passage */
const placeOf = ({ path, first_line: first, last_line: last }) => `${path}:${first}-${last}`;

/** @param {Passage} passage */
function about({ source, reason, names }) {
  const listed = names.slice(0, NAMES_SHOWN).join(', ') + (names.length > NAMES_SHOWN ? ', …' : '');
  const clauses = [source, reason === 'similar' && 'like the code at the cursor', listed && `defines ${listed}`];
  return clauses.filter(Boolean).join(' · ');
}

/**
 * @param {Passage} passage
 * @param {boolean} [open]
 */
export function passageView(passage, open = false) {
  return h(
    'details',
    { class: 'passage', open },
    h('summary', null, h('code', null, placeOf(passage)), ' ', muted(about(passage))),
    codeBlock(placeOf(passage), passage.text),
    passage.url && h('a', { href: passage.url, target: '_blank', rel: 'noreferrer' }, 'Open on its forge'),
  );
}

/** @param {Passage[]} passages */
export function retrievedView(passages) {
  return h(
    'div',
    { class: 'retrieved' },
    h('small', { class: 'muted' }, `The model was given ${plural(passages.length, 'passage')}`),
    passages.map((passage) => passageView(passage)),
  );
}
