"""Runs a list of edits."""

import itertools
from collections.abc import Iterable
from contextlib import nullcontext

from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.values.tensors import Weights
from graphdef_ir.converter.passes.table import PASSES
from graphdef_ir.converter.pipelines.simplify import simplify
from graphdef_ir.converter.rewrite.rewriter import RESIZING, Rewriter, refusing_at
from graphdef_ir.converter.serde.containers.loaders import loaders_still_agree
from graphdef_ir.converter.serde.from_core import from_core
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.edits import Edit, Edited, ReplaceUses, SetShape
from graphdef_ir.schemas.freezing import SetValue
from graphdef_ir.schemas.simplifying import Simplify

_PASSES = PASSES | {Simplify: simplify}


def run_edits(
    document: Document,
    edits: Iterable[Edit],
    weights: Weights | None = None,
    *,
    verbose: bool = False,
) -> Edited:
    """Takes `document` over."""
    rewriter = Rewriter(to_core(document, weights), verbose=verbose)
    apply_edits(rewriter, edits)
    return Edited(document=from_core(rewriter.module), changes=rewriter.changes)


def apply_edits(rewriter: Rewriter, edits: Iterable[Edit]) -> None:
    """A refusal points at the edit's place in the list."""
    module = rewriter.module
    for is_exact, run in itertools.groupby(enumerate(edits), lambda item: item[1].keeps_results):
        agreeing = loaders_still_agree(module.shell.hints, lambda: from_core(module))
        with agreeing if is_exact else nullcontext():
            for index, edit in run:
                rewriter.place = Place(f"/edits/{index}", getattr(edit, "function", None))
                with refusing_at(rewriter.place):
                    apply_edit(rewriter, edit)
    rewriter.finish()


def apply_edit(rewriter: Rewriter, edit: Edit) -> None:
    # These may mend a `set_shape`. Any other edit could fold a stale constant away.
    is_mending = isinstance(edit, SetShape | SetValue | ReplaceUses)
    if not is_mending and (complete := rewriter.afterwards.get(RESIZING)):
        complete()
    _PASSES[type(edit)](rewriter, edit)
