// The frame: the bar, and which page is shown.

import { addPage } from "./add.js";
import { get, refresh, watch } from "./api.js";
import { draw, h } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { needCount } from "./needs.js";
import { empty, number, setClock } from "./parts.js";
import { reviewPage } from "./review.js";
import { taskPage } from "./task.js";
import { tasksPage } from "./tasks.js";

// A page draws into its root until its signal aborts. It may return a function that takes each new overview.
const PAGES = [
  { path: /^\/?$/, link: "#/", name: "Fleet", open: fleetPage },
  { path: /^\/review(?:\/(\d+))?$/, link: "#/review", name: "Review", open: reviewPage },
  { path: /^\/tasks$/, link: "#/tasks", name: "Tasks", open: tasksPage },
  { path: /^\/add$/, link: "#/add", name: "Add a task", open: addPage },
  { path: /^\/tasks\/(\d+)$/, name: "Task", open: taskPage },
  { path: /^/, name: "Not found", open: ({ root }) => draw(root, empty("There is no such page.")) },
];

const [bar, offline, root] = ["bar", "offline", "page"].map((id) => document.getElementById(id));
let current;
let overview;

function navigate() {
  const [path, query] = location.hash.slice(1).split("?");
  const page = PAGES.find((page) => page.path.test(path));
  const id = path.match(page.path)[1];
  current?.leave.abort();
  current = { page, title: [page.name, id].join(" ").trim(), leave: new AbortController() };
  root.replaceChildren();
  current.take = page.open({ root, id, query: new URLSearchParams(query), signal: current.leave.signal });
  show();
}

function daemonState({ daemon, paused }) {
  if (daemon.stalled) return ["bad", "Stalled"];
  if (!daemon.running && !daemon.other_hosts) return ["idle", "No daemon"];
  return paused ? ["warn", "Paused"] : ["good", "Watching"];
}

function show() {
  const needs = overview ? needCount(overview) : 0;
  const [tone, state] = overview && offline.hidden ? daemonState(overview) : ["idle", "Offline"];
  document.title = `${needs ? `(${number(needs)}) ` : ""}${current.title} · midwatch`;
  draw(bar,
    h("a.brand", { href: "#/", "aria-label": "midwatch" }, h("img", { src: "icon.svg", alt: "" }), h("span", "midwatch")),
    h("nav", PAGES.filter((page) => page.link).map((page) => h("a", { href: page.link, "aria-current": page === current.page && "page" }, page.name))),
    h("span.pulse." + tone, state));
  if (overview) current.take?.(overview);
}

addEventListener("hashchange", () => {
  const place = history.state?.place ?? 0;
  navigate();
  refresh();
  root.style.minHeight = place ? place + innerHeight + "px" : ""; // What was there has yet to load.
  scrollTo(0, place);
  if (!root.contains(document.activeElement)) root.focus({ preventScroll: true });
});
addEventListener("scrollend", () => history.replaceState({ place: scrollY }, ""));
// By the second half of a double click, another gate's button may be under the pointer.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
navigate();
watch(new AbortController().signal, 1000, () => get("/overview", {}, 8000), (latest) => {
  [overview, offline.hidden] = [latest, true];
  setClock(latest.at);
  show();
}, (error) => {
  offline.hidden = false;
  draw(offline, error.message);
  show();
});
