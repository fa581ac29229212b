"""Freezes several signatures into one SavedModel, in which they share their weights."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import SIDES
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.passes.interface.sign import record_types
from graphdef_ir.converter.passes.interface.signatures import require_signatures
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.pipelines.edits import apply_edit, apply_listed, finish_edits
from graphdef_ir.converter.pipelines.freeze.pipeline import freeze
from graphdef_ir.converter.pipelines.freeze.rules import FreezeRules
from graphdef_ir.converter.pipelines.loaders.traced import sign_traced_functions
from graphdef_ir.converter.pipelines.merge.libraries import Library
from graphdef_ir.converter.pipelines.merge.prefixes import add_prefix
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.edits import DedupeConstants, Edit, Extract
from graphdef_ir.schemas.frozen import Taken


def freeze_signatures(
    model: Model,
    names: Sequence[str],
    edits: Mapping[int, Edit],
    rules: FreezeRules,
    *,
    drop_writes: bool = False,
    verbose: bool = False,
) -> tuple[list[Change], Taken]:
    """Freeze `model` in place. The nodes of each signature get its name as their prefix.

    Each is frozen by itself, since one signature may feed a tensor that another one computes.
    """
    sign_traced_functions(model, [Extract(signature=name) for name in names])
    with refusing_at(Place()):
        require_signatures([*model.module.signatures], [*names])
    parts, changes, takens, late = list[Model](), list[Change](), list[Taken](), dict(edits)
    for name in names:
        parts.append(part := model.copy())  # It shares the sources, which freezing marks.
        left, how = dict[int, Edit](), {"drop_writes": drop_writes, "verbose": verbose}
        ends = Extract(signature=name)
        found, taken = freeze(part, ends, edits, rules, kind="saved_model", leave=left, **how)
        changes += [replace(c, message=f"In {quote(name)}: {c.message}") for c in found]
        takens.append(taken)
        model.warnings += part.warnings
        late = {index: edit for index, edit in late.items() if index in left}
    model.sources.require_weights_used()
    with refusing_at(Place()):
        model.module = _joined(parts)
    rewriter = Rewriter(model.module, verbose=verbose)
    run_pass(model.module, _edit, rewriter, late)
    assets = [*dict.fromkeys(asset for taken in takens for asset in taken.assets)]
    checkpoint = next(filter(None, (taken.checkpoint for taken in takens)), None)
    taken = replace(takens[0], signature=", ".join(names), checkpoint=checkpoint, assets=assets)
    return changes + rewriter.changes, taken


def _joined(parts: list[Model]) -> Module:
    library, prefixes = Library([part.document for part in parts], []), NameMaker(())
    joined = Module(replace(parts[0].shell, signatures={}), parts[0].module.weights)
    graph = joined.graph = Graph(joined)
    for module in (part.module for part in parts):
        [old] = module.signatures.values()
        add_prefix(Rewriter(module), prefixes.fresh(name_for(old.name).replace("/", "_")) + "/")
        library.add(module)
        new = Signature.create(graph, old.name)
        new.record.method_name = old.record.method_name
        ends = {side: old.values(side) for side in SIDES}
        old.graph.erase(old.graph.anchors)
        graph.absorb(old.graph)
        for side, values in ends.items():
            for key, value in values.items():
                info = getattr(old.record, side)[key]
                new.add(side, key, value, info.dtype, info.shape)
    for function in library.functions.values():
        joined.enlist(function)
    return joined


def _edit(rewriter: Rewriter, edits: Mapping[int, Edit]) -> None:
    for index, edit in edits.items():
        apply_listed(rewriter, index, edit)
    finish_edits(rewriter)
    # Only now, since a weight with two readers cannot be folded into either.
    apply_edit(Rewriter(rewriter.module), DedupeConstants())
    for signature in rewriter.module.signatures.values():
        record_types(signature)
