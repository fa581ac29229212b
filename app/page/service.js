// The routes that the page calls. Addresses are relative, so that it works below a proxy's prefix.

import { inPageWords } from "./wording.js";

const EVERY_DIAGNOSTIC = { max_diagnostics: 100_000, shapes: "error" };

/** The service has looked at the request, and says no. */
export class Refusal extends Error {
  constructor({ detail, diagnostics }) {
    super(inPageWords(detail));
    this.diagnostics = diagnostics;
    this.code = diagnostics[0].code;
  }
}

/** No answer came, or one that says nothing of the request. Trying again may help. */
export class Outage extends Error {}

let isOut = false;
let onRecovery = () => {};

/** `handle` is called at the first good answer after an outage. */
export function whenRecovered(handle) {
  onRecovery = handle;
}

export const example = () => send("page/example.json", {}, "blob");
export const inspect = (file, query = {}) => post("inspect", file, query, "json");
export const importModel = (file, query) => post("import", file, query, "blob");
export const draw = (model, query) => post("draw", model.json, query, "text");
export const check = (model, query = EVERY_DIAGNOSTIC) =>
  post("check", parts(model), query, "json");
export const exportModel = (model, query) => post("export", parts(model), query, "blob");
export const shapes = (model) => post("shapes", model.json, {}, "json");
export const compare = (before, after) =>
  post("diff", formOf({ before, after }), { run: true }, "json");
export const exportFolder = (document, weights, query) =>
  post("export", formOf({ document, weights }), { ...query, answer: "zip" }, "blob");

export function freeze(model, checkpoint, query, form) {
  // As `weights`, an archive brings its variables too, so it is not sent twice.
  const archive = checkpoint === model.weights ? { weights: checkpoint } : { checkpoint };
  const tagged = model.summary.tag_sets && model.tags ? { ...query, tags: model.tags } : query;
  return post("freeze", parts(model, { file: model.json, ...archive }), tagged, form);
}

export function edit(model, edits) {
  const request = new Blob(['{"document":', model.json, `,"edits":${JSON.stringify(edits)}}`]);
  return post("edit", parts(model, { request }), {}, "text");
}

function parts(model, given = { document: model.json }) {
  return formOf({ weights: model.isDetached && model.weights, ...given });
}

function formOf(blobs) {
  const form = new FormData();
  for (const [name, blob] of Object.entries(blobs)) {
    if (blob) form.append(name, blob);
  }
  return form;
}

function post(route, body, query, form) {
  return send(`${route}?${new URLSearchParams(query)}`, { method: "POST", body }, form);
}

async function send(address, request, form) {
  let response, answer;
  try {
    response = await fetch(address, request);
    const isProblem = response.headers.get("Content-Type") === "application/problem+json";
    if (response.ok || isProblem) answer = await response[isProblem ? "json" : form]();
  } catch {
    throw outage("The service cannot be reached.");
  }
  if (!response.ok && (!answer || response.status >= 500)) {
    throw outage(answer?.detail ?? `The service answered with status ${response.status}.`);
  }
  if (isOut) {
    isOut = false;
    onRecovery();
  }
  if (!response.ok) throw new Refusal(answer);
  return answer;
}

function outage(message) {
  isOut = true;
  return new Outage(message);
}
