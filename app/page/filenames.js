// What a download is called.

import { writtenKind } from "./formats.js";

const EXTENSIONS = {
  zip: "zip",
  onnx: "onnx",
  binary: "pb",
  text: "pbtxt",
  json: "pb.json",
  tfjs: "tfjs.zip",
  document: "json",
  whole: "json",
  picture: "svg",
};
// Only these: a dot may as well be a part of the name, as in `v1.2-frozen`.
const KNOWN = /(\.(pb|ir|tfjs))?\.(pb|pbtxt|prototxt|txt|json|meta|zip|tar|tgz|tar\.gz)$/i;

export function extension(model, format) {
  return format === "binary" && writtenKind(model) === "meta_graph" ? "meta" : EXTENSIONS[format];
}

export function fileName(model, format) {
  const [{ name, encoding, source, isFrozen }, kind] = [model, writtenKind(model)];
  // What is no longer a SavedModel must not take the place of one.
  const misleading = kind === "saved_model" ? "" : /^saved_model$/;
  const opened = name.replace(KNOWN, "").replace(misleading, "") || "model";
  const stem = isFrozen ? `${opened}.frozen` : opened;
  const usual = `${stem}.${extension(model, format)}`;
  if (format === "document" || format === "whole") {
    // Saved over its own model, a document would lose its weights.
    const isTaken = [source?.name, encoding && name].some((other) => isSame(other, usual));
    return isTaken || /\.ir\.json$/i.test(name) ? `${stem}.ir.json` : usual;
  }
  const isGraphFile = kind === "saved_model" && ["binary", "text", "json"].includes(format);
  return isGraphFile ? `saved_model.${EXTENSIONS[format]}` : usual;
}

function isSame(name, other) {
  return name?.toLowerCase() === other.toLowerCase();
}
