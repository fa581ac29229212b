// Takes a zipped SavedModel through every route, and writes it as a flat graph.
//
//   npm ci
//   npx openapi-typescript http://localhost:8000/openapi.json -o api.d.ts
//   npx tsc
//   node every_route.js http://localhost:8000 model.zip frozen.pb

import { readFile, writeFile } from "node:fs/promises";
import createClient from "openapi-fetch";
import type { paths } from "./api.js";

const [baseUrl, source, target] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl });

async function call<T>(request: Promise<{ data?: T; error?: { detail: string } }>): Promise<T> {
  const { data, error } = await request;
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

/** The generator types a binary body as a string, so the bytes go in through the serializer. */
function binary(bytes: Uint8Array) {
  const headers = { "Content-Type": "application/octet-stream" };
  return { body: "", bodySerializer: () => bytes, headers };
}

const archive = binary(await readFile(source));
const { signatures } = await call(client.POST("/inspect", archive));
console.log("signatures:", ...Object.keys(signatures ?? {}));
const listed = await call(client.POST("/variables", archive));
if (typeof listed !== "string") console.log("variables:", listed.variables?.length);
const ran = await call(client.POST("/run", archive));
if (typeof ran !== "string") console.log("outputs:", ...Object.keys(ran.outputs));

const frozen = await call(client.POST("/freeze", { ...archive, parseAs: "arrayBuffer" }));
const document = await call(client.POST("/import", binary(new Uint8Array(frozen))));
const { document: simple } = await call(
  client.POST("/edit", {
    body: { document, edits: [{ edit: "simplify" }, { edit: "strip_debug_info" }] },
  }),
);
const compared = await call(client.POST("/diff", { body: { before: document, after: simple } }));
console.log("same:", compared.same);
console.log("ok:", (await call(client.POST("/check", { body: simple }))).ok);
const exported = await call(client.POST("/export", { body: simple, parseAs: "arrayBuffer" }));
const model = Buffer.from(exported);
await writeFile(target, model);
console.log("shape faults:", (await call(client.POST("/shapes", binary(model)))).errors);

const parts = ["a", "b"].map((prefix) => ({ prefix, document: simple }));
const { document: twice } = await call(client.POST("/merge", { body: { parts } }));
const picture = await call(client.POST("/draw", { body: twice, parseAs: "text" }));
await writeFile(target.replace(/(\.pb)?$/, ".svg"), picture);

const merged = await call(client.POST("/merge/export", { body: { parts }, parseAs: "arrayBuffer" }));
const anywhere = await call(
  client.POST("/edit/export", {
    ...binary(new Uint8Array(merged)),
    params: { query: { strip_devices: true } },
    parseAs: "arrayBuffer",
  }),
);
await writeFile(target.replace(/(\.pb)?$/, ".twice.pb"), Buffer.from(anywhere));

const op = await call(client.GET("/ops/{name}", { params: { path: { name: "MatMul" } } }));
console.log("inputs of MatMul:", ...(op.inputs ?? []).map((arg) => arg.name));
console.log("schema:", (await call(client.GET("/schema")))["$ref"]);
console.log("health:", (await call(client.GET("/healthz")))["status"]);
const metrics = await call(client.GET("/metrics", { parseAs: "text" }));
console.log("metrics:", metrics.includes("graphdef_ir_requests_total"));
