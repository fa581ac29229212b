"""Adapts a graph to all new input shapes of a request at once, or refuses stale sizes.

Nodes that can follow a new batch size are rewritten (`batch`). Any other constant that meets a
changed size (`stale_*`) is refused, with the value that it probably needs (`suggestions`).
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from graphdef_ir.converter.analysis.shapes.faults import ShapeFault
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.analysis.shapes.solver import Adjust
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.calls import CallGraph, call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES, OUTPUT_SHAPES, is_supertype_of
from graphdef_ir.converter.ir.traits import ARG_OPS
from graphdef_ir.converter.passes.shapes.batch import BatchPlan, free_additions, free_recurrences
from graphdef_ir.converter.passes.shapes.shared_batch import sharing_batch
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
from graphdef_ir.converter.rewrite.stale_shapes import Downstream, forget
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
        self._named: set[Node] = set()
        self._old: Shapes | None = None
        self._recording: dict[Node | Function, None] = {}
        self._place, self._is_forced = Place(), False

    def add(self, inputs: list[Node], shape: Shape, *, is_forced: bool) -> None:
        """Give `inputs` a new shape."""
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
        self._named.update(inputs)
        self._assign(inputs, shape)

    def _assign(self, inputs: list[Node], shape: Shape) -> None:
        """Declare the shape, and drop the records that it makes untrue."""
        downstream = Downstream(self._module).more(inputs)
        for node in downstream:
            if OUTPUT_SHAPES in node.attrs or isinstance(node, Anchor):
                self._recording[node] = None
            if isinstance(node.graph, Function) and INPUT_SHAPES in node.graph.attrs:
                self._recording[node.graph] = None
        noted = [before for node in inputs for before in node.attr(OUTPUT_SHAPES) or ()]
        stated = [inputs[0].output().shape, *noted]
        with self._module.preserving(topological_order, CallGraph, call_site):
            if not all(is_supertype_of(before, shape) for before in stated):
                for stale in downstream:
                    forget(stale)
            for node in inputs:
                _declare(node, shape)

    def __call__(self) -> None:
        old, self._old = self._old, None
        if old is None:
            return
        self._traced = {node: shape for node, shape in self._traced.items() if not node.is_erased}
        self._share_batches(old)
        new = {node: node.output().shape for node in self._traced}
        if any(_lost_axes(shape, new[node]) for node, shape in self._traced.items()):
            with refusing_at(self._place):
                self._resize(old, new)
        self._record()
        self._recording, self._named, self._is_forced = {}, set(), False

    def _share_batches(self, old: Shapes) -> None:
        """Give a new batch size to the other inputs that must have it too."""
        by_batch: dict[int, dict[Node, list[int]]] = defaultdict(dict)
        for node, was in self._traced.items():
            now = node.output().shape
            if was != "unknown" and now != "unknown" and len(was) == len(now) > 0 and was[0] > 0:
                by_batch[was[0]][node] = now
        for batch, shapes in by_batch.items():
            changed = [node for node, shape in shapes.items() if shape[0] != batch]
            if len({shapes[node][0] for node in changed}) != 1:
                continue
            others = [node for node in shapes if node not in self._named]
            with self._with_attrs(self.mended):
                sharing = sharing_batch(changed, others, self._traced, old, self._infer)
            for node in sharing:
                shape = [shapes[changed[0]][0], *shapes[node][1:]]
                reason = f"it shares its batch with {quote(changed[0].label)}"
                message = f"Changed the shape from {shapes[node]} to {shape}: {reason}."
                self._rewriter.note(message, node)
                self._assign([node], shape)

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

        # With an empty plan, the run that opened the batch is the one that would come next.
        is_reusable = batched and not (only_batch or plan.reshapes or plan.convolutions)
        fixes, changes = find_stale({*self.mended}, middle if is_reusable else None)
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
        opened: Shapes | None = None,
    ) -> tuple[list[Fix], SizeChanges]:
        """Find the stale constants.

        `middle` has only the batch open, if more than that changes. `opened` is the run with the
        inputs in `free`, if that has been made.
        """
        module = self._module
        plan.skip_reassigned(reassigned, module.analysis(CallGraph, module))

        def compare(opened: Shapes | None = None) -> SizeChanges:
            opened = opened or self._infer(free, plan.adjust)
            resized = opened if new == free else self._infer(new, plan.adjust)
            return SizeChanges(module, old, opened, resized)

        changes = compare(opened)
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
        # Records of what was inferred change no inference, unless they replace wrong ones.
        with self._module.preserving(*[] if shapes.faults else [Shapes]):
            record_shapes(shapes, nodes)
            for function in (one for one in self._recording if isinstance(one, Function)):
                record_input_shapes(shapes, function)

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


def _declare(node: Node, shape: Shape) -> None:
    if node.op not in ARG_OPS:
        node.update_attrs({"shape": AttrValue(shape=shape)})
    if node.op in ARG_OPS or OUTPUT_SHAPES in node.attrs:
        node.update_attrs({OUTPUT_SHAPES: AttrValue(shapes=[shape])})
    if node.has_legacy_shape:
        version = node.graph.module.producer
        message = (
            f"In a graph of producer {version}, [] means any shape. Raise `versions.producer`."
        )
        raise Fault("invalid-edit", message, "shape")
    for user in node.consumers:
        if isinstance(user, Anchor) and user.info and user.info.value:
            user.info.shape = shape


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
