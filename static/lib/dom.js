// Builds and updates the page. Text only ever becomes a text node, so no name or log line can be markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */

const HANDLERS = /** @type {const} */ (['onclick', 'onchange', 'oninput', 'onsubmit']);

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
  // Whether a <details> is open is the user's choice.
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  for (const name of HANDLERS) old[name] = /** @type {any} */ (fresh[name]);
  patchChildren(old, [...fresh.childNodes]);
}

/**
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function patchChildren(parent, wanted) {
  const existing = [...parent.childNodes];
  wanted.forEach((fresh, place) => {
    const old = existing[place];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old instanceof HTMLElement && fresh instanceof HTMLElement) patchElement(old, fresh);
    else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  });
  existing.slice(wanted.length).forEach((extra) => extra.remove());
}

/**
 * Makes a region show these children by changing only what differs, so that focus and selection survive a live
 * update. The new elements may be thrown away, so keep no reference to one.
 * @param {Element} region
 * @param {...Child} children
 */
export function render(region, ...children) {
  patchChildren(region, [...h('div', null, ...children).childNodes]);
}
