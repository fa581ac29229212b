// One member's panel: its shapes, its diagnostics, and links to its neighbours.

import { failureWithRetry, turns } from "./activity.js";
import { cureButtons } from "./cures.js";
import { breakable, byId, element, fill, listing, paged, row } from "./dom.js";
import { revealPart } from "./editor.js";
import { edgeByName, opAndBody, producer } from "./model.js";
import { diagnosticRow } from "./problems.js";
import { outputsIn, typeOf } from "./shapes.js";

const FIRST = 4;
const startTurn = turns();
let retryShapes;

/** Asks for the shapes again, if the last try failed. */
export function recoverShapes() {
  retryShapes?.();
}

export function showMember(model, member, go) {
  const isLatest = startTurn();
  retryShapes = undefined;
  byId("inspector").hidden = !member;
  if (!member) return;
  const { body } = member;
  const sourceRow = (edge, type) => {
    const source = producer(body, edge);
    const remark = [source?.op ?? "no such node", type];
    return row(edgeByName(body, edge), remark, source && (() => go(source.pointer)));
  };
  const inputRow = (edge) => sourceRow(edge, typeSlot(model, body, edge));
  const reads = (edge) => producer(body, edge) === member;
  const users = body.members.filter(
    (other) => other.inputs.some(reads) || other.controlInputs.some(reads),
  );
  const calleeRow = (callee) => row(callee.name, "function", () => go(callee.pointer));
  fill(byId("member-name"), breakable(member.name));
  if (member.isSignature) fill(byId("outputs"), row(member.op, ""));
  else showOutputs(model, member, isLatest, () => showMember(model, member, go));
  fill(
    byId("neighbours"),
    listing("Calls", model.callees(member), calleeRow, FIRST),
    listing("Inputs", member.inputs, inputRow, FIRST),
    listing("Control inputs", member.controlInputs, (id) => sourceRow(id), FIRST),
    listing("Used by", users, (user) => row(user.name, user.op, () => go(user.pointer)), FIRST),
  );
}

/** Empty until the shapes come. */
function typeSlot(model, body, edge) {
  const slot = element("span.type");
  const isMeant = ({ value }) => value === edge || `${value}:0` === edge;
  outputsIn(model).then(
    (outputs) => fill(slot, typeOf(outputs.get(producer(body, edge))?.find(isMeant) ?? {})),
    // The list of outputs reports it.
    () => {},
  );
  return slot;
}

async function showOutputs(model, member, isLatest, retry) {
  fill(byId("outputs"), row(member.op, "…"));
  const outputs = await outputsIn(model).catch((error) => error);
  if (!isLatest()) return;
  if (outputs instanceof Error) {
    retryShapes = retry;
    return fill(byId("outputs"), failureWithRetry(`No shapes. ${outputs.message}`, retry));
  }
  const own = outputs.get(member) ?? [];
  const toRow = (tensor) => {
    const port = tensor.value.slice(member.id.length) || ":0";
    const label = own.length > 1 ? member.op + port : member.op;
    const symbols = Array.isArray(tensor.shape) ? `[${tensor.shape.join(", ")}]` : "Any rank";
    return Object.assign(row(label, element("span.type", typeOf(tensor))), { title: symbols });
  };
  fill(byId("outputs"), own.length > 0 ? paged(own, toRow, FIRST) : row(member.op, ""));
}

export function showMemberProblems(findings, member) {
  const own = (member && findings?.byMember.get(member.pointer)) || [];
  const toRow = (found) => diagnosticRow(found, (pointer) => revealPart(member, pointer));
  fill(byId("member-problems"), paged(own, toRow, 3), cureButtons(own));
}

/** The way back from a function. */
export function showCallers(model, body, go) {
  byId("callers").hidden = body?.functionId === undefined;
  if (byId("callers").hidden) return;
  const callers = model.callers(body);
  const toRow = (caller) => row(caller.name, opAndBody(caller), () => go(caller.pointer));
  fill(
    byId("callers"),
    callers.length > 0 ? ["Called by", paged(callers, toRow, 3)] : "No node calls this function.",
  );
}
