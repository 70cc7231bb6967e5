// What a page of a list has in its address, so that Back and a reload come back to it.

import { refresh } from "./api.js";
import { h } from "./dom.js";
import { button } from "./parts.js";

// ask changes the address's query, in which an empty value is none, and loads the page again.
export function ask(query, change) {
  for (const [name, value] of Object.entries(change)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(history.state, "", location.hash.split("?")[0] + (query.size ? "?" + query : ""));
  refresh();
}

// The server's cursors lead only to older items, so the address has those of all the pages on the way.
const trailOf = (query) => query.get("trail")?.split(".") ?? [];

export const cursorOf = (query) => trailOf(query).at(-1) ?? "";

export function pager(query, page) {
  const trail = trailOf(query);
  const turn = (label, to) => button(label, () => {
    ask(query, { trail: to.join(".") });
    scrollTo(0, 0);
  });
  return h("div.buttons", { "data-key": "pager" },
    trail.length > 1 && turn("Newest", []),
    trail.length > 0 && turn("Newer", trail.slice(0, -1)),
    page.next && turn("Older", [...trail, page.next]));
}
