// Who may draw on a source.
import { api } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { dialog, failure } from '../parts/actions.js';
import { check, field, muted, select } from '../parts/widgets.js';

/** @param {Source} [source] */
export function accessFields(source) {
  const choice = select(
    [['open', 'Everyone who may use this server'], ['limited', 'Only certain keys']],
    { onchange: showKeys },
    source?.limited ? 'limited' : 'open',
  );
  const keys = h('div');
  const hint = h('small', { class: 'muted' }, 'Admins always may. An adapter trained on it has the same limit.');
  const list = h('fieldset', null, h('legend', null, 'Keys'), keys, hint);
  /** @type {HTMLInputElement[] | undefined} */
  let boxes;

  function showKeys() {
    list.hidden = choice.value === 'open';
  }

  api('GET', '/keys').then((/** @type {{ keys: { name: string }[] }} */ reply) => {
    boxes = reply.keys.map(({ name }) => {
      return h('input', { type: 'checkbox', value: name, checked: source?.keys.includes(name) });
    });
    keys.append(...boxes.map((box) => check(box, box.value)));
    if (boxes.length === 0) keys.append(muted('There are no keys yet. The Team page makes them.'));
  }, (error) => render(keys, failure(error)));
  showKeys();
  return {
    element: h('div', { class: 'stack' }, field('Who may use it', choice, 'In completion, chat and search.'), list),
    read: () => choice.value === 'open'
      ? { limited: false }
      : { limited: true, keys: boxes?.filter((box) => box.checked).map((box) => box.value) },
  };
}

/** @param {Source} source */
export function accessDialog(source) {
  const access = accessFields(source);
  const submit = () => api('PATCH', `/sources/${source.name}`, access.read());
  return dialog({ title: `Access to ${source.name}`, verb: 'Save', submit }, access.element);
}
