// One file of a change: its header, and its lines once they have come.

import { commentBox, placeName } from "./comments.js";
import { draw, h } from "./dom.js";
import { button, count, number, prose } from "./parts.js";

const LINES_AT_ONCE = 2000;
const LINE_HEIGHT = 20; // px, as in review.css

export const counts = ({ insertions, deletions }) =>
  h("span.counts", insertions > 0 && h("ins", "+" + number(insertions)), deletions > 0 && h("del", "−" + number(deletions)));

const span = ({ text, class: kind, changed }) =>
  kind || changed ? h(`span.${kind ? "is-" + kind : ""}.${changed ? "differs" : ""}`, text) : text;

// FileView draws into its `element`. Its owner has { task, comments, mayComment(), wants(), wantsWhole(view) }.
export class FileView {
  element = h("article.changed-file");
  index = 0;
  file;
  folded = false;
  fresh = false; // its lines are those of the version that is shown

  #owner;
  #header = h("header");
  #body = h("div.code", { onclick: (event) => this.#click(event), onkeydown: (event) => this.#key(event) });
  #hunks;
  #whole = false;
  #limit = LINES_AT_ONCE;
  #places = new WeakMap(); // of each line's button

  constructor(owner) {
    this.#owner = owner;
    this.element.append(this.#header, this.#body);
  }

  // describe takes the file of a new version. The old lines stay until the new have come, so that nothing jumps.
  describe(file, index) {
    if (file.fold !== this.file?.fold) this.folded = Boolean(file.fold);
    this.file = file;
    this.index = index;
    this.fresh = false;
    this.element.ariaLabel = file.path;
    const likely = Math.min(file.insertions + file.deletions + 7, LINES_AT_ONCE) * LINE_HEIGHT + "px";
    this.element.style.setProperty("--likely-height", likely);
    this.fold(this.folded);
  }

  fold(folded) {
    const { path, old_path, status, fold, notes = [], invisible } = this.file;
    const toggle = () => {
      this.fold(!this.folded);
      this.#header.scrollIntoView({ block: "nearest" });
    };
    this.folded = this.#body.hidden = folded;
    draw(this.#header,
      h("button.fold", { type: "button", "aria-expanded": String(!folded), onclick: toggle },
        h("span", old_path && [h("bdi.was", old_path), " → "], h("bdi", path))),
      h("div.end",
        invisible && h("span.badge.warn", "invisible characters"),
        [status !== "modified" && status, fold, ...notes].filter(Boolean).map((note) => h("span.badge.idle", note)),
        counts(this.file)));
    if (!folded && !this.fresh) this.#owner.wants();
  }

  // toggle is a click on its header.
  toggle() {
    this.#header.firstChild.click();
  }

  // goTo brings it to the top of the window, with the focus.
  goTo() {
    this.element.scrollIntoView();
    this.#header.firstChild.focus({ preventScroll: true });
  }

  // enter puts the focus on the first changed line that is in view, and reports whether it has one.
  enter() {
    const top = this.#header.getBoundingClientRect().bottom;
    const gutters = [...this.#body.querySelectorAll(":is(.added, .removed) > .gutter")];
    const first = gutters.find((gutter) => gutter.getBoundingClientRect().top >= top) ?? gutters.at(-1);
    first?.focus();
    return Boolean(first);
  }

  show(hunks, whole = false) {
    this.#hunks = hunks;
    this.#whole = whole;
    this.fresh = true;
    this.#drawLines();
  }

  redrawComments() {
    if (this.#body.querySelector(".comment")) this.#drawLines();
  }

  #drawLines() {
    const rows = [];
    let left = this.#limit;
    for (const { header, lines } of this.#hunks) {
      if (left > 0) rows.push(this.#hunkHeader(header), lines.slice(0, left).map((line) => this.#line(line)));
      left -= lines.length;
    }
    const hadFocus = this.#body.contains(document.activeElement);
    const digits = String(Math.max(0, ...this.#hunks.map(({ lines }) => lines.at(-1).new ?? lines.at(-1).old))).length;
    this.#body.style.setProperty("--digits", Math.max(digits, 3));
    this.#body.replaceChildren(h("div", rows, left < 0 && this.#more(-left), !this.#hunks.length && this.#whyEmpty()));
    this.#body.querySelector(".gutter")?.setAttribute("tabindex", 0); // Tab stops once in a file, and the arrows go on.
    if (hadFocus) this.#header.firstChild.focus({ preventScroll: true });
  }

  #hunkHeader(header) {
    const partial = !this.#whole && !["added", "deleted"].includes(this.file.status);
    const tabindex = header === this.#hunks[0].header ? 0 : -1;
    const all = h("button", { type: "button", tabindex, onclick: () => this.#owner.wantsWhole(this) }, "Whole file");
    return h("div.hunk", h("span.clip", header), partial && all);
  }

  #line(line) {
    const quote = line.spans.map(({ text }) => text).join("").slice(0, 300).toWellFormed();
    const place = { file: this.file.path, line: line.new ?? line.old, deleted: !line.new, quote };
    const gutter = h("button.gutter", {
      type: "button", tabindex: -1, "data-old": line.old, "data-new": line.new, "aria-label": "Comment on " + placeName(place),
    });
    this.#places.set(gutter, place);
    const [kind, tag] = !line.old ? ["added", "ins"] : !line.new ? ["removed", "del"] : ["", "span"];
    const row = h("div.code-line." + kind, gutter, h(tag + ".text", line.spans.map(span)));
    return [row, this.#owner.comments.at(place) && this.#box(gutter)];
  }

  #box(gutter) {
    return commentBox(this.#owner.comments, this.#places.get(gutter), () => gutter.focus());
  }

  #more(lines) {
    return h("p.remark", count(lines, "more line") + " ", button("Show more", () => {
      this.#limit *= 2;
      this.#drawLines();
    }));
  }

  #whyEmpty() {
    if (this.file.too_large) return h("p.remark", prose(`It is too large to show here. \`midwatch diff ${this.#owner.task}\` shows it.`));
    return h("p.remark", ["added", "deleted"].includes(this.file.status) ? "It is empty." : "Its lines are as they were.");
  }

  #click({ target }) {
    if (!this.#places.has(target) || !this.#owner.mayComment()) return;
    const row = target.parentElement;
    if (!row.nextElementSibling?.matches(".comment")) row.after(this.#box(target));
    row.nextElementSibling.querySelector("textarea").focus();
  }

  #key(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!this.#places.has(event.target)) return;
    if (event.key === "Escape") this.#header.firstChild.focus();
    if (!step) return;
    event.preventDefault();
    const gutters = [...this.#body.querySelectorAll(".gutter")];
    const next = gutters[gutters.indexOf(event.target) + step];
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "nearest" });
  }
}
