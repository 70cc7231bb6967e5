// A task's story, as it is written.

import { follow } from "./api.js";
import { draw, h } from "./dom.js";
import { markdown, prose } from "./markdown.js";
import { stamp } from "./time.js";

const MOST_LINES = 1000;
const NEAR_THE_END = 40; // pixels
const UNFOLDED_LINES = 3;

export function transcript(signal, id) {
  const cut = h("p.dim", { hidden: true }, prose(`Earlier lines are left out; \`midwatch logs ${id}\` has them all.`));
  const lines = h("div.lines");
  const box = h("div.card.transcript", { tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Transcript" }, cut, lines);
  let told = 0; // lines of the story so far, shown or not

  follow(signal, `/tasks/${id}/log/stream?last=${MOST_LINES}`, (passage, first) => {
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END;
    const from = (first ? 0 : told) + passage.omitted;
    const fresh = passage.lines.map((line, i) => lineElement(line, from + i));
    told = from + fresh.length;
    // A new connection tells it all again. Lines are known by their numbers, so what was opened stays open.
    if (first || passage.omitted) draw(lines, fresh);
    else lines.append(...fresh);
    while (lines.childElementCount > MOST_LINES) lines.firstChild.remove();
    cut.hidden = told === lines.childElementCount;
    if (atEnd) box.scrollTop = box.scrollHeight;
  });
  return box;
}

function lineElement(line, number) {
  const { kind, step, failed, sub_agent, reply } = line;
  const classes = [reply ? "told" : kind, sub_agent && "nested", failed && "failed", kind === "output" && step !== "agent" && "checked"];
  const [tag, ...content] = contentOf(line);
  return h([tag, ...classes.filter(Boolean)].join("."), { "data-key": number }, content);
}

// contentOf returns a line's tag, and then its children.
function contentOf({ kind, text, at, tool, failed, reply }) {
  if (reply) return ["p", text];
  switch (kind) {
    case "run":
      return ["p", `Run ${text} `, h("span.dim", stamp(at, true))];
    case "call":
      return ["p", h("strong", tool), " ", text];
    case "message":
      return ["div", markdown(text)];
    case "watch":
    case "warning":
    case "failure":
    case "success":
      return ["p", prose(text)];
    case "answer":
    case "thought": {
      const [first, ...rest] = text.split("\n");
      if (rest.length >= UNFOLDED_LINES) return ["details", h("summary", first), rest.join("\n")];
    }
  }
  return ["p", text || (failed ? "failed" : " ")];
}
