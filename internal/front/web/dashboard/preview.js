// What new work would get, shown beside its form.

import { h } from "./dom.js";
import { sentence } from "./markdown.js";
import { commands, count, dotted, empty, facts, prose, section } from "./parts.js";

const MOST_ROWS = 200;

export function projectSettings({ repo, settings }) {
  return section("The project's settings", "", h("div.card.stack.tight",
    facts({
      Folder: repo,
      Agent: settings.agent || "the first that is installed",
      Model: settings.model,
      Setup: commands(settings.setup),
      Checks: settings.checks.length > 0 ? commands(settings.checks) : "none",
      Sandbox: settings.sandbox ? "on" : "off",
      Limits: settings.limits.words,
      Budget: settings.limits.budget || "none",
    }),
    h("p.dim", prose("`midwatch config` has the rest, and where each is set."))));
}

function plannedRow({ order, title, agent, model, follows, after, checks }) {
  const predecessors = [...follows.map((place) => "#" + place), ...after.map((id) => "task " + id)];
  return h("li.row", { "data-key": order },
    h("div.grow",
      h("p.task", h("span.id", "#" + order), " ", h("bdi", title)),
      h("p.dim", dotted(agent, model, predecessors.length > 0 && "after " + predecessors.join(", "))),
      commands(checks)));
}

// listPreview shows the tasks in the order in which they would start.
export function listPreview({ tasks, advice }) {
  const rows = tasks.toSorted((a, b) => a.order - b.order).slice(0, MOST_ROWS).map(plannedRow);
  const more = tasks.length - rows.length;
  return [
    advice.map((note) => h("p.remedy", prose(sentence(note)))),
    rows.length === 0 && empty("The list has no task."),
    rows.length > 0 && h("ul.card.rows.preview", rows, more > 0 && h("li.row.dim", "And " + count(more, "more task"))),
  ];
}
