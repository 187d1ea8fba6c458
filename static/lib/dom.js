// Builds and updates the page. Text only ever becomes a text node, so no name or log line can be markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */

const HANDLERS = /** @type {const} */ (['onclick', 'onchange', 'oninput', 'onsubmit']);
/** Whether a <details> is open, or a button is at work, is not the drawing's to say. */
const OWN_STATE = ['open', 'aria-busy'];

/**
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function present(children) {
  return children.flat(2).filter((child) => child || child === 0).map((child) => {
    return child instanceof Node ? child : String(child);
  });
}

/**
 * An element. A function becomes a handler, `true` an empty attribute, and `false` or null none.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any> | null} [attributes]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === 'function') Object.assign(element, { [name]: value });
    else if (value || value === 0 || value === '') setAttribute(element, name, value === true ? '' : String(value));
  }
  element.append(...present(children));
  return element;
}

/**
 * The content security policy forbids a style attribute, but not the style property.
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function setAttribute(element, name, value) {
  if (name === 'style') element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function patchElement(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !OWN_STATE.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  for (const name of HANDLERS) old[name] = /** @type {any} */ (fresh[name]);
  patchChildren(old, [...fresh.childNodes]);
}

/**
 * What a node stands for. A row, a card or a button is never made into that of something else, since the pointer or
 * the focus may be on it.
 * @param {Node} node
 */
function identityOf(node) {
  if (!(node instanceof HTMLElement)) return node.nodeName;
  const label = node.getAttribute('aria-label') ?? (node instanceof HTMLButtonElement ? node.textContent : '');
  return `${node.nodeName} ${node.dataset.key ?? label}`;
}

/**
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function patchChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const old of [...parent.childNodes].reverse()) {
    const identity = identityOf(old);
    if (!spare.get(identity)?.push(old)) spare.set(identity, [old]);
  }
  const nodes = wanted.map((fresh) => {
    const old = spare.get(identityOf(fresh))?.pop();
    if (old instanceof HTMLElement && fresh instanceof HTMLElement) patchElement(old, fresh);
    else if (old && old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old ?? fresh;
  });
  for (const extra of [...spare.values()].flat()) extra.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Gives the focus to what is no control, so that the next key sets nothing off.
 * @param {Element | null} element
 */
export function restFocusOn(element) {
  if (!(element instanceof HTMLElement)) return;
  if (!element.hasAttribute('tabindex')) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/**
 * Makes a region show these children by changing only what differs, so that focus and selection survive a live
 * update. A `data-key` says which item an element shows. The new elements may be thrown away, so keep no reference to
 * one.
 * @param {Element} region
 * @param {...Child} children
 */
export function render(region, ...children) {
  const focused = region.contains(document.activeElement) && document.activeElement;
  patchChildren(region, [...h('div', null, ...children).childNodes]);
  if (!(focused instanceof HTMLElement) || focused === document.activeElement) return;
  if (focused.isConnected) focused.focus({ preventScroll: true });
  else restFocusOn(region);
}
