// The part of a form that chooses what a model is to compute: a signature, or some outputs.

import { button, element } from "./dom.js";
import { labelled, selectField, textField } from "./form.js";
import { edgeByName, signatureNames } from "./model.js";

const OTHER = "";
const MAX_OFFERED = 4;

/** Gives the `controls`, and `read`, which gives the options of `/freeze`. */
export function outputsChoice(model, selected) {
  const graph = model.body();
  const names = signatureNames(model);
  const toText = (name) => (name === OTHER ? "Other outputs" : `The signature ${name}`);
  const list = selectField([...names, OTHER], "serving_default", toText);
  const likely = model.summary.likely_outputs.map(({ value }) => edgeByName(graph, value));
  const isComputed = selected?.body === graph && selected.id && selected.inputs.length > 0;
  const offered = [...new Set([...(isComputed ? [selected.name] : []), ...likely])];
  // A node is often selected only because it was edited, so that alone makes it no output.
  const guess = likely.find((edge) => likely.length === 1 || edge === selected?.name);
  const field = textField(guess ?? "", "logits, top:1");
  const typed = () => field.value.split(",").map((edge) => edge.trim()).filter(Boolean);
  const offer = (edge) =>
    button("small.name", () => (field.value = [...new Set([...typed(), edge])].join(", ")), edge);
  const others = element(
    "div",
    labelled("Outputs, with commas between them", field),
    element("div.actions", offered.slice(0, MAX_OFFERED).map(offer)),
  );
  list.onchange = () => (others.hidden = list.value !== OTHER);
  list.onchange();
  const read = () => {
    if (list.value !== OTHER) return { signature: list.value };
    if (typed().length === 0) throw new Error("Name at least one output.");
    return { extract: typed().map((edge) => edgeById(graph, edge)).join(",") };
  };
  return { controls: [names.length > 0 && labelled("Outputs of", list), others], read };
}

function edgeById(graph, edge) {
  const [name] = edge.split(":");
  const member = graph.members.find((one) => one.id !== undefined && one.name === name);
  return member ? member.id + edge.slice(name.length) : edge;
}
