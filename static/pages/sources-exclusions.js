// The paths that no model is shown, whether an editor sends them or a source holds them.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { button, confirmFirst, dialog, fetched, form } from '../parts/actions.js';
import { empty, field, nameInput, prose, row, section } from '../parts/widgets.js';

/** @param {{ add?: string[], remove?: string[] }} body */
const change = (body) => api('PATCH', '/exclusions', body);

function addDialog() {
  const lines = h('textarea', { rows: 4, required: true, spellcheck: 'false', placeholder: '/billing/\n*.sql' });
  const patterns = () => lines.value.split('\n').map((line) => line.trim()).filter((line) => /^[^#]/.test(line));
  return dialog(
    { title: 'Exclude paths', verb: 'Exclude', submit: () => change({ add: patterns() }) },
    field('Patterns', lines, 'One a line, as in a .gitignore. A leading ! makes an exception.'),
  );
}

/** @param {string} pattern */
const removeDialog = (pattern) => confirmFirst(
  { title: `Take ${pattern} off the list?`, verb: 'Remove', submit: () => change({ remove: [pattern] }) },
  h('p', null, pattern.startsWith('!') ? 'The exception ends.' : 'Models may then be shown the files that it covers.'),
);

function checkForm() {
  const [path, answer] = [nameInput({ required: true, 'aria-label': 'Path to check' }), h('div', { role: 'status' })];
  path.placeholder = 'deploy/.env.production';
  async function submit() {
    const { excluded_by: pattern } = await api('GET', `/exclusions/${encodeURIComponent(path.value.trim())}`);
    render(answer, pattern ? ['Excluded by ', h('code', null, pattern)] : 'Not excluded.');
  }
  return form({ submit, problem: answer }, row(path, h('button', null, 'Check a path'), answer));
}

/** @param {boolean} isAdmin */
export function exclusionsSection(isAdmin) {
  /**
   * @param {string} pattern
   * @returns {HTMLElement}
   */
  function entry(pattern) {
    const remove = () => removeDialog(pattern).then(refresh);
    const cross = isAdmin && button('×', remove, { kind: 'plain' });
    if (cross) cross.setAttribute('aria-label', `Remove ${pattern}`);
    return h('span', null, h('code', null, pattern), cross);
  }
  const { region, refresh } = fetched(
    () => '/exclusions',
    (/** @type {{ patterns: string[] }} */ { patterns }) =>
      patterns.length ? row(patterns.map(entry)) : empty('Nothing is excluded.'),
  );
  const about = 'These files get no suggestions, and are left out of snippets, chats, search and training. '
    + 'The last pattern that matches decides, and one that begins with `!` is an exception.';
  return section(
    'Excluded paths',
    isAdmin && button('Exclude paths', () => addDialog().then(refresh)),
    h('p', { class: 'muted' }, prose(about)),
    region,
    checkForm(),
  );
}
