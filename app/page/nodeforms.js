// The forms of the edits that start from one node.

import { checkbox, labelled, textField } from "./form.js";
import { formatShape, parseShape, typeOf } from "./shapes.js";
import { LABELS, valuesIn } from "./wording.js";

export function shapeForm({ id, name }, input, edit) {
  const title = `Set the shape of ${name}`;
  const [field, values] = [textField(formatShape(input.shape)), textField("")];
  const force = checkbox(`${LABELS.force} it, even where a constant may still hold an old size`);
  const constants = labelled("New values of constants, with semicolons between them", values);
  constants.hidden = true;
  const pairs = () => values.value.split(";").map((pair) => pair.trim()).filter(Boolean);
  const toEdit = (pair) => {
    const [node, ...text] = pair.split("=");
    return { edit: "set_value", node: node.trim(), text: text.join("=") };
  };
  const suggest = (error) => {
    const suggested = error.code === "stale-size" ? valuesIn(error.diagnostics[0].message) : [];
    values.value = [...pairs(), ...suggested].join("; ");
    constants.hidden &&= suggested.length === 0;
    throw error;
  };
  // What was suggested for one shape does not suit another.
  field.oninput = () => (values.value = "");
  const asked = () => ({ node: id, shape: parseShape(field.value), force: force.control.checked });
  return {
    title,
    verb: "Set shape",
    remark: "A size is a number, or ? for any. [] is a scalar, and unknown is any rank.",
    controls: [labelled("Shape", field), constants, force],
    run: () =>
      edit(title, { edit: "set_shape", ...asked() }, ...pairs().map(toEdit)).catch(suggest),
  };
}

export function valueForm({ id, name }, input, edit) {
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

export function extractForm({ id, name }, variables, edit) {
  const title = `Keep only what ${name} needs`;
  const warning = " It holds no values of variables. To keep those, use Freeze with this output.";
  return {
    title,
    verb: "Keep",
    remark: `All other nodes go, and the result is a GraphDef.${variables.tensors ? warning : ""}`,
    run: () => edit(title, { edit: "extract", outputs: [id ?? name] }),
  };
}
