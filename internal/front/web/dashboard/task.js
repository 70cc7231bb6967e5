// One task.

import { act, get, watch } from "./api.js";
import { planAsList } from "./add.js";
import { draw, h } from "./dom.js";
import { dropDrafts, readDraft } from "./drafts.js";
import { gateOptions, gateWords, noteBox } from "./gates.js";
import { markdown } from "./markdown.js";
import { noteKeyOf, orderButtons, retryButton } from "./orders.js";
import { action, badge, button, doing, empty, liveRun, markBadge, notice, prose, section, taskRow } from "./parts.js";
import { aboutSection, runsSection } from "./record.js";
import { reviewPanel } from "./review.js";
import { SECOND, since } from "./time.js";
import { transcript } from "./transcript.js";

const MOST_CHILDREN = 50;

export function taskPage({ root, id, signal }) {
  const top = h("div.stack");
  const conversation = h("div.stack");
  const main = h("div.stack", conversation);
  const side = h("div.stack");
  let known = null;

  function show() {
    const [task, { items: orders }] = known;
    draw(top, heading(task, orders), callouts(task));
    const parts = [outcome(task), answerForm(task, orders, show)];
    draw(conversation, task.gates.length > 0 ? parts.toReversed() : parts);
    draw(side, aboutSection(task), runsSection(task), children(task));
  }

  function take(latest) {
    if (!known) {
      main.append(section("Transcript", "", transcript(signal, id)));
      root.append(h("div.split", main, side), reviewPanel({ signal, id }));
    }
    known = latest;
    show();
  }

  const load = () => Promise.all([get("/tasks/" + id), get(`/tasks/${id}/actions`)]);
  root.append(top);
  watch(signal, SECOND, load, take, (error) => error.kind && draw(top, empty(prose(error.message))));
}

function heading(task, orders) {
  const quietSince = liveRun(task)?.quiet_since;
  return h("div.title",
    h("div.heading", h("h1", h("span.id", task.id), " ", h("bdi", task.title)), h("div.buttons", orderButtons(task, orders))),
    h("p.standing",
      markBadge(task.mark),
      markBadge(task.pull_request_mark),
      quietSince && badge("quiet " + since(quietSince), "warn"),
      h("span.dim", doing(task))));
}

// callouts has what a person must not miss about finished work.
function callouts({ id, findings, concerns, unmerged }) {
  const concern = ({ kind, message, accepted }) =>
    notice(kind + message, accepted ? badge("accepted") : badge("concern", "warn"), prose("It " + message));
  const rows = [
    concerns.map(concern),
    unmerged && notice("unmerged", badge("unmerged"), prose(unmerged), h("a.button", { href: "#/review/" + id }, "Review it")),
  ].flat().filter(Boolean);
  return [
    findings && h("div.card.callout.bad", { "data-key": "findings" }, h("h3", "What it found"), h("p.verbatim", prose(findings))),
    rows.length > 0 && h("ul.card.rows.notices", rows),
  ];
}

function outcome(task) {
  const plan = task.plan && section("Plan", button("Add these tasks…", () => planAsList(task), "primary"),
    h("div.card", h("pre", { tabindex: 0 }, task.plan)));
  return [plan, task.result && section("Result", "", h("div.card.result", { tabindex: 0 }, markdown(task.result)))];
}

// answerForm has the page's one note, which goes with whichever of its buttons is pressed.
function answerForm(task, orders, redraw) {
  const noteKey = noteKeyOf(task);
  const canReply = orders.includes("reply");
  const retry = retryButton(task, orders);
  if (task.gates.length === 0 && !canReply && !retry) return null;

  async function reply() {
    if (!(await act(`Task ${task.id} has your reply.`, `/tasks/${task.id}/reply`, { text: readDraft(noteKey)?.trim() ?? "" }))) return;
    dropDrafts(noteKey);
    redraw();
  }

  function submit(event) {
    event.preventDefault();
    if (canReply) reply();
  }

  const options = (gate) => gateOptions(gate, { title: task.title, noteKey, answered: redraw });
  const last = task.gates.at(-1);
  const earlier = (gate) => [gateWords(gate), h("div.buttons", options(gate))];
  return h("section", { "data-key": "answer", "aria-label": "Tell it more" },
    h("div.heading", h("h2", last ? "Needs you" : "Tell it more"), h("div.aside")),
    h("form.card.asks" + (last ? ".gate" : ""), { onsubmit: submit },
      h("div.asks", { hidden: !last }, task.gates.slice(0, -1).map(earlier), last && gateWords(last)),
      noteBox(noteKey, 2),
      h("div.buttons", { "data-key": "buttons" }, last && options(last), canReply && action("Reply", reply), retry)));
}

function children(task) {
  const row = (child) => taskRow(child, doing(child), markBadge(child.mark));
  return task.children.length > 0 && section("Its tasks", "", h("ul.card.rows", task.children.slice(0, MOST_CHILDREN).map(row)));
}
