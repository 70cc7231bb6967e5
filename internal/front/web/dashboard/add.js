// The form for a new task.

import { get, post, toast, watch } from "./api.js";
import { draw, h } from "./dom.js";
import { field, taskHref } from "./parts.js";

const COMMAND = ":command"; // No agent's name has a colon.

const lines = (text) => text.split("\n").filter((line) => line.trim());

function newTask(form) {
  const { prompt, title, repo, agent, check, after, priority, into, timeout, max_cost_usd } = Object.fromEntries(new FormData(form));
  const settings = { agent: agent !== COMMAND && agent, check: lines(check), timeout, max_cost_usd };
  return {
    ...(agent === COMMAND ? { command: ["sh", "-c", prompt], title: title || lines(prompt)[0]?.slice(0, 72) } : { prompt, title }),
    repo, into, priority: Number(priority), after: after.split(/[\s,]+/).filter(Boolean),
    settings: Object.fromEntries(Object.entries(settings).filter(([, value]) => value.length)),
  };
}

// draft holds the form, so that what was typed outlives a look at another page.
let draft = h("div.stack");
let choices = { repo: "", repos: [], agents: [] };

export function addPage({ root, signal }) {
  const sheet = root.appendChild(draft);
  const state = { problem: "", busy: false };
  const show = (change) => signal.aborted || draw(sheet, h("h1", "Add a task"), form(Object.assign(state, change), submit));

  async function submit(event) {
    event.preventDefault();
    if (state.busy) return;
    show({ busy: true, problem: "" });
    try {
      const task = await post("/tasks", newTask(event.target));
      draft = h("div.stack");
      task.advice.forEach((note) => toast(note, "warn"));
      location.hash = taskHref(task.id);
    } catch (error) {
      show({ busy: false, problem: error.message });
    }
  }

  show();
  root.querySelector("textarea").focus();
  watch(signal, 10000, () => get("/choices"), (latest) => ((choices = latest), show()));
}

function form({ problem, busy }, onsubmit) {
  const input = (name, placeholder, more) => h("input", { name, placeholder, type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...more });
  return h("form.card.stack.narrow", { onsubmit },
    field("What to do", h("textarea", { name: "prompt", rows: 7, required: true, placeholder: "Fix the flaky login test" })),
    h("div.columns",
      field("Folder", input("repo", choices.repo, { list: "repos" })),
      field("Agent", h("select", { name: "agent" },
        h("option", { value: "" }, "The usual one"),
        choices.agents.map((name) => h("option", { "data-key": name }, name)),
        h("option", { value: COMMAND, "data-key": COMMAND }, "None: run it as a shell command")))),
    h("datalist", { id: "repos" }, choices.repos.map((repo) => h("option", { value: repo }))),
    field("Checks that must pass, one on each line", h("textarea.mono", { name: "check", rows: 2, placeholder: "go test ./...", autocapitalize: "off", spellcheck: "false" })),
    h("details", h("summary", "More"), h("div.columns",
      field("Title", input("title", "The prompt's first line")),
      field("After tasks", input("after", "12, 13")),
      field("Priority", input("priority", "0", { type: "number" })),
      field("Land on branch", input("into", "Leave it on its own")),
      field("Timeout of a run", input("timeout", "2h")),
      field("Most to spend, in dollars", input("max_cost_usd", "No limit", { type: "number", min: 0, step: "any" })))),
    h("p.problem", { role: "alert" }, problem),
    h("div.buttons", h("button.primary", { type: "submit", "aria-disabled": busy && "true" }, "Add the task")));
}
