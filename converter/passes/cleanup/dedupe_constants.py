"""The edit `dedupe_constants`."""

from graphdef_ir.converter.passes.cleanup.dedupe import dedupe
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import DedupeConstants


def dedupe_constants(rewriter: Rewriter, _: DedupeConstants) -> None:
    dedupe(rewriter, lambda node: node.traits.constant)
