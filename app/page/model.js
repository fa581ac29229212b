// What is open: a document, and the file that holds its weights. An edit makes a new one.

import { parseExactly } from "./json.js";
import * as service from "./service.js";

const MEMBER_POINTER = /^(\/graph|\/functions\/\d+)(\/(?:args|nodes|results)\/\d+)?/;

export class Model {
  /** `json` is a Blob of `document`, and `weights` a File that the page never reads. */
  constructor({ name, encoding, summary, document, json, weights }) {
    Object.assign(this, { name, encoding, summary, document, json, weights });
    this.bodies = [
      ...(document.graph ? [describeBody(document.graph, "/graph")] : []),
      ...(document.functions ?? []).map((body, i) => describeBody(body, `/functions/${i}`)),
    ];
    this.members = this.bodies.flatMap((body) => body.members);
    this.isDetached = this.members.some((member) => holdsDetached(member.value.attrs));
  }

  /** The body and the member that a JSON Pointer leads into, as far as it does. */
  locate(pointer) {
    const [found, bodyPointer] = MEMBER_POINTER.exec(pointer) ?? [];
    const body = this.bodies.find((entry) => entry.pointer === bodyPointer);
    return { body, member: body?.members.find((entry) => entry.pointer === found) };
  }

  /** The graph, or the lone function whose inputs and outputs `/inspect` lists, or one by id. */
  body(functionId) {
    if (functionId === undefined) return this.bodies[0];
    return this.bodies.find((body) => body.functionId === functionId);
  }

  /** The service refuses a value that breaks the schema. */
  async withValue(pointer, value) {
    const document = replaced(this.document, pointer.split("/").slice(1), value);
    const json = new Blob([JSON.stringify(document)]);
    return new Model({ ...this, document, json, summary: await service.inspect(json) });
  }

  withWeights(weights) {
    return new Model({ ...this, weights });
  }
}

/** Opens a model, a document, or a document along with the model that holds its weights. */
export async function openFiles(files) {
  const advice = "Open one model, one document, or a document and the model with its weights.";
  if (files.length > 2) throw new Error(advice);
  const inspected = await Promise.all(files.map(inspectFile));
  const documents = inspected.filter(({ summary }) => !summary.encoding);
  const models = inspected.filter(({ summary }) => summary.encoding);
  if (documents.length > 1 || models.length > 1) throw new Error(advice);
  const { file, summary } = documents[0] ?? models[0];
  const text = await (summary.encoding ? await service.importModel(file, "detach") : file).text();
  // What the service writes is safe in JavaScript as it stands.
  const document = summary.encoding ? JSON.parse(text) : parseExactly(text);
  const [name, encoding, weights] = [file.name, summary.encoding, models[0]?.file];
  return new Model({ name, encoding, summary, document, json: new Blob([text]), weights });
}

/** The member that an edge of any spelling reads from. */
export function producer(body, edge) {
  const [id] = edge.split(":");
  return body?.members.find((member) => member.id === id);
}

async function inspectFile(file) {
  try {
    return { file, summary: await service.inspect(file) };
  } catch (error) {
    throw new Error(`${file.name}: ${error.message}`);
  }
}

function describeBody(value, pointer) {
  const functionId = pointer === "/graph" ? undefined : (value.id ?? value.name ?? "");
  const body = { pointer, functionId, name: value.name ?? functionId ?? "main" };
  body.members = ["args", "nodes", "results"].flatMap((key) =>
    (value[key] ?? []).map((member, index) => describeMember(member, key, index, body)),
  );
  return body;
}

function describeMember(value, key, index, body) {
  const isResult = key === "results";
  const name = value.name ?? value["tfg.name"] ?? (isResult ? "output" : value.id) ?? "";
  return {
    body,
    value,
    name,
    pointer: `${body.pointer}/${key}/${index}`,
    id: value.id ?? (isResult ? undefined : name),
    op: value.op ?? key.slice(0, -1),
    inputs: value.inputs ?? (value.value ? [value.value] : []),
    controlInputs: value.control_inputs ?? [],
  };
}

function holdsDetached(attrs = {}) {
  return Object.values(attrs).some(
    (attr) =>
      (attr.tensors ?? [attr.tensor]).some((tensor) => tensor?.detached) ||
      (attr.funcs ?? [attr.func]).some((func) => holdsDetached(func?.attrs)),
  );
}

function replaced(container, [key, ...rest], value) {
  const copy = Array.isArray(container) ? [...container] : { ...container };
  copy[key] = rest.length > 0 ? replaced(container[key], rest, value) : value;
  return copy;
}
