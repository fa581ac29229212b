// What `/check` found in a model, each thing with the body and the member that it lies in.

import { cureFor } from "./cures.js";
import { inPageWords } from "./wording.js";

export class Findings {
  constructor(model, report) {
    const placed = (diagnostic) => ({ ...diagnostic, ...model.placeOf(diagnostic) });
    this.report = report;
    this.lacksWeights = report.diagnostics.some(({ code }) => code === "missing-weights");
    this.diagnostics = report.diagnostics.map((found) => ({
      ...placed(reworded(found, model)),
      cure: cureFor(found),
    }));
    this.renames = report.renames.map((rename) => ({
      ...rename,
      ...placeOfRename(model, rename),
      severity: "warning",
      code: "renamed",
      message: `The name ‘${rename.from}’ is taken or illegal. Export will write ‘${rename.to}’.`,
    }));
    const checked = [...this.diagnostics, ...this.renames];
    const faulty = new Set(checked.map(({ member, body }) => member ?? body));
    // Import notes what it met in the file. That may be repaired by now, or listed already.
    const noted = model.isAsImported ? model.document.diagnostics : [];
    this.notes = noted.map(placed).filter(({ member, body }) => !faulty.has(member ?? body));
    this.all = [...checked, ...this.notes];
    this.byMember = Map.groupBy(this.all, ({ member }) => member?.pointer);
    this.byBody = Map.groupBy(this.all, ({ body }) => body?.pointer);
  }
}

/** In the page's words. The part `weights` is a button here, which needs more than a name. */
export function reworded(diagnostic, { weights, hasMadeWeights }) {
  if (diagnostic.code !== "missing-weights") {
    return { ...diagnostic, message: inPageWords(diagnostic.message) };
  }
  if (hasMadeWeights) return { ...diagnostic, message: "No tensor here has this digest." };
  const cause = weights ? `${weights.name} does not hold this tensor` : "This tensor is detached";
  const cure = "Use “Add weights…” to choose the model that the document was made from";
  return { ...diagnostic, message: `${cause}. ${cure}.` };
}

/** Of several members with one id and one name, the first keeps the name. */
function placeOfRename(model, { function: functionId, id, from }) {
  const body = model.body(functionId);
  const member = body?.allById.get(id)?.findLast(({ name }) => name === from);
  if (member) return { body, member };
  return { body: functionId === undefined ? model.body(id) : body };
}
