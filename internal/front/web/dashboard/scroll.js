// Back and a reload return to where the page was scrolled.

const LOADING_TIME = 5000; // ms
const REST = 200; // ms without scrolling, since browsers limit how often the history may change

let restoring = new AbortController();
let saving;

restoring.abort();
history.scrollRestoration = "manual";

function savePlace() {
  clearTimeout(saving);
  if (restoring.signal.aborted) history.replaceState({ place: scrollY }, "");
}

addEventListener("scroll", () => {
  clearTimeout(saving);
  saving = setTimeout(savePlace, REST);
});

for (const input of ["wheel", "touchstart", "pointerdown", "keydown"]) {
  addEventListener(input, () => restoring.abort(), { capture: true, passive: true });
}

// A link may be followed before the rest is over.
addEventListener("click", (event) => event.target.closest("a") && savePlace(), { capture: true });

// restorePlace scrolls to the place of the present address. The page has yet to load, so it does that again
// whenever root grows, until the person takes over.
export function restorePlace(root) {
  const place = history.state?.place ?? 0;
  clearTimeout(saving);
  restoring.abort();
  scrollTo(0, place);
  if (!place) return;
  const attempt = new AbortController();
  const growth = new ResizeObserver(() => scrollTo(0, place));
  growth.observe(root);
  attempt.signal.addEventListener("abort", () => growth.disconnect());
  setTimeout(() => attempt.abort(), LOADING_TIME);
  restoring = attempt;
}
