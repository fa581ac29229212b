"""Runs a list of edits."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import astuple

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.passes.shapes.resizing import resizing_of
from graphdef_ir.converter.passes.table import PASSES
from graphdef_ir.converter.pipelines.simplify import simplify
from graphdef_ir.converter.pipelines.training.inference import inference
from graphdef_ir.converter.pipelines.training.strip import strip_training
from graphdef_ir.converter.pipelines.variable_values import set_any_value, set_in_checkpoint
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.converter.serde.containers.loaders import (
    COPIES_ARE_REMADE,
    COPY_PREFIX,
    Kept,
    noting_edits,
)
from graphdef_ir.converter.serde.containers.object_graph import MISMATCH
from graphdef_ir.schemas.changes import BaseEdit, Change
from graphdef_ir.schemas.edits import Edit, ReplaceUses, SetName, SetShape, StripTraining
from graphdef_ir.schemas.freezing import Inference, SetValue
from graphdef_ir.schemas.signatures import AddOutput, KeepSignatures, RemoveOutput
from graphdef_ir.schemas.simplifying import Simplify

_PASSES: dict[type[BaseEdit], Callable[[Rewriter, Any], None]] = PASSES | {
    Inference: inference,
    SetValue: set_any_value,
    Simplify: simplify,
    StripTraining: strip_training,
}


def run_edits(model: Model, edits: Iterable[Edit], verbose: bool = False) -> list[Change]:
    """Apply the edits in order. Mutates `model`, and may leave it half edited after a refusal."""
    rewriter = Rewriter(model.module, verbose=verbose, model=model)
    for kept, run in itertools.groupby(enumerate(edits), lambda item: _kept_by(item[1])):
        with noting_edits(model.module, kept):
            for index, edit in run:
                apply_listed(rewriter, index, edit)
    with noting_edits(model.module, "nothing"):
        finish_edits(rewriter)
    return rewriter.changes


def set_variables_first(model: Model, edits: dict[int, Edit]) -> list[Change]:
    """Apply each `set_value` that changes the checkpoint, and remove it from `edits`."""
    rewriter = Rewriter(model.module, model=model)
    for index, edit in list(edits.items()):
        with refusing_at(Place(f"/edits/{index}")):
            if isinstance(edit, SetValue) and set_in_checkpoint(rewriter, edit):
                del edits[index]
    return rewriter.changes


def _kept_by(edit: Edit) -> Kept:
    if isinstance(edit, SetName | AddOutput | RemoveOutput | KeepSignatures):
        return "values"
    return "interface" if edit.keeps_results else "nothing"


def apply_listed(rewriter: Rewriter, index: int, edit: Edit) -> None:
    """Apply one of the user's edits. A refusal points at its place in the list."""
    rewriter.place = Place(f"/edits/{index}", getattr(edit, "function", None))
    with refusing_at(rewriter.place):
        names = (value for value in astuple(edit) if isinstance(value, str))
        if not edit.keeps_results and any(COPY_PREFIX in name for name in names):
            raise Fault(MISMATCH, COPIES_ARE_REMADE)
        apply_edit(rewriter, edit)


def apply_edit(rewriter: Rewriter, edit: Edit) -> None:
    # These may mend a `set_shape`. Any other edit could fold a stale constant away.
    if not isinstance(edit, SetShape | SetValue | ReplaceUses):
        resizing_of(rewriter)()
    run_pass(rewriter.module, _PASSES[type(edit)], rewriter, edit)


def finish_edits(rewriter: Rewriter) -> None:
    """Complete the `set_shape` edits, then run the checks that waited for the last edit."""
    run_pass(rewriter.module, resizing_of(rewriter))
    rewriter.finish()
