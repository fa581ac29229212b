// The download dialog: says what export will do, and then saves the file.

import { attempt, turns } from "./activity.js";
import { byId, element, fill, paged } from "./dom.js";
import { formatDocument } from "./json.js";
import { svgText } from "./picture.js";
import { diagnosticRow, renames, verdict } from "./problems.js";
import * as service from "./service.js";

const EXTENSIONS = {
  binary: "pb",
  text: "pbtxt",
  json: "pb.json",
  document: "json",
  whole: "json",
  picture: "svg",
};
const [dialog, format, force, save] = ["download-dialog", "format", "force", "save"].map(byId);
const startTurn = turns();

/** `onSaved` is called once a file holds the model's edits. */
export function openDownload(model, onSaved) {
  const whole = format.querySelector("[value=whole]");
  whole.hidden = whole.disabled = !model.isDetached;
  if (whole.selected && whole.disabled) format.value = "document";
  force.checked = false;
  format.onchange = force.onchange = () => inDialog("Checking…", () => preview(model));
  save.onclick = () => inDialog("Writing…", () => write(model, onSaved));
  dialog.showModal();
  format.onchange();
}

/** The options of the export that this format needs, if it needs one. */
function exportOptions() {
  if (format.value === "document" || format.value === "picture") return undefined;
  return { encoding: format.value === "whole" ? "binary" : format.value, force: force.checked };
}

async function preview(model) {
  const isLatest = startTurn();
  const options = exportOptions();
  const note = element("p.faint", remark(model));
  save.disabled = Boolean(options);
  fill(byId("download-report"), note, options && element("p.faint", "Checking…"));
  const report = options && (await service.check(model, options));
  if (!isLatest()) return;
  byId("force-label").hidden = !report?.errors;
  if (!report) return;
  save.disabled = !report.ok;
  const diagnostics = paged(report.diagnostics, (entry) => diagnosticRow(model, entry), 3);
  fill(byId("download-report"), note, verdict(report), diagnostics, renames(model, report));
}

function remark({ isDetached, weights, summary }) {
  if (format.value === "picture") return "The picture as it is folded now, in light colours.";
  if (format.value === "whole")
    return "The model is exported and imported again: names become ids.";
  if (format.value !== "document") {
    const advice =
      "Save it as saved_model.pb beside variables/ and assets/, and delete fingerprint.pb.";
    return summary.kind === "saved_model" && advice;
  }
  return (
    isDetached &&
    `Large tensors stay in ${weights?.name ?? "their model"}, so keep that file. ` +
      "Drop the two on this page together, or send it to /export as the part `weights`."
  );
}

async function write(model, onSaved) {
  const chosen = format.value;
  const link = element("a");
  const stem = model.name.replace(/(\.pb)?\.[^.]*$/, "");
  link.download = `${stem}.${EXTENSIONS[chosen]}`;
  link.href = URL.createObjectURL(await content(model, chosen));
  link.click();
  // The browser reads the blob some time after the click, and does not say when it is done.
  setTimeout(URL.revokeObjectURL, 60_000, link.href);
  if (chosen !== "picture") onSaved();
  dialog.close();
}

async function content(model, chosen) {
  if (chosen === "picture") return new Blob([svgText()], { type: "image/svg+xml" });
  if (chosen === "document") return new Blob([formatDocument(model.document), "\n"]);
  const exported = await service.exportModel(model, exportOptions());
  // Without a type, the browser leaves the file's extension alone.
  return new Blob([chosen === "whole" ? await service.importModel(exported, "inline") : exported]);
}

/** The dialog covers the page's own line for failures. */
function inDialog(label, work) {
  return attempt(label, () =>
    work().catch((error) => fill(byId("download-report"), element("p.error", error.message))),
  );
}

byId("close-download").onclick = () => dialog.close();
