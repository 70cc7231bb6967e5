// The list of pipelines, and the page of one.

import { act, get, post, refresh, toast, watch } from "./api.js";
import { confirmed } from "./dialog.js";
import { draw, h } from "./dom.js";
import { cronField, folderField, TIME_HINT } from "./fields.js";
import { formDialog, given, linesOf } from "./form.js";
import { graph } from "./graph.js";
import { cursorOf, pager } from "./pager.js";
import { action, badge, button, doing, dotted, empty, markBadge, notice, prose, section, taskHref, taskRefs, taskRow } from "./parts.js";
import { ago, SECOND, stamp } from "./time.js";

const PAGE_SIZE = 10;
const MOST_UNDER_WAY = 12;

const pipelineHref = (id) => "#/pipelines/" + id;
const tasksOf = (pipeline) => [...pipeline.steps.flatMap((step) => step.tasks), ...pipeline.fixes];
const nameOf = (pipeline) => [h("span.id", pipeline.id), ` ${pipeline.formula}, for ${pipeline.service}`];

// watchUnfinishedPipelines shows the pipelines that an overview names, however old they are. It returns the
// function that takes each overview.
export function watchUnfinishedPipelines(signal, show) {
  let ids = [];
  watch(signal, 2 * SECOND, () => Promise.all(ids.map((id) => get("/pipelines/" + id))), show);
  return (overview) => {
    const latest = overview.pipelines.toSorted((a, b) => b - a).slice(0, MOST_UNDER_WAY);
    if (latest.join() === ids.join()) return;
    ids = latest;
    queueMicrotask(refresh);
  };
}

function conclusion({ conclusion, result_task }) {
  return conclusion && h("p", { "data-key": "conclusion" },
    prose(conclusion), " ", h("span.refs", h("a", { href: taskHref(result_task) }, `Open task ${result_task}`)));
}

export function pipelineCard(pipeline) {
  const failed = tasksOf(pipeline).filter((task) => task.findings);
  const fixes = pipeline.fixes.length > 0 && ["fixes: ", taskRefs(pipeline.fixes.map((fix) => fix.id))];
  return h("article.card.pipeline", { "data-key": pipeline.id },
    h("div.heading", h("h3", h("a.task", { href: pipelineHref(pipeline.id) }, nameOf(pipeline))), markBadge(pipeline.mark)),
    h("p.dim", dotted(stamp(pipeline.started_at), ago(pipeline.started_at), fixes)),
    graph(pipeline.steps),
    failed.slice(0, 3).map((task) => h("p.problem.brief", h("strong", task.step + ": "), prose(task.findings))),
    conclusion(pipeline));
}

export function pipelinesPage({ root, query, signal }) {
  let underWay = [];
  let page = null;
  let schedules = [];

  function show() {
    const others = page?.items.filter(({ id }) => !underWay.some((pipeline) => pipeline.id === id)) ?? [];
    const cards = (pipelines) => h("div.cards", pipelines.map(pipelineCard));
    draw(root,
      h("div.heading", h("h1", "Pipelines"), button("Start a pipeline…", startDialog, "primary")),
      underWay.length > 0 && section("Under way", "", cards(underWay)),
      schedules.length > 0 && section("Schedules", "", h("ul.card.rows.notices", schedules.map(scheduleRow))),
      others.length > 0 && section(cursorOf(query) ? "Earlier" : "The latest", "", cards(others)),
      page?.items.length === 0 && empty("No pipeline has been started. A pipeline runs the steps of a formula, each as a task."),
      page && pager(query, page));
  }

  const load = () => Promise.all([get("/pipelines", { limit: PAGE_SIZE, cursor: cursorOf(query) }), get("/schedules")]);
  show();
  watch(signal, 3 * SECOND, load, ([latest, scheduled]) => {
    page = latest;
    schedules = scheduled.items;
    show();
  });
  return watchUnfinishedPipelines(signal, (latest) => {
    underWay = latest;
    show();
  });
}

