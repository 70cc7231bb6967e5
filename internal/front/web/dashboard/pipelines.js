// A pipeline as a graph: a row for each depth, and a line for each need.

import { h } from "./dom.js";
import { ago, badge, count, joined, taskHref, taskRefs, tone } from "./parts.js";

const ROW = 50; // pixels, of which a step takes STEP
const STEP = 32;
const NARROWEST = 76;

export function pipelineCard(pipeline) {
  const rows = [...Map.groupBy(pipeline.steps, (step) => step.depth).values()];
  const widest = Math.max(...rows.map((row) => row.length));
  const places = new Map(rows.flatMap((row, y) => row.map((step, i) => [step.id, { x: ((i + 0.5 + (widest - row.length) / 2) / widest) * 100, y: y * ROW }])));
  const height = (rows.length - 1) * ROW + STEP;

  const edge = (from, to) => h("path", { d: `M${from.x} ${from.y + STEP}C${from.x} ${to.y} ${to.x} ${from.y + STEP} ${to.x} ${to.y}` });
  const node = (step) => {
    const task = step.tasks.find((task) => task.state === step.state) ?? step.tasks[0];
    const state = step.state === "running" && !step.tasks.some((task) => tone(task.state) === "live") ? "waiting" : step.state;
    const label = joined(step.id, state, step.skipped, step.tasks.length > 1 && count(step.tasks.length, "task"));
    const { x, y } = places.get(step.id);
    return h(`a.step.${step.skipped ? "skipped" : tone(state)}`, {
      "data-key": step.id, href: task && taskHref(task.id), title: label, "aria-label": label,
      style: { left: x + "%", top: y + "px", height: STEP + "px", width: `min(${96 / widest}%, 11rem)` },
    }, h("span.clip", step.id), step.tasks.length > 1 && h("small", "×" + step.tasks.length));
  };

  return h("article.card", { "data-key": pipeline.id },
    h("div.heading", h("h3", `${pipeline.formula} · ${pipeline.service}`), badge(pipeline.state)),
    h("p.dim", `Pipeline ${pipeline.id} · ${ago(pipeline.started_at)}`, pipeline.fixes.length > 0 && [" · fixes: ", taskRefs(pipeline.fixes.map((fix) => fix.id))]),
    h("div.scroll", h("div.graph", { style: { height: height + "px", minWidth: widest * NARROWEST + "px" } },
      h("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
        pipeline.steps.map((step) => step.needs.map((need) => edge(places.get(need), places.get(step.id))))),
      pipeline.steps.map(node))));
}
