// Shows what `/draw` gives, and remembers which scopes are open in each body.

import { busy, dismissFailure, failureWithRetry, turns } from "./activity.js";
import { byId, element, fill } from "./dom.js";
import { TARGETS, topmost } from "./keyboard.js";
import { markNewPicture } from "./marks.js";
import { producer } from "./model.js";
import * as service from "./service.js";
import * as viewport from "./viewport.js";

const NOTHING_ELSE = "/";
// Proxies commonly refuse an address of more than 8 kB.
const MAX_QUERY = 6000;
const PADDING = 24;
const canvas = byId("canvas");
const startTurn = turns();
/** For each body's pointer, the keys of its open scopes, the most recently opened last. */
const openScopes = new Map();
let shown = null;
/** What was last asked for. Until that is `shown`, a click on a scope would bring back the old. */
let wanted = null;
/** The `error` of the last try, and a way to `retry` it. */
let failed = null;

function clear() {
  shown = null;
  fill(canvas);
  fill(byId("legend"));
}

const isCurrent = () => shown?.body === wanted?.body;

export const svgText = () => (isCurrent() ? shown?.text : undefined);

/** Draws `body` unless it is there already, with the member at `pointer` in view. */
export async function show(model, body, pointer) {
  if (model.layout !== wanted?.model.layout) {
    openScopes.clear();
    clear();
  }
  wanted = { model, body };
  startTurn();
  showFailure(null);
  canvas.classList.toggle("stale", Boolean(shown) && shown.body.pointer !== body?.pointer);
  if (!body) return;
  const isSameBody = shown?.body.pointer === body.pointer;
  // The service draws the edges of a member that is asked for, also in a crowded picture.
  const lacksEdges = memberBox(pointer)?.matches("[data-incomplete]") && shown.wish !== pointer;
  if (!isCurrent() || (pointer && !memberBox(pointer)) || lacksEdges) {
    const retry = () => show(model, body, pointer);
    const before = memberBox(pointer)?.getBoundingClientRect();
    if (!(await draw(model, body, openScopes.get(body.pointer), pointer, retry))) return;
    if (!isSameBody) viewport.showStart(start());
    if (before && memberBox(pointer)) viewport.keepInPlace(memberBox(pointer), before);
  }
  if (memberBox(pointer)) viewport.bringIntoView(memberBox(pointer));
}

/** Draws again, if the last try failed for want of an answer. */
export function recover() {
  if (failed?.error instanceof service.Outage) failed.retry();
}

export function onMemberClick(handle) {
  canvas.onclick = (event) => {
    const target = event.target.closest(TARGETS);
    if (target?.dataset.pointer) handle(target.dataset.pointer);
    else if (target?.dataset.scope) toggle(target);
  };
}

const memberBox = (pointer) => pointer && canvas.querySelector(`[data-pointer="${pointer}"]`);
const scopesIn = (parent) => [...parent.querySelectorAll(".handle")].map((h) => h.dataset.scope);

/** Where reading begins: at the first input, if that can be seen. */
function start() {
  const { model, body } = shown;
  const edge = body === model.body() ? model.summary.inputs[0]?.value : undefined;
  const input = edge ? producer(body, edge) : body.members.find((member) => member.op === "arg");
  return memberBox(input?.pointer) ?? topmost();
}

async function toggle(target) {
  if (!isCurrent()) return;
  dismissFailure();
  const { model, body } = shown;
  const { scope } = target.dataset;
  const closing = target.matches(".handle") ? scopesIn(target.parentNode) : [];
  const kept = openScopes.get(body.pointer).filter((key) => !closing.includes(key));
  const before = target.getBoundingClientRect();
  const wish = closing.length > 0 ? undefined : scope;
  if (!(await draw(model, body, kept, wish, () => toggle(target)))) return;
  const after = [...canvas.querySelectorAll("[data-scope]")].find((e) => e.dataset.scope === scope);
  viewport.keepInPlace(after, before);
  after.focus({ preventScroll: true });
}

/** Whether the picture was replaced: it is not if the call failed, or another overtook it. */
function draw(model, body, scopes, wish, retry) {
  const isLatest = startTurn();
  showFailure(null);
  const request = (open) => {
    const expand = [...(open ? [NOTHING_ELSE, ...latest(open)] : []), wish]
      .filter(Boolean)
      .join(",");
    return service.draw(model, { function: body.pointer, expand });
  };
  return busy("Drawing…", async () => {
    const text = await request(scopes)
      .catch((error) => {
        // An edit can do away with a scope that was open.
        if (error.code === "unknown-scope") return request(undefined);
        throw error;
      })
      .catch((error) => isLatest() && showFailure({ error, retry }));
    if (!text || !isLatest()) return false;
    shown = { model, body, text, wish };
    mount(new DOMParser().parseFromString(text, "image/svg+xml").documentElement);
    const open = new Set(scopesIn(canvas));
    openScopes.set(body.pointer, [
      ...new Set([...(scopes ?? []).filter((k) => open.has(k)), ...open]),
    ]);
    return true;
  });
}

/** A picture of another body, or of an earlier model, must not pass for the one that failed. */
function showFailure(failure) {
  failed = failure;
  if (failure && !isCurrent()) clear();
  const note = failure && failureWithRetry(`Not drawn. ${failure.error.message}`, failure.retry);
  fill(byId("picture-failure"), note);
}

function latest(scopes) {
  const fits = (_, start) => encodeURIComponent(scopes.slice(start)).length <= MAX_QUERY;
  return scopes.filter(fits);
}

/** The heading and the background are for a file. Here the legend stays put, below the picture. */
function mount(svg) {
  const [graph, legend] = [svg.querySelector(".graph"), svg.querySelector(".legend")];
  const note = svg.querySelector(".note")?.textContent;
  const part = (content, parent, padding) => {
    const holder = svg.cloneNode(false);
    content.removeAttribute("transform");
    holder.append(content);
    fill(parent, holder);
    const { x, y, width, height } = content.getBBox();
    const size = [width + 2 * padding, height + 2 * padding];
    holder.setAttribute("viewBox", [x - padding, y - padding, ...size].join(" "));
    holder.setAttribute("width", size[0]);
    holder.setAttribute("height", size[1]);
  };
  const { scrollLeft, scrollTop } = canvas;
  part(legend, byId("legend"), 2);
  if (note) byId("legend").append(element("span.faint", note));
  part(graph, canvas, PADDING);
  for (const target of canvas.querySelectorAll(TARGETS)) {
    target.setAttribute("tabindex", "-1");
    target.setAttribute("role", "button");
    if (target.dataset.scope) target.setAttribute("aria-expanded", target.matches(".handle"));
  }
  viewport.keepScale();
  canvas.scrollTo(scrollLeft, scrollTop);
  canvas.classList.remove("stale");
  markNewPicture(shown.body);
}

async function foldAll() {
  const { model, body } = wanted;
  if (body && (await draw(model, body, [], undefined, foldAll))) viewport.showStart(start());
}

byId("fold").onclick = foldAll;
