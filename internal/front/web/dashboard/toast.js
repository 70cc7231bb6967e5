// Says how something went, in a corner.

import { h } from "./dom.js";
import { prose } from "./markdown.js";

const GOOD_NEWS_LASTS = 4000; // ms
const BAD_NEWS_LASTS = 15000;

export function toast(message, tone = "") {
  const note = h("p.toast." + tone, { onclick: () => note.remove() }, prose(message));
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone ? BAD_NEWS_LASTS : GOOD_NEWS_LASTS);
}
