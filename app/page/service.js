// The routes that the page calls. Addresses are relative, so that it works below a proxy's prefix.

export class Refusal extends Error {
  constructor(problem) {
    super(problem.detail);
    this.code = problem.diagnostics[0].code;
  }
}

export const inspect = async (file) => (await post("inspect", file)).json();
export const importModel = async (file, weights) =>
  (await post("import", file, { weights })).blob();
export const draw = async (model, query) => (await post("draw", model.json, query)).text();
export const check = async (model, query) => (await post("check", parts(model), query)).json();
export const exportModel = async (model, query) =>
  (await post("export", parts(model), query)).blob();

function parts(model) {
  const form = new FormData();
  form.append("document", model.json);
  if (model.isDetached && model.weights) form.append("weights", model.weights);
  return form;
}

async function post(route, body, query = {}) {
  let response;
  try {
    response = await fetch(`${route}?${new URLSearchParams(query)}`, { method: "POST", body });
  } catch {
    throw new Error("The service cannot be reached, or the file has changed since it was opened.");
  }
  if (response.ok) return response;
  if (response.headers.get("Content-Type") === "application/problem+json") {
    throw new Refusal(await response.json());
  }
  throw new Error(`The service answered ${response.status} ${response.statusText}.`);
}
