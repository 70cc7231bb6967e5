// Forms, whose input is drafts.

import { openDialog } from "./dialog.js";
import { draw, h } from "./dom.js";
import { dropDrafts, readDraft } from "./drafts.js";
import { button, prose } from "./parts.js";

const LITERAL = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export const linesOf = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
export const wordsOf = (text) => text.split(/[\s,]+/).filter(Boolean);

// given leaves out of a request what is empty.
export const given = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value && value.length !== 0));

// Form makes controls, reads them, and sends them. A control has the name of the flag that it stands for.
export class Form {
  #prefix;
  #redraw;
  #busy = false;
  #problem = "";

  // The keys of the form's drafts begin with prefix.
  constructor(prefix, redraw) {
    this.#prefix = prefix;
    this.#redraw = redraw;
  }

  touched(name) {
    return readDraft(this.#prefix + name) !== undefined;
  }

  text(name) {
    return (readDraft(this.#prefix + name) ?? "").trim();
  }

  checked(name) {
    return readDraft(this.#prefix + name) === true;
  }

  clear() {
    dropDrafts(this.#prefix);
  }

  #field(selector, name, label, { hint, ...attributes }, ...children) {
    return h("label.field", { "data-key": name },
      h("span.label", label),
      h(selector, { name, draft: this.#prefix + name, ...attributes }, children),
      hint && h("span.dim", hint));
  }

  input(name, label, attributes = {}) {
    return this.#field("input", name, label, { type: "text", ...LITERAL, ...attributes });
  }

  number(name, label, attributes = {}) {
    return this.input(name, label, { type: "number", ...attributes });
  }

  area(name, label, attributes = {}) {
    return this.#field("textarea", name, label, { rows: 3, ...attributes });
  }

  code(name, label, attributes = {}) {
    return this.#field("textarea.mono", name, label, { rows: 2, ...LITERAL, ...attributes });
  }

  // select takes options as pairs of a value and a label.
  select(name, label, options, attributes = {}) {
    const option = ([value, words]) => h("option", { value, "data-key": value }, words);
    return this.#field("select", name, label, attributes, options.map(option));
  }

  checkbox(name, label) {
    return h("label.tick", { "data-key": name }, h("input", { type: "checkbox", name, draft: this.#prefix + name }), label);
  }

  // element is the whole form. send may throw an error, which the form then shows.
  element({ verb, send, beside }, ...fields) {
    return h("form.stack", { onsubmit: (event) => this.#submit(event, send), oninput: () => this.dropProblem() },
      fields,
      h("p.problem", { role: "alert", "data-key": "problem" }, prose(this.#problem)),
      h("div.buttons", { "data-key": "buttons" },
        h("button.primary", { type: "submit", "data-acts": true, "aria-disabled": this.#busy && "true" }, verb),
        beside));
  }

  async #submit(event, send) {
    event.preventDefault();
    if (this.#busy) return;
    this.#show(true, "");
    try {
      await send();
      this.#show(false, "");
    } catch (error) {
      const { words, culprit } = inLabels(error.message, event.target);
      this.#show(false, words);
      culprit?.closest("details")?.setAttribute("open", "");
      culprit?.focus();
    }
  }

  // dropProblem is for when the form has changed since it was refused.
  dropProblem() {
    this.#show(this.#busy, "");
  }

  #show(busy, problem) {
    this.#busy = busy;
    this.#problem = problem;
    this.#redraw();
  }
}

// inLabels rewords an error that names flags with the labels of their controls, and finds the first of those.
// What stands in backticks is a command to type, and stays.
export function inLabels(message, form) {
  let culprit;
  const words = message.replace(/`[^`]*`|--([a-z][a-z-]*)/g, (match, flag) => {
    const control = flag && form.elements.namedItem(flag.replaceAll("-", "_"));
    if (!control) return match;
    culprit ??= control;
    const label = control.labels[0];
    return `“${(label.querySelector(".label") ?? label).textContent}”`;
  });
  return { words: words.charAt(0).toUpperCase() + words.slice(1), culprit };
}

// formDialog shows a form above the page. fields and send are given the Form. If the dialog is closed unsent, what
// was typed is there the next time. It returns a function that draws it again.
export function formDialog({ title, prefix, verb, fields, send }) {
  document.querySelector("dialog")?.close(); // Its button may have been pressed twice while its choices loaded.
  const dialog = openDialog(title);
  const form = new Form(prefix, redraw);
  const beside = () => button("Go back", () => dialog.close());

  async function sendAndClose() {
    await send(form);
    form.clear();
    dialog.close();
  }

  function redraw() {
    draw(dialog, form.element({ verb, send: sendAndClose, beside: beside() }, h("h2", title), fields(form)));
  }

  redraw();
  dialog.querySelector("input, textarea, select")?.focus();
  return redraw;
}
