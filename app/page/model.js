// What is open: a document, and the file that holds its weights. An edit makes a new one.

import { keyOf, stepOf } from "./json.js";
import * as service from "./service.js";
import { largeTensors } from "./tensors.js";

const MEMBER_POINTER = /^(\/graph|\/functions\/\d+)(\/(?:args|nodes|results)\/\d+)?/;
const ARCHIVE = /\.(zip|tar|tgz|tar\.gz)$/i;
const SIGNATURE_POINTER = /^\/signatures\/[^/]*/;

export class Model {
  /**
   * It has a `name`, an `encoding`, a `summary`, a `document` and a Blob of that, `json`.
   * `source` is the model's file as the user gave it. `weights` holds the detached tensors: that
   * file, or one that a job made. In models with one `layout`, a pointer leads to the same member.
   * `tags` are those of its meta graph, among `choices`. After Freeze, `cutAt` has the outputs that
   * were kept, and `checkpoint` the archive that was read.
   */
  constructor(fields) {
    const { document, layout = Math.random() } = fields;
    Object.assign(this, fields, { layout });
    this.bodies = [
      ...(document.graph ? [describeBody(document.graph, "/graph")] : []),
      ...(document.functions ?? []).map((body, i) => describeBody(body, `/functions/${i}`)),
    ];
    this.members = this.bodies.flatMap((body) => body.members);
    this.signatures = describeSignatures(document.signatures ?? {}, this.bodies[0]);
    this.byPointer = firstOfEach([...this.bodies, ...this.members, ...this.signatures], "pointer");
    this.byFunctionId = firstOfEach(this.bodies, "functionId");
    this.isDetached = largeTensors(document).some(({ detached }) => detached);
  }

  /** Whether no file of the user's holds the detached tensors, so that they must not be let go. */
  get hasMadeWeights() {
    return this.weights !== this.source;
  }

  /** The user's file, if it can hold variables and assets besides a graph. */
  get archive() {
    const { name = "", type = "" } = this.source ?? {};
    return type.startsWith("application/x-tar") || ARCHIVE.test(name) ? this.source : undefined;
  }

  /** The body and the member that a JSON Pointer leads into, as far as it does. */
  locate(pointer) {
    const signature = this.byPointer.get(SIGNATURE_POINTER.exec(pointer)?.[0]);
    if (signature) return { body: signature.body, member: signature };
    const [found, bodyPointer, rest] = MEMBER_POINTER.exec(pointer) ?? [];
    return { body: this.byPointer.get(bodyPointer), member: rest && this.byPointer.get(found) };
  }

  /** The same for a diagnostic or a change. */
  placeOf({ pointer, node, function: functionId }) {
    const place = this.locate(pointer);
    if (place.member) return place;
    const member = node ? producer(this.body(functionId), node) : undefined;
    return { body: member?.body ?? place.body ?? (functionId && this.body(functionId)), member };
  }

  /** The graph, or the lone function whose inputs and outputs `/inspect` lists, or one by id. */
  body(functionId) {
    return functionId === undefined ? this.bodies[0] : this.byFunctionId.get(functionId);
  }

  callees(member) {
    const funcs = member.parts.flatMap(funcsIn);
    const ids = [...member.parts.map(({ op }) => op), ...funcs.map((func) => func.function)];
    return [...new Set(ids)].map((id) => id && this.body(id)).filter(Boolean);
  }

  callers(body) {
    if (body.functionId === undefined) return [];
    return this.members.filter((member) => this.callees(member).includes(body));
  }

  /** The service refuses a value that breaks the schema. */
  async withValue(pointer, value) {
    const document = replaced(this.document, pointer.split("/").slice(1).map(keyOf), value);
    const json = new Blob([JSON.stringify(document)]);
    const summary = await service.inspect(json);
    return new Model({ ...this, document, json, summary, isAsImported: false });
  }

  withWeights(weights) {
    return new Model({ ...this, weights, source: weights });
  }
}

/** The member that an edge of any spelling reads from. */
export function producer(body, edge) {
  return body?.byId.get(edge) ?? body?.byId.get(edge.split(":")[0]);
}

/** An edge holds an id, and people know the member by its name. */
export function edgeByName(body, edge) {
  const source = producer(body, edge);
  return source ? source.name + edge.slice(source.id.length) : edge;
}

/** Those that callers use, and not those that only a loader runs. */
export function signatureNames({ summary }) {
  return Object.keys(summary.signatures).filter((name) => !name.startsWith("__saved_model_"));
}

/** What a member is, for the remark beside its name. */
export function opAndBody({ op, body }) {
  return body.functionId === undefined ? op : `${op} in ${body.name}`;
}

function describeBody(value, pointer) {
  const functionId = pointer === "/graph" ? undefined : (value.id ?? value.name ?? "");
  const body = { pointer, functionId, name: value.name ?? functionId ?? "main" };
  for (const key of ["args", "nodes", "results"]) {
    body[key] = (value[key] ?? []).map((member, index) => describeMember(member, key, index, body));
  }
  body.members = [...body.args, ...body.nodes, ...body.results];
  body.byId = firstOfEach(body.members, "id");
  body.allById = Map.groupBy(body.members, ({ id, name }) => id ?? name);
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
    parts: withNested(value),
  };
}

/** A signature has a panel as a member has, though it has no box in the picture. */
function describeSignatures(signatures, body) {
  return Object.entries(body ? signatures : {}).map(([name, value]) => ({
    body,
    value,
    name,
    pointer: `/signatures/${stepOf(name)}`,
    op: "signature",
    isSignature: true,
    inputs: [],
    controlInputs: [],
    parts: [],
  }));
}

/** A node, and the nodes in its regions. */
function withNested(node) {
  const regions = Object.values(node.regions ?? {}).flat();
  return [node, ...regions.flatMap((region) => region?.nodes ?? []).flatMap(withNested)];
}

/** Those in the attrs of a node or a func, at any depth. */
function funcsIn({ attrs = {} }) {
  const funcs = Object.values(attrs).flatMap((attr) => attr.funcs ?? attr.func ?? []);
  return [...funcs, ...funcs.flatMap(funcsIn)];
}

function firstOfEach(items, key) {
  return new Map(items.toReversed().map((item) => [item[key], item]));
}

function replaced(container, [key, ...rest], value) {
  const copy = Array.isArray(container) ? [...container] : { ...container };
  copy[key] = rest.length > 0 ? replaced(container[key], rest, value) : value;
  return copy;
}
