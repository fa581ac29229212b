// The buttons that start jobs: those for the whole model, and those in a member's panel.

import { attempt, inContext } from "./activity.js";
import { onCureChosen } from "./cures.js";
import { button, byId, fill } from "./dom.js";
import { openForm } from "./form.js";
import { openFreeze } from "./freezing.js";
import { runEdits } from "./jobs.js";
import { producer } from "./model.js";
import { extractForm, shapeForm, valueForm } from "./nodeforms.js";
import * as signatures from "./signatures.js";
import { LABELS } from "./wording.js";

/** `start` takes a job's label and its work, and promises whether it was done. */
export function showTools(model, member, start) {
  const { kind, variables } = model.summary;
  const edit = (label, ...edits) => start(label, (latest) => runEdits(latest, edits));
  const run = (name) => {
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    if (name === "freeze") return openFreeze(model, member, start);
    attempt("Working…", () =>
      edit(LABELS[name], { edit: name }).catch((error) => {
        throw inContext(`${LABELS[name]}: not done.`, error);
      }),
    );
  };
  onCureChosen(run);
  for (const name of ["freeze", "inference", "simplify"]) {
    byId(name).hidden = false;
    byId(name).onclick = ({ detail }) => detail < 2 && run(name);
  }
  byId("freeze").hidden = !["saved_model", "meta_graph"].includes(kind) && variables.tensors === 0;
  const toButton = ([label, form]) => form && button("small", () => openForm(form), `${label}…`);
  fill(byId("node-tools"), member && Object.entries(formsOf(model, member, edit)).map(toButton));
}

/** By the labels of their buttons. One that does not apply is false or undefined. */
function formsOf(model, member, edit) {
  if (member.isSignature) {
    return {
      "Rename a key": signatures.renameKeyForm(member, edit),
      "Add an output": signatures.addOutputForm(model, member, edit),
      "Remove an output": signatures.removeOutputForm(member, edit),
      // Export knows a GraphDef's outputs only by the default signature.
      "Rename the signature":
        model.summary.kind !== "graph_def" && signatures.renameSignatureForm(member, edit),
    };
  }
  const { variables, inputs } = model.summary;
  const graph = model.locate("/graph").body;
  const isInGraph = member.body === graph;
  const input = isInGraph && inputs.find(({ value }) => producer(graph, value) === member);
  const takesValue = input || (isInGraph && member.op === "Const");
  const canHaveSignature = graph?.args.length === 0 && graph.results.length === 0;
  const canBeOutput = canHaveSignature && member.body.nodes.includes(member);
  return {
    [LABELS.set_shape]: input && shapeForm(member, input, edit),
    [LABELS.set_value]: takesValue && valueForm(member, input, edit),
    "Add as an output": canBeOutput && signatures.addOutputForm(model, member, edit),
    [LABELS.extract]: isInGraph && extractForm(member, variables, edit),
  };
}
