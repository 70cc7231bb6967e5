// The first page.

import { act, get, post, refresh, toast, watch } from "./api.js";
import { charts } from "./charts.js";
import { draw, h } from "./dom.js";
import { readDraft, saveDraft } from "./drafts.js";
import { TIME_HINT } from "./fields.js";
import { formDialog, given } from "./form.js";
import { GateBoard } from "./gates.js";
import { hostSection, patrolSection, quotaSection } from "./health.js";
import { needsYou } from "./needs.js";
import {
  action, badge, button, bytes, choice, count, countOf, doing, dotted, empty, groupHref, liveRun, markBadge, notice, number, prose,
  section, taskRow, webLink,
} from "./parts.js";
import { pipelineCard, watchUnfinishedPipelines } from "./pipelines.js";
import { ago, SECOND, since } from "./time.js";
import { timeline } from "./timeline.js";

const PERIODS = ["1h", "12h", "24h", "7d"];
const FIRST_ROWS = 8;
const FIRST_LANES = 50;
const MOST_LANES = 1000;

const period = () => readDraft("period") ?? "12h";

export function fleetPage({ root, signal }) {
  const known = { overview: null, figures: null, night: null, pipelines: [], hosts: [], patrol: null };
  const gates = new GateBoard(signal, show);
  let lanes = FIRST_LANES;

  const keep = (name) => (latest) => {
    known[name] = latest;
    show();
  };

  function moreLanes() {
    lanes = Math.min(lanes * 5, MOST_LANES);
    refresh();
  }

  function show() {
    const { overview, pipelines, hosts, patrol } = known;
    if (!overview) return;
    const hasTasks = Object.values(overview.counts).some(Boolean);
    draw(root,
      h("h1.unseen", "Fleet"),
      needsYou(overview, gates),
      !hasTasks && welcome(),
      hasTasks && [theNight(known, lanes < MOST_LANES && moreLanes), running(overview), pullRequests(overview), lists(overview)],
      pipelines.length > 0 && section("Pipelines under way", h("a", { href: "#/pipelines" }, "See all"),
        h("div.cards", pipelines.map(pipelineCard))),
      quotaSection(overview),
      hostSection(hosts),
      patrolSection(overview, patrol));
  }

  watch(signal, 2 * SECOND, () => get("/timeline", { since: period(), limit: lanes }), keep("night"));
  watch(signal, 5 * SECOND, figuresLoader(), keep("figures"));
  watch(signal, 10 * SECOND, async () => (await get("/hosts")).items, keep("hosts"));
  watch(signal, 10 * SECOND, () => known.overview?.patrol_at && get("/patrol"), keep("patrol"));
  const takePipelines = watchUnfinishedPipelines(signal, keep("pipelines"));

  return (overview) => {
    const landmarks = (of) => [of?.counts.done, of?.counts.cancelled, of?.patrol_at].join();
    const outdated = landmarks(overview) !== landmarks(known.overview);
    gates.take(overview);
    takePipelines(overview);
    keep("overview")(overview);
    if (outdated) queueMicrotask(refresh);
  };
}

// figuresLoader returns a function that loads the figures. They take reading each task of the period, so with a long
// history it gives the last ones again, and the server counts for a tenth of the time at most.
function figuresLoader() {
  let last = { since: null };
  return async () => {
    const began = performance.now();
    const since = period();
    if (since === last.since && began < last.goodUntil) return last.figures;
    const figures = await get("/figures", { since });
    last = { since, figures, goodUntil: began + 10 * (performance.now() - began) };
    return figures;
  };
}

function welcome() {
  return h("div.card.welcome", { "data-key": "welcome" },
    h("h2", "No tasks yet"),
    h("p", "Queue some work, and come back to finished branches."),
    h("a.button.primary", { href: "#/add" }, "Add a task"),
    h("p.dim", "Or in any repository: ", h("code", 'midwatch add "Fix the flaky login test"')));
}

function choosePeriod(chosen) {
  saveDraft("period", chosen);
  refresh();
}

function theNight({ overview, figures, night }, moreLanes) {
  const periods = choice("Period", PERIODS.map((key) => ({ key, label: key })), period(), choosePeriod);
  return section("The last " + period(), periods,
    figureCards(overview, figures),
    figures?.timed_out.length > 0 && h("ul.card.rows.notices", figures.timed_out.map(timedOutRow)),
    night?.lane_count > 0 && [timeline(night, moreLanes), charts(night, figures)],
    night?.lane_count === 0 && empty(`Nothing has run in the last ${period()}.`));
}