function scheduleRow({ formula, service, repo, cron, every, next_at }) {
  async function unschedule() {
    if (await confirmed(`Start ${formula} no more for ${service}? A pipeline that is under way goes on.`, "Yes, unschedule")) {
      act(`${formula} is no longer scheduled for ${service}.`, "/unschedule", { formula, service });
    }
  }
  const often = cron ? ["at ", h("code", cron)] : "every " + every;
  return notice([formula, service, repo].join(" "), badge("repeats"),
    [h("strong", formula), ` for ${service}, `, often, ", next on " + stamp(next_at)], action("Unschedule", unschedule));
}

function variablesOf(text) {
  return Object.fromEntries(linesOf(text).map((line) => {
    const at = line.indexOf("=");
    if (at < 1) throw new Error(`--var: ${JSON.stringify(line)} is not NAME=value`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  }));
}

function startDialog() {
  let choices = null;
  let folder = null; // that the choices were last asked for

  // A project has formulas of its own.
  async function loadChoices(repo) {
    if (repo === folder) return;
    folder = repo;
    const latest = await get("/choices", { repo }).catch(() => null); // It may be half typed. If it stays so, sending says what is wrong.
    if (!latest || repo !== folder) return;
    choices = latest;
    redraw();
  }

  function fields(form) {
    loadChoices(form.text("repo"));
    const formulas = choices?.formulas ?? [];
    const hint = formulas.find(({ name }) => name === form.text("formula"))?.description;
    return [
      form.select("formula", "Formula", [["", "Choose one"], ...formulas.map(({ name }) => [name, name])], { required: true, hint }),
      h("div.columns", folderField(form, choices), form.input("service", "Service", { placeholder: "The project's name" })),
      form.code("var", "Variables", { hint: "NAME=value, one on each line" }),
      h("div.columns", form.input("at", "Start at", { placeholder: "Now", hint: TIME_HINT }), cronField(form)),
    ];
  }

  async function send(form) {
    const texts = Object.fromEntries(["formula", "repo", "service", "at", "cron"].map((name) => [name, form.text(name)]));
    const started = await post("/pipelines", { ...given(texts), vars: variablesOf(form.text("var")) }, "pipeline");
    started.advice.forEach((note) => toast(note, "warn"));
    if (started.id) location.hash = pipelineHref(started.id);
    else toast(`${started.formula} is scheduled.`);
  }

  const redraw = formDialog({ title: "Start a pipeline", prefix: "pipeline/", verb: "Start it", fields, send });
}

export function pipelinePage({ root, id, signal }) {
  const failed = (error) => error.kind && draw(root, empty(prose(error.message)));
  watch(signal, SECOND, () => get("/pipelines/" + id), (pipeline) => draw(root, details(pipeline)), failed);
}

function details(pipeline) {
  const tasks = tasksOf(pipeline);
  const row = (task) => taskRow(task, dotted(task.step, doing(task)), [h("span.dim", dotted(task.agent, task.cost)), markBadge(task.mark)]);
  const findings = (task) => h("div.card.callout.bad", { "data-key": "findings " + task.id },
    h("h3", `Found by ${task.step}, `, taskRefs([task.id])),
    h("p.verbatim", prose(task.findings)));
  return [
    h("div.title",
      h("div.heading", h("h1", nameOf(pipeline)), h("div.buttons", pipelineOrder(pipeline))),
      h("p.standing", markBadge(pipeline.mark), h("span.dim", dotted(stamp(pipeline.started_at), pipeline.repo)))),
    h("div.card.pipeline", { "data-key": "graph" }, graph(pipeline.steps), conclusion(pipeline)),
    tasks.filter((task) => task.findings).map(findings),
    section("Its tasks", "", h("ul.card.rows", tasks.map(row))),
  ];
}

function pipelineOrder({ id, state }) {
  async function cancel() {
    if (await confirmed(`Cancel the unfinished tasks of pipeline ${id}? Their work is kept.`, "Yes, cancel")) {
      act(`Pipeline ${id} is cancelled.`, `/pipelines/${id}/cancel`);
    }
  }
  if (state === "cancelled") return action("Resume", () => act(`Pipeline ${id} is queued again.`, `/pipelines/${id}/resume`), "", "order");
  return state !== "done" && action("Cancel", cancel, "danger", "order");
}
