// The next edit, predicted from the changes made so far and shown in the editor.
import { api } from '../lib/api.js';
import { h } from '../lib/dom.js';

const PATH = 'playground.py';
const REMEMBERED = 3;

/** @typedef {{ start: number, end: number, text: string }} Edit Its places are indexes in the editor's text. */

/**
 * The lines that differ, with the number of the first.
 * @param {string} before
 * @param {string} after
 */
function changedLines(before, after) {
  const [old, now] = [before.split('\n'), after.split('\n')];
  let line = 1;
  for (; old.length > 0 && old[0] === now[0]; line++) [old, now].forEach((lines) => lines.shift());
  while (old.length > 0 && old.at(-1) === now.at(-1)) [old, now].forEach((lines) => lines.pop());
  return { line, old, now };
}

/**
 * @param {string} before
 * @param {string} after
 */
function hunk(before, after) {
  const { line, old, now } = changedLines(before, after);
  const lines = [...old.map((text) => `-${text}`), ...now.map((text) => `+${text}`)];
  if (lines.length === 0) return '';
  return `File: ${PATH}:\n@@ -${line},${old.length} +${line},${now.length} @@\n${lines.join('\n')}\n`;
}

/**
 * Typing on in one line is one change.
 * @param {any} editor
 */
export function editPredictor(editor) {
  /** @type {string[]} The text before each of the last changes, and as it is now. */
  const versions = [editor.getValue()];
  let lastLine = 0;
  /** @type {{ clear: () => void }[]} */
  let marks = [];
  editor.on('changes', () => {
    const text = editor.getValue();
    const { line } = changedLines(versions[versions.length - 1], text);
    if (line === lastLine) versions.pop();
    lastLine = line;
    versions.push(text);
    versions.splice(0, versions.length - 1 - REMEMBERED);
  });
  return {
    /**
     * @param {string} model
     * @param {AbortSignal} signal
     * @returns {Promise<Edit | null>}
     */
    async predict(model, signal) {
      if (versions.length < 2) return null;
      const text = editor.getValue();
      const bytes = new TextEncoder().encode(text);
      const reply = await api('POST', '/playground/edit', {
        model,
        file_path: PATH,
        file_contents: text,
        cursor_position: new TextEncoder().encode(text.slice(0, editor.indexFromPos(editor.getCursor()))).length,
        recent_changes: versions.slice(1).map((after, index) => hunk(versions[index], after)).reverse().join(''),
        use_bytes: true,
      }, signal);
      const indexOf = (/** @type {number} */ offset) => new TextDecoder().decode(bytes.subarray(0, offset)).length;
      if (!reply.completion) return null;
      return { start: indexOf(reply.start_index), end: indexOf(reply.end_index), text: reply.completion };
    },
    /** @param {Edit | null} edit */
    show(edit) {
      marks.forEach((mark) => mark.clear());
      const [from, to] = [edit?.start, edit?.end].map((index) => editor.posFromIndex(index ?? 0));
      marks = !edit
        ? []
        : [
            editor.markText(from, to, { className: 'struck' }),
            editor.setBookmark(to, { widget: h('span', { class: 'ghost' }, edit.text), insertLeft: true }),
          ];
    },
    /** @param {Edit} edit */
    take({ start, end, text }) {
      editor.operation(() => {
        editor.replaceRange(text, editor.posFromIndex(start), editor.posFromIndex(end));
        editor.setCursor(editor.posFromIndex(start + text.length));
      });
    },
  };
}
