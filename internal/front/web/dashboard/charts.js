// Memory and cost over time.

import { h } from "./dom.js";
import { bytes, empty } from "./parts.js";
import { SECOND } from "./time.js";
import { axis, scale } from "./timeline.js";

const SHORTEST_GAP = 75 * SECOND; // over two samples of memory

export function charts(night, figures) {
  return h("div.columns", { "data-key": "charts" }, memoryChart(night), costChart(night, figures));
}

function memoryChart(night) {
  const most = Math.max(0, ...night.memory.map((point) => point.used));
  const leastFree = Math.min(...night.memory.map((point) => point.free ?? Infinity));
  if (most === 0) return figure("Memory", "", empty("None was measured."));
  const gist = `at most ${bytes(most)}` + (leastFree < Infinity ? `, with ${bytes(leastFree)} or more free` : "");
  return figure("Memory", gist, plot(night, "live", night.memory.map(({ at, used }) => ({ at, height: used / most }))));
}

function costChart(night, figures) {
  const charged = (point) => point.cost_usd + point.estimated_usd;
  const most = Math.max(0, ...night.cost.map(charged));
  if (most === 0) return figure("Cost", "", empty("No agent has reported its usage."));
  return figure("Cost", figures?.cost, plot(night, "warn", night.cost.map((point) => ({ at: point.at, height: charged(point) / most }))));
}

const figure = (title, gist, body) => h("figure.card.chart", h("figcaption", h("strong", title), " ", h("span.dim", gist)), body);

// stretches splits points where nothing was measured for a while.
function stretches(night, points) {
  const gap = Math.max((Date.parse(night.to) - Date.parse(night.from)) / 40, SHORTEST_GAP);
  const all = [];
  points.forEach((point, i) => {
    if (i === 0 || Date.parse(point.at) - Date.parse(points[i - 1].at) > gap) all.push([]);
    all.at(-1).push(point);
  });
  return all;
}

// plot takes points whose heights go from 0 to 1.
function plot(night, tone, points) {
  const x = scale(night);
  const shape = (stretch) => {
    const line = stretch.map(({ at, height }) => `${x(at).toFixed(2)} ${(100 - 96 * height).toFixed(2)}`).join("L");
    const area = `M${x(stretch[0].at)} 100L${line}V100z`;
    return [h("path.area", { d: area }), h("path.line", { d: `M${line}h0.1` })]; // A lone point needs a length to show.
  };
  return [
    h("svg." + tone, { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, stretches(night, points).map(shape)),
    axis(night, 5),
  ];
}
