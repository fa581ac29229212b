"""Adapts a graph to all new input shapes of a request at once, or refuses stale sizes.

Nodes that can follow a new batch size are rewritten (`batch`). Any other constant that meets a
changed size (`stale_*`) is refused, with the value that it probably needs (`suggestions`).
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from graphdef_ir.converter.analysis.shapes.faults import ShapeFault
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.analysis.shapes.solver import Adjust
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place, counted
from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES, OUTPUT_SHAPES
from graphdef_ir.converter.passes.shapes.batch import BatchPlan, free_additions, free_recurrences
from graphdef_ir.converter.passes.shapes.size_changes import SizeChanges
from graphdef_ir.converter.passes.shapes.stale_loops import constant_bounds
from graphdef_ir.converter.passes.shapes.stale_operands import (
    constant_operands,
    failing_lists,
    reshape_suspect,
    stale_reshapes,
)
from graphdef_ir.converter.passes.shapes.stale_tensors import constant_shapes
from graphdef_ir.converter.passes.shapes.suggestions import (
    LAST_RESORT,
    MAX_NAMED,
    Fix,
    fixes_for,
    refusal,
)
from graphdef_ir.converter.rewrite.recorded_shapes import record_input_shapes, record_shapes
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.rewrite.shape_fit import require_fit
from graphdef_ir.converter.rewrite.stale_shapes import Downstream
from graphdef_ir.schemas.values import AttrValue, Shape

_MAX_ROUNDS = 8


def resizing_of(rewriter: Rewriter) -> "Resizing":
    return rewriter.deferred(Resizing)


class Resizing:
    """Collects new input shapes and new values of constants. Calling it completes the change."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, self._module = rewriter, rewriter.module
        self.mended: dict[Node, Attrs] = {}
        """The constants that `set_value` has changed, with the attrs that they had."""
        self._traced: dict[Node, Shape] = {}
        """The shape that each input had before the first `set_shape`."""
        self._old: Shapes | None = None
        self._recording: dict[Node | Function, None] = {}
        self._place, self._is_forced = Place(), False

    def add(self, inputs: list[Node], downstream: list[Node], *, is_forced: bool) -> None:
        """Call this before `inputs` get a new shape, and their records are dropped."""
        rewriter = self._rewriter
        with self._with_attrs(self.mended):
            if self._old is None:
                members = inputs[0].graph.members
                self._traced = {node: node.output().shape for node in members if node.traits.input}
                self._traced |= {node: node.output().shape for node in inputs}
                self._old, self._place = self._infer(self._traced), rewriter.place
            if not is_forced:
                require_fit(rewriter, inputs)
        for node in inputs:
            self._traced.setdefault(node, node.output().shape)
        self._is_forced |= is_forced
        for node in downstream:
            if OUTPUT_SHAPES in node.attrs or isinstance(node, Anchor):
                self._recording[node] = None
            if isinstance(node.graph, Function) and INPUT_SHAPES in node.graph.attrs:
                self._recording[node.graph] = None

    def __call__(self) -> None:
        old, self._old = self._old, None
        if old is None:
            return
        self._traced = {node: shape for node, shape in self._traced.items() if not node.is_erased}
        new = {node: node.output().shape for node in self._traced}
        if any(_lost_axes(shape, new[node]) for node, shape in self._traced.items()):
            with refusing_at(self._place):
                self._resize(old, new)
        self._record()
        self._recording, self._is_forced = {}, False

    def _resize(self, old: Shapes, new: dict[Node, Shape]) -> None:
        traced, rewriter = self._traced, self._rewriter
        lost = {node: _lost_axes(shape, new[node]) for node, shape in traced.items()}
        free = {node: _opened(shape, lost[node]) for node, shape in traced.items()}
        open_batch = {n: _opened(shape, lost[n] & {0}) for n, shape in traced.items()}
        batched = {n: s[0] for n, s in traced.items() if 0 in lost[n] and s != "unknown"}

        reached = dict.fromkeys(Downstream(self._module).more(n for n in lost if lost[n]))
        free_additions(rewriter, reached, old)
        plan, middle = BatchPlan(old, batched.values()), old
        if batched:

            def infer_open() -> Shapes:
                return self._infer(open_batch, BatchPlan(old, batched.values()).discover)

            free_recurrences(rewriter, reached, old, {*batched.values()}, infer_open)
            # A value that suits the other new sizes would not suit the old ones.
            with self._with_attrs(self.mended if free != open_batch else {}):
                middle = self._infer(open_batch, plan.discover)
        only_batch = middle if free != open_batch else None
        find_stale = functools.partial(self._find_stale, plan, old, only_batch, free, new)

        fixes, changes = find_stale({*self.mended})
        if fixes and not self._is_forced:
            raise self._refusal(fixes, find_stale)
        for fix in fixes[:MAX_NAMED]:
            rewriter.note("May hold an old size. It stays as it is.", fix.constant or fix.reader)
        plan.apply(rewriter, changes.new)
        self._require_running(changes, new, lost)

    def _find_stale(
        self,
        plan: BatchPlan,
        old: Shapes,
        middle: Shapes | None,
        free: dict[Node, Shape],
        new: dict[Node, Shape],
        reassigned: set[Node],
    ) -> tuple[list[Fix], SizeChanges]:
        """Find the stale constants. `middle` has only the batch open, if more than that changes."""
        module = self._module
        plan.skip_reassigned(reassigned, CallGraph(module))

        def compare() -> SizeChanges:
            return SizeChanges(module, old, *(self._infer(s, plan.adjust) for s in (free, new)))

        changes = compare()
        while self._open_stacks(changes):
            changes = compare()
        reshapes = [n for n in plan.unclear if plan.axes.get(n) not in changes.axes(n.output())]
        if middle:
            # The plan has followed the batch, so only the other sizes are left to check.
            reshapes += stale_reshapes(SizeChanges(module, middle, changes.free, changes.new))
        reshapes += [node for node in stale_reshapes(changes) if changes.is_obscure(node.inputs[0])]
        suspects = [
            *(reshape_suspect(changes, node, plan.axes.get(node)) for node in reshapes),
            *constant_operands(changes),
            *constant_bounds(changes),
            *constant_shapes(changes),
            *failing_lists(changes),
        ]
        return fixes_for(changes, suspects, reassigned), changes

    def _refusal(
        self, fixes: list[Fix], find_stale: Callable[[set[Node]], tuple[list[Fix], SizeChanges]]
    ) -> Fault:
        """Build the refusal. A stale constant hides later ones, so try the fixes in rounds."""
        tried: dict[Node, Fix] = {}
        faults: list[ShapeFault] = []
        for _ in range(_MAX_ROUNDS):
            if not (more := {c.constant: c for c in fixes if c.constant and c.tensor}):
                break
            tried |= more
            values = {
                node: node.attrs.updated({"value": AttrValue(tensor=fix.tensor)})
                for node, fix in tried.items()
            }
            with self._with_attrs(values):
                fixes, changes = find_stale({*self.mended, *tried})
                faults = [] if fixes else changes.new_faults
        return refusal([*tried.values(), *fixes], faults[0].message if faults else None)

    def _open_stacks(self, changes: SizeChanges) -> bool:
        """Drop the length that a TensorListStack checks, where that changes."""
        stacks = [
            node
            for node in changes.nodes
            if node.op == "TensorListStack" and node.inputs and node.attr("num_elements") != -1
            if changes.has_new_length(node.inputs[0])
        ]
        for node in stacks:
            node.update_attrs({"num_elements": AttrValue(int=-1)})
        return bool(stacks)

    def _require_running(
        self, changes: SizeChanges, new: dict[Node, Shape], lost: dict[Node, set[int]]
    ) -> None:
        """Refuse the faults that `require_fit` lets pass: in loops, in branches, at open sizes."""
        faults = [f for f in changes.new_faults if f.is_conditional or self._is_forced]
        messages = [(fault.node, fault.message) for fault in faults]
        # An open size fits everything, so only a trial with a number shows what needs the old one.
        trial = {n: _with_numbers(self._traced[n], new[n]) for n in new if lost[n]}
        if any(shape != new[node] for node, shape in trial.items()):
            # An input that keeps its shape may be opened by a later request.
            tried = self._infer({node: trial.get(node, "unknown") for node in new})
            known = {fault.node for fault in (*changes.old.faults, *changes.new_faults)}
            start = f"With {' and '.join(map(str, trial.values()))} it would still fail: "
            messages += [(f.node, start + f.message) for f in tried.faults if f.node not in known]
        if messages and not self._is_forced:
            raise Fault("stale-size", f"{messages[0][1]} Mend that node. {LAST_RESORT}")
        for node, message in messages[:MAX_NAMED]:
            self._rewriter.note(message, node)

    def _record(self) -> None:
        shapes = self._module.analysis(Shapes, self._module)
        nodes = (one for one in self._recording if isinstance(one, Node) and not one.is_erased)
        changed = record_shapes(shapes, nodes)
        for function in (one for one in self._recording if isinstance(one, Function)):
            record_input_shapes(shapes, function)
        for graph, count in Counter(n.graph for n in changed if n not in self._traced).items():
            self._rewriter.note(f"Inferred the shapes of {counted(count, 'node')} again.", graph)

    def _infer(self, inputs: Mapping[Node, Shape], adjust: Adjust | None = None) -> Shapes:
        return Shapes(self._module, inputs, use_recorded=False, is_closed=True, adjust=adjust)

    @contextmanager
    def _with_attrs(self, values: Mapping[Node, Attrs]) -> Iterator[None]:
        """Give constants other attrs for a while."""
        present = {node: node.attrs for node in values if not node.is_erased}
        for node in present:
            node.set_attrs(values[node])
        try:
            yield
        finally:
            for node, attrs in present.items():
                node.set_attrs(attrs)


def _lost_axes(old: Shape, new: Shape) -> set[int]:
    """Return the axes whose sizes were fixed and are now others."""
    if old == "unknown":
        return set()
    now = new if new != "unknown" and len(new) == len(old) else [-1] * len(old)
    return {axis for axis, size in enumerate(old) if size not in (-1, now[axis])}


def _with_numbers(old: Shape, new: Shape) -> Shape:
    """Return `new` with twice the old size in each axis that it opens."""
    if old == "unknown" or new == "unknown" or len(old) != len(new):
        return new
    return [2 * was if size == -1 and was > 0 else size for was, size in zip(old, new, strict=True)]


def _opened(shape: Shape, axes: set[int]) -> Shape:
    return shape if shape == "unknown" else [-1 if a in axes else n for a, n in enumerate(shape)]
