// What the fleet runs on: quota, hosts, and the last patrol.

import { act } from "./api.js";
import { h } from "./dom.js";
import { action, badge, count, dotted, empty, facts, notice, prose, section } from "./parts.js";
import { ago, duration, now } from "./time.js";

export function quotaSection({ accounts }) {
  const rows = accounts.flatMap((account) => account.windows.map((window) => windowRow(account, window)));
  return rows.length > 0 && section("Quota", "", h("ul.card.rows", rows));
}

function windowRow(account, { name, used_percent: used, resets_at: resets }) {
  const stops = account.stopped && used >= account.stop_at_percent;
  const words = used == null ? "unknown" : dotted(`${used}% used`, resets && "resets in " + duration(Date.parse(resets) - now()));
  return h("li.row", { "data-key": `${account.name} ${name}` },
    h("p.grow", h("strong", account.name), " " + name),
    stops && badge(`stop_at is ${account.stop_at_percent}%`, "warn"),
    h("span.dim", words),
    used != null && h("span.gauge." + (stops ? "warn" : "live"), h("span", { style: { width: Math.min(used, 100) + "%" } })));
}

const HOST_TONES = { serving: "good", draining: "warn", silent: "warn", lost: "bad" };

// hostSection is left out for a lone host, unless that is being drained.
export function hostSection(hosts) {
  return (hosts.length > 1 || hosts[0]?.draining) && section("Hosts", "", h("ul.card.rows.notices", hosts.map(hostRow)));
}

function hostRow(host) {
  const order = (label, verb, done) =>
    action(label, () => act(`${host.name} ${done}.`, `/hosts/${encodeURIComponent(host.name)}/${verb}`), "", "drain");
  return notice(host.name, badge(host.state, HOST_TONES[host.state]),
    [h("strong", host.name), " ", h("span.dim", dotted(count(host.live_runs, "run"), host.labels.join(", "), host.trouble || host.hold))],
    host.draining ? order("Resume", "resume", "takes tasks again") : order("Drain", "drain", "takes no more tasks"));
}

const PRIORITY_TONES = { P0: "bad", P1: "bad", P2: "warn" };

export function patrolSection(overview, patrol) {
  if (!overview.patrol_at) {
    return section("Last patrol", "", empty(prose("There has been none. `midwatch patrol --enable` checks the host and the forge.")));
  }
  if (!patrol) return null;
  const seen = (check) => prose(check.error ? "unknown: " + check.error : check.summary);
  const failed = patrol.checks.filter((check) => check.error);
  return section("Last patrol", ago(patrol.at), h("ul.card.rows.notices",
    patrol.findings.map(findingRow),
    failed.map((check) => notice(check.name, badge("unknown", "warn"), prose(`${check.name}: ${check.error}`))),
    h("li.row", { "data-key": "checks" }, h("details.grow",
      h("summary", dotted(count(patrol.checks.length, "check"), count(patrol.findings.length, "finding"))),
      facts(Object.fromEntries(patrol.checks.map((check) => [check.name, seen(check)])))))));
}

function findingRow({ priority, message, action: done, fixed }) {
  return h("li.row",
    badge(priority, PRIORITY_TONES[priority]),
    h("div.grow", h("p", prose(message)), h("p.dim", prose(done))),
    fixed && badge("fixed", "good"));
}
