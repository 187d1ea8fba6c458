// A model's Markdown as elements. HTML in it stays text, and the sanitiser stands behind that.

const ALLOWED_TAGS
  = 'p br hr em strong del code pre blockquote ul ol li a h1 h2 h3 h4 h5 h6 table thead tbody tr th td';

/** A tokenizer that returns undefined matches nothing; one that returns false falls back to marked's own. */
const never = () => undefined;
window.marked.use({ gfm: true, breaks: true, tokenizer: { html: never, tag: never } });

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
