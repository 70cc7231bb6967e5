// Builds and updates elements. Strings only ever become text nodes and
// attribute values, so nothing that an agent wrote can be markup.

const SVG = new Set(["svg", "path", "g", "line"]);
const HANDLERS = ["onclick", "onsubmit", "oninput", "onchange"];

// h makes an element from "tag.class.class", optional attributes, and children.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name === "style") Object.assign(element.style, value); // The policy forbids the attribute.
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

// draw makes parent hold the children, and changes as little as it can: focus,
// selections, scroll positions and what was typed all outlive an update.
export function draw(parent, ...children) {
  update(parent, [...h("div", children).childNodes]);
}

const identity = (node) => node.nodeName + " " + (node.dataset?.key ?? "");

function update(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((node) => patch(spare.get(identity(node))?.shift(), node));
  for (const left of spare.values()) left.forEach((node) => node.remove());
  let at = parent.firstChild;
  for (const node of nodes) {
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
}

function patch(old, fresh) {
  if (!old) return fresh;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  update(old, [...fresh.childNodes]);
  return old;
}
