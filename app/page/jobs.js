// The work that the service does on a whole model. Each gives a new `model` and its `changes`.

import { parseExactly } from "./json.js";
import { Model } from "./model.js";
import * as service from "./service.js";
import { largeTensors, withTensors } from "./tensors.js";

// The document is sent with every picture and check, so folded weights do not stay in it.
const MAX_INLINE = 2 ** 20;

export async function runEdits(model, edits) {
  const { document, changes } = parseExactly(await service.edit(model, edits));
  if (isSame(document, model.document)) return { model, changes };
  const kept = edits.find(({ edit }) => edit === "extract")?.outputs;
  const edited = { ...model, document, cutAt: kept ? { extract: kept.join(",") } : model.cutAt };
  const inline = largeTensors(document).reduce((sum, { data = "" }) => sum + data.length, 0);
  const detached =
    inline > MAX_INLINE &&
    (await withTensors(edited, "detach").catch((error) => {
      // A tensor is broken or missing, which the check reports. Inside, the others are safe.
      if (!(error instanceof service.Refusal)) throw error;
    }));
  return { model: await rearranged({ ...edited, ...detached }), changes };
}

/** `checkpoint` is an archive that holds the variables and the assets, if there are any. */
export async function freeze(model, checkpoint, ends, options) {
  const request = (query, form) =>
    service.freeze(model, checkpoint, { ...ends, ...options, ...query }, form);
  // Two short answers: as base64 in one, the weights would have to be read and sent back.
  const report = await request({ answer: "document", weights: "detach" }, "text");
  const { document, changes, taken } = parseExactly(report);
  changes.unshift(...describeTaken(taken));
  if (model.document.op_defs) document.op_defs = model.document.op_defs;
  if (model.members.some(({ value }) => value.metadata !== undefined)) {
    changes.unshift({ message: "The nodes' metadata is gone, as it is after an export." });
  }
  const weights = largeTensors(document).length > 0 ? await request({}, "blob") : model.source;
  const frozen = { ...model, document, weights, checkpoint, cutAt: ends, isFrozen: true };
  return { model: await rearranged(frozen), changes };
}

function describeTaken({ version, tags, signature, checkpoint, assets = [] }) {
  const chosen = [
    version && `the version ${version}`,
    tags?.length > 0 && `the tags ${tags.join(",")}`,
    tags?.length === 0 && "the meta graph without tags",
    signature && `the signature ${signature}`,
    checkpoint && `the checkpoint ${checkpoint}`,
    ...assets.map((path) => `the asset ${path}`),
  ].filter(Boolean);
  return chosen.length > 0 ? [{ message: `Took ${chosen.join(", ")}.` }] : [];
}

async function rearranged(fields) {
  const json = new Blob([JSON.stringify(fields.document)]);
  const summary = await service.inspect(json);
  return new Model({ ...fields, json, summary, isAsImported: false, layout: undefined });
}

function isSame(document, other) {
  const text = (one) => JSON.stringify({ ...one, diagnostics: [] });
  return text(document) === text(other);
}
