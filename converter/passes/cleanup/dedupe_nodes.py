"""The edit `dedupe_nodes`."""

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.cleanup.dedupe import dedupe
from graphdef_ir.converter.rewrite.outputs import pinning
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.simplifying import DedupeNodes


def dedupe_nodes(rewriter: Rewriter, _: DedupeNodes) -> None:
    effects = Effects(rewriter.module)

    def is_pure(node: Node) -> bool:
        if not (node.traits.pure or node.traits.call) or effects.of(node) is not Effect.NONE:
            return False
        # What it reads of a ref variable depends on when it runs.
        return not any(dtypes.is_ref(value.dtype or "") for value in node.inputs)

    with pinning(rewriter.outputs):
        dedupe(rewriter, is_pure)
