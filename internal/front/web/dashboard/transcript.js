// A task's story, as it is written.

import { follow } from "./api.js";
import { h } from "./dom.js";
import { clock } from "./parts.js";

const MOST = 1000; // lines

export function transcript(signal, id) {
  const notice = h("p.dim", "Earlier lines are left out; ", h("code", "midwatch logs " + id), " has them all.");
  const lines = h("div.lines");
  const box = h("div.card.transcript", { tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Transcript" }, notice, lines);
  notice.hidden = true;
  follow(signal, `/tasks/${id}/log/stream?last=${MOST}`, (passage, first) => {
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
    if (first || passage.omitted) {
      lines.replaceChildren();
      notice.hidden = !passage.omitted;
    }
    lines.append(...passage.lines.map(line));
    for (; lines.childElementCount > MOST; notice.hidden = false) lines.firstChild.remove();
    if (atEnd) box.scrollTop = box.scrollHeight;
  });
  return box;
}

function line({ kind, text, at, step, tool, failed, sub_agent }) {
  const classes = [kind, sub_agent && "nested", failed && "failed", kind === "output" && step !== "agent" && "checked"].filter(Boolean).join(".");
  const [first, ...rest] = text.split("\n");
  switch (kind) {
    case "run":
      return h("p." + classes, `Run ${text} `, h("span.dim", clock(at, true)));
    case "call":
      return h("p." + classes, h("strong", tool), " ", text);
    case "answer":
    case "thought":
      if (rest.length > 2) return h("details." + classes, h("summary", first), rest.join("\n"));
  }
  return h("p." + classes, text || (failed ? "failed" : " "));
}
