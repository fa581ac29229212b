// Lists what `/check` found, what is typed and not applied, and what a job changed. Each line
// leads to its node.

import { failureWithRetry } from "./activity.js";
import { cureButtons } from "./cures.js";
import { breakable, button, byId, counted, element, fill, listing, paged, row } from "./dom.js";
import { inPageWords } from "./wording.js";

const list = byId("problems");

export function clearProblems() {
  fill(list, element("p.faint", "Checking…"));
}

/**
 * `findings` is as a session has them. The old list stays, dimmed, until the new one comes, and
 * that is unfolded as far. So the user keeps their place among many errors.
 */
export function showProblems(findings, go, retry) {
  list.inert = !findings;
  if (findings instanceof Error) {
    fill(list, failureWithRetry(`Not checked. ${findings.message}`, retry));
  } else if (findings) {
    const unfolded = list.querySelectorAll(":scope > .diagnostic").length;
    fill(list, problems(findings, go, Math.max(5, unfolded)));
  }
}

export function problems({ report, diagnostics, renames, notes }, go, first) {
  const toRow = (found) => diagnosticRow(found, go);
  const renameRow = ({ id, from, to, body, member }) => {
    const remark = [id !== from && `id ${id}`, member && body.functionId && `in ${body.name}`];
    const show = go && body && (() => go((member ?? body).pointer));
    return row(`${from} → ${to}`, remark.filter(Boolean).join(" "), show);
  };
  const { errors, warnings } = report;
  const counts = { error: errors, warning: warnings, rename: renames.length, note: notes.length };
  const verdict = tally(counts) || "No problems found";
  const severity = errors ? "error" : tally(counts) ? "warning" : "fine";
  const unlisted = errors + warnings - diagnostics.length;
  return [
    element(`p.verdict.${severity}`, verdict),
    cureButtons(diagnostics),
    paged(diagnostics, toRow, first),
    unlisted > 0 && element("p.faint", `${counted(unlisted, "other")} not listed.`),
    listing("Noted on import", notes, toRow, 3),
    listing(`${counted(renames.length, "rename")} on export`, renames, renameRow, 5),
  ];
}

/** `{error: 2, warning: 0}` is "2 errors". */
export function tally(counts) {
  const nouns = Object.keys(counts).filter((noun) => counts[noun] > 0);
  return nouns.map((noun) => counted(counts[noun], noun)).join(", ");
}

/** Without `go`, or without a place in a body, it is not a button. */
export function diagnosticRow({ severity, code, message, node, pointer, body, member }, go) {
  const isInside = Boolean(member && pointer?.startsWith(`${member.pointer}/`));
  const inner = isInside && pointer.includes("/regions/") && node !== member.id && node;
  const names = [inner, member?.name ?? node, body?.functionId !== undefined && body.name];
  const where = names.filter(Boolean).join(" in ") || pointer;
  const name = element("span.name", breakable(where));
  const parts = [element("span.code", code), name, element("span", message)];
  if (!go || !body) return element(`div.diagnostic.${severity}`, parts);
  return button(`diagnostic.${severity}`, () => go(isInside ? pointer : (member ?? body).pointer), parts);
}

export function showDrafts(session, go) {
  const toRow = (member) => {
    const { isInFlight, faults } = session.stateOf(member);
    const remark = isInFlight ? "applying…" : faults ? element("span.refused", "refused") : "";
    return row(member.name, remark, () => go(member.pointer));
  };
  fill(byId("drafts"), listing("Typed, not applied", session.typed, toRow));
}

/** `job` is a step of a session, or undefined. */
export function showChanges(job, go) {
  const toRow = (change) => {
    const { body, member } = job.after.placeOf(change);
    const where = [member?.name ?? change.node, change.function && (body?.name ?? change.function)];
    const name = element("span.name", breakable(where.filter(Boolean).join(" in ")));
    const parts = [name, element("span", inPageWords(change.message))];
    const place = change.node ? member : body;
    if (!place) return element("div.diagnostic.change", parts);
    return button("diagnostic.change", () => go(place.pointer), parts);
  };
  const changes = job?.changes.length === 0 ? [{ message: "Nothing to report." }] : job?.changes;
  const heading = ["Changes: ", element("span.verbatim", job?.label)];
  fill(byId("changes"), job && listing(heading, changes, toRow, 6));
}