const timedOutRow = (line) => notice(line, badge("decided without you", "warn"), prose(line));

function figureCards(overview, figures) {
  const tasks = (n, label, group) => h("a.card", { href: groupHref(group) }, h("strong", n), h("span.dim", label));
  const present = (group) => tasks(number(countOf(overview, group)), group + " now", group);
  return h("div.figures", { "data-key": "figures" },
    present("running"),
    present("waiting"),
    present("blocked"),
    tasks(figures ? number(figures.finished) : "…", "finished", "done"),
    h("div.card.cost", { title: figures?.spent },
      h("strong", figures ? figures.cost || "–" : "…"),
      h("span.dim", figures ? "for " + count(figures.usage.runs, "run") : "cost")));
}

function running(overview) {
  const n = countOf(overview, "running");
  const free = overview.free_memory != null && bytes(overview.free_memory) + " free";
  const aside = [
    n > 0 && h("span", dotted(bytes(overview.memory) + " in use", free)),
    !overview.paused && action("Pause the fleet", () => act("The fleet is paused.", "/pause")),
    button("Pause until…", () => pauseDialog(overview)),
  ];
  const rows = [overview.running.map(runningRow), n > overview.running.length && seeAll(n, "running")];
  return section("Running", aside, n ? h("ul.card.rows", rows) : empty("No agent is running."));
}

function pauseDialog(overview) {
  const inUse = overview.running.map((task) => liveRun(task)?.account);
  const accounts = new Set([...overview.accounts.map(({ name }) => name), ...inUse].filter((name) => name && !name.includes(":")));
  const subjects = [["", "The whole fleet"], ...[...accounts].map((name) => [name, `The account ${name}; its live runs finish`])];
  formDialog({
    title: "Pause", prefix: "pause/", verb: "Pause",
    fields: (form) => [
      form.input("until", "Until", { placeholder: "You resume it", hint: TIME_HINT }),
      accounts.size > 0 && form.select("account", "What", subjects),
    ],
    async send(form) {
      const account = form.text("account");
      await post(account ? `/accounts/${encodeURIComponent(account)}/pause` : "/pause", given({ until: form.text("until") }));
      toast(account ? `The account ${account} is paused.` : "The fleet is paused.");
    },
  });
}

function runningRow(task) {
  const run = liveRun(task);
  const subAgents = run?.sub_agents.length > 0 && count(run.sub_agents.length, "sub-agent");
  const figures = run
    ? [run.agent, subAgents, since(run.started_at), run.memory && bytes(run.memory)]
    : [task.owner, task.last_heartbeat_at && ["heartbeat ", ago(task.last_heartbeat_at)]];
  return taskRow(task, doing(task), [
    run?.quiet_since && badge("quiet " + since(run.quiet_since), "warn"),
    task.mark.words !== "running" && markBadge(task.mark),
    h("span.dim", dotted(...figures, task.cost)),
  ]);
}

function pullRequests({ pull_requests }) {
  const row = ({ task, title, pull_request, mark }) => taskRow({ id: task, title }, webLink(pull_request), markBadge(mark));
  return pull_requests.length > 0 && section("Pull requests", "", h("ul.card.rows", pull_requests.map(row)));
}

function lists(overview) {
  const list = (title, group, tasks, row, none) => {
    const n = countOf(overview, group);
    const shown = tasks.slice(0, FIRST_ROWS);
    return section(title, "", shown.length ? h("ul.card.rows", shown.map(row), n > shown.length && seeAll(n, group)) : empty(none));
  };
  return h("div.columns", { "data-key": "lists" },
    list("Queue", "waiting", overview.waiting, (task) => taskRow(task, doing(task), markBadge(task.mark)), "No task waits."),
    list("Done lately", "done", overview.finished, doneRow, "No task was done in the last day."));
}

function doneRow(task) {
  const { changes } = task;
  return taskRow(task, task.gist ? prose(task.gist) : doing(task), [
    changes?.files > 0 && h("span.changes", h("ins", "+" + changes.insertions), " ", h("del", "−" + changes.deletions)),
    markBadge(task.pull_request_mark ?? task.mark),
  ]);
}

const seeAll = (n, group) => h("li.row", { "data-key": "all" }, h("a", { href: groupHref(group) }, `See all ${number(n)}`));
