// A model's Markdown as elements. HTML in it stays text, and the sanitiser stands behind that.

const ALLOWED_TAGS
  = 'p br hr em strong del code pre blockquote ul ol li a h1 h2 h3 h4 h5 h6 table thead tbody tr th td';

/** A tokenizer that returns undefined matches nothing; one that returns false falls back to marked's own. */
const never = () => undefined;

/**
 * CommonMark lets the text's end close a fence, as it must in a reply that is streaming or was stopped. marked does so
 * only after a newline.
 * @this {unknown}
 * @param {string} source
 */
function fences(source) {
  return window.marked.Tokenizer.prototype.fences.call(this, source.endsWith('\n') ? source : `${source}\n`);
}

window.marked.use({ gfm: true, breaks: true, tokenizer: { html: never, tag: never, fences } });

/**
 * @param {string} text
 * @returns {Node[]}
 */
export function markdown(text) {
  /** @type {DocumentFragment} */
  const fragment = window.DOMPurify.sanitize(window.marked.parse(text), {
    ALLOWED_TAGS: ALLOWED_TAGS.split(' '),
    ALLOWED_ATTR: ['href', 'start'],
    ALLOWED_URI_REGEXP: /^(https?:\/\/|\d+$)/,
    RETURN_DOM_FRAGMENT: true,
  });
  for (const link of fragment.querySelectorAll('a')) Object.assign(link, { target: '_blank', rel: 'noreferrer' });
  for (const block of fragment.querySelectorAll('pre')) block.tabIndex = 0;
  return [...fragment.childNodes];
}
