// The form of Freeze: which outputs to keep, and where the variables' values are.

import { button, element, fill } from "./dom.js";
import { choose } from "./dropping.js";
import { checkbox, openForm } from "./form.js";
import { freeze } from "./jobs.js";
import { openWeights } from "./opening.js";
import { outputsChoice } from "./outputs.js";
import { LABELS } from "./wording.js";

export function openFreeze(model, selected, start) {
  const [outputs, checkpoint] = [outputsChoice(model, selected), checkpointChoice(model)];
  const inference = checkbox(`${LABELS.inference}: no dropout, and moving statistics`);
  const dropWrites = checkbox(`${LABELS.drop_writes} to variables`);
  openForm({
    title: "Freeze",
    verb: "Freeze",
    remark: "Makes one flat graph of the model as you have edited it. Variables become constants.",
    controls: [outputs.controls, checkpoint.controls, inference, dropWrites],
    run: async () => {
      const ends = outputs.read();
      const options = {
        inference: inference.control.checked,
        drop_writes: dropWrites.control.checked,
      };
      const archive = await checkpoint.read();
      return start("Freeze", (latest) => freeze(latest, archive, ends, options)).catch((error) => {
        if (error.code !== "no-checkpoint") throw error;
        const cause = archive ? `${archive.name} holds no checkpoint` : "No checkpoint is chosen";
        throw new Error(`${cause}, and the outputs need variables. Choose its files above.`);
      });
    },
  });
}

function checkpointChoice({ archive, choices, summary }) {
  let chosen;
  const [prefix] = choices.checkpoints;
  const note = element(
    "p",
    archive
      ? `The variables are read from ${prefix ?? archive.name}.`
      : "The variables lie in other files. Choose the SavedModel's folder, or the checkpoint.",
  );
  const chooser = (label, kind) => {
    const use = (files) => {
      chosen = files;
      const names = new Set(files.map(({ name }) => name.split("/")[0]));
      const latest = "Of several checkpoints, the latest is taken, and the changes name it.";
      fill(note, `The variables are read from ${[...names].join(", ")}. ${latest}`);
    };
    return button("small", () => choose(kind, use), label);
  };
  const choosers = [chooser("Choose a folder…", "folder"), chooser("Choose files…", "files")];
  const mayNeedFiles = summary.variables.tensors > 0 || summary.kind === "saved_model";
  return {
    controls: mayNeedFiles && [note, element("div.actions", choosers)],
    read: () => (chosen ? openWeights(chosen) : archive),
  };
}
