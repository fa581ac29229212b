// What `/check` reports: diagnostics, each leading to its node, and renames.

import { button, byId, counted, element, fill, listing, paged, row } from "./dom.js";
import { producer } from "./model.js";

export function showProblems(model, report, go) {
  if (!report) return fill(byId("problems"), element("p.faint", "Checking…"));
  // Import notes what export will change, and the check does not repeat that.
  const noted = model.encoding ? model.document.diagnostics : [];
  const toRow = (diagnostic) => diagnosticRow(model, diagnostic, go);
  fill(
    byId("problems"),
    verdict(report),
    paged(report.diagnostics, toRow, 5),
    listing("Noted on import", noted, toRow, 3),
    renames(model, report, go),
  );
}

export function verdict({ errors, warnings }) {
  const counts = [errors && counted(errors, "error"), warnings && counted(warnings, "warning")];
  const severity = errors ? "error" : warnings ? "warning" : "fine";
  return element(`p.verdict.${severity}`, counts.filter(Boolean).join(", ") || "No problems found");
}

/** Without `go`, or without a place in a body, it is not a button. */
export function diagnosticRow(model, diagnostic, go) {
  const { severity, code, node, function: functionId, pointer, message } = diagnostic;
  const { body, member } = placeOf(model, diagnostic);
  const where = [node, functionId].filter(Boolean).join(" in ") || pointer;
  const parts = [element("span.code", code), element("span.name", where), element("span", message)];
  if (!go || !body) return element(`div.diagnostic.${severity}`, parts);
  return button(`diagnostic.${severity}`, () => go((member ?? body).pointer), parts);
}

export function renames(model, report, go) {
  const toRow = ({ function: functionId, id, from, to }) => {
    const member = go && producer(model.body(functionId), id);
    const remark = [id !== from && `id ${id}`, functionId && `in ${functionId}`].filter(Boolean);
    return row(`${from} → ${to}`, remark.join(" "), member && (() => go(member.pointer)));
  };
  return listing(`${counted(report.renames.length, "rename")} on export`, report.renames, toRow, 5);
}

export function placeOf(model, { pointer, node, function: functionId }) {
  const place = model.locate(pointer);
  const member = place.member ?? (node && producer(model.body(functionId), node));
  return member ? { body: member.body, member } : place;
}
