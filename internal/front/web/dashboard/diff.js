// A task's change: the list of its files, and the files, whose lines come a few files at a time.

import { get, toast } from "./api.js";
import { counts, FileView } from "./diff_file.js";
import { draw, h } from "./dom.js";
import { onKeys } from "./keys.js";
import { count, empty, prose } from "./parts.js";

const UNASKED_LINES = 20000; // that are loaded with nobody near them, so that the browser's search finds them
const MANY_FILES = 20; // beyond which the browser lays out only what is in view
const NO_FILE = 1e9; // asks for the list alone

// Diff draws into its `element`. It sends "shown" whenever it has drawn another version, or why it has none.
export class Diff extends EventTarget {
  element = h("section.changeset", { "aria-label": "Changes" });
  change; // as it is shown
  failure; // why there is none

  #id;
  #signal;
  #comments;
  #owner;
  #item; // the task's last, from the review's route
  #sinceReview = false;
  #views = [];
  #current; // the view that n, N, o and c start from
  #loads = 0; // An answer counts only if no load has begun since.
  #filling = false;
  #wraps = localStorage.getItem("wrap") !== "no";

  #top = h("div.stack.tight");
  #list = h("ul");
  #files = h("div.files");
  #both = h("div.beside", { hidden: true },
    h("details.rail.file-list", { open: matchMedia("(width >= 900px)").matches }, h("summary", "Files"), this.#list), this.#files);

  constructor({ id, signal, comments }) {
    super();
    this.#id = id;
    this.#signal = signal;
    this.#comments = comments;
    this.#owner = {
      task: id, comments,
      mayComment: () => this.#mayComment(), wants: () => this.#fill(), wantsWhole: (view) => this.#loadWhole(view),
    };
    this.element.append(this.#top, this.#both);
    comments.addEventListener("change", () => this.#drawList());
    comments.addEventListener("replaced", () => this.#views.forEach((view) => view.redrawComments()));
    addEventListener("scroll", () => this.#scrolled(), { signal, passive: true });
    onKeys(signal, {
      n: () => this.#step(1),
      N: () => this.#step(-1),
      o: () => this.#here()?.toggle(),
      c: () => this.#comment(),
      d: () => this.#narrow(!this.#sinceReview),
      w: () => this.#wrap(),
    });
    this.#files.addEventListener("focusin", ({ target }) => this.#select(this.#views.find((view) => view.element.contains(target))));
    this.#drawTop();
  }

  // take tells it what is known of the task.
  take(item) {
    this.#item = item;
    this.#drawTop();
  }

  #get(query) {
    return get(`/tasks/${this.#id}/change`, { since_review: this.#sinceReview, ...query });
  }

  // load shows the task's newest work.
  async load() {
    const load = ++this.#loads;
    const [answer] = await Promise.allSettled([this.#get({})]);
    if (load !== this.#loads || this.#signal.aborted) return;
    this.failure = answer.reason;
    if (answer.value) this.#show(answer.value);
    this.#drawTop();
    this.dispatchEvent(new Event("shown"));
  }

  // follow loads the work if it has changed, unless a comment is being written.
  async follow() {
    if (document.activeElement.closest(".comment")) return;
    const now = await this.#get({ from: NO_FILE }).catch(() => null);
    if (this.failure || now && (now.version !== this.change?.version || now.commit !== this.change.commit)) await this.load();
  }

  #show(change) {
    const known = Map.groupBy(this.#views, (view) => view.file.path);
    this.change = change;
    this.#views = change.files.map((file) => known.get(file.path)?.shift() ?? new FileView(this.#owner));
    this.#views.forEach((view, index) => view.describe(change.files[index], index));
    const elements = this.#views.map((view) => view.element);
    if (elements.length !== this.#files.children.length || elements.some((element, i) => element !== this.#files.children[i])) {
      this.#files.replaceChildren(...elements);
    }
    if (!this.#views.includes(this.#current)) this.#current = undefined;
    this.#files.classList.toggle("many", elements.length > MANY_FILES);
    this.#both.hidden = !elements.length;
    this.#drawList();
    this.#takeLines(change);
  }

  // takeLines reports whether an answer was of the version that is shown.
  #takeLines({ version, lines }, whole = false) {
    if (version !== this.change.version) return false;
    for (const { file, hunks } of lines) {
      if (whole || !this.#views[file].fresh) this.#views[file].show(hunks, whole);
    }
    return true;
  }

  // wanted is the file whose lines should come next: one that is near the window, or else the first without any.
  #wanted() {
    const lacking = this.#views.filter((view) => !view.fresh && !view.folded);
    const place = (view) => view.element.getBoundingClientRect();
    const below = lacking.find((view) => place(view).bottom > 0);
    const justAbove = (view) => place(view).bottom > -innerHeight && place(view).top < 0;
    const near = below && place(below).top < 3 * innerHeight ? below : lacking.findLast(justAbove);
    const drawn = this.#views.reduce((sum, { fresh, file }) => sum + (fresh ? file.insertions + file.deletions : 0), 0);
    return near ?? (drawn < UNASKED_LINES ? lacking[0] : undefined);
  }

  async #fill() {
    if (this.#filling) return;
    this.#filling = true;
    try {
      await new Promise(requestAnimationFrame); // What is there already is drawn first.
      for (let view = this.#wanted(); view && !this.#signal.aborted; view = this.#wanted()) {
        const asked = this.change;
        if (!this.#takeLines(await this.#get({ from: view.index })) && asked === this.change) return this.#outdated();
      }
    } catch (error) {
      this.failure = error;
      this.#drawTop();
    } finally {
      this.#filling = false;
    }
  }

  async #loadWhole(view) {
    try {
      if (!this.#takeLines(await this.#get({ from: view.index, whole_files: true }), true)) this.#outdated();
    } catch (error) {
      toast(error.message, "bad");
    }
  }

  #outdated() {
    this.dispatchEvent(new Event("outdated"));
  }

  #narrow(sinceReview) {
    if (sinceReview && !this.#item?.last_reviewed) return toast("You have reviewed no earlier work of this task.");
    this.#sinceReview = sinceReview;
    this.load();
  }

  #wrap() {
    this.#wraps = !this.#wraps;
    localStorage.setItem("wrap", this.#wraps ? "yes" : "no");
    this.#drawTop();
  }

  #mayComment() {
    const may = this.#item?.decisions.includes("reply");
    if (!may) toast("Comments on lines are for finished work.");
    return may;
  }

  // comment begins a comment on the line that has the focus. If none has, it gives the focus to one.
  #comment() {
    if (document.activeElement.matches(".gutter")) return document.activeElement.click();
    const view = this.#here();
    if (view?.folded) view.toggle();
    if (view?.enter()) toast("↑ and ↓ choose a line, and Enter comments on it.");
  }

  #here() {
    return this.#current ?? this.#views[0];
  }

  #step(by) {
    const view = this.#current ? this.#views[this.#current.index + by] : this.#views[0];
    if (view) this.#goTo(view);
  }

  // goTo keeps a file at the top while the files above it get their real heights, until the person does something.
  #goTo(view) {
    const moved = new AbortController();
    const heights = new ResizeObserver(() => view.element.scrollIntoView());
    const signal = AbortSignal.any([moved.signal, this.#signal]);
    view.goTo();
    heights.observe(this.#files);
    signal.addEventListener("abort", () => heights.disconnect());
    for (const name of ["wheel", "pointerdown", "keydown"]) {
      addEventListener(name, () => moved.abort(), { signal, capture: true, passive: true });
    }
  }

  // scrolled leaves a file current while it is in view and has the focus, since the last few cannot come to the top.
  #scrolled() {
    const top = document.getElementById("bar").offsetHeight + 16;
    const inView = ({ element }) => element.getBoundingClientRect().bottom > top && element.getBoundingClientRect().top < innerHeight;
    const held = this.#current?.element.contains(document.activeElement) && inView(this.#current);
    if (!held) this.#select(this.#files.getBoundingClientRect().top > top ? undefined : this.#views.find(inView));
    if (this.change) this.#fill();
  }

  #select(view) {
    if (view === this.#current) return;
    this.#current = view;
    this.#list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const entry = view && this.#list.querySelectorAll("button")[view.index];
    if (!entry) return;
    entry.setAttribute("aria-current", "true");
    const rail = this.#list.parentElement; // scrollIntoView would move the page too.
    const margin = 2 * entry.offsetHeight;
    rail.scrollTop = Math.min(Math.max(rail.scrollTop, entry.offsetTop + margin - rail.clientHeight), entry.offsetTop - margin);
  }

  #drawTop() {
    const { change, failure } = this;
    const option = (label, pressed, onclick) => h("button", { type: "button", "aria-pressed": String(pressed), onclick }, label);
    const narrowed = Boolean(change?.since_review);
    const isDoubt = (note) => this.#item?.doubts.some((doubt) => doubt.endsWith(note));
    const notes = [change?.caveat, ...(change?.cargo?.notes ?? [])]
      .filter((note) => note && !(this.element.closest(".review") && isDoubt(note)));
    this.#files.classList.toggle("wraps", this.#wraps);
    draw(this.#top,
      h("div.heading",
        h("div.end", h("h2", "Changes"), change?.files.length > 0 && [h("span.dim", count(change.files.length, "file")), counts(change)]),
        h("div.buttons",
          (this.#item?.last_reviewed || narrowed) && h("div.choice",
            option("All", !narrowed, () => this.#narrow(false)),
            option("Since your review", narrowed, () => this.#narrow(true))),
          change?.files.length > 0 &&
            h("button.wrap", { type: "button", "aria-pressed": String(this.#wraps), onclick: () => this.#wrap() }, "Wrap lines"))),
      notes.map((note) => h("p", h("span.badge.warn", "note"), " ", prose(note))),
      failure ? empty(prose(failure.message)) : !change ? empty("Reading the change…")
        : !change.files.length && empty(narrowed ? "Nothing has changed since your review." : "No changes."));
  }

  #drawList() {
    const commented = Map.groupBy(this.#comments.all, (comment) => comment.file);
    let lastFolder = "";
    draw(this.#list, this.#views.map((view) => {
      const { path, status, fold, invisible } = view.file;
      const folder = path.slice(0, path.lastIndexOf("/") + 1);
      const heading = folder !== lastFolder && h("li.folder", { title: folder }, h("bdi", folder));
      lastFolder = folder;
      const attributes = {
        type: "button", title: `${path} (${fold ?? status})`, tabindex: view.index ? -1 : 0,
        "aria-current": view === this.#current && "true", onclick: () => this.#goTo(view),
      };
      return [heading, h("li", h(`button.${status}.${fold ? "dim" : ""}`, attributes,
        h("bdi.clip.grow", path.slice(folder.length)),
        invisible && h("span.badge.warn", { title: "It has invisible characters" }, "!"),
        commented.has(path) && h("span.badge.live", { title: "Your comments" }, String(commented.get(path).length)),
        counts(view.file)))];
    }));
  }
}
