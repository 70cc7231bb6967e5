// The page that adds work: one task, a list of them, or a goal for an agent to plan.

import { get, post, refresh, rehearse, toast, watch } from "./api.js";
import { confirmed } from "./dialog.js";
import { draw, h } from "./dom.js";
import { dropDrafts, readDraft, saveDraft } from "./drafts.js";
import { Form, inLabels, linesOf } from "./form.js";
import { ask } from "./pager.js";
import { choice, count, empty, prose, section, taskHref } from "./parts.js";
import { listPreview, projectSettings } from "./preview.js";
import { COMMAND, commonFields, commonOf, moreFields } from "./settings.js";
import { SECOND } from "./time.js";

const PREFIX = "add/";
const TYPING_REST = 400; // ms
const TITLE_WIDTH = 72;

// Each kind keeps its own text, and all share the settings.
const textKey = (kind) => `add-text/${kind}/`;
const textOf = (kind) => readDraft(textKey(kind)) ?? "";

function oneTask(form, common) {
  const text = textOf("task").trim();
  const title = form.text("title");
  if (form.text("agent") !== COMMAND) return { ...common, prompt: text, title };
  if (!text) throw new Error("the command is empty");
  return { ...common, command: ["sh", "-c", text], title: title || linesOf(text)[0].slice(0, TITLE_WIDTH) };
}

const listOf = (common) => ({ text: textOf("list"), defaults: common });

// send posts what the form has, and resolves to the server's answer and the address to go to.
const KINDS = {
  task: {
    label: "One task",
    verb: "Add the task",
    text: (form, attributes) => form.area("prompt", "What to do", { rows: 7, placeholder: "Fix the flaky login test", ...attributes }),
    async send(form, common) {
      const added = await post("/tasks", oneTask(form, common), "add");
      return [added, taskHref(added.id)];
    },
  },
  list: {
    label: "A list",
    verb: "Add the tasks",
    text: (form, attributes) => form.code("list", "The tasks", {
      rows: 10,
      placeholder: "- Fix the flaky login test\n- Add a --verbose flag",
      hint: prose("Markdown, CSV or JSON Lines, as for `midwatch add --from`. The settings below are for each task."),
      ...attributes,
    }),
    async send(form, common) {
      const added = await post("/lists", listOf(common), "add");
      toast(count(added.tasks.length, "task") + " added.");
      return [added, "#/tasks"];
    },
  },
  plan: {
    label: "A goal to plan",
    verb: "Ask for a plan",
    text: (form, attributes) => form.area("goal", "The goal", {
      rows: 7,
      placeholder: "Move the storefront to Vite",
      hint: "An agent reads the project and writes a list of tasks, which you can then add.",
      ...attributes,
    }),
    async send(form, { repo, settings }) {
      const added = await post("/plans", { goal: textOf("plan").trim(), repo, settings }, "add");
      return [added, taskHref(added.id)];
    },
  },
};

// planAsList opens this page with a planner's tasks as its list.
export async function planAsList({ plan, repo }) {
  const replaces = textOf("list").trim() && textOf("list") !== plan;
  if (replaces && !(await confirmed("The form has a list that you have not added. Replace it?", "Yes, replace"))) return;
  saveDraft(textKey("list"), plan);
  saveDraft(PREFIX + "repo", repo);
  location.hash = "#/add?kind=list";
}

export function addPage({ root, query, signal }) {
  const form = new Form(PREFIX, show);
  const kind = () => (Object.hasOwn(KINDS, query.get("kind")) ? query.get("kind") : "task");
  let known = {}; // choices and preview, as far as they go before a problem
  let lastAsked = { question: null, preview: null };
  let typing;

  const loadChoices = () => get("/choices", { repo: form.text("repo") });

  // A preview runs git, so it is asked for only when the form has changed.
  async function loadPreview(choices) {
    if (kind() !== "list" || !textOf("list").trim()) return null;
    const list = listOf(commonOf(form, "list", choices));
    const question = JSON.stringify(list);
    if (question !== lastAsked.question) lastAsked = { question, preview: await rehearse("/lists/dry-run", list) };
    return lastAsked.preview;
  }

  async function load() {
    const latest = {};
    try {
      latest.choices = await loadChoices();
      latest.preview = await loadPreview(latest.choices);
    } catch (error) {
      if (!error.kind) throw error;
      latest.problem = error.message;
    }
    return latest;
  }

  async function send() {
    const sent = kind();
    const [added, address] = await KINDS[sent].send(form, commonOf(form, sent, await loadChoices()));
    added.advice.forEach((note) => toast(note, "warn"));
    form.clear();
    dropDrafts(textKey(sent));
    if (!signal.aborted) location.hash = address;
  }

  function chooseKind(key) {
    ask(query, { kind: key });
    form.dropProblem();
  }

  function typed() {
    clearTimeout(typing);
    typing = setTimeout(refresh, TYPING_REST);
  }

  function aside() {
    const { choices, preview, problem } = known;
    const trouble = problem && h("p.card.problem", prose(inLabels(problem, root.querySelector("form")).words));
    if (!choices) return trouble;
    const tasks = trouble || (preview ? listPreview(preview) : empty("The tasks show here as you type."));
    return [kind() === "list" && section("Preview", preview && count(preview.tasks.length, "task"), tasks), projectSettings(choices)];
  }

  function show() {
    if (signal.aborted) return;
    const { verb, text } = KINDS[kind()];
    const choices = known.choices;
    draw(root,
      h("div.heading",
        h("h1", "Add work"),
        choice("Kind", Object.entries(KINDS).map(([key, { label }]) => ({ key, label })), kind(), chooseKind)),
      h("div.split",
        h("div.card", { oninput: typed }, form.element({ verb, send },
          text(form, { draft: textKey(kind()), required: true }),
          commonFields(form, kind(), choices),
          moreFields(form, kind(), choices))),
        h("div.stack", aside())));
  }

  show();
  root.querySelector("textarea").focus();
  watch(signal, 10 * SECOND, load, (latest) => {
    known = latest;
    show();
  });
}
