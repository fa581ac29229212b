// Has the other modules show the session, and wires the page's buttons to it.

import { attempt, dismissFailure, turns, whenChanged } from "./activity.js";
import { showChoices } from "./choices.js";
import { byId, counted, element, fill } from "./dom.js";
import { openDownload } from "./download.js";
import { choose, onDrop } from "./dropping.js";
import { revealPart, showEditor } from "./editor.js";
import { Findings, reworded } from "./findings.js";
import { recoverShapes, showCallers, showMember, showMemberProblems } from "./inspector.js";
import { mark } from "./marks.js";
import { moveTo, onHistoryMove, placeIn, startAfresh } from "./navigation.js";
import { naming, openFiles, openWeights } from "./opening.js";
import * as picture from "./picture.js";
import { clearProblems, showChanges, showDrafts, showProblems, tally } from "./problems.js";
import { mayClose, mayDiscardTyping, mayLeaveOutTyping } from "./questions.js";
import { clearSearch, offerSearch } from "./search.js";
import * as service from "./service.js";
import { Session } from "./session.js";
import { showSummary } from "./summary.js";
import { showTools } from "./tools.js";
import { openVerify } from "./verifying.js";

const TOOLS = "#freeze, #inference, #simplify, #verify, #node-tools button, .cures button";
const startOpening = turns();
let session;

async function open(files, tags) {
  const isLatest = startOpening();
  const model = await openFiles(await files, tags).catch((error) => {
    if (isLatest()) throw error;
  });
  // Asked only now, since work can go on while a file opens.
  if (!isLatest() || !mayClose(session)) return;
  session = new Session(model, show);
  byId("welcome").hidden = true;
  byId("workspace").hidden = byId("download").hidden = false;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  dismissFailure();
  clearSearch();
  clearProblems();
  showChoices(model, tryToOpen);
  startAfresh(model);
  session.check();
  for (const scrolled of [window, byId("overview")]) scrolled.scrollTo(0, 0);
}

/** Brings the page up to date. It runs at each keystroke, so the costly parts are guarded. */
function show() {
  if (!session) return;
  const { model } = session;
  const { body, member } = placeIn(model);
  const findings = session.findings instanceof Findings ? session.findings : undefined;
  const drafts = session.typed.map((typed) => {
    const { isInFlight, faults } = session.stateOf(typed);
    return [typed.pointer, isInFlight, Boolean(faults)];
  });
  showHeader(findings);
  parts.model(model);
  parts.bodies(model, findings);
  byId("bodies").value = body?.pointer;
  parts.problems(session.findings);
  parts.drafts(model, String(drafts));
  parts.changes(session.lastJob, go);
  parts.tools(model, member, startJob);
  parts.callers(model, body, go);
  parts.member(model, member, go);
  parts.memberProblems(findings, member);
  if (member) showEditor(session, member);
  for (const tool of document.querySelectorAll(TOOLS)) tool.disabled = session.isLocked;
  parts.marks(findings, member?.pointer, String(drafts));
  parts.picture(model, body, boxOf(member));
}

const boxOf = (member) => (member?.isSignature ? undefined : member?.pointer);

const parts = {
  model: whenChanged((model) => {
    showSummary(model, go);
    offerSearch(model, go);
  }),
  bodies: whenChanged((model, findings) =>
    fill(
      byId("bodies"),
      model.bodies.map((body) => bodyOption(body, findings)),
    ),
  ),
  problems: whenChanged((findings) => showProblems(findings, go, () => session.check())),
  drafts: whenChanged(() => showDrafts(session, go)),
  changes: whenChanged(showChanges),
  tools: whenChanged(showTools),
  callers: whenChanged(showCallers),
  member: whenChanged(showMember),
  memberProblems: whenChanged(showMemberProblems),
  marks: whenChanged((findings, selected) => mark({ findings, selected, typed: session.typed })),
  picture: whenChanged(picture.show),
};

function showHeader(findings) {
  const { model, hasWorkToLose, flights, done, undone } = session;
  document.title = `${hasWorkToLose ? "• " : ""}${model.name} · graphdef-ir`;
  fill(byId("file-name"), model.name);
  byId("unsaved").hidden = session.isSaved;
  byId("verify").hidden = done.length === 0;
  byId("add-weights").hidden = !findings?.lacksWeights || model.hasMadeWeights;
  for (const [id, steps] of Object.entries({ undo: done, redo: undone })) {
    Object.assign(byId(id), {
      hidden: done.length + undone.length === 0,
      disabled: steps.length === 0 || flights.length > 0,
      title: steps.at(-1)?.label ?? "",
    });
  }
}

