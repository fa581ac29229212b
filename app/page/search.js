// Finds functions, and members by name, id or op, in the graph and in every function.

import { byId, counted, element, fill, paged, row } from "./dom.js";
import { opAndBody } from "./model.js";

const input = byId("search");
const list = byId("matches");

export function offerSearch(model, go) {
  input.oninput = () => {
    const query = input.value.trim().toLowerCase().replace(/(^|\s)op:\s+/g, "$1op:");
    list.hidden = query === "";
    if (list.hidden) return;
    const found = matches(searchable(model), query);
    const toRow = (item) =>
      row(item.name, item.body ? opAndBody(item) : item.op, () => go(item.pointer));
    fill(list, element("h3", counted(found.length, "match", "matches")), paged(found, toRow, 20));
  };
  input.oninput();
}

export function clearSearch() {
  input.value = "";
}

/** Those that fit every word: whole names first, then whole last parts and ops, then the rest. */
function matches(items, query) {
  const words = query.split(/\s+/);
  const tests = words.map(testFor);
  const wanted = [query, nodeOf(query)];
  const ranks = [[], [], []];
  for (const item of items) {
    const texts = [item.name, item.id ?? "", item.op].map((text) => text.toLowerCase());
    const [name, id, op] = texts;
    if (!tests.every((fits) => fits(texts, op))) continue;
    if (wanted.includes(name) || wanted.includes(id)) ranks[0].push(item);
    else ranks[op === query || name.endsWith(`/${wanted[1]}`) ? 1 : 2].push(item);
  }
  return ranks.flat();
}

function testFor(word) {
  const exactOp = /^op:(\D.*)/.exec(word)?.[1];
  if (exactOp) return (_, op) => op === exactOp;
  const node = nodeOf(word) || word;
  return (texts) => texts.some((text) => text.includes(node));
}

/** The node that an edge names, as in `x:0`, `x:output:0` and `^x`. */
function nodeOf(edge) {
  return edge.replace(/^\^|(:\w+)?:\d*$/g, "");
}

function searchable({ members, bodies }) {
  const functions = bodies.filter(({ functionId }) => functionId !== undefined);
  const toItem = ({ name, functionId: id, pointer }) => ({ name, id, op: "function", pointer });
  return [...members, ...functions.map(toItem)];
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
