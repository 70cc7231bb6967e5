// The first page.

import { act, get, refresh, watch } from "./api.js";
import { charts } from "./charts.js";
import { draw, h } from "./dom.js";
import { needsYou } from "./needs.js";
import { ago, badge, button, bytes, charged, count, duration, empty, joined, liveRun, money, now, number, pullBadge, section, since, spend, stateBadge, taskRow, webLink } from "./parts.js";
import { pipelineCard } from "./pipelines.js";
import { timeline } from "./timeline.js";

const PERIODS = ["1h", "12h", "24h", "7d"];
const WAITING = ["pending", "ready", "candidate"];
const RUNNING = ["running", "validating", "reviewing"];
const FIRST_ROWS = 8;
const FIRST_LANES = 50;

const total = (o, states) => states.reduce((sum, state) => sum + o.counts[state], 0);
const listHref = (states) => "#/tasks?state=" + states.join(",");

export function fleetPage({ root, signal }) {
  const choice = { since: "12h", limit: FIRST_LANES };
  let overview, night, pipelines, patrol;
  const choose = (change) => () => (Object.assign(choice, change), refresh());
  const show = () => overview && draw(root, h("h1.unseen", "Fleet"), needsYou(overview), Object.values(overview.counts).some(Boolean) ? [
    figures(overview),
    night && section("The night",
      h("div.choice", PERIODS.map((since) => h("button", { type: "button", "aria-pressed": String(since === choice.since), onclick: choose({ since }) }, since))),
      night.lane_count ? [timeline(night, choice.limit < 1000 && choose({ limit: Math.min(choice.limit * 5, 1000) })), charts(night)] : empty(`Nothing has run in the last ${choice.since}.`)),
    running(overview),
    quota(overview),
    overview.pull_requests.length > 0 && section("Pull requests", "", h("ul.card.rows", overview.pull_requests.map(pullRow))),
    h("div.columns", { "data-key": "lists" },
      listed("Queue", overview.waiting, total(overview, WAITING), WAITING, "No task waits.", (task) => taskRow(task, task.reason, stateBadge(task))),
      listed("Done lately", overview.finished, overview.counts.done, ["done"], "No task was done in the last day.", doneRow)),
    pipelines?.length > 0 && section("Pipelines", "", h("div.cards", pipelines.map(pipelineCard))),
  ] : welcome(), patrol !== undefined && lastPatrol(patrol));

  watch(signal, 2000, () => get("/timeline", choice), (latest) => ((night = latest), show()));
  watch(signal, 3000, () => get("/pipelines", { limit: 3 }), (page) => ((pipelines = page.items), show()));
  watch(signal, 10000, () => get("/patrol"), (latest) => ((patrol = latest), show()), (error) => error.kind === "not_found" && ((patrol = null), show()));
  return (latest) => ((overview = latest), show());
}

function welcome() {
  return h("div.card.welcome", { "data-key": "welcome" },
    h("h2", "No tasks yet"),
    h("p", "Queue some work, and come back to finished branches."),
    h("a.button.primary", { href: "#/add" }, "Add a task"),
    h("p.dim", "Or in any repository: ", h("code", 'midwatch add "Fix the flaky login test"')));
}

function figures(o) {
  const tasks = (label, states) => h("a.card", { href: listHref(states) }, h("strong", number(total(o, states))), h("span.dim", label));
  const figure = (value, label) => h("div.card", h("strong", value), h("span.dim", label));
  return h("div.figures", { "data-key": "figures" },
    tasks("running", RUNNING), tasks("waiting", WAITING), tasks("blocked", ["blocked"]), tasks("done", ["done"]),
    figure(bytes(o.memory), o.free_memory == null ? "in use" : `used, ${bytes(o.free_memory)} free`),
    o.estimated_usd != null ? figure("~" + money(charged(o)), "estimated, in 24 hours")
      : figure(o.cost_usd == null ? "–" : money(o.cost_usd), o.cost_usd == null ? "no known cost" : "in 24 hours"));
}

function running(o) {
  const n = total(o, RUNNING);
  return section("Running", !o.paused && button("Pause the fleet", () => act("The fleet is paused.", "/pause")),
    n ? h("ul.card.rows", o.running.map(runningRow), n > o.running.length && moreRow(n, RUNNING)) : empty("No agent is running."));
}

function quota(o) {
  const rows = o.accounts.flatMap((account) => account.windows.map((window) => windowRow(account, window)));
  return rows.length > 0 && section("Quota", "", h("ul.card.rows", rows));
}

function windowRow(account, { name, used_percent, resets_at }) {
  const known = used_percent != null;
  return h("li.row", { "data-key": `${account.name} ${name}` },
    h("p.grow", h("strong", account.name), " " + name),
    known && account.stopped && used_percent >= account.stop_at_percent && h("span.badge.warn", `stop_at is ${account.stop_at_percent}%`),
    h("span.dim", known ? joined(`${used_percent}% used`, resets_at && "resets in " + duration(Date.parse(resets_at) - now())) : "unknown"));
}

function runningRow(task) {
  const run = liveRun(task);
  if (!run) return taskRow(task, task.progress || task.reason, h("span.dim", joined(task.owner, task.last_heartbeat_at && "heartbeat " + ago(task.last_heartbeat_at))));
  return taskRow(task, run.activity || task.reason, [
    run.quiet_since && h("span.badge.warn", "quiet " + since(run.quiet_since)),
    (task.paused || task.state !== "running") && stateBadge(task),
    h("span.dim", joined(run.agent, run.sub_agents.length > 0 && count(run.sub_agents.length, "sub-agent"), since(run.started_at), run.memory && bytes(run.memory), spend(task))),
  ]);
}

const pullRow = ({ task, title, pull_request, pull_request_state }) => taskRow({ id: task, title }, webLink(pull_request), pullBadge(pull_request_state));

function doneRow(task) {
  const changes = task.changes?.files > 0 && h("span.changes", h("ins", "+" + task.changes.insertions), " ", h("del", "−" + task.changes.deletions));
  return taskRow(task, task.result || task.branch || task.reason, [changes, pullBadge(task.pull_request_state), h("span.dim", ago(task.updated_at))]);
}

const moreRow = (n, states) => h("li.row", { "data-key": "more" }, h("a", { href: listHref(states) }, `See all ${number(n)}`));

function listed(title, tasks, n, states, none, row) {
  const shown = tasks.slice(0, FIRST_ROWS);
  return section(title, "", shown.length ? h("ul.card.rows", shown.map(row), n > shown.length && moreRow(n, states)) : empty(none));
}

function lastPatrol(patrol) {
  if (!patrol) return section("Last patrol", "", empty("There has been none. ", h("code", "midwatch patrol --enable"), " checks the host and the forge."));
  return section("Last patrol", ago(patrol.at), h("ul.card.rows.notices",
    patrol.findings.map((finding) => h("li.row", badge(finding.priority), h("div.grow", h("p", finding.message), h("p.dim", finding.action)), finding.fixed && h("span.badge.good", "fixed"))),
    patrol.checks.filter((check) => check.error).map((check) => h("li.row", h("span.badge.warn", "unknown"), h("p.grow", `${check.name}: ${check.error}`))),
    h("li.row", h("details.grow", h("summary", joined(count(patrol.checks.length, "check"), count(patrol.findings.length, "finding"))),
      h("dl", patrol.checks.map((check) => [h("dt", check.name), h("dd", check.summary || check.error)]))))));
}
