// From the files that were chosen or dropped to a model.

import { inContext } from "./activity.js";
import { parseExactly } from "./json.js";
import { Model } from "./model.js";
import * as service from "./service.js";
import { extended, tar } from "./tar.js";

// What is only ever a piece of a model: a file in a folder, of a checkpoint, or a shard of weights.
const PIECE = /\/|\.(index|bin)$|\.data-\d+-of-\d+$|shard\d+of\d+$|^checkpoint$/;
const PACKED = "application/x-tar; packed=here";

/** Whether the page has made this archive, of a folder or of loose files. */
export function isPacked(file) {
  return file?.type === PACKED;
}

/** The packed files with a new file `checkpoint`, which names `prefix` as the latest of `all`. */
export function withLatest(file, prefix, all) {
  const entry = (key, path) => `${key}: ${JSON.stringify(path.split("/").at(-1))}\n`;
  const others = all.map((path) => entry("all_model_checkpoint_paths", path));
  const lines = [entry("model_checkpoint_path", prefix), ...others];
  const state = new File(lines, prefix.replace(/[^/]*$/, "checkpoint"));
  return new File([extended(file, [state])], file.name, { type: PACKED });
}

/**
 * Opens a model, a document, or a document along with the model that holds its weights.
 * Without `wantedTags`, it takes the meta graph for serving.
 */
export async function openFiles(chosen, wantedTags) {
  const files = await packed(chosen);
  const advice = "Open one model, one document, or a document and the model with its weights.";
  if (files.length === 0) throw new Error("That folder is empty.");
  if (files.length > 2) throw new Error(advice);
  const inspected = await Promise.all(files.map(inspectFile));
  const documents = inspected.filter(({ summary }) => !summary.encoding);
  const models = inspected.filter(({ summary }) => summary.encoding);
  if (documents.length > 1 || models.length > 1) throw new Error(advice);
  const { file, summary: first } = documents[0] ?? models[0];
  const { encoding, checkpoints = [] } = first;
  const tagSets = (encoding && first.tag_sets?.map((set) => set.join(",") || ",")) || [];
  const tags = wantedTags ?? tagSets[0];
  const query = tags ? { tags } : {};
  const summary = tags ? await naming(file, service.inspect(file, query)) : first;
  const imported =
    encoding && (await naming(file, service.importModel(file, { ...query, weights: "detach" })));
  const source = models[0]?.file;
  const isLoose = isPacked(file) && checkpoints.length > 0 && !checkpoints[0].includes("/");
  const text = await (imported || file).text();
  return new Model({
    // Loose files have no folder to be named after, and their checkpoint is what counts.
    name: isLoose ? checkpoints[0] : file.name,
    encoding,
    tags,
    choices: { tagSets, checkpoints },
    summary,
    // What import writes is safe in JavaScript as it stands.
    document: imported ? JSON.parse(text) : parseExactly(text),
    json: new Blob([text]),
    source,
    weights: source,
    isAsImported: Boolean(imported),
  });
}

/** The one file that holds the weights, of those that were chosen for that. */
export async function openWeights(chosen) {
  const [file, ...others] = await packed(chosen);
  if (others.length > 0) throw new Error("Choose one model, or the files of one model.");
  if (!file) throw new Error("That folder is empty.");
  return naming(file, snapshot(file));
}

/** The pieces of a model become one archive. A document that lies beside them stays apart. */
async function packed(files) {
  if (!files.some(({ name }) => PIECE.test(name))) return files;
  const [documents, pieces] = [[], []];
  for (const file of files) {
    const isDocument = /^[^/]*\.json$/.test(file.name) && /"ir_version"/.test(await file.text());
    (isDocument ? documents : pieces).push(file);
  }
  const paths = pieces.map(({ name }) => name);
  if (paths.length === 1 && !paths[0].includes("/")) return files;
  return [...documents, new File([tar(pieces)], nameOf(paths), { type: PACKED })];
}

/** The folder that holds them all, or else the file with the graph. */
function nameOf(paths) {
  const tops = new Set(paths.map((path) => path.split("/")[0]));
  const isGraph = (top) => /(?<!^fingerprint|^keras_metadata)\.(meta|pb|pbtxt|json)$/.test(top);
  return [...tops].findLast(isGraph) ?? [...tops][0];
}

/** A browser refuses to read a chosen file once it has changed, as when a download replaces it. */
async function snapshot(file) {
  const copy = await new Response(file.stream()).blob().catch(() => {
    throw new Error("The browser cannot read it, or has no room for it.");
  });
  return new File([copy], file.name, { type: file.type });
}

/** Has a failure say which file it is about. */
export function naming(file, work) {
  return work.catch((error) => {
    const message = error.message.replace("`weights`: ", "");
    throw inContext(`${file.name}:`, { message, diagnostics: error.diagnostics });
  });
}

async function inspectFile(chosen) {
  const file = await naming(chosen, snapshot(chosen));
  return { file, summary: await naming(file, service.inspect(file)) };
}
