// The dialog in which a job is set up. A refusal shows there, and what was entered stays.

import { attempt, causesOf, turns } from "./activity.js";
import { byId, element, fill } from "./dom.js";

const [dialog, form, fields, start] = ["job-dialog", "job", "job-fields", "start-job"].map(byId);
const startTurn = turns();

/**
 * `run` does the job, and throws if it is refused. It gives whether it was done, or else a list of
 * elements to show. `verb` stands on its button.
 */
export function openForm({ title, verb, remark, controls = [], run }) {
  const isLatest = startTurn();
  fill(byId("job-title"), title);
  fill(start, verb);
  fill(fields, element("p.faint", remark), controls);
  fill(byId("job-outcome"));
  fields.disabled = start.disabled = false;
  const submit = async () => {
    const focused = document.activeElement;
    fields.disabled = start.disabled = true;
    fill(byId("job-outcome"), element("p.faint", "Working…"));
    try {
      const outcome = await run();
      if (isLatest()) fill(byId("job-outcome"), Array.isArray(outcome) && outcome);
      if (isLatest() && outcome === true) dialog.close();
    } catch (error) {
      if (!isLatest() || !dialog.open) throw new Error(`${title}: not done. ${error.message}`);
      fill(byId("job-outcome"), element("p.error", "Not done."), causesOf(error));
    }
    if (!isLatest()) return;
    fields.disabled = start.disabled = false;
    if (dialog.open) focused.focus({ preventScroll: true });
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt("Working…", submit);
  };
  dialog.showModal();
}

export function textField(value, placeholder = "") {
  return Object.assign(element("input.name"), { value, placeholder, spellcheck: false });
}

/** It starts at `chosen`, or else at the first of `values`. */
export function selectField(values, chosen, toText = (value) => value) {
  const toOption = (value) => Object.assign(element("option", toText(value)), { value });
  const selectedIndex = Math.max(0, values.indexOf(chosen));
  return Object.assign(element("select", values.map(toOption)), { selectedIndex });
}

/** A label, whose `control` is the box. */
export function checkbox(label) {
  return element("label", Object.assign(element("input"), { type: "checkbox" }), ` ${label}`);
}

export function labelled(label, control) {
  return element("label", label, control);
}

byId("close-job").onclick = () => dialog.close();
