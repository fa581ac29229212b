"""Inlines every call that freezing can, and says why the others stay."""

from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.pipelines.freeze.pruning import tidy
from graphdef_ir.converter.progress import step
from graphdef_ir.converter.rewrite.dead_code import erase_unused_functions
from graphdef_ir.converter.rewrite.inliner.inliner import Inliner
from graphdef_ir.converter.rewrite.rewriter import Rewriter


class Calls:
    def __init__(self, rewriter: Rewriter, *, inlines_compiled: bool) -> None:
        self._rewriter, self._module = rewriter, rewriter.module
        self._is_careful = not inlines_compiled
        self._kept: dict[Node, str] = {}

    def inline(self) -> None:
        for node in (node for graph in self._module.graphs for node in graph.nodes):
            # It only gathers the calls of several clients into one.
            if node.op == "BatchFunction" and {"f", "Tout"} <= node.attrs.keys():
                attrs = {key: node.attrs[key] for key in ("f", "Tout")}
                node.become("StatefulPartitionedCall", node.inputs, attrs)
        self._inline()

    def inline_again(self) -> None:
        """Try the calls that stayed again: the reason may have gone with a dead branch."""
        if self._kept:
            self._inline()
            tidy(self._rewriter)
        for node, reason in self._kept.items():
            if not node.is_erased:
                self._rewriter.note(f"Is still a call, since {reason}.", node)

    @step("inlining calls")
    def _inline(self) -> None:
        inliner = Inliner(self._module, noinline=True, is_careful=self._is_careful)
        inliner.run(self._rewriter.graph())
        erase_unused_functions(self._module)
        for function in self._module.functions:
            inliner.run(function)
        erase_unused_functions(self._module)
        if inliner.inlined:
            self._rewriter.note(f"Inlined {counted(len(inliner.inlined), 'call')}.")
        for caveat in sorted(inliner.caveats):
            self._rewriter.note(caveat)
        self._kept = inliner.kept
