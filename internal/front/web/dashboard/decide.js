// The buttons that decide on a task's work, and the guard that keeps a person from deciding on what they have not seen.

import { post, toast } from "./api.js";
import { placeName } from "./comments.js";
import { confirmed, openDialog } from "./dialog.js";
import { draw, h } from "./dom.js";
import { readDraft } from "./drafts.js";
import { sentence } from "./markdown.js";
import { action, button, count, prose } from "./parts.js";

// A decision counts only after the work has been on screen for this long, with no other try in that time.
// So however long a key is held or hammered, it decides one task.
const LOOKING_TIME = 1000; // ms

export const DECISIONS = {
  land: { key: "l", label: "Land", kind: "primary", done: (item) => `is queued to land on ${item.target}` },
  pr: { key: "p", label: "Pull request", short: "PR", done: () => "gets a pull request" },
  accept: { key: "a", label: "Accept", done: () => "is accepted, and stays on its branch" },
  reply: { key: "r", label: "Reply", done: () => "has your reply" },
  reject: { key: "x", label: "Reject", kind: "danger", done: () => "is rejected, and keeps its branch" },
};

export const keyHint = (key) => h("kbd", { "aria-hidden": "true" }, key);

// Decider draws into its `element`. With `queue`, which is { decided(), extras() }, it is the bar of the queue's page.
export class Decider {
  element = h("div.decide", { role: "toolbar", "aria-label": "Decide", hidden: true });

  #comments;
  #queue;
  #item;
  #commit; // whose change is on screen; undefined while none is
  #looked = false;
  #timer;
  #sending = false;

  constructor({ comments, queue }) {
    this.#comments = comments;
    this.#queue = queue;
    comments.addEventListener("change", () => this.#draw());
  }

  // take tells it what is on screen.
  take(item, commit) {
    const gist = (item) => JSON.stringify([item?.doubts, item?.decisions]);
    const news = commit !== this.#commit || gist(item) !== gist(this.#item);
    this.#item = item;
    this.#commit = commit;
    if (news) this.hold();
    this.#draw();
  }

  // hold begins the looking time again.
  hold() {
    this.#looked = false;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#looked = this.#commit !== undefined;
      this.#draw();
    }, LOOKING_TIME);
    this.#draw();
  }

  // decide is what a key or a button does.
  async decide(decision, event) {
    if (!this.#item) return;
    const { task, decisions } = this.#item;
    const { label } = DECISIONS[decision];
    const ready = this.#looked && !event.repeat;
    if (decision === "reply" && decisions.includes(decision) && this.#commit !== undefined) return event.repeat || this.#askForReply();
    this.hold();
    if (!decisions.includes(decision)) return event.repeat || toast(`“${label}” does not apply to task ${task.id}.`);
    if (!ready) return event.repeat || toast(`Nothing was done. Look at task ${task.id} for a moment first.`);
    const commit = this.#commit;
    const unsent = this.#comments.all.length;
    const warning = `Your ${count(unsent, "comment")} would not reach the agent. Only a reply sends them.`;
    if (unsent && !(await confirmed(warning, label + " anyway"))) return;
    const accept = decision === "land" && task.concerns.some((concern) => !concern.accepted);
    await this.#send({ decision, commit, accept }).catch((error) => toast(error.message, "bad"));
  }

  // send does nothing while another decision is on its way.
  async #send(body) {
    if (this.#sending) return;
    const item = this.#item;
    this.#sending = true;
    const { advice } = await post(`/tasks/${item.task.id}/review`, body).finally(() => (this.#sending = false));
    toast([`Task ${item.task.id} ${DECISIONS[body.decision].done(item)}.`, ...advice.map(sentence)].join(" "));
    this.#comments.clear();
    this.#queue?.decided();
  }

  #askForReply() {
    const comments = this.#comments;
    const commit = this.#commit;
    const title = `Reply to task ${this.#item.task.id}`;
    const dialog = openDialog(title);
    const send = async (event) => {
      event.preventDefault();
      const text = readDraft(comments.replyKey) ?? "";
      try {
        await this.#send({ decision: "reply", commit, text, comments: comments.all });
        if (!this.#sending) dialog.close();
      } catch (error) {
        redraw(error.message);
      }
    };
    const remove = (comment) => {
      comments.remove(comment);
      redraw();
      dialog.querySelector("textarea").focus();
    };
    const redraw = (problem) => draw(dialog, h("form.stack.tight.reply", { onsubmit: send },
      h("h2", title),
      h("textarea", {
        rows: 4, draft: comments.replyKey, required: !comments.all.length,
        placeholder: "What should the agent do next?", "aria-label": "Your reply",
      }),
      h("ul", comments.all.map((comment) => h("li.row",
        h("div.grow",
          h("p.dim.clip", h("bdi", comment.file), ", ", placeName(comment)),
          h("p.mono.clip", comment.quote.trim()),
          h("p.said", comment.text)),
        button("Delete", () => remove(comment), "danger")))),
      h("p.problem", { role: "alert" }, problem && prose(problem)),
      h("div.buttons",
        h("button.primary", comments.all.length ? `Send with ${count(comments.all.length, "comment")}` : "Send", keyHint("Ctrl ↵")),
        button("Go back", () => dialog.close()))));
    redraw();
    dialog.querySelector("textarea").focus();
  }

  #button(decision) {
    const { key, label, short, kind } = DECISIONS[decision];
    const comments = decision === "reply" && this.#comments.all.length;
    const name = short ? [h("span.long", label), h("span.short", short)] : label;
    const content = [name, comments && h("span.badge.live", String(comments)), this.#queue && keyHint(key)];
    const element = action(content, (event) => this.decide(decision, event), kind, decision);
    if (this.#queue) element.setAttribute("aria-keyshortcuts", key);
    if (!this.#looked && decision !== "reply") element.setAttribute("aria-disabled", "true");
    return element;
  }

  #draw() {
    if (!this.#item) return;
    const { task, decisions, doubts } = this.#item;
    // A task's page has its own box for a reply.
    const offered = decisions.filter((decision) => decision !== "reply" || this.#queue || this.#comments.all.length);
    const allDoubts = doubts.map((doubt) => "It " + doubt).join("\n");
    this.element.hidden = !offered.length && !this.#queue;
    draw(this.element,
      h("p.subject",
        h("span.task", h("span.id", task.id), " ", h("bdi", task.title)),
        doubts.length > 0 && h("span.badge.warn", { title: allDoubts }, count(doubts.length, "doubt"))),
      h("div.buttons", offered.map((decision) => this.#button(decision)), this.#queue?.extras()));
  }
}
