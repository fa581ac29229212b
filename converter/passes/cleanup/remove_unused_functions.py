"""The edit `remove_unused_functions`."""

from graphdef_ir.converter.analysis.reachability import unreachable_functions
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import RemoveUnusedFunctions


def remove_unused_functions(rewriter: Rewriter, _: RemoveUnusedFunctions) -> None:
    module = rewriter.graph().module
    unused = unreachable_functions(module)
    module.erase(unused)
    for function in unused:
        rewriter.note("Removed the function.", function)
