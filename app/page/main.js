// Holds what is open and selected, and has the other modules show it.

import { attempt, dismissFailure, turns } from "./activity.js";
import { byId, counted, element, fill } from "./dom.js";
import { openDownload } from "./download.js";
import { showMember, showMemberProblems } from "./inspector.js";
import { openFiles } from "./model.js";
import * as picture from "./picture.js";
import { placeOf, showProblems } from "./problems.js";
import { clearSearch, offerSearch } from "./search.js";
import * as service from "./service.js";
import { showSummary } from "./summary.js";

const startOpening = turns();
let model, report;
/** The JSON Pointer of the selected member, or of the body if none is selected. */
let place;
/** The models before each edit, and the document that was last opened or saved. */
let earlier, savedDocument;

const hasUnsavedEdits = () => model?.document !== savedDocument;

async function open(files) {
  if (files.length === 0) return;
  if (hasUnsavedEdits() && !confirm("Discard the edits that you have not downloaded?")) return;
  const isLatest = startOpening();
  dismissFailure();
  const opened = await openFiles(files);
  if (!isLatest()) return;
  [earlier, savedDocument, place] = [[], opened.document, opened.bodies[0]?.pointer];
  document.title = `${opened.name} · graphdef-ir`;
  fill(byId("file-name"), opened.name);
  byId("welcome").hidden = true;
  byId("workspace").hidden = byId("download").hidden = false;
  byId("download-dialog").close();
  picture.forget();
  clearSearch();
  await adopt(opened);
}

async function adopt(next) {
  model = next;
  byId("undo").hidden = earlier.length === 0;
  byId("add-weights").hidden = !model.isDetached || Boolean(model.encoding);
  fill(byId("bodies"), model.bodies.map(bodyOption));
  showSummary(model, go);
  offerSearch(model, go);
  showReport(undefined);
  const drawn = go(place);
  attempt("Checking…", async () => {
    const found = await service.check(next).catch((error) => {
      if (next === model)
        fill(byId("problems"), element("p.error", `Not checked. ${error.message}`));
    });
    if (found && next === model) showReport(found);
  });
  await drawn;
}

function bodyOption({ name, functionId, pointer, members }) {
  const label = functionId === undefined ? "The graph" : name;
  const nodes = members.filter((member) => "op" in member.value).length;
  return Object.assign(element("option", `${label} (${counted(nodes, "node")})`), {
    value: pointer,
  });
}

function showReport(found) {
  report = found;
  showProblems(model, report, go);
  showMemberProblems(model, report);
  // Errors come first, and are to win.
  const diagnostics = (report?.diagnostics ?? []).toReversed();
  const severities = new Map(
    diagnostics.map((d) => [placeOf(model, d).member?.pointer, d.severity]),
  );
  picture.mark({ severities });
}

/** Shows the body or the member at a JSON Pointer. */
async function go(pointer) {
  const { body, member } = model.locate(pointer);
  const wasInInspector = byId("neighbours").contains(document.activeElement);
  place = pointer;
  showMember(model, member, go, edit);
  showMemberProblems(model, report);
  if (!body) return;
  if (wasInInspector) byId(member ? "close-inspector" : "canvas").focus();
  byId("bodies").value = body.pointer;
  picture.mark({ selected: member?.pointer });
  await picture.show(model, body, member?.pointer);
}

async function edit(pointer, value) {
  const before = model;
  const edited = await before.withValue(pointer, value);
  if (model !== before) throw new Error("The model changed meanwhile.");
  earlier.push({ model: before, pointer });
  await adopt(edited);
}

function undo() {
  const last = earlier.pop();
  place = last.pointer;
  return adopt(last.model.withWeights(model.weights));
}

function closeInspector() {
  (document.querySelector(".selected") ?? byId("canvas")).focus({ preventScroll: true });
  go(model.locate(place).body.pointer);
}

async function openExample() {
  const response = await fetch("page/example.json");
  await open([new File([await response.blob()], "example.json")]);
}

function onChosen(input, use) {
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    attempt("Opening…", () => use(files));
  };
}

onChosen(byId("files"), open);
onChosen(byId("weights-file"), ([file]) => file && adopt(model.withWeights(file)));
picture.onMemberClick(go);
byId("open").onclick = byId("choose").onclick = () => byId("files").click();
byId("add-weights").onclick = () => byId("weights-file").click();
byId("example").onclick = () => attempt("Opening…", openExample);
byId("bodies").onchange = (event) => go(event.target.value);
byId("undo").onclick = undo;
byId("close-inspector").onclick = closeInspector;
byId("download").onclick = () => openDownload(model, () => (savedDocument = model.document));
byId("inspector").onkeydown = (event) => {
  if (event.key === "Escape") closeInspector();
};

addEventListener("beforeunload", (event) => hasUnsavedEdits() && event.preventDefault());
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  const files = [...event.dataTransfer.files];
  if (files.length === 0) return;
  event.preventDefault();
  const isFolder = [...event.dataTransfer.items].some(
    (item) => item.webkitGetAsEntry()?.isDirectory,
  );
  attempt("Opening…", () => {
    if (isFolder) throw new Error("That is a folder. Drop the saved_model.pb that is in it.");
    return open(files);
  });
});
