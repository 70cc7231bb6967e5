// The queue of finished work, one task at a time, and the part of it that a task's own page has too.

import { get, toast, watch } from "./api.js";
import { Comments } from "./comments.js";
import { Decider, DECISIONS, keyHint } from "./decide.js";
import { openDialog } from "./dialog.js";
import { Diff } from "./diff.js";
import { draw, h } from "./dom.js";
import { onKeys } from "./keys.js";
import { markdown } from "./markdown.js";
import { button, count, empty, joined, number, prose, taskHref } from "./parts.js";

// openWork keeps a task's diff and its decisions up to date. It hands each item of the task to show.
//
// The diff follows a task that is at work. Once work is finished, it changes only when the person asks, so that
// they cannot decide on a commit that has taken the place of the one that they have read.
function openWork({ id, signal, queue, show = () => {}, failed = () => {} }) {
  const comments = new Comments(id);
  const diff = new Diff({ id, signal, comments });
  const decider = new Decider({ comments, queue });
  const news = h("p.doubt", { role: "status", hidden: true },
    h("span.grow", "It has new work since you began to read."), button("Read that", () => diff.load()));
  let item;
  const finished = () => item?.decisions.length > 0;
  const tell = () => {
    if (!item) return;
    const commit = diff.change?.commit ?? (diff.failure?.kind ? item.commit : undefined);
    decider.take(item, commit);
  };
  diff.addEventListener("shown", () => {
    news.hidden = true;
    tell();
  });
  diff.addEventListener("outdated", () => (finished() ? (news.hidden = false) : diff.load()));
  diff.load();
  watch(signal, 2000, () => get(`/tasks/${id}/review`), (latest) => {
    const wasAtWork = item && !finished();
    item = latest;
    if (wasAtWork && finished()) diff.load();
    else if (finished() && diff.change && diff.change.commit !== item.commit) news.hidden = false;
    show(item);
    diff.take(item);
    tell();
  }, failed);
  const lost = () => diff.failure && !diff.failure.kind;
  watch(signal, 5000, async () => item && (!finished() || lost()) && diff.follow(), () => {});
  return { diff, decider, foot: h("div.review-foot", news, decider.element) };
}

// reviewPanel returns a task's diff, with the buttons that decide on it.
export function reviewPanel({ id, signal }) {
  const { diff, foot } = openWork({ id, signal });
  return h("div.stack", diff.element, foot);
}

const KEYS = [
  ["l", "Land it, and accept its concerns"], ["p", "Open its pull request"], ["a", "Accept it, and leave it on its branch"],
  ["r", "Reply, with your comments"], ["x", "Reject it"], ["s", "Skip it for now"],
  ["j k", "Next and previous task"], ["n N", "Next and previous file"], ["o", "Fold or unfold the file"],
  ["c", "Choose a line with ↑ and ↓; Enter comments on it"],
  ["d", "Only what has changed since your last review"], ["w", "Wrap long lines, or not"],
];

function showKeys() {
  const dialog = openDialog("Keys");
  dialog.append(h("div.stack.keys", h("h2", "Keys"),
    h("dl", KEYS.map(([keys, does]) => [h("dt", keys.split(" ").map((key) => h("kbd", key))), h("dd", does)])),
    h("div.buttons", button("Close", () => dialog.close()))));
  dialog.querySelector("button").focus();
}

const reviewHref = (id) => "#/review/" + id;

// lastQueue lets the next task's page begin with the list that this one had.
let lastQueue = { items: [], count: 0 };

