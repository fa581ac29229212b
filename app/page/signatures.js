// The forms that rename a signature and its keys, and that add and remove outputs.

import { labelled, selectField, textField } from "./form.js";
import { signatureNames } from "./model.js";

const DEFAULT = "serving_default";

export function renameKeyForm({ name, value }, edit) {
  const paths = ["inputs", "outputs"].flatMap((side) =>
    Object.keys(value[side] ?? {}).map((key) => `${side}/${key}`),
  );
  const [list, field] = [selectField(paths, paths.at(-1)), textField("", "scores")];
  const asked = () => ({ from: `${name}/${list.value}`, to: field.value.trim() });
  return {
    title: `Rename a key of ${name}`,
    verb: "Rename",
    remark: "Callers feed and fetch by these keys. A plain GraphDef has none, only node names.",
    controls: [labelled("Key", list), labelled("New key", field)],
    run: () => edit(`Rename ${list.value}`, { edit: "rename", ...asked() }),
  };
}

export function renameSignatureForm({ name }, edit) {
  const [title, field] = [`Rename the signature ${name}`, textField(name)];
  return {
    title,
    verb: "Rename",
    remark: `A caller that names no signature gets ${DEFAULT}.`,
    controls: [labelled("New name", field)],
    run: () => edit(title, { edit: "rename", from: `signatures/${name}`, to: field.value.trim() }),
  };
}

export function removeOutputForm({ name, value }, edit) {
  const list = selectField(Object.keys(value.outputs ?? {}));
  const asked = () => ({ edit: "remove_output", key: `${name}/outputs/${list.value}` });
  return {
    title: `Remove an output of ${name}`,
    verb: "Remove",
    remark: "The nodes that only this output needs go too.",
    controls: [labelled("Key", list)],
    run: () => edit(`Remove the output ${list.value}`, asked()),
  };
}

/** `member` is the signature that is to give the output, or else the node that computes it. */
export function addOutputForm(model, { isSignature, id, name, body }, edit) {
  const names = isSignature ? [name] : signatureNames(model);
  const label = body.functionId === undefined ? id : `${id}@${body.functionId}`;
  const key = textField("", "features");
  const edge = textField(isSignature ? "" : label, "dense/Relu, or split:1");
  const list = selectField(names, DEFAULT);
  const asked = () => ({
    key: (list.value && `${list.value}/outputs/`) + key.value.trim(),
    edge: edge.value.trim(),
  });
  return {
    title: "Add an output",
    verb: "Add",
    remark: "The model gives this tensor too, beside the outputs that it has.",
    controls: [
      labelled("Key", key),
      labelled("Tensor", edge),
      names.length > 1 && labelled("Signature", list),
    ],
    run: () => edit(`Add the output ${key.value}`, { edit: "add_output", ...asked() }),
  };
}
