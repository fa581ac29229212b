// Says that work is going on, and that it failed.

import { button, byId, element, fill, paged } from "./dom.js";
import { inPageWords } from "./wording.js";

const running = [];

/** Runs `work` under a status line. */
export async function busy(label, work) {
  const task = { label };
  running.push(task);
  showStatus();
  try {
    return await work();
  } finally {
    running.splice(running.indexOf(task), 1);
    showStatus();
  }
}

/** The same, for work that has no place of its own for a failure: it is shown, not thrown. */
export function attempt(label, work) {
  dismissFailure();
  return busy(label, async () => {
    try {
      await work();
    } catch (error) {
      const hasSeveral = error.diagnostics?.length > 1;
      const heading = hasSeveral ? error.context : error.message;
      fill(byId("failure").firstChild, heading, hasSeveral && causesOf(error));
      byId("failure").hidden = false;
    }
  });
}

/** The same failure, with words before it that say what failed. */
export function inContext(context, { message, diagnostics }) {
  return Object.assign(new Error(`${context} ${message}`), { context, diagnostics });
}

/** A row for each cause of a failure, with its place in the file if it has one. */
export function causesOf(error) {
  const toRow = ({ message, pointer = "" }) => {
    const place = /^\/(edits|$)/.test(pointer) ? "" : pointer;
    const parts = [element("span.name", place), element("span", inPageWords(message))];
    return element("div.diagnostic.error", parts);
  };
  return paged(error.diagnostics ?? [error], toRow, 5);
}

export function dismissFailure() {
  byId("failure").hidden = true;
}

export function failureWithRetry(message, retry) {
  return element("p.error.retry", element("span", message), button("again", retry, "Try again"));
}

/** Each call of the result starts a turn, and gives a test of whether that is still the latest. */
export function turns() {
  let latest = 0;
  return () => {
    const mine = ++latest;
    return () => mine === latest;
  };
}

/** Like `show`, but it does nothing if the arguments are those of the last call. */
export function whenChanged(show) {
  let last;
  return (...now) => {
    if (last?.length === now.length && now.every((value, i) => value === last[i])) return;
    last = now;
    show(...now);
  };
}

function showStatus() {
  fill(byId("status"), running.at(-1)?.label);
  document.body.classList.toggle("busy", running.length > 0);
}

byId("failure").lastChild.onclick = dismissFailure;
