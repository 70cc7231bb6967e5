// Times, as people read them.

import { h } from "./dom.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

let skew = 0;

// setClock takes the server's time, since a phone's may be wrong.
export function setClock(at) {
  skew = Date.parse(at) - Date.now();
}

export const now = () => Date.now() + skew;

export function duration(ms) {
  const length = Math.max(Math.round(ms / SECOND), 0) * SECOND;
  const whole = (unit, within = Infinity) => Math.floor((length % within) / unit);
  if (length < MINUTE) return `${whole(SECOND)}s`;
  if (length < 10 * MINUTE) return `${whole(MINUTE)}m ${whole(SECOND, MINUTE)}s`;
  if (length < HOUR) return `${whole(MINUTE)}m`;
  if (length < 2 * DAY) return `${whole(HOUR)}h ${whole(MINUTE, HOUR)}m`;
  return `${whole(DAY)}d`;
}

export const since = (at) => duration(now() - Date.parse(at));

const TIME = { hourCycle: "h23", hour: "2-digit", minute: "2-digit" };
const FORMATS = {
  minutes: new Intl.DateTimeFormat([], TIME),
  seconds: new Intl.DateTimeFormat([], { ...TIME, second: "2-digit" }),
  day: new Intl.DateTimeFormat([], { day: "numeric", month: "short" }),
};

export const clock = (at, withSeconds) => FORMATS[withSeconds ? "seconds" : "minutes"].format(new Date(at));
export const day = (at) => FORMATS.day.format(new Date(at));
export const stamp = (at, withSeconds) => `${day(at)}, ${clock(at, withSeconds)}`;
export const ago = (at) => h("time", { datetime: at, title: stamp(at) }, since(at) + " ago");