export function reviewPage({ root, id, signal }) {
  const rail = h("nav.rail.queue", { "aria-label": "Queue" });
  let place = 0; // of the task in the queue, or where it last was
  const others = () => lastQueue.items.filter((item) => item.task.id !== id);
  const go = (item) => (location.hash = item ? reviewHref(item.task.id) : "#/review");
  const step = (by) => {
    const rest = others();
    if (rest.length) go(rest.at((by > 0 ? place : place - 1) % rest.length));
    else toast("No other task waits for a review.");
  };
  const skip = () => step(1);

  function drawQueue() {
    const found = lastQueue.items.findIndex((item) => item.task.id === id);
    if (found >= 0) place = found;
    draw(rail, queueList(lastQueue, id, found, step));
  }

  function open() {
    const about = h("div.stack.tight");
    const queue = {
      decided() {
        lastQueue = { items: others(), count: lastQueue.count - (lastQueue.items.length - others().length) };
        if (!signal.aborted) go(others()[place] ?? others()[0]);
      },
      extras: () => [
        button(["Skip", keyHint("s")], skip, "", "skip"),
        h("button.help", { type: "button", "aria-label": "Keys", title: "Keys", onclick: showKeys }, "?"),
      ],
    };
    const { diff, decider, foot } = openWork({
      id, signal, queue,
      show: (item) => draw(about, story(item)),
      failed: (error) => error.kind && draw(root, empty(prose(error.message))),
    });
    root.replaceChildren(h("div.stack.review", h("div.beside", rail, about), diff.element, foot));
    drawQueue();
    const list = rail.querySelector("ul");
    list.scrollTop = (list.querySelector("[aria-current]")?.offsetTop ?? 0) - list.clientHeight / 2;
    const deciding = Object.entries(DECISIONS).map(([decision, { key }]) => [key, (event) => decider.decide(decision, event)]);
    // Someone who writes a comment before its box is open must not land the task with an "l" in it.
    const writing = [..."bcefghimqtuvyz"].map((letter) => [letter, () => decider.hold()]);
    onKeys(signal, { ...Object.fromEntries([...deciding, ...writing]), s: skip, j: () => step(1), k: () => step(-1), "?": showKeys });
  }

  if (id) open();
  watch(signal, 5000, () => get("/review"), (queue) => {
    lastQueue = queue;
    if (id) return drawQueue();
    if (!queue.items.length) return draw(root, allReviewed());
    id = queue.items[0].task.id;
    history.replaceState(null, "", reviewHref(id));
    open();
  });
}

const allReviewed = () => h("div.card.welcome",
  h("h1", "Nothing waits for a review"),
  h("p.dim", "Finished work stays here until you land, accept or reject it."));

function queueList({ items, count: total }, id, found, step) {
  const arrow = (label, sign, by) => h("button", { type: "button", "aria-label": label, title: label, onclick: () => step(by) }, sign);
  return [
    h("div.heading",
      h("h2", "To review ", h("span.dim", found < 0 ? number(total) : `${found + 1} of ${number(total)}`)),
      h("div.choice", arrow("Previous task", "‹", -1), arrow("Next task", "›", 1))),
    h("ul", items.map(({ task, doubts }) => h("li", { "data-key": task.id },
      h("a", { href: reviewHref(task.id), "aria-current": task.id === id && "true" },
        h("span.task.grow", h("span.id", task.id), " ", h("bdi", task.title)),
        doubts.length > 0 && h("span.badge.warn", count(doubts.length, "doubt")))))),
  ];
}

// story is all that the page says of a task, above its diff.
function story({ task, prompt, command, spent, doubts, checks, overlaps, overlaps_unknown, target }) {
  const part = (title, body) => body && h("div.part", { "data-key": title }, h("h2", title), body);
  const words = (label, text) => text && h("div.words", { tabindex: 0, role: "group", "aria-label": label }, markdown(text));
  const check = (line, i) => h("li", task.evidence.checks[i]?.exit_code === 0 && h("ins", "✓ "), line);
  const overlap = (other) => h("li",
    h("a", { href: reviewHref(other.task) }, `${other.task} `, h("bdi", other.title)), " ", h("span.dim", few(other.files)));
  const sameFiles = overlaps.length > 0 && h("ul", overlaps.map(overlap));
  const route = target && task.branch && `${task.branch} → ${target}`;
  return [
    h("div",
      h("h1", h("a", { href: taskHref(task.id), title: "The task's own page" }, h("span.id", task.id), " ", h("bdi", task.title))),
      h("p.dim",
        task.review_state !== "unreviewed" && [h("span.badge.idle", task.merged?.words ?? (task.review_state || task.state)), " "],
        joined(task.owner || task.agent, spent, task.runs.length > 1 && count(task.runs.length, "run"), route))),
    doubts.map((doubt) => h("p.doubt", h("span", "It ", prose(doubt)))),
    h("div.card.parts", { "data-key": "parts" },
      part("You asked", words("The prompt", prompt)),
      part("It ran", command && h("div.words", { tabindex: 0, role: "group", "aria-label": "The command" }, h("p.mono", command))),
      part("Its last words", words("Its last words", task.result)),
      part("Checks", checks.length > 0 && h("ul", checks.map(check))),
      part("Same files as", overlaps_unknown ? h("p.dim", "It changes too many files to tell.") : sameFiles)),
  ];
}

const few = (files) => files.slice(0, 3).join(", ") + (files.length > 3 ? ` and ${files.length - 3} more` : "");
