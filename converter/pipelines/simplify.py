"""The edit `simplify`: repeats the simplifying passes until none changes the module."""

from collections import Counter

from graphdef_ir.converter.analysis.interface import is_interface, is_output
from graphdef_ir.converter.errors import faults_under
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.passes.control_flow.remove_dead_branches import remove_dead_branches
from graphdef_ir.converter.passes.folding.fold_constants import KEPT_SLOW
from graphdef_ir.converter.passes.table import PASSES
from graphdef_ir.converter.progress import step
from graphdef_ir.converter.rewrite.dead_code import erase_unreachable
from graphdef_ir.converter.rewrite.inliner.inliner import is_call
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.edits import Edit, Sort
from graphdef_ir.schemas.freezing import Inline, RemoveDeadBranches
from graphdef_ir.schemas.simplifying import (
    DedupeNodes,
    FoldBatchNorms,
    FoldConstants,
    RemoveDeadNodes,
    RemoveNoOps,
    Simplify,
)

# The cheap ones come first, so that the others have less to look at.
_PASSES: list[Edit] = [
    *(Inline(), RemoveDeadNodes(), RemoveNoOps(), FoldConstants()),
    *(RemoveDeadBranches(), FoldBatchNorms(), DedupeNodes()),
]
_KEPT_CALL = (
    "Kept: the call is marked to stay, or cannot be inlined. Name it in `inline` to insist."
)
_MAX_REASONS = 4
# Real models take a handful.
_MAX_ROUNDS = 100


@step("simplifying")
def simplify(rewriter: Rewriter, edit: Simplify) -> None:
    module, kept = rewriter.module, list[Node]()
    for index, edge in enumerate(edit.keep):
        with faults_under("keep", index):
            kept.append(rewriter.node(rewriter.graph(), edge.partition(":")[0]))
    passes = {str(one.__struct_config__.tag): one for one in _PASSES}
    driver = _Driver(rewriter, {k: one for k, one in passes.items() if k not in edit.skip})
    nodes, functions = _count(module), len(module.functions)
    sorts = "sort" not in edit.skip
    # Sorting first refuses a cycle, and has a second run see the order that the first one did.
    is_moved = sorts and bool(driver.run(Sort()))
    anchors = [node.graph.add_anchor(node) for node in kept if not is_output(node)]
    driver.run_until_stable()
    if anchors:
        rewriter.graph().erase(anchors)
    is_moved |= sorts and bool(driver.run(Sort()))

    if not driver.removed:
        done = "Sorted the nodes, and found" if is_moved else "Found"
        rewriter.note(f"{done} nothing to simplify in {counted(nodes, 'node')}.")
    else:
        after = f", and {counted(functions, 'function')} to {len(module.functions)}"
        after = after if functions != len(module.functions) else ""
        rewriter.note(f"Simplified {counted(nodes, 'node')} to {_count(module)}{after}.")
        shares = [f"{name} {-driver.removed[name]:+}" for name in passes if name in driver.removed]
        rewriter.note(f"Nodes by pass: {', '.join(shares)}.")
    _note_what_was_kept(rewriter, driver.left)


def _note_what_was_kept(rewriter: Rewriter, left: dict[str, list[Change]]) -> None:
    """Report what the passes kept, in one line for each reason."""
    changes = [change for notes in left.values() for change in notes]
    if "inline" in left and not left["inline"]:
        inner = Rewriter(rewriter.module)
        for call in (n for graph in rewriter.module.graphs for n in graph.nodes if is_call(n)):
            inner.note(_KEPT_CALL, call)
        changes += inner.changes
    if rewriter.verbose:
        rewriter.changes += changes
        return
    reasons = Counter(change.message for change in changes)
    places = {change.message: change.node or change.function for change in reversed(changes)}
    for message, count in reasons.most_common(_MAX_REASONS):
        others = f" and {count - 1} more" if count > 1 else ""
        place = f" At {quote(name)}{others}." if (name := places[message]) else ""
        rewriter.note(message + place)
    if len(reasons) > _MAX_REASONS:
        rewriter.note("More was kept for other reasons. `verbose` lists it all.")


class _Driver:
    def __init__(self, rewriter: Rewriter, passes: dict[str, Edit]) -> None:
        self._rewriter, self._passes = rewriter, passes
        self.removed: Counter[str] = Counter()
        """The number of nodes that went, for each pass that changed anything."""
        self.left: dict[str, list[Change]] = {}
        """The notes of each pass that has found nothing more to do."""

    def run(self, edit: Edit) -> list[Change]:
        inner = Rewriter(self._rewriter.module)
        with step(str(edit.__struct_config__.tag)):
            if isinstance(edit, RemoveDeadBranches):
                # Or else a chain of conds would take a round of folding for each of them.
                folds = "fold_constants" in self._passes
                run_pass(inner.module, remove_dead_branches, inner, edit, computes_floats=folds)
            else:
                run_pass(inner.module, PASSES[type(edit)], inner, edit)
        return inner.changes

    def run_until_stable(self) -> None:
        module = self._rewriter.module
        graph = module.graph
        sinks = {node.id for node in graph.nodes if is_output(node)} if graph else set()
        state, count = _state(module), _count(module)
        # These have used up their time, and each further round would give them as much again.
        spent: dict[str, list[Change]] = {}
        for name, edit in [*self._passes.items()] * _MAX_ROUNDS:
            if name in self.left:
                break
            version = module.version
            changes = spent.get(name) or self.run(edit)
            if slow := [change for change in changes if change.message == KEPT_SLOW]:
                spent[name] = slow
            if version != module.version:
                _erase_new_sinks(module, sinks)
            if version == module.version or state == (state := _state(module)):
                self.left[name] = changes
                continue
            self.removed[name] += count - (count := _count(module))
            self.left.clear()
            if self._rewriter.verbose:
                # What a pass keeps is told once, at the end.
                self._rewriter.changes += [c for c in changes if not c.message.startswith("Kept:")]
        if len(self.left) < len(self._passes):
            self._rewriter.note(f"Stopped after {_MAX_ROUNDS} rounds. A second run may find more.")


def _erase_new_sinks(module: Module, sinks: set[str]) -> None:
    """Erase the nodes that have lost their last reader: they would look like outputs."""
    if (graph := module.graph) is None:
        return
    nodes = graph.nodes
    if any(not (n.id in sinks or is_interface(n)) for n in filter(is_output, nodes)):
        erase_unreachable(graph, [n for n in nodes if n.id in sinks or is_interface(n)])


def _count(module: Module) -> int:
    return sum(len(graph.nodes) for graph in module.graphs)


def _state(module: Module) -> list[object]:
    """Return a snapshot to compare. `Module.version` also counts writes that change nothing."""

    nodes = [n for graph in module.graphs for n in (*graph.members, *graph.control_results)]
    return [module.functions[:], [(n, n.op, n.attrs, *n.inputs, *n.control_inputs) for n in nodes]]
