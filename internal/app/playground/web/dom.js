// Builds DOM nodes. A string only ever becomes a text node.

/** @typedef {Node | string | false | undefined} Child */

/**
 * Makes an element. False, undefined and empty children are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} [properties] a string is the class
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * Returns an element of index.html.
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id
 * @param {new () => Kind} [kind]
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`the page lacks #${id}`);
  return /** @type {Kind} */ (element);
}

/** Sets text unless it is the same, which keeps a selection. @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Returns a function that draws data into parent, unless it is what is there.
 * @template Data
 * @param {Element} parent
 * @param {(data: Data) => Child[]} draw
 * @returns {(data: Data) => void}
 */
export function drawn(parent, draw) {
  let shown = "";
  return (data) => {
    const next = JSON.stringify(data);
    if (next !== shown) fill(parent, ...draw(data));
    shown = next;
  };
}

/**
 * Returns a function that makes parent show a list. An item keeps its element, and so its focus, from call to call.
 * @template Item
 * @param {Element} parent
 * @param {(item: Item, index: number) => string} keyOf
 * @param {() => {element: Element, update: (item: Item) => void}} create
 * @returns {(items: Item[]) => void}
 */
export function listed(parent, keyOf, create) {
  /** @type {Map<string, ReturnType<typeof create>>} */
  let views = new Map();
  return (items) => {
    const before = views;
    views = new Map(items.map(keyOf).map((key) => [key, before.get(key) ?? create()]));
    for (const [key, view] of before) if (!views.has(key)) view.element.remove();
    let next = parent.firstElementChild;
    [...views.values()].forEach((view, i) => {
      view.update(items[i]);
      if (view.element === next) next = next.nextElementSibling;
      else parent.insertBefore(view.element, next);
    });
  };
}

/**
 * Moves the focus through a list by the arrow keys, Home and End, and returns the element that got it.
 * @param {KeyboardEvent} event
 * @param {Element} list
 */
export function arrowThrough(event, list) {
  const current = /** @type {Element} */ (event.target);
  const target = {
    ArrowDown: current.nextElementSibling,
    ArrowUp: current.previousElementSibling,
    Home: list.firstElementChild,
    End: list.lastElementChild,
  }[event.key];
  if (target !== undefined) event.preventDefault();
  if (!(target instanceof HTMLElement)) return undefined;
  target.focus();
  return target;
}

/** Makes a whole list one stop of the Tab key. @param {Element} list @param {Element | null} stop */
export function setTabStop(list, stop) {
  for (const item of list.children) item.setAttribute("tabindex", item === stop ? "0" : "-1");
}

/** A titled part that folds. @param {string} title @param {boolean} open @param {Child[]} children */
export function fold(title, open, ...children) {
  return h("details", { open }, h("summary", {}, title), ...children);
}

/** An empty or an error state. @param {string} title @param {Child[]} children */
export function blank(title, ...children) {
  return h("div", "blank", h("h2", {}, title), ...children);
}
