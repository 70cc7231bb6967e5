// What is on record about a task: its settings, and its runs.

import { h } from "./dom.js";
import {
  bytes, commands, count, dotted, empty, evidence, facts, joined, markBadge, prose, section, tagLinks, taskRefs, webLink,
} from "./parts.js";
import { duration, now, stamp } from "./time.js";

const PLAIN_WORD = /^[\w./=:,@%+-]+$/;
const quoted = (word) => (PLAIN_WORD.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const taskRef = (id) => id && taskRefs([id]);

export function aboutSection(task) {
  const proof = task.evidence;
  const pipeline = task.pipeline && [h("a", { href: "#/pipelines/" + task.pipeline }, "pipeline " + task.pipeline), `, as ${task.step}`];
  return section("Task", "", h("div.card.stack.tight",
    task.prompt && h("pre.prose", { tabindex: 0, "aria-label": "Prompt" }, task.prompt),
    facts({
      "Agent": joined(task.owner || task.agent, task.model),
      "Command": task.agent === "plain" && commands([task.command.map(quoted).join(" ")]),
      "Tags": tagLinks(task.tags),
      "Service": task.service,
      "Part of": pipeline,
      "Folder": task.repo || task.workdir,
      "Branch": task.branch,
      "Target": task.target && task.target + (task.into ? "" : ", if you land it"),
      "Landed on": proof?.landed_on,
      "After": taskRefs(task.after),
      "Parent": taskRef(task.parent),
      "Repeats": task.cron && h("code", task.cron),
      "Last added": taskRef(task.last_occurrence),
      "Added by": taskRef(task.occurrence_of),
      "Not before": task.waits_until && stamp(task.waits_until),
      "Priority": String(task.priority),
      "Setup": commands(task.setup),
      "Services": commands(task.services.map((service) => service.command)),
      "Checks": task.checks.length > 0 ? commands(task.checks) : "none",
      "Limits": task.limits.words,
      "Budget": task.limits.budget || "none",
      "Strikes": task.strikes > 0 && `${task.strikes} of ${task.attempts}`,
      "Cost": task.cost,
      "Added": stamp(task.added_at),
      "Commit": proof?.commit && h("code", proof.commit.slice(0, 12)),
      "Evidence": !task.findings && proof?.lines.join("\n"),
      "Issue": webLink(task.issue),
      "Pull request": webLink(task.pull_request),
    }),
    evidence("Review", proof?.review),
    evidence("Notes", task.notes.join("\n\n"))));
}

// asRun lets an outside worker's claim be drawn as a run.
const asRun = (claim) => ({ ...claim, id: claim.owner, started_at: claim.claimed_at, steps: [], warnings: [], sub_agents: [] });

export function runsSection(task) {
  const all = [...task.runs, ...task.landings, ...task.claims.map(asRun)];
  all.sort((a, b) => Date.parse(b.started_at) - Date.parse(a.started_at));
  return section("Runs", "", all.length ? h("ul.card.rows", all.map(runRow)) : empty("It has had none."));
}

function runRow(run) {
  const took = (run.ended_at ? Date.parse(run.ended_at) : now()) - Date.parse(run.started_at);
  const figures = dotted(
    stamp(run.started_at),
    duration(took),
    run.agent !== "plain" && run.agent,
    run.resumed && "resumed",
    run.turns > 0 && count(run.turns, "turn"),
    run.peak_memory && bytes(run.peak_memory),
    run.spent,
  );
  return h("li.row", { "data-key": run.id + run.started_at }, h("div.grow.stack.tight",
    h("div.heading", h("strong", run.id), markBadge(run.mark)),
    h("p.dim", figures),
    h("p", prose(run.reason)),
    run.warnings.map((warning) => h("p.dim", prose(warning))),
    run.sub_agents.map((agent) => h("p.dim", dotted("Sub-agent: " + agent.title, agent.activity))),
    run.steps.filter((step) => step.name !== "agent" && step.name !== "commit").map(stepLine),
    evidence("Evidence", run.evidence)));
}

function stepLine({ name, command, ending, exit_code, doubt }) {
  const passed = exit_code === 0;
  return h("p.dim",
    ending && (passed ? h("ins", "✓ ") : h("del", "✗ ")),
    name + " ",
    h("code", command),
    !passed && " " + (ending || "is running"),
    doubt && ", which does not count: " + doubt);
}
