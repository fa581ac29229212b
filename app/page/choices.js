// Which meta graph and which checkpoint are open, where the files hold several.

import { byId, element, fill } from "./dom.js";
import { labelled, selectField } from "./form.js";
import { isPacked, withLatest } from "./opening.js";

/** `reopen` takes the files and the tags, and promises to end when they are open or refused. */
export function showChoices({ choices: { tagSets, checkpoints }, source, tags }, reopen) {
  const choice = (label, values, chosen, toText, open) => {
    const list = selectField(values, chosen, toText);
    list.onchange = async () => {
      await open(list.value);
      // If this list is still on the page, the model is still the old one.
      list.value = chosen;
    };
    return labelled(label, Object.assign(list, { disabled: !open }));
  };
  const openTags = (wanted) => reopen([source], wanted);
  const openCheckpoint = (prefix) => reopen([withLatest(source, prefix, checkpoints)], tags);
  const canChoose = checkpoints.length > 1 && isPacked(source);
  const lastPart = (path) => path.split("/").at(-1);
  fill(
    byId("choices"),
    tagSets.length > 0 &&
      choice("Meta graph", tagSets, tags, (set) => (set === "," ? "no tags" : set), openTags),
    checkpoints.length > 0 &&
      choice("Checkpoint", checkpoints, checkpoints[0], lastPart, canChoose && openCheckpoint),
    checkpoints.length > 1 &&
      !canChoose &&
      element("p.faint", "To choose another one, unpack the archive and open its folder."),
  );
}
