// The picture by keyboard. It is one tab stop, and arrow keys move between its boxes.

import { byId } from "./dom.js";
import * as viewport from "./viewport.js";

export const TARGETS = ".graph .box, .graph .handle";

const canvas = byId("canvas");
const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const ZOOMS = {
  "+": viewport.zoomIn,
  "=": viewport.zoomIn,
  "-": viewport.zoomOut,
  0: viewport.fit,
};

export function topmost() {
  return least(canvas.querySelectorAll(TARGETS), (target) => centre(target).y);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const current = event.target.closest(TARGETS);
  if (event.key in DIRECTIONS) {
    const next = current
      ? neighbour(current, DIRECTIONS[event.key])
      : (canvas.querySelector(".selected") ?? topmost());
    next?.focus({ preventScroll: true });
    if (next) viewport.bringIntoView(next);
  } else if (event.key in ZOOMS) {
    ZOOMS[event.key]();
  } else if (current && (event.key === "Enter" || event.key === " ")) {
    current.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  } else {
    return;
  }
  event.preventDefault();
}

/** The nearest target ahead. Sideways keys stay in the row, so that every box can be reached. */
function neighbour(current, [dx, dy]) {
  const from = centre(current);
  return least(canvas.querySelectorAll(TARGETS), (target) => {
    const to = centre(target);
    const ahead = (to.x - from.x) * dx + (to.y - from.y) * dy;
    const aside = Math.abs((to.x - from.x) * dy + (to.y - from.y) * dx);
    return ahead > 1 ? ahead + aside * (dx ? 100 : 0.5) : Infinity;
  });
}

function centre(target) {
  const { x, y, width, height } = target.getBBox();
  return { x: x + width / 2, y: y + height / 2 };
}

function least(items, costOf) {
  let best = { cost: Infinity };
  for (const item of items) {
    const cost = costOf(item);
    if (cost < best.cost) best = { item, cost };
  }
  return best.item;
}

canvas.onkeydown = onKey;
