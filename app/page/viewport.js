// Zooms and pans the picture. It is a scrolling element, so touch and scroll bars come for free.

import { byId } from "./dom.js";

const canvas = byId("canvas");
const STEP = 1.25;
const LEGIBLE = 0.8;
const DRAG_THRESHOLD = 4;
let scale = 1;
let press = null;

export function zoomIn() {
  zoomTo(scale * STEP);
}

export function zoomOut() {
  zoomTo(scale / STEP);
}

export function fit() {
  zoomTo(fittingScale());
}

/** Gives a new picture the present scale. */
export function keepScale() {
  const svg = canvas.firstElementChild;
  svg.setAttribute("width", svg.viewBox.baseVal.width * scale);
  svg.setAttribute("height", svg.viewBox.baseVal.height * scale);
}

/** All of the picture, unless that could not be read: then the part around `start`. */
export function showStart(start) {
  scale = Math.max(LEGIBLE, fittingScale());
  keepScale();
  start?.scrollIntoView({ block: "center", inline: "center" });
}

/** Scrolls to `target` if a part of it is out of sight, and zooms in if it cannot be read. */
export function bringIntoView(target) {
  if (scale < LEGIBLE) zoomTo(LEGIBLE);
  const [inner, outer] = [target.getBoundingClientRect(), canvas.getBoundingClientRect()];
  const block = inner.top < outer.top || inner.bottom > outer.bottom ? "center" : "nearest";
  const inline = inner.left < outer.left || inner.right > outer.right ? "center" : "nearest";
  target.scrollIntoView({ block, inline });
}

/** Scrolls so that `target` is where `before`, a rectangle on the screen, was. */
export function keepInPlace(target, before) {
  const now = target.getBoundingClientRect();
  canvas.scrollBy(now.x + now.width / 2 - before.x - before.width / 2, now.y - before.y);
}

function fittingScale() {
  const { width, height } = canvas.firstElementChild.viewBox.baseVal;
  return Math.min(1.15, (canvas.offsetWidth - 2) / width, (canvas.offsetHeight - 2) / height);
}

function zoomTo(wanted, pivot) {
  const svg = canvas.firstElementChild;
  if (!svg) return;
  const view = canvas.getBoundingClientRect();
  const { x, y } = pivot ?? { x: view.x + view.width / 2, y: view.y + view.height / 2 };
  const before = svg.getBoundingClientRect();
  scale = Math.min(3, Math.max(wanted, Math.min(0.2, fittingScale())));
  keepScale();
  const after = svg.getBoundingClientRect();
  const growth = after.width / before.width;
  canvas.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
}

function onWheel(event) {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomTo(scale * Math.exp(Math.max(-30, Math.min(30, -event.deltaY)) / 150), event);
}

function onPointerMove(event) {
  if (!press || event.buttons !== 1) return;
  const [dx, dy] = [event.x - press.x, event.y - press.y];
  if (Math.hypot(dx, dy) < DRAG_THRESHOLD) return;
  // The capture also keeps the click that ends a drag from reaching a box.
  canvas.setPointerCapture(event.pointerId);
  canvas.scrollTo(press.left - dx, press.top - dy);
}

canvas.addEventListener("wheel", onWheel, { passive: false });
canvas.onpointermove = onPointerMove;
canvas.onpointerdown = ({ x, y, offsetX, offsetY, target, pointerType }) => {
  const onBar =
    target === canvas && (offsetX > canvas.clientWidth || offsetY > canvas.clientHeight);
  const pans = pointerType === "mouse" && !onBar;
  press = pans ? { x, y, left: canvas.scrollLeft, top: canvas.scrollTop } : null;
};
canvas.onpointerup = () => (press = null);
byId("zoom-in").onclick = zoomIn;
byId("zoom-out").onclick = zoomOut;
byId("fit").onclick = fit;
