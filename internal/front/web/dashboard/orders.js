// What a person can have done to one task. The server says which orders apply.

import { act, post, toast } from "./api.js";
import { confirmed } from "./dialog.js";
import { h } from "./dom.js";
import { dropDrafts, readDraft } from "./drafts.js";
import { editDialog } from "./edit.js";
import { handOverField, otherAgents, TIME_HINT } from "./fields.js";
import { formDialog, given } from "./form.js";
import { action, button, taskHref } from "./parts.js";

export const noteKeyOf = (task) => `task/${task.id}/note`;

const pause = ({ id }) => act(`Task ${id} is paused.`, `/tasks/${id}/pause`);

function pauseDialog({ id }) {
  formDialog({
    title: `Pause task ${id}`, prefix: `task/${id}/pause/`, verb: "Pause",
    fields: (form) => form.input("until", "Until", { required: true, hint: TIME_HINT }),
    send: (form) => post(`/tasks/${id}/pause`, { until: form.text("until") }),
  });
}

function resume({ id }) {
  const done = (task) => (task.paused ? `Task ${id} still waits, as the whole fleet is paused.` : `Task ${id} is resumed.`);
  act(done, `/tasks/${id}/resume`);
}

async function cancel({ id, title, state }) {
  const follows = state === "done"; // Only the following of its pull request is left to end.
  const question = follows ? `Stop following the pull request of task ${id}?` : `Cancel task ${id} (${title})? Its work is kept.`;
  if (await confirmed(question, follows ? "Yes, stop" : "Yes, cancel")) {
    act(follows ? "Its pull request is no longer followed." : `Task ${id} is cancelled.`, `/tasks/${id}/cancel`);
  }
}

async function undo({ id, evidence }) {
  if (!(await confirmed(`Revert task ${id} on ${evidence.landed_on}? A new task does that, with its checks.`, "Yes, undo"))) return;
  const undos = await act(([task]) => `Task ${task.id} undoes it.`, "/land", { tasks: [id], undo: true });
  if (undos) location.hash = taskHref(undos[0].id);
}

async function clean({ id }) {
  if (await confirmed(`Remove the branch, the workspace and the output of task ${id}?`, "Yes, clean")) {
    act(([result]) => (result?.removed ? `Task ${id} is cleaned.` : result?.reason ?? "Nothing was left."), "/clean", { tasks: [id] });
  }
}

// Pause and Resume have one key, so that the focus stays on what is the same button.
const BUTTONS = {
  edit: (task) => button("Edit…", () => editDialog(task)),
  pause: (task) => [action("Pause", () => pause(task), "", "pause"), button("Pause until…", () => pauseDialog(task))],
  resume: (task) => action("Resume", () => resume(task), "", "pause"),
  resume_fleet: () => action("Resume the fleet", () => act("The fleet is resumed.", "/resume")),
  undo: (task) => action("Undo the landing", () => undo(task)),
  clean: (task) => action("Clean", () => clean(task)),
  cancel: (task) => action(task.state === "done" ? "Stop following" : "Cancel", () => cancel(task), "danger"),
};

export function orderButtons(task, orders) {
  return Object.entries(BUTTONS).filter(([order]) => orders.includes(order)).map(([, make]) => make(task));
}

// retryButton opens a dialog, so that no one click runs finished work again. It is null if no retry applies.
export function retryButton(task, orders) {
  if (!orders.includes("retry") && !orders.includes("rollback")) return null;
  const gateRetries = task.gates.some((gate) => gate.options.includes("retry"));
  let label = gateRetries ? "Retry with changes…" : "Retry…";
  if (!orders.includes("retry")) label = "Start again…";
  return button(label, () => retryDialog(task, orders), "", "retry");
}

async function retryDialog(task, orders) {
  const { id } = task;
  const onlyAfresh = !orders.includes("retry");
  const others = orders.includes("hand_over") ? await otherAgents(task) : [];
  const afresh = "Its work is saved, and it starts again from its base commit, in a new conversation.";

  function fields(form) {
    return [
      task.state === "done" && h("p.remedy", `It is ${task.mark.words}. A retry starts another run on its branch.`),
      onlyAfresh && h("p.remedy", afresh),
      form.area("note", "A note for the agent", { draft: noteKeyOf(task) }),
      handOverField(form, task, others),
      !onlyAfresh && orders.includes("rollback") && form.checkbox("rollback", "Start again from its base commit; its work is saved"),
      form.checkbox("reload", "Read the settings files again"),
    ];
  }

  async function send(form) {
    await post(`/tasks/${id}/retry`, given({
      note: readDraft(noteKeyOf(task))?.trim(),
      rollback: onlyAfresh || form.checked("rollback"),
      reload: form.checked("reload"),
      settings: given({ agent: form.text("agent") }),
    }));
    dropDrafts(noteKeyOf(task));
    toast(`Task ${id} is queued again.`);
  }

  formDialog({ title: `Retry task ${id}`, prefix: `task/${id}/retry/`, verb: "Retry", fields, send });
}
