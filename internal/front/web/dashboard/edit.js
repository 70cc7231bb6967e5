// The dialog that changes a task.

import { post, toast } from "./api.js";
import { h } from "./dom.js";
import { cronField, handOverField, otherAgents, TIME_HINT } from "./fields.js";
import { formDialog, linesOf, wordsOf } from "./form.js";
import { prose } from "./parts.js";

// textsOf returns each field as it stands for a task.
function textsOf(task) {
  return {
    prompt: task.prompt,
    title: task.title,
    check: task.checks.join("\n"),
    tag: task.tags.join(", "),
    priority: String(task.priority),
    after: task.after.join(", "),
    at: "",
    agent: "",
    cron: task.cron,
    timeout: task.limits.timeout,
    attempts: String(task.limits.attempts),
    max_cost_usd: String(task.limits.max_cost_usd || ""),
  };
}

function fields(form, task, agents) {
  const texts = textsOf(task);
  const now = (name, more) => ({ value: texts[name], ...more });
  // What the server has masked, and a check of several lines, would not come back as they were written.
  const hasPrompt = !task.masked && task.prompt !== "";
  const hasChecks = !task.masked && !task.checks.some((check) => check.includes("\n"));
  return [
    form.input("title", "Title", now("title")),
    hasPrompt && form.area("prompt", "What to do", now("prompt", { rows: 5, hint: "A new prompt begins a new conversation" })),
    hasChecks && form.code("check", "Checks", now("check", { hint: "One on each line" })),
    !hasChecks && h("p.dim", prose(`Some of it has a secret or several lines, and is for \`midwatch edit ${task.id}\` to change.`)),
    h("div.columns.short",
      form.input("tag", "Tags", now("tag")),
      form.number("priority", "Priority", now("priority")),
      task.cron ? cronField(form, now("cron")) : form.input("after", "After tasks", now("after")),
      form.input("timeout", "Timeout of a run", now("timeout")),
      form.number("attempts", "Attempts", now("attempts", { min: 0 })),
      form.number("max_cost_usd", "Budget in dollars", now("max_cost_usd", { min: 0, step: "any", hint: "0 means none" }))),
    h("div.columns",
      form.input("at", task.cron ? "Next time" : "Start at", { placeholder: "As it is", hint: TIME_HINT + "; or none" }),
      handOverField(form, task, agents)),
  ];
}

// changesOf has only what the person has changed, so that it undoes nobody else's edit.
function changesOf(form, task) {
  const texts = textsOf(task);
  const changed = (name, read = (text) => text) =>
    (form.touched(name) && form.text(name) !== texts[name].trim() ? read(form.text(name)) : undefined);
  const orZero = (text) => text || "0";
  return {
    prompt: changed("prompt"),
    title: changed("title"),
    tags: changed("tag", (text) => (text ? [text] : [])),
    priority: changed("priority", Number),
    after: changed("after", wordsOf),
    at: changed("at"),
    cron: changed("cron"),
    settings: {
      agent: changed("agent"),
      check: changed("check", (text) => (text ? linesOf(text) : [""])), // An empty word empties a list.
      timeout: changed("timeout", orZero),
      attempts: changed("attempts"),
      max_cost_usd: changed("max_cost_usd", orZero),
    },
  };
}

export async function editDialog(task) {
  const agents = task.prompt && !task.external ? await otherAgents(task) : [];

  async function send(form) {
    const edited = await post(`/tasks/${task.id}/edit`, changesOf(form, task));
    const rests = ["blocked", "done", "cancelled"].includes(edited.state);
    toast(`Task ${task.id} is edited.` + (rests ? ` It stays ${edited.state} until you retry it.` : ""));
  }

  const prefix = `task/${task.id}/edit/`;
  formDialog({ title: `Edit task ${task.id}`, prefix, verb: "Save", fields: (form) => fields(form, task, agents), send });
}
