// Questions for a person.

import { act } from "./api.js";
import { confirmed } from "./dialog.js";
import { h } from "./dom.js";
import { dropDrafts, readDraft } from "./drafts.js";
import { sentence } from "./markdown.js";
import { action, button, count, dotted, evidence, prose, taskRefs } from "./parts.js";
import { ago, SECOND } from "./time.js";

const NAMED_TASKS = 5;
const FIRST_GATES = 4;
const QUIET_BEFORE_TIDYING = 30 * SECOND;

// gateWords is what a gate asks, and why.
export function gateWords(gate, title) {
  const unnamed = gate.tasks.length - NAMED_TASKS;
  const holds = gate.tasks.length > 0 &&
    ["holds ", taskRefs(gate.tasks.slice(0, NAMED_TASKS)), unnamed > 0 && ` and ${unnamed} more`, title && [": ", h("bdi", title)]];
  return [
    h("p.dim", dotted("Gate " + gate.name, ago(gate.opened_at), holds)),
    h("h3.question", prose(gate.question)),
    evidence("Why", gate.why),
    gate.remedy && h("p.remedy", { "data-key": "remedy" }, prose(sentence(gate.remedy))),
  ];
}

function confirmCancel(gate, title) {
  const which = gate.tasks.length === 1 ? `task ${gate.tasks[0]}${title ? ` (${title})` : ""}` : count(gate.tasks.length, "task");
  return confirmed(`Cancel ${which}? The work is kept.`, "Yes, cancel");
}

// gateOptions has a button for each answer. Each sends the draft under noteKey along, and then calls answered.
export function gateOptions(gate, { title, noteKey, answered }) {
  async function answer(option) {
    if (option === "cancel" && gate.tasks.length > 0 && !(await confirmCancel(gate, title))) return;
    const note = readDraft(noteKey)?.trim();
    if (!(await act(`Gate ${gate.name} is resolved: ${option}.`, `/gates/${gate.id}/resolve`, { option, note }))) return;
    dropDrafts(noteKey);
    answered(option);
  }

  return gate.options.map((option) => {
    const advised = option === gate.recommendation;
    return action([option, advised && h("small", " recommended")], () => answer(option), advised ? "primary" : "", `${gate.id} ${option}`);
  });
}

// GateBoard shows the open gates. One that is answered, here or elsewhere, keeps its place for as long as somebody
// may be about to click, so that no other gate's button comes under the pointer.
export class GateBoard {
  #cards = new Map(); // by id: { gate, title, open, answer }
  #unfolded = false;
  #lastInput = performance.now();
  #redraw;

  constructor(signal, redraw) {
    this.#redraw = redraw;
    for (const input of ["pointermove", "pointerdown", "keydown", "wheel"]) {
      addEventListener(input, () => (this.#lastInput = performance.now()), { signal, passive: true });
    }
  }

  get isEmpty() {
    return this.#cards.size === 0;
  }

  take({ gates, held }) {
    for (const card of this.#cards.values()) card.open = false;
    for (const gate of gates) {
      const title = gate.tasks.length === 1 && held.find((task) => task.id === gate.tasks[0])?.title;
      this.#cards.set(gate.id, Object.assign(this.#cards.get(gate.id) ?? {}, { gate, title, open: true }));
    }
    if (performance.now() - this.#lastInput > QUIET_BEFORE_TIDYING) this.#tidy();
  }

  #tidy() {
    for (const [id, card] of this.#cards) {
      if (!card.open) this.#cards.delete(id);
    }
  }

  #button(label, change) {
    return button(label, () => {
      change();
      this.#redraw();
    }, "quiet");
  }

  // tidyButton is null while no card is answered.
  tidyButton() {
    return [...this.#cards.values()].some((card) => !card.open) ? this.#button("Clear the answered", () => this.#tidy()) : null;
  }

  // elements takes the number of all open gates, of which the server lists only the oldest.
  elements(openInAll) {
    const cards = [...this.#cards.values()];
    const isOpen = (card) => card.open;
    // Each answer brings one more card into view, at the end.
    const last = cards.indexOf(cards.filter(isOpen)[FIRST_GATES]);
    const shown = this.#unfolded || last < 0 ? cards : cards.slice(0, last);
    const more = openInAll - shown.filter(isOpen).length;
    return [
      shown.length > 0 && h("div.cards", { "data-key": "gates" }, shown.map((card) => this.#card(card))),
      more > 0 && h("p.dim", { "data-key": "more" }, this.#unfolded
        ? "The rest follow as these are answered."
        : this.#button("Show " + count(more, "more gate"), () => (this.#unfolded = true))),
    ];
  }

  #card(card) {
    const { gate, title } = card;
    const noteKey = `gate/${gate.id}/note`;
    const over = !card.open || card.answer !== undefined;
    const answered = (option) => {
      card.answer = option;
      document.getElementById("gate-" + gate.id)?.focus({ preventScroll: true }); // Tab then goes on to the next gate.
      this.#redraw();
    };
    return h("article.card.gate", { "data-key": gate.id, id: "gate-" + gate.id, tabindex: -1, "aria-label": "Gate " + gate.name },
      h("div.asks", { inert: over },
        gateWords(gate, title),
        h("div.answers", { "data-key": "answers" },
          gate.tasks.length > 0 && noteBox(noteKey, 1),
          h("div.buttons", gateOptions(gate, { title, noteKey, answered })))),
      over && h("p.answered", card.answer === undefined ? "Answered elsewhere" : "Answered: " + card.answer));
  }
}

export function noteBox(key, rows) {
  return h("textarea", { draft: key, rows, placeholder: "A note for the agent", "aria-label": "A note for the agent" });
}
