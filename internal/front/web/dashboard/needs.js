// What needs a person.

import { act } from "./api.js";
import { h } from "./dom.js";
import { action, markBadge, notice, number, prose, section, taskHref, taskRefs, webLink } from "./parts.js";

export const needCount = (overview) => overview.gate_count + overview.notices.length;

const resumeAccount = (name) => `/accounts/${encodeURIComponent(name)}/resume`;

// REMEDIES has a button for each remedy that the server may name.
const REMEDIES = {
  resume_fleet: () => action("Resume", () => act("The fleet is resumed.", "/resume"), "primary"),
  resume_account: ({ subject }) => action("Resume", () => act(`The account ${subject} is resumed.`, resumeAccount(subject))),
  probe_account: ({ subject }) => action("Try now", () => act(`One run will probe ${subject}.`, resumeAccount(subject))),
  reset_breaker: ({ subject, agent }) =>
    action("Reset", () => act("The breaker is closed.", "/breakers/reset", { service: subject, agent })),
  acknowledge: ({ subject }) => action("Acknowledge", () => act("The alert is hidden until its cause is gone.", `/alerts/${subject}/ack`)),
  review: () => h("a.button.primary", { href: "#/review" }, "Review"),
};

// linked makes a link of the place where a message names its one task. Other tasks are listed after it.
function linked({ message, tasks }) {
  const name = tasks.length === 1 && message.match(new RegExp(`task ${tasks[0]}\\b`, "i"));
  if (!name) return [prose(message), " ", h("span.refs", taskRefs(tasks))];
  const link = h("a", { href: taskHref(tasks[0]) }, name[0]);
  return [prose(message.slice(0, name.index)), link, prose(message.slice(name.index + name[0].length))];
}

function noticeRow(row) {
  return notice(row.key, markBadge(row.mark), [linked(row), row.url && [" ", webLink(row.url)]], REMEDIES[row.remedy]?.(row));
}

const noticeList = (key, rows) => rows.length > 0 && h("ul.card.rows.notices", { "data-key": key }, rows.map(noticeRow));

// These stand above the gates, however many those are.
const comesFirst = ({ key }) => ["daemon", "fleet", "review"].includes(key);

export function needsYou(overview, gates) {
  const n = needCount(overview);
  if (n === 0 && gates.isEmpty) return h("p.calm", { "data-key": "calm" }, "Nothing needs you.");
  return section("Needs you", [gates.tidyButton(), n > 0 ? h("span", number(n)) : h("span.calm", "Nothing more")],
    noticeList("first", overview.notices.filter(comesFirst)),
    gates.elements(overview.gate_count),
    noticeList("rest", overview.notices.filter((row) => !comesFirst(row))));
}
