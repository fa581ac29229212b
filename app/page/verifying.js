// The form of Verify: runs the model and an earlier state of it, and compares their numbers.

import { element, row } from "./dom.js";
import { labelled, openForm, selectField } from "./form.js";
import { signatureNames } from "./model.js";
import { outputsChoice } from "./outputs.js";
import * as service from "./service.js";
import { typeOf } from "./shapes.js";

export function openVerify({ model, done }) {
  const outputs = outputsChoice(model);
  const toText = (index) => (index ? `Before: ${done[index].label}` : "The model as it was opened");
  const list = selectField([...done.keys()], 0, toText);
  openForm({
    title: "Verify",
    verb: "Verify",
    remark:
      "Runs both states of the model on ONNX Runtime, with the same made-up inputs. Both are " +
      "frozen and simplified for that, so it checks your other changes, and not those two steps.",
    controls: [labelled("Compare with", list), outputs.controls],
    run: async () => {
      const [ends, steps] = [outputs.read(), done.slice(Number(list.value))];
      const { before } = steps[0];
      const sides = [
        runnable(before, model.checkpoint, endsBefore(steps, ends)),
        runnable(model, model.checkpoint, ends),
      ];
      return report((await service.compare(...(await Promise.all(sides)))).run);
    },
  });
}

/** The same outputs, as the model called them before `steps`. */
function endsBefore(steps, ends) {
  const cut = steps.find(({ before, after }) => before.cutAt !== after.cutAt);
  const wanted = cut?.after.cutAt ?? ends;
  return wanted.extract || signatureNames(steps[0].before).includes(wanted.signature) ? wanted : {};
}

/** A meta graph, since that keeps the keys by which the outputs are paired. */
function runnable(model, checkpoint, ends) {
  const archive = model.isFrozen ? undefined : (checkpoint ?? model.archive);
  return service.freeze(model, archive, { ...ends, kind: "meta_graph" }, "blob");
}

function report({ same, inputs, outputs, first_difference: first, notes = [] }) {
  const isCompared = Object.values(outputs).some(({ verdict }) => verdict !== "random");
  const [severity, verdict] = !isCompared
    ? ["warning", "The outputs are random, so nothing was compared"]
    : same
      ? ["fine", "The outputs agree"]
      : ["error", "The outputs differ"];
  const fed = Object.entries(inputs).map(([key, input]) => `${key} ${typeOf(input)}`);
  return [
    element(`p.verdict.${severity}`, verdict),
    Object.entries(outputs).map(([key, { message }]) => row(key, message)),
    first && element("p", `The first tensor that differs is ${first.before} (${first.op}).`),
    [...notes, fed.length > 0 && `Fed ${fed.join(", ")}.`].map((note) => element("p.faint", note)),
  ];
}
