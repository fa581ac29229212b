// The form of Freeze: which outputs to keep, and where the variables' values are.

import { button, element, fill } from "./dom.js";
import { choose } from "./dropping.js";
import { labelled, openForm, textField } from "./form.js";
import { freeze } from "./jobs.js";
import { edgeByName } from "./model.js";
import { isArchive, openWeights } from "./opening.js";

// A folder's own name, or that of its .meta file, does not tell which checkpoint that is.
const LATEST =
  "Of several checkpoints, the one that the file “checkpoint” names is taken. The changes name it.";

export function openFreeze(model, selected, start) {
  const [outputs, checkpoint] = [outputsChoice(model, selected), checkpointChoice(model)];
  const tags = tagsChoice(model, outputs.controls);
  const dropWrites = Object.assign(element("input"), { type: "checkbox" });
  openForm({
    title: "Freeze",
    verb: "Freeze",
    remark: "Makes one flat graph of the model as you have edited it. Variables become constants.",
    controls: [
      tags.controls,
      outputs.controls,
      checkpoint.controls,
      element("label", dropWrites, " Drop the writes to variables whose result nothing reads"),
    ],
    run: async () => {
      const options = {
        ...tags.read(),
        ...(tags.isShown() && outputs.read()),
        drop_writes: dropWrites.checked,
      };
      const archive = await checkpoint.read();
      return start("Freeze", (latest) => freeze(latest, archive, options)).catch((error) => {
        if (error.code !== "no-checkpoint") throw error;
        const cause = archive ? `${archive.name} holds no checkpoint` : "No checkpoint is chosen";
        throw new Error(`${cause}, and the outputs need variables. Choose its files above.`);
      });
    },
  });
}

/** Only for a SavedModel with several meta graphs. `outputs` are those of the one shown. */
function tagsChoice({ document, summary }, outputs) {
  const field = textField("", "serve");
  const typed = () => field.value.trim();
  const asSet = (tags) => String(tags.map((tag) => tag.trim()).filter(Boolean).sort());
  const isShown = () => !typed() || asSet(typed().split(",")) === asSet(summary.tags);
  field.addEventListener("input", () => (outputs.hidden = !isShown()));
  const remark =
    `The page shows the meta graph with the tags “${summary.tags}”. Another one is frozen ` +
    "without your edits, for its default signature. A comma alone means no tags.";
  return {
    controls: document.meta_graph?.others?.length > 0 && [
      labelled("Tags", field),
      element("p.faint", remark),
    ],
    isShown,
    read: () => typed() && { tags: typed() },
  };
}

function outputsChoice(model, selected) {
  const { signatures, likely_outputs: likely } = model.summary;
  const keys = Object.keys(signatures).filter((key) => !key.startsWith("__saved_model_"));
  const graph = model.body();
  const choices = [...keys.map((key) => `The signature ${key}`), "Other outputs"];
  const list = element(
    "select",
    choices.map((choice) => element("option", choice)),
  );
  list.selectedIndex = Math.max(0, keys.indexOf("serving_default"));
  const guess = likely.length === 1 ? edgeByName(graph, likely[0].value) : "";
  const field = textField(selected?.body === graph ? selected.name : guess, "logits, top:1");
  const controls = [labelled("Keep", list), labelled("Outputs, with commas between them", field)];
  controls[0].hidden = keys.length === 0;
  list.onchange = () => (controls[1].hidden = list.selectedIndex < keys.length);
  list.onchange();
  const read = () => {
    if (list.selectedIndex < keys.length) return { signature: keys[list.selectedIndex] };
    const edges = field.value.split(",").map((edge) => edge.trim());
    if (!edges.some(Boolean)) throw new Error("Name at least one output.");
    return { extract: edges.map((edge) => edgeById(graph, edge)).join(",") };
  };
  return { controls: element("div", controls), read };
}

function edgeById(graph, edge) {
  const [name] = edge.split(":");
  const member = graph.members.find((one) => one.id !== undefined && one.name === name);
  return member ? member.id + edge.slice(name.length) : edge;
}

function checkpointChoice({ source, summary }) {
  let chosen;
  const opened = source && isArchive(source) ? source : undefined;
  const note = element(
    "p",
    opened
      ? `The variables are read from the files that you opened. ${LATEST}`
      : "The variables lie in other files. Choose the SavedModel's folder, or the checkpoint.",
  );
  const chooser = (label, kind) => {
    const use = (files) => {
      chosen = files;
      const names = new Set(files.map(({ name }) => name.split("/")[0]));
      fill(note, `The variables are read from ${[...names].join(", ")}. ${LATEST}`);
    };
    return button("small", () => choose(kind, use), label);
  };
  const choosers = [chooser("Choose a folder…", "folder"), chooser("Choose files…", "files")];
  const mayNeedFiles = summary.variables.tensors > 0 || summary.kind === "saved_model";
  return {
    controls: mayNeedFiles && [note, element("div.actions", choosers)],
    read: () => (chosen ? openWeights(chosen) : opened),
  };
}
