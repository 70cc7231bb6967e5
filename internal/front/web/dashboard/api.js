// Talks to the server, and keeps views up to date.

import { dropDrafts, readDraft, saveDraft } from "./drafts.js";
import { steadily } from "./steady.js";
import { toast } from "./toast.js";

export { toast };

const given = location.hash.match(/^#token=(\w+)$/);
if (given) {
  localStorage.setItem("token", given[1]);
  history.replaceState(null, "", "/");
}

// request throws an error with a `kind` if the server has refused, and one without if it has not answered.
async function request(path, { headers, ...options }) {
  let response;
  try {
    const authorization = "Bearer " + localStorage.getItem("token");
    response = await fetch("/api/v1" + path, { ...options, headers: { ...headers, authorization } });
  } catch {
    throw new Error("midwatch does not answer. Is `midwatch ui` still running?");
  }
  if (response.ok) return response;
  if (response.status === 401) throw new Error("This browser is signed out. Open the link that `midwatch ui` prints.");
  const { error } = await response.json().catch(() => ({})); // A proxy answers with a page of its own.
  if (!error) throw new Error(`midwatch does not answer, and what stands before it says ${response.status}.`);
  throw Object.assign(new Error(error.message + (error.remedy ? "; " + error.remedy : "")), { kind: error.kind });
}

// get gives up in time, or a server that has frozen would look as well as it last did.
export async function get(path, query = {}, patience = 60000) {
  const response = await request(path + "?" + new URLSearchParams(query), { signal: AbortSignal.timeout(patience) });
  return response.json();
}

// rehearse posts to a route that changes nothing.
export async function rehearse(path, body) {
  const response = await request(path, { method: "POST", body: JSON.stringify(body) });
  return response.json();
}

const changes = new EventTarget();

// refresh has every view load again now.
export const refresh = () => changes.dispatchEvent(new Event("change"));
document.addEventListener("visibilitychange", refresh);

// post changes something. If the answer is lost, the same post again has the same request id, and so is carried
// out once. That holds until another post of the same series, after which the old answer might no longer be true.
export async function post(path, body = {}, series = "any") {
  const key = `unanswered/${series}/`;
  const json = JSON.stringify(body);
  const last = readDraft(key);
  const id = last?.path === path && last.json === json ? last.id : crypto.getRandomValues(new Uint32Array(4)).join("-");
  saveDraft(key, { path, json, id });
  const response = await request(path, { method: "POST", body: json, headers: { "Idempotency-Key": id } });
  const result = await response.json();
  dropDrafts(key);
  refresh();
  return result;
}

const underWay = new Set();

// act is post for a button. It says how that went, and returns the answer, or false.
// done is the words for success, or a function that makes them of the answer.
export async function act(done, path, body) {
  if (underWay.has(path)) return false;
  underWay.add(path);
  try {
    const result = await post(path, body);
    toast(typeof done === "function" ? done(result) : done);
    return result;
  } catch (error) {
    toast(error.message, "bad");
    return false;
  } finally {
    underWay.delete(path);
  }
}

// changed waits for a refresh or a timeout, or until signal aborts.
function changed(signal, timeout) {
  return new Promise((resolve) => {
    const over = new AbortController();
    const finish = () => {
      over.abort();
      resolve();
    };
    changes.addEventListener("change", finish, { signal: over.signal });
    signal.addEventListener("abort", finish, { signal: over.signal });
    setTimeout(finish, timeout);
  });
}

const WHILE_HIDDEN = 30000; // ms between loads

// watch shows what load returns, again and again, until signal aborts.
export async function watch(signal, every, load, show, failed = () => {}) {
  while (!signal.aborted) {
    const next = changed(signal, document.hidden ? WHILE_HIDDEN : every);
    const [result] = await Promise.allSettled([load()]);
    if (signal.aborted) return;
    steadily(() => (result.status === "fulfilled" ? show(result.value) : failed(result.reason)));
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
      await readEvents(path, AbortSignal.any([signal, hidden.signal]), show).catch(() => {}); // The bar says when the server is away.
    }
    hidden.abort();
    await changed(signal, 2000);
  }
}

// readEvents stands in for EventSource, which cannot send a token.
async function readEvents(path, signal, show) {
  const response = await request(path, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let first = true;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      steadily(() => show(JSON.parse(line.slice("data: ".length)), first));
      first = false;
    }
  }
}
