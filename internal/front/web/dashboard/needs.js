// What needs a person.

import { act } from "./api.js";
import { h } from "./dom.js";
import { ago, badge, button, clock, count, duration, evidence, now, number, pullBadge, section, taskRefs, webLink } from "./parts.js";

const FIRST_GATES = 4;

function daemonTrouble({ daemon, counts, pull_requests }) {
  if (daemon.stalled) return "The daemon has stalled, and runs go on unwatched. Run `midwatch stop`, then `midwatch serve`.";
  if (daemon.trouble) return "The daemon is in trouble: " + daemon.trouble;
  const waiting = pull_requests.length > 0 || Object.entries(counts).some(([state, n]) => n && !["done", "cancelled", "blocked"].includes(state));
  return !daemon.running && !daemon.other_hosts && waiting ? "The daemon is not running, and tasks wait for it. `midwatch serve` starts it." : "";
}

const waitingPulls = (o) => o.pull_requests.filter((pull) => pull.needs_you);

const pausedAccounts = (o) => o.accounts.filter((account) => account.paused_until || account.paused_by);

export const needCount = (o) => waitingPulls(o).length + o.gate_count + o.breakers.length + pausedAccounts(o).length + o.alerts.length + o.doubtful_count + o.warnings.length + o.paused + !!daemonTrouble(o);

export function gateCard(gate, held = []) {
  const answer = (option) => (event) => {
    const note = event.target.closest("article").querySelector("input").value;
    act(`Gate ${gate.name} is resolved: ${option}.`, `/gates/${gate.id}/resolve`, { option, note });
  };
  const title = gate.tasks.length === 1 && held.find((task) => task.id === gate.tasks[0])?.title;
  return h("article.card.gate", { "data-key": gate.id, "aria-label": "Gate " + gate.name },
    h("p.dim.clip", `Gate ${gate.name} · ${ago(gate.opened_at)}`,
      gate.tasks.length > 0 && [" · holds ", taskRefs(gate.tasks.slice(0, 5))], gate.tasks.length > 5 && ` and ${gate.tasks.length - 5} more`, title && [": ", h("bdi", title)]),
    h("h3.question", gate.question),
    evidence("Why", gate.why),
    h("input", { type: "text", placeholder: "A note for the agent (optional)", "aria-label": "A note for the agent" }),
    h("div.buttons", gate.options.map((option) => {
      const advised = option === gate.recommendation;
      return h("button" + (advised ? ".primary" : ""), { type: "button", value: option, onclick: answer(option) }, option, advised && h("small", " recommended"));
    })));
}

const notice = (key, label, message, action) => h("li.row", { "data-key": key }, label, h("p.grow", message), action);

function accountNotice(account) {
  const left = Date.parse(account.paused_until) - now();
  const when = left > 0 ? `until ${clock(account.paused_until)}, in ${duration(left)}` : account.paused_by ? "until you resume it" : account.probing ? "and being probed" : "until a run gets an answer";
  return notice("account " + account.name, badge("paused"), [h("strong", account.name), ` is paused ${when}: `, account.reason],
    left > 0 && button("Try now", () => act(`One run will probe ${account.name}.`, `/accounts/${encodeURIComponent(account.name)}/resume`)));
}

function breakerNotice({ service, agent, task, last_error }) {
  return notice(`breaker ${service} ${agent}`, h("span.badge.bad", "breaker"), [h("strong", `${service}/${agent}`), " is held since ", taskRefs([task]), " failed: ", last_error],
    button("Reset", () => act("The breaker is closed.", "/breakers/reset", { service, agent })));
}

export function needsYou(o) {
  if (!needCount(o)) return h("p.calm", { "data-key": "calm" }, "Nothing needs you.");
  const trouble = daemonTrouble(o);
  const notices = [
    trouble && notice("daemon", h("span.badge.bad", "daemon"), trouble),
    o.paused && notice("fleet", badge("paused"), `The whole fleet is paused${o.paused_until ? " until " + clock(o.paused_until) : ""}.`, button("Resume", () => act("The fleet is resumed.", "/resume"))),
    o.breakers.map(breakerNotice),
    pausedAccounts(o).map(accountNotice),
    o.alerts.map((alert) => notice("alert " + alert.id, badge(alert.priority), alert.message,
      button("Acknowledge", () => act("The alert is hidden until its cause is gone.", `/alerts/${alert.id}/ack`)))),
    o.doubtful.map(({ task, title, concerns }) => notice("concern " + task, h("span.badge.warn", "concern"),
      [taskRefs([task]), " (", h("bdi", title), ") ", concerns.map((concern) => concern.message).join("; ")])),
    waitingPulls(o).map(({ task, title, pull_request, pull_request_state }) => notice("pull " + task, pullBadge(pull_request_state),
      ["The pull request of ", taskRefs([task]), " (", h("bdi", title), ") waits for you: ", webLink(pull_request)])),
    o.warnings.map(({ message, tasks }) => notice("warning " + message, h("span.badge.idle", "warning"),
      [taskRefs(tasks.slice(0, 5)), tasks.length > 5 && ` and ${tasks.length - 5} more`, ": ", message])),
  ].flat().filter(Boolean);
  const card = (gate) => gateCard(gate, o.held);
  const later = o.gates.slice(FIRST_GATES);
  return section("Needs you", number(needCount(o)),
    o.gates.length > 0 && h("div.cards", { "data-key": "gates" }, o.gates.slice(0, FIRST_GATES).map(card)),
    later.length > 0 && h("details", h("summary", count(o.gate_count - FIRST_GATES, "more gate")), h("div.cards", later.map(card)),
      o.gate_count > o.gates.length && h("p.dim", "The rest follow as these are answered.")),
    notices.length > 0 && h("ul.card.rows.notices", notices));
}

// concernList shows the concerns of one task.
export function concernList({ concerns }) {
  return concerns.length > 0 && h("ul.card.rows.notices", { "data-key": "concerns" }, concerns.map(({ kind, message, accepted }) =>
    notice(kind + message, accepted ? h("span.badge.idle", "accepted") : h("span.badge.warn", "concern"), "It " + message)));
}
