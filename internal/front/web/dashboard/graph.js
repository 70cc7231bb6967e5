// A pipeline as a graph: a row for each depth, and a line for each need.

import { h } from "./dom.js";
import { count, joined, taskHref } from "./parts.js";

const ROW_HEIGHT = 54; // pixels
const STEP_HEIGHT = 32;
const NARROWEST_STEP = 84;
const WIDEST_STEP = 190;
const PASSAGE_WIDTH = 0.25; // of a step's

// A line that skips a row has a passage there beside the steps, so that it runs behind none of them.
const passageKey = (from, depth) => `${from}\n${depth}`;

// rowsOf returns the slots of each row: its steps, and then its passages.
function rowsOf(steps) {
  const depths = new Map(steps.map((step) => [step.id, step.depth]));
  const rows = [];
  for (const step of steps) (rows[step.depth] ??= new Map()).set(step.id, 1);
  for (const step of steps) {
    for (const need of step.needs) {
      for (let depth = depths.get(need) + 1; depth < step.depth; depth++) rows[depth].set(passageKey(need, depth), PASSAGE_WIDTH);
    }
  }
  return rows;
}

// layOut centres each row. It returns the widest one's width in steps, and each slot's place: x in percent, y in pixels.
function layOut(rows) {
  const widthOf = (row) => [...row.values()].reduce((sum, width) => sum + width, 0);
  const widest = Math.max(...rows.map(widthOf));
  const places = new Map();
  rows.forEach((row, depth) => {
    let left = (widest - widthOf(row)) / 2;
    for (const [key, width] of row) {
      places.set(key, { x: ((left + width / 2) / widest) * 100, y: depth * ROW_HEIGHT, depth });
      left += width;
    }
  });
  return { widest, places };
}

// edge bends only between rows.
function edge(places, need, step) {
  let at = places.get(need);
  let path = `M${at.x} ${at.y + STEP_HEIGHT}`;
  while (at.depth < step.depth) {
    const arrives = at.depth + 1 === step.depth;
    const next = places.get(arrives ? step.id : passageKey(need, at.depth + 1));
    path += `C${at.x} ${next.y} ${next.x} ${at.y + STEP_HEIGHT} ${next.x} ${next.y}` + (arrives ? "" : `v${STEP_HEIGHT}`);
    at = next;
  }
  return h("path", { d: path });
}

function node(step, { x, y }, widest) {
  const task = step.tasks.find((task) => task.mark.words === step.mark.words) ?? step.tasks[0];
  const many = step.tasks.length > 1;
  const label = joined(step.id, step.mark.words, step.skipped, many && count(step.tasks.length, "task"));
  const style = { left: x + "%", top: y + "px", height: STEP_HEIGHT + "px", width: 92 / widest + "%" };
  return h("a.step." + (step.skipped ? "skipped" : step.mark.tone),
    { "data-key": step.id, href: task && taskHref(task.id), title: label, "aria-label": label, style },
    h("span.clip", step.id),
    many && h("small", "×" + step.tasks.length));
}

export function graph(steps) {
  const rows = rowsOf(steps);
  const { widest, places } = layOut(rows);
  const height = (rows.length - 1) * ROW_HEIGHT + STEP_HEIGHT;
  const style = { height: height + "px", minWidth: widest * NARROWEST_STEP + "px", maxWidth: widest * WIDEST_STEP + "px" };
  return h("div.scroll", h("div.graph", { style },
    h("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      steps.map((step) => step.needs.map((need) => edge(places, need, step)))),
    steps.map((step) => node(step, places.get(step.id), widest))));
}
