// What `/inspect` says of the model. Each line that names a node leads to it.

import { byId, counted, element, fill, listing, row } from "./dom.js";
import { edgeByName, producer } from "./model.js";
import { typeOf } from "./shapes.js";

export function showSummary(model, go) {
  const { summary } = model;
  const nodeRow = (name, remark, edge, functionId) => {
    const body = model.body(functionId);
    const member = edge && producer(body, edge);
    return row(name ?? edgeByName(body, edge), remark, member && (() => go(member.pointer)));
  };
  const tensorRow = (entry, note) =>
    nodeRow(undefined, [typeOf(entry), note].filter(Boolean).join(", "), entry.value);
  const signature = ([key, { inputs = {}, outputs = {} }]) => {
    const side = (tensors, arrow) =>
      Object.entries(tensors).map(([name, info]) =>
        nodeRow(`${arrow} ${name}`, typeOf(info), info.value),
      );
    const { pointer } = model.signatures.find(({ name }) => name === key) ?? {};
    const heading = row(key, pointer && "edit…", pointer && (() => go(pointer)));
    return element("div.signature", heading, side(inputs, "in"), side(outputs, "out"));
  };
  const count = ([name, number]) => row(name, number.toLocaleString("en"));
  const opRow = ([op, number]) => row(op, number.toLocaleString("en"), () => searchFor(op));
  const isGuessed = summary.likely_outputs.some((output) => output.guess);
  fill(
    byId("summary"),
    listing("Model", facts(model), ([label, value]) =>
      element("div.row.fact", label, element("span", value)),
    ),
    listing("Signatures", Object.entries(summary.signatures), signature, 3),
    listing("Traced functions", Object.entries(summary.traced_functions ?? {}), signature, 3),
    listing("Inputs", summary.inputs, (input) => tensorRow(input, input.optional && "optional"), 5),
    listing(
      isGuessed ? "Likely outputs (guessed)" : "Outputs",
      summary.likely_outputs,
      (output) => Object.assign(tensorRow(output), { title: output.reason }),
      5,
    ),
    listing("Unknown ops", summary.unknown_ops, (op) => row(op, "", () => searchFor(op))),
    listing("Ops", Object.entries(summary.ops), opRow, 6),
    listing("Devices", Object.entries(summary.devices), count, 4),
    listing(
      "Largest tensors",
      summary.largest_tensors,
      (tensor) => nodeRow(undefined, size(tensor.bytes), tensor.node, tensor.function),
      4,
    ),
  );
}

function facts({ summary, encoding }) {
  const totals = ({ tensors, bytes }) =>
    tensors > 0 && `${counted(tensors, "tensor")}, ${size(bytes)}`;
  return [
    ["Kind", `${summary.kind}, ${encoding ?? "document"}`],
    ["Size", `${counted(summary.nodes, "node")}, ${counted(summary.functions, "function")}`],
    ["Constants", totals(summary.weights)],
    ["Variables", totals(summary.variables)],
    ["TensorFlow", summary.tensorflow_version],
    ["Producer", summary.versions?.producer],
    ["Tags", summary.tags.join(", ")],
  ].filter(([, value]) => value);
}

function searchFor(op) {
  const input = byId("search");
  input.value = `op:${op}`;
  input.dispatchEvent(new Event("input"));
  input.focus();
  byId("overview").scrollTo(0, 0);
}

function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}