function bodyOption({ name, functionId, pointer, nodes }, findings) {
  const found = findings?.byBody.get(pointer) ?? [];
  const error = found.filter(({ severity }) => severity === "error").length;
  const counts = [counted(nodes.length, "node"), tally({ error, warning: found.length - error })];
  const label = functionId === undefined ? "The graph" : name;
  const option = element("option", `${label} (${counts.filter(Boolean).join(", ")})`);
  return Object.assign(option, { value: pointer });
}

/** Shows the body or the member at a JSON Pointer, and leaves the focus where it is. */
function select(pointer) {
  const before = placeIn(session.model);
  dismissFailure();
  moveTo(session.model, pointer);
  show();
  const { body, member } = placeIn(session.model);
  // The same place again: the picture may have been panned or folded since.
  if (body === before.body && member === before.member) {
    picture.show(session.model, body, boxOf(member));
  }
}

/** The same from a link, which the focus follows. */
function go(pointer) {
  select(pointer);
  byId("inspector").scrollTo(0, 0);
  byId(byId("inspector").hidden ? "canvas" : "member-name").focus({ preventScroll: true });
  // A loop's or a signature's JSON is long, and the fault lies at one line of it.
  const { member } = placeIn(session.model);
  const isDeep = member?.isSignature ? pointer !== member.pointer : pointer.includes("/regions/");
  if (member && isDeep) revealPart(member, pointer);
}

function travel(direction) {
  if (!mayDiscardTyping(session)) return;
  dismissFailure();
  const { pointer } = session[direction]();
  if (pointer) select(pointer);
}

function closeInspector() {
  (document.querySelector(".selected") ?? byId("canvas")).focus({ preventScroll: true });
  select(placeIn(session.model).body.pointer);
}

async function download() {
  const asked = session;
  await asked.settled();
  if (asked === session && mayLeaveOutTyping(session, "Download")) openDownload(session);
}

async function verify() {
  const asked = session;
  await asked.settled();
  if (asked === session && mayLeaveOutTyping(session, "Verify")) openVerify(session);
}

/** Whether the job was done. It starts from all that has been applied. */
async function startJob(label, work) {
  const asked = session;
  await asked.settled();
  if (asked !== session || session.isLocked || !mayDiscardTyping(session)) return false;
  await session.runJob(label, work).catch((error) => {
    if (asked !== session) return;
    if (error.code !== "missing-weights") throw error;
    throw new Error(reworded(error.diagnostics[0], session.model).message);
  });
  if (asked === session) byId("changes").scrollIntoView({ block: "nearest" });
  return true;
}

async function addWeights(files) {
  const [asked, file] = [session, await openWeights(files)];
  await naming(file, asked.addWeights(file));
}

const tryToOpen = (files, tags) => attempt("Opening…", () => open(files, tags));
onDrop(tryToOpen);
byId("open").onclick = byId("choose").onclick = () => choose("files", tryToOpen);
byId("open-folder").onclick = byId("choose-folder").onclick = () => choose("folder", tryToOpen);
byId("add-weights").onclick = () =>
  choose("files", (files) => attempt("Opening…", () => addWeights(files)));
onHistoryMove(show);
picture.onMemberClick(select);
service.whenRecovered(() => {
  session?.recover();
  picture.recover();
  recoverShapes();
});
byId("example").onclick = () => {
  const files = service.example().then((blob) => [new File([blob], "example.json")]);
  attempt("Opening…", async () => open(await files));
};
byId("bodies").onchange = (event) => select(event.target.value);
byId("undo").onclick = () => travel("undo");
byId("redo").onclick = () => travel("redo");
byId("close-inspector").onclick = closeInspector;
byId("download").onclick = ({ detail }) => detail < 2 && attempt("Applying…", download);
byId("verify").onclick = ({ detail }) => detail < 2 && attempt("Applying…", verify);
byId("inspector").onkeydown = (event) => {
  if (event.key === "Escape") closeInspector();
};
addEventListener("beforeunload", (event) => session?.hasWorkToLose && event.preventDefault());
