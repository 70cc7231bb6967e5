// One task.

import { act, get, watch } from "./api.js";
import { draw, h } from "./dom.js";
import { concernList, gateCard } from "./needs.js";
import { ago, badge, button, bytes, clock, count, duration, empty, evidence, facts, joined, liveRun, now, pullBadge, section, since, spend, stateBadge, taskRefs, taskRow, webLink } from "./parts.js";
import { reviewPanel } from "./review.js";
import { transcript } from "./transcript.js";

export function taskPage({ root, id, signal }) {
  const [top, story, side] = [h("div.stack"), h("div"), h("div.stack")];
  const body = h("div.split", { hidden: true }, story, side);
  root.append(top, body);
  let begun = false;
  watch(signal, 1000, () => get("/tasks/" + id), (task) => {
    draw(top, heading(task), concernList(task), task.gates.map((gate) => gateCard(gate)));
    draw(side, steering(task), about(task), runs(task), task.children.length > 0 &&
      section("Its tasks", "", h("ul.card.rows", task.children.slice(0, 50).map((child) => taskRow(child, child.reason, stateBadge(child))))));
    body.hidden = false;
    if (begun) return;
    begun = true;
    story.append(section("Transcript", "", transcript(signal, id)));
    root.append(reviewPanel({ id, signal }));
  }, (error) => error.kind && draw(top, empty(error.message)));
}

const finished = (task) => task.state === "done" || task.state === "cancelled";

function heading(task) {
  const order = (label, verb, done) => button(label, () => act(`Task ${task.id} is ${done}.`, `/tasks/${task.id}/${verb}`), "", "toggle");
  const cancel = () => confirm(`Cancel task ${task.id}? Its work is kept.`) && act(`Task ${task.id} is cancelled.`, `/tasks/${task.id}/cancel`);
  const run = liveRun(task);
  return h("div",
    h("div.heading", h("h1", h("span.id", task.id), " ", h("bdi", task.title)),
      !finished(task) && h("div.buttons", task.paused ? order("Resume", "resume", "resumed") : order("Pause", "pause", "paused"), button("Cancel", cancel, "danger"))),
    h("p", stateBadge(task), " ", run?.quiet_since && [h("span.badge.warn", "quiet " + since(run.quiet_since)), " "], h("span.dim", run?.activity || task.progress || task.reason)));
}

// steering keeps what was typed until it has been taken.
function steering(task) {
  const send = (done, verb, key) => async (event) => {
    const note = event.target.closest("section").querySelector("textarea");
    if (await act(`Task ${task.id} ${done}.`, `/tasks/${task.id}/${verb}`, { [key]: note.value })) note.value = "";
  };
  return section("Tell it more", "", h("div.card.stack.tight",
    h("textarea", { rows: 2, placeholder: "A note for the agent", "aria-label": "A note for the agent" }),
    h("div.buttons", button("Reply", send("has your reply", "reply", "text")),
      (finished(task) || task.state === "blocked") && button("Retry", send("is queued again", "retry", "note"), "primary"))));
}

const quoted = (word) => (/^[\w./=:,@%+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function about(task) {
  const proof = task.evidence;
  return section("Task", "", h("div.card.stack.tight",
    task.prompt && h("pre.prose", { tabindex: 0, "aria-label": "Prompt" }, task.prompt),
    facts({
      Agent: task.owner || task.agent,
      Command: task.agent === "plain" && task.command.map(quoted).join(" "),
      Service: task.service,
      Folder: task.repo || task.workdir,
      Branch: task.branch,
      After: taskRefs(task.after),
      Parent: task.parent && taskRefs([task.parent]),
      Services: task.services.map((service) => service.command).join("\n"),
      Checks: task.checks.join("\n"),
      Strikes: task.strikes > 0 && `${task.strikes} of ${task.attempts}`,
      Spent: spend(task),
      Added: ago(task.added_at),
      Passed: proof && joined(proof.commit.slice(0, 12), proof.waived ? "checks waived" : count(proof.checks.length, "check"), proof.reviewer && "reviewed by " + proof.reviewer, proof.landed_on && "landed on " + proof.landed_on),
      Issue: webLink(task.issue),
      "Pull request": task.pull_request && [webLink(task.pull_request), " ", pullBadge(task.pull_request_state)],
    }),
    evidence("Plan", task.plan), evidence("Result", task.result), evidence("Review", proof?.review), evidence("Findings", task.findings), evidence("Notes", task.notes.join("\n\n"))));
}

function runs(task) {
  const claims = task.claims.map((claim) => ({ ...claim, id: claim.owner, started_at: claim.claimed_at, steps: [], warnings: [], sub_agents: [] }));
  const all = [...task.runs, ...task.landings, ...claims].sort((a, b) => Date.parse(b.started_at) - Date.parse(a.started_at));
  return section("Runs", "", all.length ? h("ul.card.rows", all.map(runRow)) : empty("None has ended or begun here."));
}

function runRow(run) {
  const took = (run.ended_at ? Date.parse(run.ended_at) : now()) - Date.parse(run.started_at);
  return h("li.row", { "data-key": run.id + run.started_at }, h("div.grow.stack.tight",
    h("div.heading", h("strong", run.id), badge(run.outcome || run.state)),
    h("p.dim", joined(clock(run.started_at), duration(took), run.resumed && "resumed", run.turns > 0 && count(run.turns, "turn"), run.peak_memory && bytes(run.peak_memory), spend(run))),
    h("p", run.reason),
    run.warnings.map((warning) => h("p.dim", warning)),
    run.sub_agents.map((agent) => h("p.dim", joined("Sub-agent: " + agent.title, agent.activity))),
    run.steps.filter((step) => step.name !== "agent" && step.name !== "commit").map((step) =>
      h("p.dim", step.ending && h(step.exit_code === 0 ? "ins" : "del", step.exit_code === 0 ? "✓ " : "✗ "), h("code", step.command), " ", step.ending || "is running")),
    evidence("Evidence", run.evidence)));
}
