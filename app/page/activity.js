// Says that work is going on, and that it failed.

import { byId, fill } from "./dom.js";

const running = [];

/** Runs `work` under a status line. A failure is shown, not thrown. */
export async function attempt(label, work) {
  const task = { label };
  running.push(task);
  showStatus();
  try {
    return await work();
  } catch (error) {
    fill(byId("failure").firstChild, error.message);
    byId("failure").hidden = false;
  } finally {
    running.splice(running.indexOf(task), 1);
    showStatus();
  }
}

export function dismissFailure() {
  byId("failure").hidden = true;
}

/** Each call of the result starts a turn, and gives a test of whether that is still the latest. */
export function turns() {
  let latest = 0;
  return () => {
    const mine = ++latest;
    return () => mine === latest;
  };
}

function showStatus() {
  fill(byId("status"), running.at(-1)?.label);
  document.body.classList.toggle("busy", running.length > 0);
}

byId("failure").lastChild.onclick = dismissFailure;
