"""Whether TensorFlow can run a node on a device."""

import json
import re
from functools import cache
from importlib import resources

from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.devices import Device
from graphdef_ir.converter.ir.families import is_channels_first
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.definitions import bundled_ops

# The dtypes that it allows for each attr.
_Kernel = dict[str, list[str]]
# The types of device whose kernels are all known. Any type also has those of `DEFAULT`.
_KNOWN = ("CPU", "GPU")
# These run with no kernel in the table. TensorFlow rewrites AccumulateNV2, and chooses oneDNN's
# kernels by a label. The others are for XLA, a TPU or DTensor.
_RUN_OTHERWISE = re.compile(
    "AccumulateNV2|Mkl|Xla|Mlir|Segment.*V2|Conv2DBackprop.*V2|DTensor|CopyToMesh|Relayout"
    "|TPU|Tpu|Infeed|Outfeed|Prelinearize|DedupData|CooTensor|Minibatch|GlobalCore|GlobalIterId"
    "|AllToAll|CollectivePermute|CrossReplicaSum|KthOrderStatistic|Unique|WorkerHeartbeat"
)


class Kernels:
    """An answer is None where it is not known, as for a custom op."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._calls = module.analysis(CallGraph, module)
        self._holding: dict[tuple[str, bool | None], set[Graph]] = {}

    def can_run(self, node: Node, device: Device) -> bool | None:
        """A call hands its device to those nodes of its functions that have none."""
        if not device.type or type(node) is not Node:
            return True
        if not node.traits.call:
            return has_kernel(node, device.type)
        callees = self._calls.callees(node)
        for answer in (False, None):
            if not self._functions_with(device.type, answer).isdisjoint(callees):
                return answer
        return True if callees else None

    def _functions_with(self, kind: str, answer: bool | None) -> set[Graph]:
        def holds(function: Function) -> bool:
            unplaced = (n for n in function.nodes if not (n.device or n.traits.call))
            return any(has_kernel(node, kind) is answer for node in unplaced)

        if (kind, answer) not in self._holding:
            holders = filter(holds, self._module.functions)
            self._holding[kind, answer] = self._calls.callers_of_any(holders)
        return self._holding[kind, answer]


def has_kernel(node: Node, kind: str) -> bool | None:
    """Whether this type of device can run the op with the node's dtypes. None if not known."""
    kernels = _table().get(node.op, {})

    def fits(*kinds: str) -> bool:
        return any(_fits(node, kernel) for key in kinds for kernel in kernels.get(key, ()))

    if "_kernel" in node.attrs:
        return None
    if fits(kind, "DEFAULT"):
        # Whether a CPU takes channels first depends on how TensorFlow was built and started.
        return None if kind == "CPU" and is_channels_first(node) else True
    # What has a kernel nowhere is meant for XLA or for another build.
    return False if kind in _KNOWN and fits(*_KNOWN) else None


def runs_nowhere(op: str) -> bool:
    """Whether TensorFlow defines the op, but has no means to run it with any dtype."""
    return op not in _table() and op in bundled_ops() and not _RUN_OTHERWISE.search(op)


def _fits(node: Node, kernel: _Kernel) -> bool:
    for name, allowed in kernel.items():
        given = node.attr(name)
        if any(dtype not in allowed for dtype in (given if isinstance(given, list) else [given])):
            return False
    return True


@cache
def _table() -> dict[str, dict[str, list[_Kernel]]]:
    file = resources.files("graphdef_ir.converter.ir.ops") / "kernels.json"
    table: dict[str, dict[str, list[_Kernel]]] = json.loads(file.read_bytes())
    return table
