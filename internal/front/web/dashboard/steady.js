// Keeps news from the server from changing what a click means.
//
// The control under the pointer stays there, as the page scrolls by as much as a redraw has moved it. A finger
// has no pointer, and a page cannot always scroll, so a button that acts also ignores a click that comes just
// after a redraw has put it where it is.

import { toast } from "./toast.js";

const SETTLING_TIME = 1000; // ms; longer than it takes to see a change and hold back a click
const ACTING = "button[data-acts]";
const CONTROLS = "button, a, input, textarea, select, summary";

// arrivals has the time at which each button came to its place.
const arrivals = new WeakMap();

function placeOf(button) {
  const { x, y, width, height } = button.getBoundingClientRect();
  return { x, y, width, height, label: button.textContent };
}

// samePlace allows a shift that leaves most of the button where it was.
function samePlace(before, after) {
  return before?.label === after.label &&
    Math.abs(before.x - after.x) <= after.width / 3 &&
    Math.abs(before.y - after.y) <= after.height / 3;
}

// steadily makes a redraw that no person has asked for.
export function steadily(redraw) {
  const before = new Map([...document.querySelectorAll(ACTING)].map((button) => [button, placeOf(button)]));
  const pointed = document.querySelector(`#page :is(${CONTROLS}):hover`);
  const top = pointed?.getBoundingClientRect().top;
  const inView = top > 0 && top < innerHeight; // What a finger has last touched stays hovered.
  redraw();
  if (inView && pointed.checkVisibility()) scrollBy(0, pointed.getBoundingClientRect().top - top);
  for (const button of document.querySelectorAll(ACTING)) {
    if (!samePlace(before.get(button), placeOf(button))) arrivals.set(button, performance.now());
  }
}

export const isSettling = (button) => performance.now() - (arrivals.get(button) ?? -Infinity) < SETTLING_TIME;

addEventListener("click", (event) => {
  const button = event.target.closest(ACTING);
  const byKeyboard = event.detail === 0; // The focus moves with its button.
  const repeated = event.detail > 1; // The first half of a double click has acted already.
  if (!button || byKeyboard || !(repeated || isSettling(button))) return;
  event.preventDefault();
  event.stopPropagation();
  if (!repeated) toast("That button had only just come there, so nothing was done.");
}, { capture: true });
