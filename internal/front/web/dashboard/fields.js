// Fields that several forms have.

import { get } from "./api.js";
import { h } from "./dom.js";

export const TIME_HINT = "22:00 by the server's clock, 3h, or a date and time";

export const cronField = (form, attributes) =>
  form.input("cron", "Repeat", { placeholder: "Only once", hint: "A cron expression, such as 0 2 * * *", ...attributes });

export function folderField(form, choices) {
  return [
    form.input("repo", "Folder", { placeholder: choices?.repo, list: "repos" }),
    h("datalist", { id: "repos" }, choices?.repos.map((repo) => h("option", { value: repo }))),
  ];
}

// otherAgents lists those that a task could be handed to. There are none if its folder is not on this host.
export async function otherAgents(task) {
  const choices = await get("/choices", { repo: task.repo }).catch(() => ({ agents: [] }));
  return choices.agents.filter((name) => name !== task.agent);
}

export function handOverField(form, task, others) {
  const options = [["", task.agent + ", as before"], ...others.map((name) => [name, name + ", in a new conversation"])];
  return others.length > 0 && form.select("agent", "Agent", options);
}
