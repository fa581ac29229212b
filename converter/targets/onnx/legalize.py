"""Rewrites a model, still in TensorFlow's ops, into the form that the lowerings expect."""

from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.pipelines.edits import apply_edit
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.freezing import Inline
from graphdef_ir.schemas.simplifying import Simplify, StripAsserts, Unfuse


def legalize(module: Module) -> None:
    for edit in [Inline(noinline=True), Unfuse(), StripAsserts(), Simplify()]:
        apply_edit(Rewriter(module), edit)
