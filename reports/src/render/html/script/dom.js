// Builds elements. Nothing in the page parses markup, so names and source stay text.

/**
 * Replaces what an element holds.
 * @param {Element} element
 * @param {Content[]} content
 */
export function fill(element, ...content) {
  element.replaceChildren();
  /** @param {Content} part */
  const add = (part) => {
    if (Array.isArray(part)) part.forEach(add);
    else if (part) element.append(part);
  };
  add(content);
}

/**
 * Makes an element. A function listens for the event that its key names.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | EventListener>} attributes
 * @param {Content[]} content
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...content) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, content);
  return element;
}

/**
 * Sets custom properties to percentages. The page's policy forbids `style` attributes.
 * @template {HTMLElement} Sized
 * @param {Sized} element
 * @param {Record<string, number>} fractions
 * @returns {Sized}
 */
export function sized(element, fractions) {
  for (const [name, fraction] of Object.entries(fractions)) {
    element.style.setProperty(`--${name}`, `${(fraction || 0) * 100}%`);
  }
  return element;
}

/**
 * Makes an element of a drawing.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Element[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}
