// Questions and forms above the page. No redraw of the page touches them.

import { h } from "./dom.js";
import { button } from "./parts.js";

// openDialog returns an open, empty dialog, which is removed once it closes or the page is left.
export function openDialog(label) {
  const dialog = document.body.appendChild(h("dialog.card", { "aria-label": label }));
  const closed = new AbortController();
  addEventListener("hashchange", () => dialog.close(), { signal: closed.signal });
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
  });
  dialog.showModal();
  return dialog;
}

// confirmed asks a question, and resolves to whether the person has pressed the button that says verb.
export function confirmed(question, verb) {
  const dialog = openDialog(verb);
  const back = button("Go back", () => dialog.close());
  const yes = h("button.danger", { type: "button", "data-acts": true, onclick: () => dialog.close("yes") }, verb);
  dialog.append(h("div.stack", h("p", question), h("div.buttons", back, yes)));
  back.focus();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
