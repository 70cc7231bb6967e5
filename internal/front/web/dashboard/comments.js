// Comments on the lines of a change. They are drafts until they go to the agent, as one reply.

import { h } from "./dom.js";
import { dropDrafts, readDraft, saveDraft } from "./drafts.js";
import { button } from "./parts.js";

// A place is { file, line, deleted, quote }. With the quote in it, a comment cannot slip to another line when the work moves on.
const samePlace = (a, b) => a.file === b.file && a.line === b.line && a.deleted === b.deleted && a.quote === b.quote;

export const placeName = ({ line, deleted }) => `${deleted ? "deleted line" : "line"} ${line}`;

// Comments holds those of one task. It sends "change" when their number changes, and "replaced" when their boxes are out of date.
export class Comments extends EventTarget {
  #prefix;

  constructor(task) {
    super();
    this.#prefix = `review/${task}/`;
  }

  // replyKey names the draft of the words that go with the comments.
  get replyKey() {
    return this.#prefix + "reply";
  }

  get all() {
    return readDraft(this.#prefix + "comments") ?? [];
  }

  at(place) {
    return this.all.find((comment) => samePlace(comment, place));
  }

  // write removes a comment that has no words.
  write(place, text) {
    const all = [...this.all];
    const before = all.length;
    const found = all.findIndex((comment) => samePlace(comment, place));
    all.splice(found < 0 ? all.length : found, 1, ...(text.trim() ? [{ ...place, text }] : []));
    saveDraft(this.#prefix + "comments", all);
    if (all.length !== before) this.dispatchEvent(new Event("change"));
  }

  remove(place) {
    this.write(place, "");
    this.dispatchEvent(new Event("replaced"));
  }

  clear() {
    dropDrafts(this.#prefix);
    for (const name of ["change", "replaced"]) this.dispatchEvent(new Event(name));
  }
}

// commentBox edits the comment on a line. It calls leave when the person has finished with it.
export function commentBox(comments, place, leave) {
  const words = h("textarea", {
    rows: 1,
    placeholder: "A comment, to go with your reply",
    "aria-label": "Your comment on " + placeName(place),
    oninput: () => comments.write(place, words.value),
  });
  words.value = comments.at(place)?.text ?? "";
  const finish = (event) => {
    event.preventDefault();
    leave();
    if (!comments.at(place)) box.remove();
  };
  const discard = (event) => {
    comments.write(place, "");
    finish(event);
  };
  const box = h("form.comment", { onsubmit: finish, onkeydown: (event) => event.key === "Escape" && !event.isComposing && finish(event) },
    words,
    h("div.buttons", h("button", "Done"), button("Delete", discard, "danger")));
  return box;
}
