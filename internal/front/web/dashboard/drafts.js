// What a person has typed and not sent. It outlives a redraw, Back and a reload, and ends with the tab.

const PREFIX = "draft ";

// The browser's storage may be full or forbidden, so it only mirrors this.
const drafts = new Map();

function mirror(change) {
  try {
    change(sessionStorage);
  } catch {
    // The drafts then last until a reload.
  }
}

mirror((storage) => {
  for (const [name, json] of Object.entries(storage)) {
    if (name.startsWith(PREFIX)) drafts.set(name.slice(PREFIX.length), JSON.parse(json));
  }
});

// readDraft returns undefined if there is none.
export const readDraft = (key) => drafts.get(key);

export function saveDraft(key, value) {
  drafts.set(key, value);
  mirror((storage) => storage.setItem(PREFIX + key, JSON.stringify(value)));
}

// dropDrafts forgets the drafts whose keys begin with prefix. Their controls follow when they are next drawn.
export function dropDrafts(prefix) {
  for (const key of [...drafts.keys()].filter((key) => key.startsWith(prefix))) {
    drafts.delete(key);
    mirror((storage) => storage.removeItem(PREFIX + key));
  }
}

// stateOf names the property in which a control holds its input.
export const stateOf = (control) => (control.type === "checkbox" ? "checked" : "value");

// This captures, so that a control's own handler finds the draft saved.
addEventListener("input", ({ target }) => {
  if (target.dataset?.draft) saveDraft(target.dataset.draft, target[stateOf(target)]);
}, { capture: true });
