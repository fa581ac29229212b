// Edits and writes graphs through types that are generated from the running service.
//
//   npm ci
//   npx openapi-typescript http://localhost:8000/openapi.json -o api.d.ts
//   npx tsc
//   node graphs.js http://localhost:8000 rename model.pb Identity scores edited.pb
//   node graphs.js http://localhost:8000 write affine.pb

import { readFile, writeFile } from "node:fs/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

type Document = components["schemas"]["Document"];
type Node = components["schemas"]["Node"];

const [baseUrl, command, ...args] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl });

async function importModel(source: string): Promise<Document> {
  const model = await readFile(source);
  const { data, error } = await client.POST("/import", {
    // The generator types a binary body as a string, so the bytes go in through the serializer.
    body: source,
    bodySerializer: () => model,
    headers: { "Content-Type": "application/octet-stream" },
  });
  if (error) throw new Error(error.detail);
  return data;
}

async function exportModel(document: Document, target: string): Promise<void> {
  const { data, error } = await client.POST("/export", { body: document, parseAs: "arrayBuffer" });
  if (error) throw new Error(error.detail);
  await writeFile(target, Buffer.from(data));
}

async function rename(source: string, id: string, name: string, target: string): Promise<void> {
  const document = await importModel(source);
  const node = document.graph?.nodes?.find((candidate) => candidate.id === id);
  if (!node) throw new Error(`${source} has no node ${id}.`);
  node.name = name; // Edges point at ids, so every reference follows.
  await exportModel(document, target);
}

function scalar(id: string, value: number): Node {
  const tensor = { dtype: "float32", shape: [], values: [value] };
  return { id, op: "Const", attrs: { value: { tensor } } };
}

/** y = 3x + 0.5. Export fills in the attrs that the inputs determine. */
async function write(target: string): Promise<void> {
  const nodes: Node[] = [
    { id: "x", op: "Placeholder", attrs: { dtype: { type: "float32" } } },
    scalar("slope", 3),
    scalar("offset", 0.5),
    { id: "scaled", op: "Mul", inputs: ["x", "slope"] },
    { id: "y", op: "AddV2", inputs: ["scaled", "offset"] },
  ];
  await exportModel({ ir_version: 1, graph: { nodes } }, target);
}

if (command === "rename") await rename(args[0], args[1], args[2], args[3]);
else if (command === "write") await write(args[0]);
else throw new Error("The commands are rename and write.");
