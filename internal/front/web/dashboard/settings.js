// The fields that say how new work is to be done, and the part of a request that they make.

import { h } from "./dom.js";
import { cronField, folderField, TIME_HINT } from "./fields.js";
import { given, linesOf, wordsOf } from "./form.js";
import { count } from "./parts.js";

export const COMMAND = ":command"; // stands for no agent, since no agent's name has a colon

// keepsChecks reports whether typed checks are added to the project's. One that the server has masked cannot be sent back.
const keepsChecks = (form, project) => !form.checked("instead") && !project.masked;

function checksHint(form, project) {
  if (!project?.checks.length) return "One on each line";
  const theirs = "the project's " + count(project.checks.length, "check");
  if (project.masked) return `One on each line. Any that you type replace ${theirs}, since those hold a secret`;
  return `One on each line, ${keepsChecks(form, project) ? "besides" : "instead of"} ${theirs}`;
}

export function commonFields(form, kind, choices) {
  const project = choices?.settings;
  const chosen = form.text("agent");
  // A choice stays on offer while the agents load, and in a folder that lacks it. Sending then says what is wrong.
  const names = new Set([...(choices?.agents ?? []), chosen].filter((name) => name && name !== COMMAND));
  const agents = [["", project?.agent ? `The usual one: ${project.agent}` : "The usual one"], ...[...names].map((name) => [name, name])];
  if (kind === "task" || chosen === COMMAND) agents.push([COMMAND, "None: run it as a shell command"]);
  return [
    h("div.columns", folderField(form, choices), form.select("agent", "Agent", agents)),
    form.code("check", "Checks that must pass", { placeholder: "go test ./...", hint: checksHint(form, project) }),
    project?.checks.length > 0 && !project.masked && form.checkbox("instead", "Leave out the project's checks"),
  ];
}

const MORE = ["title", "tag", "at", "cron", "after", "priority", "into", "model", "timeout", "max_cost_usd"];

export function moreFields(form, kind, choices) {
  const project = choices?.settings;
  const placement = kind !== "plan" && [
    kind === "task" && form.input("title", "Title", { placeholder: "The prompt's first line" }),
    form.input("tag", "Tags", { placeholder: "tonight, billing" }),
    form.input("at", "Start at", { placeholder: "As soon as it can", hint: TIME_HINT }),
    cronField(form),
    form.input("after", "After tasks", { placeholder: "12, 13" }),
    form.number("priority", "Priority", { placeholder: "0; higher starts sooner" }),
    form.input("into", "Land on branch", { placeholder: "Leave it for your review" }),
  ];
  const budget = { min: 0, step: "any", placeholder: project?.limits.max_cost_usd || "None", hint: "0 means no budget" };
  const inUse = MORE.some((name) => form.text(name)) || form.checked("pr"); // A draft must not be sent unseen.
  return h("details", { open: inUse }, h("summary", "More"), h("div.stack",
    h("div.columns",
      placement,
      form.input("model", "Model", { placeholder: project?.model || "The agent's own" }),
      form.input("timeout", "Timeout of a run", { placeholder: project?.limits.timeout }),
      form.number("max_cost_usd", "Budget in dollars", budget)),
    kind !== "plan" && form.checkbox("pr", "Open a pull request when it is done")));
}

// checksOf is empty if the project's settings are to stand.
function checksOf(form, project) {
  const typed = linesOf(form.text("check"));
  if (typed.length === 0) return form.checked("instead") && !project.masked ? [""] : []; // An empty word empties a list.
  return keepsChecks(form, project) ? [...new Set([...project.checks, ...typed])] : typed;
}

export function commonOf(form, kind, choices) {
  const agent = form.text("agent");
  if (agent === COMMAND && kind !== "task") throw Object.assign(new Error("--agent: only one task can be a command"), { kind: "invalid" });
  return given({
    repo: form.text("repo"),
    tags: [form.text("tag")].filter(Boolean),
    at: form.text("at"),
    cron: form.text("cron"),
    after: wordsOf(form.text("after")),
    priority: Number(form.text("priority")),
    into: form.text("into"),
    pr: form.checked("pr"),
    settings: given({
      agent: agent !== COMMAND && agent,
      check: checksOf(form, choices.settings),
      model: form.text("model"),
      timeout: form.text("timeout"),
      max_cost_usd: form.text("max_cost_usd"),
    }),
  });
}
