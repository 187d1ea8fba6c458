// Sends a file of any size, in pieces.
import { api } from '../lib/api.js';
import { render } from '../lib/dom.js';
import { progressBar } from './widgets.js';

/** Under the 1 MiB that nginx allows by default. */
const PIECE_BYTES = 1_000_000;

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {File | undefined} file
 * @param {HTMLElement} region shows its progress; closing the dialog that holds it cancels the upload
 */
export async function upload(path, query, file, region) {
  if (!file?.size) throw new Error('that file is empty');
  const [cancel, box] = [new AbortController(), region.closest('dialog')];
  box?.addEventListener('close', () => cancel.abort(), { once: true });
  if (box?.open === false) cancel.abort();
  for (let offset = 0; offset < file.size; offset += PIECE_BYTES) {
    render(region, progressBar('Upload', offset / file.size));
    const place = new URLSearchParams({ ...query, offset: `${offset}`, total: `${file.size}` });
    await api('PUT', `${path}?${place}`, file.slice(offset, offset + PIECE_BYTES), cancel.signal);
  }
}
