// Words and small elements that several pages use.

import { h } from "./dom.js";

let skew = 0;

// setClock takes the server's time, since a phone's may be wrong.
export const setClock = (at) => (skew = Date.parse(at) - Date.now());
export const now = () => Date.now() + skew;

export function duration(ms) {
  const s = Math.max(Math.round(ms / 1000), 0);
  if (s < 60) return s + "s";
  if (s < 3600) return Math.floor(s / 60) + "m" + (s < 600 && s % 60 ? ` ${s % 60}s` : "");
  if (s < 172800) return `${Math.floor(s / 3600)}h ${Math.floor((s % 3600) / 60)}m`;
  return Math.floor(s / 86400) + "d";
}

export const since = (at) => duration(now() - Date.parse(at));
export const ago = (at) => since(at) + " ago";
export const clock = (at, seconds) => new Date(at).toLocaleTimeString([], { hourCycle: "h23", timeStyle: seconds ? "medium" : "short" });
export const number = (n) => n.toLocaleString();
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const money = (usd) => "$" + usd.toFixed(2);
export const bytes = (n) => (n >= 1e9 ? (n / 1e9).toFixed(1) + " GB" : Math.round(n / 1e6) + " MB");
export const joined = (...parts) => parts.flat().filter(Boolean).join(" · ");
export const words = (name) => name.replaceAll("_", " ");

// charged adds a reported cost and an estimate.
export const charged = ({ cost_usd, estimated_usd }) => (cost_usd ?? 0) + (estimated_usd ?? 0);

// spend never shows what is unknown as zero, nor an estimate as a fact.
export function spend({ cost_usd, estimated_usd, tokens }) {
  if (estimated_usd > 0) return `${cost_usd > 0 ? money(cost_usd) + " + " : ""}${money(estimated_usd)} estimated`;
  if (cost_usd != null) return money(cost_usd);
  return tokens == null ? "" : tokens.toLocaleString([], { notation: "compact" }) + " tokens";
}

export const liveRun = (task) => [...task.runs, ...task.landings].find((run) => !run.ended_at);

// A test holds the outcomes here to the table in internal/fleet.
const TONES = {
  good: ["done", "success"],
  live: ["running", "validating", "reviewing", ""],
  bad: ["blocked", "failed", "check_failed", "conflict", "rejected", "setup_failed", "P0", "P1"],
  stopped: ["hung", "looping", "timeout", "out_of_memory", "output_limit", "over_budget", "lost"],
  warn: ["rate_limited", "unavailable", "auth", "paused", "P2"],
};

// tone gives a state, an outcome or a priority its colour.
export const tone = (word) => Object.keys(TONES).find((name) => TONES[name].includes(word)) ?? "idle";

export const badge = (word) => h("span.badge." + tone(word), words(word));
export const stateBadge = (task) => badge(task.paused ? "paused" : task.state);
const PULL_TONES = { merged: "good", ready: "good", ci_pending: "live", ci_failed: "bad", conflict: "bad", changes_requested: "warn" };
export const pullBadge = (state) => state && h("span.badge." + (PULL_TONES[state] ?? "idle"), { title: "Its pull request" }, words(state));
export const webLink = (url) => /^https?:\/\//.test(url) && [h("a", { href: url, rel: "noreferrer" }, url)];
export const taskHref = (id) => "#/tasks/" + id;
export const taskLink = (task) => h("a.task", { href: taskHref(task.id) }, h("span.id", task.id), " ", h("bdi", task.title));
export const taskRefs = (ids) => ids.map((id, i) => [i > 0 && ", ", h("a", { href: taskHref(id) }, "task " + id)]);
export const button = (label, onclick, kind = "", key = label) => h("button." + kind, { type: "button", "data-key": key, onclick }, label);
export const empty = (...message) => h("p.empty", message);
export const field = (label, control) => h("label.field", h("span", label), control);

export function section(title, aside, ...body) {
  return h("section", { "data-key": title, "aria-label": title }, h("div.heading", h("h2", title), h("div.aside", aside)), body);
}

export function taskRow(task, about, aside) {
  return h("li.row", { "data-key": task.id }, h("div.grow", taskLink(task), h("p.dim.brief", about)), h("div.end", aside));
}

// facts lists labelled values, and leaves out those that are empty.
export function facts(pairs) {
  return h("dl", Object.entries(pairs).filter(([, value]) => value?.length).map(([label, value]) => [h("dt", label), h("dd", value)]));
}

// evidence folds a long text away.
export function evidence(label, text) {
  return text && h("details", { open: text.length < 400 }, h("summary", label), h("pre", { tabindex: 0 }, text));
}

export { prose } from "./markdown.js";

// action is a button that changes something. It ignores a click just after a redraw has moved it.
export function action(label, onclick, kind = "", key = label) {
  return h("button." + kind, { type: "button", "data-key": key, "data-acts": true, onclick }, label);
}

export const markBadge = (mark) => mark && h("span.badge." + mark.tone, mark.words);
