// What the page asks before work could be lost or left out. Each gives whether to go on.

import { counted } from "./dom.js";

export function mayClose(session) {
  if (!session?.hasWorkToLose) return true;
  const losses = [
    (!session.isSaved || session.typed.length === 0) && "the edits that you have not downloaded",
    session.typed.length > 0 && typedText(session),
  ];
  return confirm(`Discard ${losses.filter(Boolean).join(", and ")}?`);
}

export function mayDiscardTyping(session) {
  return session.typed.length === 0 || confirm(`Discard ${typedText(session)}?`);
}

export function mayRevert(member) {
  return mayDiscardTyping({ typed: [member] });
}

export function mayLeaveOutTyping(session, verb) {
  return session.typed.length === 0 || confirm(`${verb} without ${typedText(session)}?`);
}

function typedText({ typed: [first, ...others] }) {
  const more = others.length > 0 ? ` and ${counted(others.length, "other node")}` : "";
  return `the text that is typed and not applied at ‘${first.name}’${more}`;
}
