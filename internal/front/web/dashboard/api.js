// Talks to the server, and keeps views up to date.

import { h } from "./dom.js";

const given = location.hash.match(/^#token=(\w+)$/);
if (given) {
  localStorage.setItem("token", given[1]);
  history.replaceState(null, "", "/");
}

async function request(path, options = {}) {
  let response;
  try {
    response = await fetch("/api/v1" + path, { ...options, headers: { Authorization: "Bearer " + localStorage.getItem("token") } });
  } catch {
    throw new Error("midwatch does not answer. Is `midwatch ui` still running?");
  }
  if (response.ok) return response;
  if (response.status === 401) throw new Error("This browser is signed out. Open the link that `midwatch ui` prints.");
  const { error } = await response.json();
  throw Object.assign(new Error(error.message + (error.remedy ? "; " + error.remedy : "")), { kind: error.kind });
}

// get gives up in time, or a server that has frozen would look as well as it last did.
export async function get(path, query = {}, patience = 60000) {
  return (await request(path + "?" + new URLSearchParams(query), { signal: AbortSignal.timeout(patience) })).json();
}

const changes = new EventTarget();

// refresh has every view load again now.
export const refresh = () => changes.dispatchEvent(new Event("change"));
document.addEventListener("visibilitychange", refresh);

export async function post(path, body = {}) {
  const result = await (await request(path, { method: "POST", body: JSON.stringify(body) })).json();
  refresh();
  return result;
}

const underWay = new Set();

// act is post for a button: it says how that went, and reports whether it went well.
export async function act(done, path, body) {
  if (underWay.has(path)) return false;
  underWay.add(path);
  try {
    await post(path, body);
    toast(done);
    return true;
  } catch (error) {
    toast(error.message, "bad");
    return false;
  } finally {
    underWay.delete(path);
  }
}

export function toast(message, tone = "") {
  const note = h("p.toast." + tone, { onclick: () => note.remove() }, message);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone ? 15000 : 4000);
}

// changed waits for a refresh or a timeout, or until signal aborts.
function changed(signal, timeout) {
  return new Promise((resolve) => {
    const over = new AbortController();
    const finish = () => (over.abort(), resolve());
    changes.addEventListener("change", finish, { signal: over.signal });
    signal.addEventListener("abort", finish, { signal: over.signal });
    setTimeout(finish, timeout);
  });
}

// watch shows what load returns, again and again, until signal aborts.
export async function watch(signal, every, load, show, failed = () => {}) {
  while (!signal.aborted) {
    const next = changed(signal, document.hidden ? 30000 : every);
    const [result] = await Promise.allSettled([load()]);
    if (signal.aborted) return;
    if (result.status === "fulfilled") show(result.value);
    else failed(result.reason);
    await next;
  }
}

// follow hands each event of a stream to show, with whether it is the first since
// connecting. A hidden tab lets go, as a browser has only six connections to give.
export async function follow(signal, path, show) {
  while (!signal.aborted) {
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    if (!document.hidden) {
      await read(path, AbortSignal.any([signal, hidden.signal]), show).catch(() => {}); // The bar says when the server is away.
    }
    hidden.abort();
    await changed(signal, 2000);
  }
}

// EventSource cannot send a token.
async function read(path, signal, show) {
  const reader = (await request(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let first = true;
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      show(JSON.parse(line.slice(6)), first);
      first = false;
    }
  }
}
