"""Finds the calls that would compute something else, or fail, once they are inlined."""

from functools import cache

from graphdef_ir.converter.analysis.kernels import has_kernel
from graphdef_ir.converter.analysis.seeds import sharing_a_sequence
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node

COMPILED = "_XlaMustCompile"
_SEEDED = ("Random", "Truncated", "Multinomial", "Shuffle", "SampleDistorted")
_IGNORED_BY_XLA = ("Assert", "CheckNumerics")
# The input that TensorFlow's kernel refuses if it is out of range. XLA computes something from it.
_INDEX_INPUTS = {
    **dict.fromkeys(("Gather", "GatherV2", "GatherNd", "ResourceGather", "ResourceGatherNd"), 1),
    **dict.fromkeys((f"TensorScatter{op}" for op in ("Update", "Add", "Sub", "Min", "Max")), 1),
    **dict.fromkeys((f"UnsortedSegment{op}" for op in ("Sum", "Prod", "Min", "Max")), 1),
    **dict.fromkeys(("Slice", "SparseSoftmaxCrossEntropyWithLogits"), 1),
    "ScatterNd": 0,
}
_DIVISIONS = ("Div", "FloorDiv", "TruncateDiv", "Mod", "FloorMod", "TruncateMod")


class MarkedCalls:
    def __init__(self, module: Module) -> None:
        calls = cache(lambda: CallGraph(module))
        self._graphs_with = cache(lambda is_chosen: calls().reaching(is_chosen))
        self._sharing_a_sequence = cache(lambda: sharing_a_sequence(module))

    def needs_xla(self, call: Node, function: Function) -> bool:
        return is_compiled(call, function) and function in self._graphs_with(_needs_xla)

    def reason_to_stay(self, call: Node, function: Function) -> str | None:
        """Return why the call would run differently once it is inlined, or None."""
        if is_compiled(call, function):
            if function in self._graphs_with(_is_random):
                return "XLA draws other random numbers than TensorFlow's own kernels"
            if function in self._graphs_with(_may_lack_a_kernel):
                return "without XLA, a CPU may have no kernel for one of its ops"
            if function in self._graphs_with(_may_fail_without_xla):
                return "without XLA, an assertion, an index or a divisor in it could make it fail"
        if function in self._sharing_a_sequence():
            return "it shares a seeded random op with another call, and copies would draw alike"
        return None


def is_compiled(call: Node, function: Function) -> bool:
    marks = (call.attrs.get(COMPILED), function.attrs.get(COMPILED))
    return any(mark and mark.bool for mark in marks)


def _needs_xla(node: Node) -> bool:
    return node.op.startswith("Xla") and node.op != "XlaCallModule"  # That one compiles itself.


def _is_random(node: Node) -> bool:
    is_seeded = node.op.startswith(("Stateless", "Stateful")) and any(w in node.op for w in _SEEDED)
    return node.traits.random or is_seeded


def _may_fail_without_xla(node: Node) -> bool:
    position = _INDEX_INPUTS.get(node.op)
    if node.op in _DIVISIONS and "int" in (node.output().dtype or ""):
        position = 1
    if position is None:
        return node.op in _IGNORED_BY_XLA
    return not all(value.constant for value in node.inputs[position : position + 1])


def _may_lack_a_kernel(node: Node) -> bool:
    if not (node.traits.call or has_kernel(node, "CPU")):
        return True
    if not node.op.startswith(("Conv", "DepthwiseConv")) or node.op == "Conv2D":
        return False
    is_dilated = any(step != 1 for step in node.attr("dilations") or ())
    return is_dilated or (node.op.startswith("Conv") and _has_groups(node))


def _has_groups(node: Node) -> bool:
    """Whether the recorded shapes show that the image has other channels than the weights."""
    if len(node.inputs) < 2:
        return False
    image = node.output() if "BackpropInput" in node.op else node.inputs[0]
    weights = node.output() if "BackpropFilter" in node.op else node.inputs[1]
    if image.shape == "unknown" or weights.shape == "unknown":
        return False
    sizes = {*image.shape[-1:], *weights.shape[-2:-1]}
    return len(sizes - {-1}) > 1
