// Words and small elements that several pages use.

import { h } from "./dom.js";
import { prose } from "./markdown.js";

export { prose };

export const number = (n) => n.toLocaleString();
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const bytes = (n) => (n >= 1e9 ? (n / 1e9).toFixed(1) + " GB" : Math.round(n / 1e6) + " MB");

// between puts a separator between those of some words or elements that are not empty.
export const between = (separator, parts) => parts.filter(Boolean).flatMap((part, i) => (i ? [separator, part] : [part]));
export const dotted = (...parts) => between(" · ", parts);
export const joined = (...parts) => dotted(...parts).join("");

export const badge = (words, tone = "idle") => h("span.badge." + tone, words);

// markBadge draws one of the server's marks, if there is one.
export const markBadge = (mark) => mark && badge(mark.words, mark.tone);

export const webLink = (url) => /^https?:\/\//.test(url) && h("a", { href: url, rel: "noreferrer" }, url);
export const taskHref = (id) => "#/tasks/" + id;
export const taskLink = (task) => h("a.task", { href: taskHref(task.id) }, h("span.id", task.id), " ", h("bdi", task.title));
export const taskRefs = (ids) => between(", ", ids.map((id) => h("a", { href: taskHref(id) }, "task " + id)));
export const tagLinks = (tags) => tags.map((tag) => h("a.tag", { href: "#/tasks?" + new URLSearchParams({ tag }) }, tag));

export function button(label, onclick, kind = "", key = label) {
  return h("button." + kind, { type: "button", "data-key": key, onclick }, label);
}

// action is a button that changes something. It ignores a click just after a redraw has moved it.
export function action(label, onclick, kind = "", key = label) {
  return h("button." + kind, { type: "button", "data-key": key, "data-acts": true, onclick }, label);
}

// choice is a row of buttons, of which one is pressed. Each option has a key and a label.
export function choice(name, options, chosen, choose) {
  const option = ({ key, label }) =>
    h("button", { type: "button", "data-key": key, "aria-pressed": String(key === chosen), onclick: () => choose(key) }, label);
  return h("div.choice", { role: "group", "aria-label": name, "data-key": name }, options.map(option));
}

export const empty = (...message) => h("p.empty", message);

export function section(title, aside, ...body) {
  return h("section", { "data-key": title, "aria-label": title }, h("div.heading", h("h2", title), h("div.aside", aside)), body);
}

// notice is a row with a badge, some words, and perhaps a button.
export const notice = (key, label, message, remedy) => h("li.row", { "data-key": key }, label, h("p.grow", message), remedy);

export const liveRun = (task) => [...task.runs, ...task.landings].find((run) => !run.ended_at);

// doing says what a task is up to, or else why it is where it is.
export function doing(task) {
  const atWork = task.mark.tone === "live";
  return prose((atWork && (liveRun(task)?.activity || task.progress)) || task.reason);
}

export function taskRow(task, about, aside, ...first) {
  return h("li.row", { "data-key": task.id }, first, h("div.grow", taskLink(task), h("p.dim.brief", about)), h("div.end", aside));
}

// facts lists labelled values, and leaves out those that are empty.
export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => [value].flat().some(Boolean));
  return h("dl", known.map(([label, value]) => [h("dt", { "data-key": label }, label), h("dd", { "data-key": label }, value)]));
}

export const commands = (lines) => lines.map((line) => h("code.command", line));

const SHORT_TEXT = 400; // characters

// evidence folds a long text away.
export function evidence(label, text) {
  if (!text) return null;
  return h("details", { "data-key": label, open: text.length < SHORT_TEXT }, h("summary", label), h("pre", { tabindex: 0 }, text));
}

// The states as the pages group them.
export const STATES = {
  running: ["running", "validating", "reviewing"],
  waiting: ["pending", "ready", "candidate"],
  blocked: ["blocked"],
  done: ["done"],
  cancelled: ["cancelled"],
};

export const countOf = (overview, group) => STATES[group].reduce((sum, state) => sum + overview.counts[state], 0);
export const groupHref = (group) => "#/tasks?show=" + group;
