// Finds members by name, id or op, in the graph and in every function.

import { byId, counted, element, fill, paged, row } from "./dom.js";

const input = byId("search");
const list = byId("matches");

export function offerSearch(model, go) {
  input.oninput = () => {
    const query = input.value.trim().toLowerCase();
    list.hidden = query === "";
    if (list.hidden) return;
    const found = matches(model.members, query);
    const toRow = ({ name, op, body, pointer }) =>
      row(name, body.functionId === undefined ? op : `${op} in ${body.name}`, () => go(pointer));
    fill(list, element("h3", counted(found.length, "match", "matches")), paged(found, toRow, 20));
  };
  input.oninput();
}

export function clearSearch() {
  input.value = "";
}

/** Those that hold every word: whole names first, then whole last parts and ops, then the rest. */
function matches(members, query) {
  const words = query.split(/\s+/);
  const ranks = [[], [], []];
  for (const member of members) {
    const [name, id, op] = [member.name, member.id ?? "", member.op].map((s) => s.toLowerCase());
    if (!words.every((word) => name.includes(word) || id.includes(word) || op.includes(word)))
      continue;
    if (name === query || id === query) ranks[0].push(member);
    else ranks[op === query || name.endsWith(`/${query}`) ? 1 : 2].push(member);
  }
  return ranks.flat();
}

function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [input, ...list.querySelectorAll("button")];
  stops[stops.indexOf(event.target) + step]?.focus();
}

list.onkeydown = moveFocus;
input.onkeydown = (event) => {
  if (event.key === "Enter" && !list.hidden) list.querySelector("button")?.click();
  else moveFocus(event);
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  input.focus();
  input.select();
});
