// Builds and updates elements. Strings only ever become text nodes and
// attribute values, so nothing that an agent wrote can be markup.

import { readDraft, stateOf } from "./drafts.js";

const SVG_TAGS = new Set(["svg", "path", "g", "line"]);

// handlerNames has the names of the handlers that each element was given, such as "onclick".
const handlerNames = new WeakMap();

// h makes an element from "tag.class.class", optional attributes, and children, of which it leaves out the falsy.
//
// A control with the attribute `draft` shows the draft of that key, or else its `value`.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) setAttribute(element, name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  if (attributes.draft) element[stateOf(element)] = readDraft(attributes.draft) ?? attributes.value ?? "";
  return element;
}

function setAttribute(element, name, value) {
  if (value === false || value == null) return;
  if (name.startsWith("on")) {
    element[name] = value;
    handlerNames.set(element, [...(handlerNames.get(element) ?? []), name]);
  } else if (name === "style") {
    Object.assign(element.style, value); // The policy forbids the attribute.
  } else {
    element.setAttribute(name === "draft" ? "data-draft" : name, value === true ? "" : value);
  }
}

// draw makes parent hold the children, and changes as little as it can: focus, selections, scroll
// positions and what was typed all outlive an update. Among siblings, "data-key" says which element
// is which. An element with "data-own" keeps the children that it has.
export function draw(parent, ...children) {
  update(parent, [...h("div", children).childNodes]);
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.dataset?.draft ?? ""}`;

function update(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((node) => patch(spare.get(identity(node))?.shift(), node));
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let at = parent.firstChild;
  for (const node of nodes) {
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
}

// patch returns the node that is to stand for fresh: old, made alike, if there is one.
function patch(old, fresh) {
  if (!old) return fresh;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  const state = stateOf(fresh);
  const input = fresh[state]; // A select forgets it when its options move.
  patchAttributes(old, fresh);
  patchHandlers(old, fresh);
  if (!fresh.hasAttribute("data-own")) update(old, [...fresh.childNodes]);
  if (fresh.hasAttribute("data-draft") && old[state] !== input) old[state] = input;
  return old;
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // What is open is the person's choice.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

function patchHandlers(old, fresh) {
  const names = handlerNames.get(fresh) ?? [];
  for (const name of [...(handlerNames.get(old) ?? []), ...names]) old[name] = fresh[name];
  handlerNames.set(old, names);
}
