// The frame: the bar, and which page is shown.

import { addPage } from "./add.js";
import { get, refresh, watch } from "./api.js";
import { draw, h } from "./dom.js";
import { fleetPage } from "./fleet.js";
import "./keys.js";
import { needCount } from "./needs.js";
import { empty, number, prose } from "./parts.js";
import { pipelinePage, pipelinesPage } from "./pipelines.js";
import { reviewPage } from "./review.js";
import { restorePlace } from "./scroll.js";
import { taskPage } from "./task.js";
import { tasksPage } from "./tasks.js";
import { SECOND, setClock } from "./time.js";

const TABS = [
  { name: "Fleet", link: "#/" },
  { name: "Review", link: "#/review", waiting: (overview) => overview.unreviewed_count },
  { name: "Tasks", link: "#/tasks" },
  { name: "Pipelines", link: "#/pipelines" },
  { name: "Add", link: "#/add" },
];

// A page draws into its root until its signal aborts. It may return a function that takes each new overview.
const PAGES = [
  { path: /^\/?$/, name: "Fleet", open: fleetPage },
  { path: /^\/review(?:\/(\d+))?$/, name: "Review", open: reviewPage },
  { path: /^\/tasks$/, name: "Tasks", open: tasksPage },
  { path: /^\/tasks\/(\d+)$/, name: "Task", tab: "Tasks", open: taskPage },
  { path: /^\/pipelines$/, name: "Pipelines", open: pipelinesPage },
  { path: /^\/pipelines\/(\d+)$/, name: "Pipeline", tab: "Pipelines", open: pipelinePage },
  { path: /^\/add$/, name: "Add", open: addPage },
  { path: /^/, name: "Not found", open: ({ root }) => draw(root, empty("There is no such page.")) },
];

const OFFLINE = { words: "Offline", tone: "idle" };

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
  restorePlace(root);
}

function tab({ name, link, waiting }) {
  const here = name === (current.page.tab ?? current.page.name);
  const n = overview && waiting?.(overview);
  return h("a", { href: link, "aria-current": here && "page" }, name, n > 0 && h("span.counter", number(n)));
}

function show() {
  const needs = overview ? needCount(overview) : 0;
  const pulse = overview && offline.hidden ? overview.mark : OFFLINE;
  document.title = `${needs ? `(${number(needs)}) ` : ""}${current.title} · midwatch`;
  draw(bar,
    h("a.brand", { href: "#/", "aria-label": "midwatch" }, h("img", { src: "icon.svg", alt: "" }), h("span", "midwatch")),
    h("nav", TABS.map(tab)),
    h("span.pulse." + pulse.tone, { title: pulse.words }, h("span", pulse.words)));
  if (overview) current.take?.(overview);
}

function takeOverview(latest) {
  overview = latest;
  offline.hidden = true;
  setClock(latest.at);
  show();
}

function goOffline(error) {
  offline.hidden = false;
  draw(offline, prose(error.message));
  show();
}

addEventListener("hashchange", () => {
  navigate();
  refresh();
  if (!root.contains(document.activeElement)) root.focus({ preventScroll: true });
});
navigate();
watch(new AbortController().signal, SECOND, () => get("/overview", {}, 8 * SECOND), takeOverview, goOffline);
