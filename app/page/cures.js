// Offers the edits that mend findings, as buttons.

import { button, element } from "./dom.js";
import { LABELS, termsIn } from "./wording.js";

/** Those that need no argument, and so can run when a message names them. */
const RUNNABLE = ["freeze", "infer_shapes", "inference", "strip_asserts", "unfuse"];
const BY_CODE = new Map([
  ["output-shapes-count", "strip_shapes"],
  ["output-shapes-surplus", "strip_shapes"],
  ["stale-output-shapes", "strip_shapes"],
  ["unknown-colocation", "remove_stale_colocations"],
]);
let run;

/** `handle` takes the name of the edit. */
export function onCureChosen(handle) {
  run = handle;
}

export function cureFor({ code, message }) {
  return BY_CODE.get(code) ?? termsIn(message).find((term) => RUNNABLE.includes(term));
}

/** One button for each `cure` among `findings`, or nothing. */
export function cureButtons(findings) {
  const cures = [...new Set(findings.map(({ cure }) => cure).filter(Boolean))];
  const toButton = (cure) => button("small", () => run(cure), LABELS[cure]);
  return cures.length > 0 && element("div.actions.cures", cures.map(toButton));
}
