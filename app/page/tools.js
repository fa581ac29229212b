// The buttons that start jobs: those for the whole model, and those in a node's panel.

import { attempt } from "./activity.js";
import { button, byId, element, fill } from "./dom.js";
import { labelled, openForm, textField } from "./form.js";
import { openFreeze } from "./freezing.js";
import { runEdit } from "./jobs.js";
import { producer } from "./model.js";
import { formatShape, parseShape, typeOf } from "./shapes.js";

/** `start` takes a job's label and its work, and promises whether it was done. */
export function showTools(model, member, start) {
  const { kind, variables, inputs } = model.summary;
  const edit = (label, asked) => start(label, (latest) => runEdit(latest, asked));
  const isContainer = kind === "saved_model" || kind === "meta_graph";
  byId("freeze").hidden = !isContainer && variables.tensors === 0;
  byId("freeze").onclick = () => openFreeze(model, member, start);
  byId("simplify").hidden = false;
  const simplify = () =>
    edit("Simplify", { edit: "simplify" }).catch((error) => {
      throw new Error(`Not simplified. ${error.message}`);
    });
  byId("simplify").onclick = ({ detail }) => detail < 2 && attempt("Working…", simplify);

  const isInGraph = member?.body.pointer === "/graph";
  const input = isInGraph && inputs.find(({ value }) => producer(member.body, value) === member);
  const takesValue = input || (isInGraph && member.op === "Const");
  const tool = (label, form) => button("small", () => openForm(form), label);
  fill(
    byId("node-tools"),
    input ? tool("Set shape…", shapeForm(member, input, edit)) : null,
    takesValue && tool("Set value…", valueForm(member, input, edit)),
    isInGraph && tool("Keep only what it needs…", extractForm(member, variables, edit)),
  );
}

function shapeForm({ id, name }, input, edit) {
  const title = `Set the shape of ${name}`;
  const field = textField(formatShape(input.shape));
  const force = Object.assign(element("input"), { type: "checkbox" });
  const asked = () => ({ node: id, shape: parseShape(field.value), force: force.checked });
  return {
    title,
    verb: "Set shape",
    remark: "A size is a number, or ? for any. [] is a scalar, and unknown is any rank.",
    controls: [
      labelled("Shape", field),
      element("label", force, " Force it, even where a constant may still hold an old size"),
    ],
    run: () => edit(title, { edit: "set_shape", ...asked() }),
  };
}

function valueForm({ id, name }, input, edit) {
  const title = `Set the value of ${name}`;
  const field = textField("", "false, 0.5, [[1, 2], [3, 4]]");
  return {
    title,
    verb: "Set value",
    remark: input
      ? `This input of ${typeOf(input)} becomes a constant. Simplify can then fold what it decides.`
      : "The constant keeps its dtype, and takes the shape of the new value.",
    controls: [labelled("Value", field)],
    run: () => edit(title, { edit: "set_value", node: id, text: field.value }),
  };
}

function extractForm({ id, name }, variables, edit) {
  const title = `Keep only what ${name} needs`;
  const warning = " It holds no values of variables. To keep those, use Freeze with this output.";
  return {
    title,
    verb: "Keep",
    remark: `All other nodes go, and the result is a GraphDef.${variables.tensors ? warning : ""}`,
    run: () => edit(title, { edit: "extract", outputs: [id ?? name] }),
  };
}
