// Moves large tensors out of a document and back in, and leaves all else in it as it is.
//
// Export and import of the document itself would turn names into ids, and drop metadata. So the
// tensors travel alone, as the constants of a graph of their own.

import { parseExactly } from "./json.js";
import * as service from "./service.js";

/** Those that have `data` or are `detached`, wherever they lie in `value`. */
export function largeTensors(value, found = [], isAttrs = false) {
  if (typeof value !== "object" || value === null) return found;
  if (typeof (value.detached ?? value.data) === "string" && value.dtype) found.push(value);
  for (const key in value) {
    const isSkipped = !isAttrs && (key === "metadata" || key === "values");
    if (!isSkipped) largeTensors(value[key], found, !isAttrs && key === "attrs");
  }
  return found;
}

/** Gives the `document` in the `form` "detach" or "inline", and `weights` with its tensors. */
export async function withTensors(model, form) {
  const tensors = largeTensors(model.document).filter(({ hints }) => !hints?.source);
  const nodes = tensors.map((tensor, index) => ({
    id: `tensor${index}`,
    op: "Const",
    attrs: { value: { tensor: { ...tensor, hints: { storage: "content" } } } },
  }));
  const json = new Blob([JSON.stringify({ ir_version: 1, graph: { nodes } })]);
  const weights = await service.exportModel({ ...model, json, isDetached: true }, {});
  const imported = await service.importModel(weights, { weights: form });
  const { graph } = parseExactly(await imported.text());
  const moved = new Map(
    tensors.map((tensor, index) => {
      const { values, fill, data, detached } = graph.nodes[index].attrs.value.tensor ?? tensor;
      return [tensor, { ...tensor, values, fill, data, detached }];
    }),
  );
  const text = JSON.stringify(model.document, (_, value) => moved.get(value) ?? value);
  return { document: parseExactly(text), weights };
}
