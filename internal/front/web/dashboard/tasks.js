// Every task, a page at a time.

import { act, get, watch } from "./api.js";
import { confirmed } from "./dialog.js";
import { draw, h } from "./dom.js";
import { dropDrafts, readDraft } from "./drafts.js";
import { ask, cursorOf, pager } from "./pager.js";
import {
  action, button, choice, count, countOf, doing, dotted, empty, markBadge, number, prose, STATES, tagLinks, taskRow,
} from "./parts.js";
import { ago, SECOND } from "./time.js";

const PAGE_SIZE = 50;
const FILTERS = {
  "": "All",
  "running": "Running",
  "waiting": "Waiting",
  "paused": "Paused",
  "blocked": "Blocked",
  "done": "Done",
  "cancelled": "Cancelled",
};
const CHOSEN = "chosen/"; // begins the drafts of the checkboxes

export function tasksPage({ root, query, signal }) {
  let overview = null;
  let page = null;
  let problem = "";

  function narrow(change) {
    ask(query, { ...change, trail: "" });
    show();
  }

  function load() {
    const filter = query.get("show");
    return get("/tasks", {
      title: query.get("words") ?? "", tag: query.get("tag") ?? "", state: STATES[filter] ?? "", paused: filter === "paused",
      cursor: cursorOf(query), limit: PAGE_SIZE,
    });
  }

  function list() {
    if (problem) return empty(prose(problem));
    if (!page) return null;
    if (page.items.length === 0) return empty(query.size ? "No task matches." : "There are no tasks yet.");
    const chosen = page.items.map((task) => task.id).filter((id) => readDraft(CHOSEN + id));
    return [h("ul.card.rows.tasks", page.items.map((task) => row(task, show))), pager(query, page), bulkBar(chosen, show)];
  }

  function show() {
    const label = "Search by words or id";
    const search = { type: "search", placeholder: label, "aria-label": label, value: query.get("words") };
    const narrowed = query.has("words") || query.has("tag"); // The counts are of all tasks.
    draw(root,
      h("div.heading", h("h1", "Tasks"), h("input", { ...search, oninput: (event) => narrow({ words: event.target.value }) })),
      h("div.heading",
        choice("Show", filters(!narrowed && overview), query.get("show") ?? "", (key) => narrow({ show: key })),
        query.has("tag") && button(`Tag: ${query.get("tag")} ✕`, () => narrow({ tag: "" }), "quiet")),
      list());
  }

  function take(latest, error = "") {
    page = latest;
    problem = error;
    show();
  }

  show();
  watch(signal, 2 * SECOND, load, take, (error) => error.kind && take(null, error.message));
  return (latest) => {
    overview = latest;
    show();
  };
}

function counted(overview, filter) {
  if (filter === "") return Object.values(overview.counts).reduce((sum, n) => sum + n, 0);
  if (filter !== "paused") return countOf(overview, filter);
  return overview.paused ? countOf(overview, "running") + countOf(overview, "waiting") : overview.paused_count;
}

function filters(overview) {
  const tally = (key) => overview && [" ", h("small", number(counted(overview, key)))];
  return Object.entries(FILTERS).map(([key, name]) => ({ key, label: [name, tally(key)] }));
}

function row(task, redraw) {
  const checkbox = h("input", { type: "checkbox", draft: CHOSEN + task.id, "aria-label": "Choose task " + task.id, oninput: redraw });
  const aside = [
    tagLinks(task.tags),
    h("span.dim", dotted(task.agent, task.cost, ago(task.updated_at))),
    markBadge(task.pull_request_mark),
    h("span.state", markBadge(task.mark)),
  ];
  return taskRow(task, task.state === "done" && task.gist ? prose(task.gist) : doing(task), aside, checkbox);
}

const BULK_ORDERS = [
  { verb: "pause", label: "Pause", done: "paused" },
  { verb: "resume", label: "Resume", done: "resumed" },
  { verb: "retry", label: "Retry", done: "queued again", asks: true },
  { verb: "cancel", label: "Cancel", done: "cancelled", asks: true },
];

// bulkBar acts on all the chosen tasks, or on none.
function bulkBar(ids, redraw) {
  function clear() {
    dropDrafts(CHOSEN);
    redraw();
  }

  async function order({ verb, label, done, asks }) {
    if (asks && !(await confirmed(`${label} task ${ids.join(", ")}?`, "Yes, " + verb))) return;
    if (await act(`${count(ids.length, "task")}: ${done}.`, "/selection/" + verb, { tasks: ids })) clear();
  }

  return ids.length > 0 && h("div.card.buttons.bulk", { "data-key": "bulk", role: "group", "aria-label": "The chosen tasks" },
    h("strong", count(ids.length, "task")),
    BULK_ORDERS.map((bulk) => action(bulk.label, () => order(bulk))),
    button("Choose none", clear, "quiet"));
}
