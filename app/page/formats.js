// The formats of a download: which of them a model has, and how each is written.

import { formatDocument } from "./json.js";
import { svgText } from "./picture.js";
import * as service from "./service.js";
import { withTensors } from "./tensors.js";

export const FORMATS = {
  zip: "SavedModel with its variables and assets",
  binary: "Model, binary",
  text: "Model, text format",
  json: "Model, protobuf's own JSON",
  onnx: "ONNX",
  tfjs: "TensorFlow.js",
  document: "Document",
  whole: "Document with its weights inside",
  picture: "Picture",
};

export function isOffered(model, format) {
  if (format === "zip") return model.summary.kind === "saved_model" && Boolean(model.archive);
  // The digests of a bare document would name tensors that are in no file.
  if (format === "document") return !(model.isDetached && model.hasMadeWeights);
  return format !== "whole" || model.isDetached;
}

/** The one that the model came in. */
export function usualFormat(model) {
  return isOffered(model, "zip") ? "zip" : (!model.isFrozen && model.encoding) || "binary";
}

/** A TensorFlow.js model is read as a meta graph, but who asks for its .pb wants a GraphDef. */
export function writtenKind({ encoding, summary }) {
  return encoding === "tfjs" ? "graph_def" : summary.kind;
}

/** The options of the export that a format needs, if it needs one. */
export function exportOptions(model, format, force) {
  if (["document", "whole", "picture"].includes(format)) return undefined;
  const encoding = format !== "zip" ? format : model.encoding === "text" ? "text" : "binary";
  const isOtherKind = model.encoding === "tfjs" && !["onnx", "tfjs"].includes(format);
  return { encoding, force, shapes: "error", ...(isOtherKind && { kind: writtenKind(model) }) };
}

export async function content(model, format, force) {
  if (format === "picture") return new Blob([svgText()]);
  if (format === "document" || format === "whole") {
    const { document } = format === "whole" ? await withTensors(model, "inline") : model;
    return new Blob([formatDocument(document), "\n"]);
  }
  const options = exportOptions(model, format, force);
  if (format !== "zip") return service.exportModel(model, options);
  // The one part `weights` must bring the variables, so tensors that a job made go inside.
  const inside = model.hasMadeWeights && (await withTensors(model, "inline")).document;
  const json = inside ? new Blob([JSON.stringify(inside)]) : model.json;
  return service.exportFolder(json, model.archive, options);
}
