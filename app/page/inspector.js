// One member: its JSON, to read and edit, its diagnostics, and links to its neighbours.

import { attempt } from "./activity.js";
import { byId, fill, listing, row } from "./dom.js";
import { formatValue, parseExactly } from "./json.js";
import { producer } from "./model.js";
import { diagnosticRow, placeOf } from "./problems.js";

const editor = byId("json");
/** Text that was typed and not applied, by the value that it edits, so that no click loses it. */
const drafts = new WeakMap();
let current;

/** `apply` takes the member's pointer and its new value, and may throw. */
export function showMember(model, member, go, apply) {
  byId("inspector").hidden = !member;
  if (member?.pointer !== current?.pointer) say("");
  const isNewValue = member?.value !== current?.value;
  current = member;
  if (!member) return;
  fill(byId("member-name"), member.name);
  if (isNewValue) setText(drafts.get(member.value) ?? formatValue(member.value));
  showNeighbours(model, member, go);
  byId("apply").onclick = () => attempt("Applying…", () => applyText(member, apply));
}

export function showMemberProblems(model, report) {
  const own = (report?.diagnostics ?? []).filter(
    (d) => current && placeOf(model, d).member === current,
  );
  fill(
    byId("member-problems"),
    own.map((diagnostic) => diagnosticRow(model, diagnostic)),
  );
}

async function applyText(member, apply) {
  say("");
  try {
    await apply(member.pointer, parseExactly(editor.value));
    drafts.delete(member.value);
    if (current?.pointer === member.pointer) say("Applied.");
  } catch (error) {
    say(`Not applied. ${error.message}`, "error");
  }
}

function showNeighbours(model, member, go) {
  const { body } = member;
  const inputRow = (edge) => {
    const source = producer(body, edge);
    return row(edge, source?.op ?? "no such node", source && (() => go(source.pointer)));
  };
  const reads = (edge) => edge.split(":")[0] === member.id;
  const users = body.members.filter(
    (other) => other.inputs.some(reads) || other.controlInputs.some(reads),
  );
  const funcs = Object.values(member.value.attrs ?? {}).flatMap(
    (attr) => attr.funcs ?? attr.func ?? [],
  );
  const callees = [member.value.op, ...funcs.map((func) => func.function)]
    .map((id) => id && model.body(id))
    .filter(Boolean);
  fill(
    byId("neighbours"),
    listing("Calls", callees, (callee) => row(callee.name, "function", () => go(callee.pointer))),
    listing("Inputs", member.inputs, inputRow),
    listing("Control inputs", member.controlInputs, inputRow),
    listing("Used by", users, (user) => row(user.name, user.op, () => go(user.pointer))),
  );
}

function setText(text) {
  editor.value = text;
  editor.rows = Math.min(24, text.split("\n").length + 1);
}

function say(text, className = "") {
  fill(byId("edit-outcome"), text).className = className;
}

editor.oninput = () => drafts.set(current.value, editor.value);
editor.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("apply").click();
};
byId("revert").onclick = () => {
  drafts.delete(current.value);
  setText(formatValue(current.value));
  say("");
};
