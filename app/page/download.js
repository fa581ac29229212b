// The download dialog: says what export will do, and then saves the file.

import { attempt, busy, failureWithRetry, turns } from "./activity.js";
import { cureButtons } from "./cures.js";
import { byId, element, fill } from "./dom.js";
import { extension, fileName } from "./filenames.js";
import { Findings } from "./findings.js";
import { FORMATS, content, exportOptions, isOffered, usualFormat } from "./formats.js";
import { svgText } from "./picture.js";
import { problems } from "./problems.js";
import * as service from "./service.js";

const [dialog, format, force, save] = ["download-dialog", "format", "force", "save"].map(byId);
const startTurn = turns();
const BESIDE = "beside variables/ and assets/, and delete fingerprint.pb";
const SAVED_MODEL_ADVICE = {
  binary: `Save it as saved_model.pb ${BESIDE}.`,
  text: `Save it as saved_model.pbtxt ${BESIDE} and saved_model.pb, which would be read instead.`,
  json: "TensorFlow does not load a SavedModel in this format.",
};
const OTHER_DOCUMENT = { document: "whole", whole: "document" };
/** The format that the user has chosen last, by session. */
const chosenIn = new WeakMap();

export function openDownload(session) {
  const { model } = session;
  const last = chosenIn.get(session);
  const offered = Object.keys(FORMATS).filter((key) => isOffered(model, key));
  const toOption = (key) => new Option(`${FORMATS[key]} (.${extension(model, key)})`, key);
  fill(format, offered.map(toOption));
  const wishes = [last, OTHER_DOCUMENT[last], usualFormat(model)];
  format.value = wishes.find((key) => offered.includes(key));
  force.checked = format.disabled = force.disabled = false;
  force.onchange = () => busy("Checking…", () => preview(session, model));
  format.onchange = () => {
    chosenIn.set(session, format.value);
    force.onchange();
  };
  save.onclick = () => attempt("Writing…", () => write(session, model));
  dialog.showModal();
  force.onchange();
}

async function preview(session, model) {
  const isLatest = startTurn();
  const options = exportOptions(model, format.value, force.checked);
  const say = (...children) =>
    fill(byId("download-report"), element("p.faint", remark(session, model)), ...children);
  const isImpossible = { picture: !svgText(), whole: session.findings?.lacksWeights };
  save.disabled = Boolean(options || isImpossible[format.value]);
  byId("force-label").hidden = !(options && force.checked);
  say(options && element("p.faint", "Checking…"));
  if (!options) return;
  if (format.value === "onnx" && model.summary.variables.tensors > 0) return say(freezeFirst());
  const report = await service.check(model, options).catch((error) => {
    if (isLatest()) say(failureWithRetry(`Not checked. ${error.message}`, force.onchange));
  });
  if (!report || !isLatest()) return;
  const codes = report.diagnostics.map(({ code }) => code);
  if (codes.includes("onnx-needs-freeze")) return say(freezeFirst());
  byId("force-label").hidden = !report.errors;
  save.disabled = !report.ok;
  say(problems(new Findings(model, report), undefined, 3));
}

function freezeFirst() {
  const message = "ONNX has no variables, assets or tables to fill, so freeze the model first.";
  return [element("p", message), cureButtons([{ cure: "freeze" }])];
}

function remark({ findings }, { isDetached, isFrozen, encoding, weights, summary }) {
  if (format.value === "picture") {
    return svgText() ? "The picture as it is folded now, in light colours." : "Nothing is drawn.";
  }
  if (format.value === "whole") {
    return findings?.lacksWeights
      ? "Some tensors are missing. Use “Add weights…” first."
      : "The document as it is edited, with its large tensors in base64.";
  }
  if (format.value === "tfjs") return "A zip of model.json and the shards of its weights.";
  if (format.value === "onnx") return "One file, for ONNX Runtime and other ONNX tools.";
  if (format.value === "zip") return "The whole folder, with the graph as you have edited it.";
  if (format.value !== "document") {
    if (encoding === "tfjs" && !isFrozen) return "To run it in TensorFlow, freeze it first.";
    return summary.kind === "saved_model" && SAVED_MODEL_ADVICE[format.value];
  }
  const holder = weights && !findings?.lacksWeights ? weights.name : "the document's model";
  return (
    isDetached &&
    `Large tensors stay in ${holder}, so keep that file. To open the document again, ` +
      "drop the two on this page together, or use “Add weights…”."
  );
}

async function write(session, model) {
  const isLatest = startTurn();
  const isInDialog = () => isLatest() && dialog.open;
  const chosen = format.value;
  save.disabled = format.disabled = force.disabled = true;
  try {
    const blob = await content(model, chosen, force.checked);
    // An ONNX model past 2 GB comes as a zip of two files.
    const suffix = chosen === "onnx" && blob.type === "application/zip" ? ".zip" : "";
    offer(blob, fileName(model, chosen) + suffix);
    if (chosen !== "picture") session.markSaved(model);
    if (isInDialog()) dialog.close();
  } catch (error) {
    const message = `Not saved. ${error.message}`;
    if (dialog.open) fill(byId("download-report"), element("p.error", message));
    if (!isInDialog()) throw new Error(message);
    save.disabled = format.disabled = force.disabled = false;
  }
}

function offer(blob, name) {
  // Without a type, the browser leaves the file's extension alone.
  const href = URL.createObjectURL(new Blob([blob]));
  const link = Object.assign(element("a"), { download: name, href });
  link.click();
  // The browser reads the blob some time after the click, and does not say when it is done.
  setTimeout(URL.revokeObjectURL, 60_000, link.href);
}

byId("close-download").onclick = () => dialog.close();
