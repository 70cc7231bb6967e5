// Single keys that do things.

// onKeys calls the handler that a key names, such as { j: next }, until signal aborts.
// It leaves alone what is typed into a control or a dialog, and the browser's own shortcuts.
export function onKeys(signal, handlers) {
  addEventListener("keydown", (event) => {
    const typing = event.target.closest?.("input, textarea, select, dialog");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(handlers, event.key)) return;
    event.preventDefault();
    handlers[event.key](event);
  }, { signal });
}

// Enter in a textarea begins a line, so Ctrl+Enter sends its form.
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !event.target.form) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});
