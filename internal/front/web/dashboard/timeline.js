// A lane for each task.

import { h } from "./dom.js";
import { button, clock, duration, joined, number, taskLink, tone, words } from "./parts.js";

const STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800].map((s) => s * 1000);
const LEGEND = [["good", "succeeded"], ["live", "running"], ["bad", "failed"], ["stopped", "stopped or lost"], ["warn", "refused"], ["idle", "asked or cancelled"], ["hold", "paused"]];

// scale returns how far along a timeline a time is, from 0 to 100.
export function scale(night) {
  const [from, to] = [Date.parse(night.from), Date.parse(night.to)];
  return (at) => Math.min(Math.max(((new Date(at) - from) / (to - from)) * 100, 0), 100);
}

// axis labels round times, in the reader's zone.
export function axis(night, most) {
  const [from, to] = [Date.parse(night.from), Date.parse(night.to)];
  const step = STEPS.find((step) => (to - from) / step <= most) ?? to - from;
  const zone = new Date(from).getTimezoneOffset() * 60000;
  const x = scale(night);
  const ticks = [];
  for (let at = Math.ceil((from - zone) / step) * step + zone; at <= to; at += step) {
    const label = step >= 86400000 ? new Date(at).toLocaleDateString([], { weekday: "short" }) : clock(at, step < 60000);
    if (x(at) > 4 && x(at) < 96) ticks.push(h("span", { style: { left: x(at) + "%" } }, label));
  }
  return h("div.axis", { "aria-hidden": "true" }, ticks);
}

// zoomed leaves out the time before the lanes that are shown, if those are not all.
function zoomed(night) {
  const first = Math.min(...night.lanes.flatMap((lane) => lane.bars.map((bar) => Date.parse(bar.from))));
  if (!night.next || first <= Date.parse(night.from) || first >= Date.parse(night.to)) return night;
  return { ...night, from: new Date(first).toISOString(), pauses: night.pauses.filter((pause) => Date.parse(pause.to) > first) };
}

export function timeline(whole, more) {
  const night = zoomed(whole);
  const x = scale(night);
  const piece = (kind, label, style) => h("span." + kind, { role: "img", title: label, "aria-label": label, style });
  const stretch = (kind, from, to, ...about) =>
    piece(kind, joined(`${clock(from)}, for ${duration(new Date(to) - new Date(from))}`, about), { left: x(from) + "%", width: x(to) - x(from) + "%" });
  const hold = (hold) => stretch("bar.hold", hold.from, hold.to, hold.subject + " is paused", hold.reason);
  const lane = (key, label, ...pieces) => h("li.lane", { "data-key": key }, label, h("div.track", pieces));

  return h("div.card.timeline", { "data-key": "timeline" },
    h("div.lane", h("span"), axis(night, innerWidth < 700 ? 4 : 10)),
    h("ul",
      [...Map.groupBy(night.pauses, (pause) => pause.subject)].map(([subject, pauses]) => lane(subject, h("span.dim.clip", subject), pauses.map(hold))),
      night.lanes.toReversed().map((l) => lane(l.task, taskLink({ id: l.task, title: l.title }),
        l.waits.map(hold),
        l.bars.map((bar) => stretch("bar." + (bar.outcome === "blocked" ? "idle" : tone(bar.outcome)), bar.from, bar.to ?? night.to, bar.name, words(bar.outcome) || "running", bar.reason)),
        l.marks.map((mark) => piece(mark.actor === "daemon" ? "mark" : "mark.person", joined(clock(mark.at), mark.actor, mark.reason), { left: x(mark.at) + "%" }))))),
    h("div.legend",
      LEGEND.map(([kind, label]) => h("span", h("i.bar." + kind), label)),
      h("span", h("i.mark"), "midwatch stepped in"), h("span", h("i.mark.person"), "a person did"),
      night.next && h("span.last", `The newest ${number(night.lanes.length)} of ${number(night.lane_count)} tasks`, more && button("Show more", more))));
}
