// The selected member's JSON, and what has become of the text that was typed there.

import { dismissFailure, whenChanged } from "./activity.js";
import { button, byId, element, fill } from "./dom.js";
import { mayRevert } from "./questions.js";
import { offsetOf } from "./typed.js";

const editor = byId("json");

export function showEditor(session, member) {
  const { pointer } = member;
  const { text, isTyped, isInFlight, isApplied, faults } = session.stateOf(member);
  // Setting it would move the caret, and clear the browser's own undo.
  if (editor.value !== text) editor.value = text;
  editor.rows = Math.min(24, text.split("\n", 24).length + 1);
  editor.readOnly = session.isLocked;
  editor.classList.toggle("typed", isTyped);
  showOutcome(isInFlight, isTyped, isApplied, faults);
  editor.oninput = () => session.type(pointer, editor.value);
  byId("revert").onclick = () => isTyped && mayRevert(member) && session.revert(pointer);
  byId("apply").onclick = () => {
    dismissFailure();
    if (!session.isLocked) session.apply(pointer);
  };
}

/** Selects the line that a JSON Pointer into the shown member leads to. */
export function revealPart(member, pointer) {
  revealLine(offsetOf(editor.value, pointer.slice(member.pointer.length)), true);
}

/** A browser does not scroll to a selection that a script has set. */
function revealLine(offset, selectsLine) {
  const { value } = editor;
  editor.setSelectionRange(offset, selectsLine ? `${value}\n`.indexOf("\n", offset) : offset);
  editor.focus({ preventScroll: true });
  const lineHeight = parseFloat(getComputedStyle(editor).lineHeight);
  const y = (value.slice(0, offset).split("\n").length - 1) * lineHeight;
  editor.scrollTop = y - editor.clientHeight / 3;
  const panel = byId("inspector");
  const top = editor.getBoundingClientRect().top - panel.getBoundingClientRect().top;
  panel.scrollBy(0, top + y - editor.scrollTop - panel.clientHeight / 3);
}

const showOutcome = whenChanged((isInFlight, isTyped, isApplied, faults) => {
  const say = (...children) => fill(byId("edit-outcome"), ...children);
  if (isInFlight) say(element("p.faint", "Applying…"));
  else if (isTyped && faults) say(element("p.error", "Not applied."), faults.map(faultRow));
  else if (isTyped) say(element("p.typed", "Typed, and not yet applied."));
  else say(isApplied && element("p", "Applied."));
});

function faultRow({ message, offset }) {
  if (offset === undefined) return element("div.diagnostic.error", element("span", message));
  return button("diagnostic.error", () => revealLine(offset, false), element("span", message));
}

editor.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("apply").click();
};
