// What the current persona sees, kept fresh from the server, and the way to act as them.

import { toast } from "./dom.js";

export let state;

const listeners = [];
let persona = new URLSearchParams(location.search).get("as") ?? sessionStorage.getItem("persona") ?? "";
let running = Promise.resolve();
let queued;

export const onChange = (listener) => listeners.push(listener);
export const user = (id) => state.users.find((u) => u.id === id) ?? { id, name: id, realName: id };
export const group = (id) => state.groups?.find((g) => g.id === id) ?? { handle: id, members: [] };
export const channel = (id) => state.channels.find((c) => c.id === id);

// refresh fetches the state. Calls made during a fetch share the one that follows it.
export function refresh() {
  queued ??= running.then(() => {
    queued = undefined;
    return load();
  });
  running = queued.catch(reportError);
  return running;
}

async function load() {
  const response = await fetch(`/ui/state?as=${encodeURIComponent(persona)}`);
  if (!response.ok) return toast(await response.text());
  state = await response.json();
  listeners.forEach((listener) => listener());
}

export function follow() {
  const changes = new EventSource("/ui/changes");
  changes.onmessage = refresh;
  changes.onerror = () => toast("The demo is not answering. Is it still running?");
}

export function actAs(id) {
  persona = id;
  sessionStorage.setItem("persona", id);
  return refresh();
}

// act resolves to {problem, fieldErrors}, and has already shown the problem.
export async function act(action, details = {}) {
  let outcome;
  try {
    const response = await fetch(`/ui/${action}`, { method: "POST", body: JSON.stringify({ as: state.me, ...details }) });
    outcome = response.ok ? await response.json() : { problem: await response.text() };
  } catch {
    outcome = { problem: "The demo is not answering." };
  }
  if (outcome.problem) toast(outcome.problem);
  return outcome;
}
