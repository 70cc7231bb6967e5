// A lane for each task.

import { h } from "./dom.js";
import { button, joined, number, taskLink } from "./parts.js";
import { clock, DAY, day, duration, HOUR, MINUTE, SECOND, stamp } from "./time.js";

const TICK_STEPS = [
  ...[1, 2, 5, 10, 30].map((n) => n * SECOND),
  ...[1, 2, 5, 10, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  DAY,
  2 * DAY,
];

const LEGEND = {
  "bar.good": "succeeded",
  "bar.live": "running",
  "bar.bad": "failed",
  "bar.stopped": "stopped or lost",
  "bar.warn": "refused",
  "bar.idle": "asked or cancelled",
  "bar.hold": "paused",
  "mark": "midwatch stepped in",
  "mark.person": "a person did",
};

// scale returns a function that says how far along a timeline a time is, from 0 to 100.
export function scale(night) {
  const from = Date.parse(night.from);
  const length = Date.parse(night.to) - from;
  return (at) => Math.min(Math.max(((new Date(at) - from) / length) * 100, 0), 100);
}

// axis labels round times in the reader's zone, and midnight with its date.
export function axis(night, mostTicks) {
  const from = Date.parse(night.from);
  const to = Date.parse(night.to);
  const step = TICK_STEPS.find((step) => (to - from) / step <= mostTicks) ?? to - from;
  const zone = new Date(from).getTimezoneOffset() * MINUTE;
  const x = scale(night);
  const ticks = [];
  for (let at = Math.ceil((from - zone) / step) * step + zone; at <= to; at += step) {
    const label = (at - zone) % DAY === 0 ? day(at) : clock(at, step < MINUTE);
    const fits = x(at) > 4 && x(at) < 96;
    if (fits) ticks.push(h("span", { style: { left: x(at) + "%" } }, label));
  }
  return h("div.axis", { "aria-hidden": "true" }, ticks);
}

// zoomed leaves out the time before the lanes that are shown, if those are not all.
function zoomed(night) {
  const first = Math.min(...night.lanes.flatMap((lane) => lane.bars.map((bar) => Date.parse(bar.from))));
  if (!night.next || first <= Date.parse(night.from) || first >= Date.parse(night.to)) return night;
  return { ...night, from: new Date(first).toISOString(), pauses: night.pauses.filter((pause) => Date.parse(pause.to) > first) };
}

// timeline offers more lanes if it is given a function for that.
export function timeline(whole, more) {
  const night = zoomed(whole);
  const x = scale(night);

  const piece = (kind, label, style) => h("span." + kind, { role: "img", title: label, "aria-label": label, style });
  const stretch = (kind, from, to, ...about) => {
    const label = joined(`${stamp(from)}, for ${duration(new Date(to) - new Date(from))}`, ...about);
    return piece(kind, label, { left: x(from) + "%", width: x(to) - x(from) + "%" });
  };
  const hold = ({ from, to, subject, reason }) => stretch("bar.hold", from, to, subject + " is paused", reason);
  const run = ({ from, to, name, mark, reason }) => stretch("bar." + mark.tone, from, to ?? night.to, name, mark.words, reason);
  const intervention = ({ at, actor, reason }) =>
    piece(actor === "daemon" ? "mark" : "mark.person", joined(stamp(at), actor, reason), { left: x(at) + "%" });

  const lane = (key, label, ...pieces) => h("li.lane", { "data-key": key }, label, h("div.track", pieces));
  const pauseLane = ([subject, pauses]) => lane(subject, h("span.dim", subject), pauses.map(hold));
  const taskLane = ({ task, title, waits, bars, marks }) =>
    lane(task, taskLink({ id: task, title }), waits.map(hold), bars.map(run), marks.map(intervention));

  return h("div.card.timeline", { "data-key": "timeline" },
    h("div.lane", h("span.dim", "From " + stamp(night.from)), axis(night, innerWidth < 700 ? 4 : 10)),
    h("ul", [...Map.groupBy(night.pauses, (pause) => pause.subject)].map(pauseLane), night.lanes.toReversed().map(taskLane)),
    h("div.legend",
      Object.entries(LEGEND).map(([kind, label]) => h("span", h("i." + kind), label)),
      night.next && h("span.last",
        `The newest ${number(night.lanes.length)} of ${number(night.lane_count)} tasks`,
        more && button("Show more", more))));
}
