"""A model's signatures: its inputs and outputs by key, in order.

Each entry is an anchor, which is a use of its tensor. So passes keep an output alive, with its
value, in the same way as they keep any other tensor that is read.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphdef_ir.converter.ir.interface import Anchor, Side, flat_key
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.schemas import containers
from graphdef_ir.schemas.values import Shape

if TYPE_CHECKING:
    from graphdef_ir.converter.ir.graph import Graph

DEFAULT_SIGNATURE = "serving_default"
PREDICT_METHOD = "tensorflow/serving/predict"


class Signature:
    """A live view of one signature. Get it from `Module.signatures`.

    A part of a sparse or composite tensor has a key such as `ids/values`.
    """

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name
        self.record = graph.module.shell.signatures[name]

    @classmethod
    def create(cls, graph: Graph, name: str = DEFAULT_SIGNATURE) -> Signature:
        """Add an empty signature to the graph's module. `name` must be free."""
        graph.module.shell.signatures[name] = containers.Signature(method_name=PREDICT_METHOD)
        return cls(graph, name)

    @property
    def inputs(self) -> dict[str, Value]:
        return self.values("inputs")

    @property
    def outputs(self) -> dict[str, Value]:
        return self.values("outputs")

    def values(self, side: Side) -> dict[str, Value]:
        return {key: anchor.inputs[0] for key, anchor in self.anchors(side).items()}

    def anchors(self, side: Side) -> dict[str, Anchor]:
        return {
            flat_key(entry.key, *entry.part): anchor
            for anchor in self.graph.anchors
            if (entry := anchor.entry) and entry[:2] == (self.name, side) and anchor.inputs
        }

    def add(
        self, side: Side, key: str, value: Value, dtype: str | None = None, shape: Shape = "unknown"
    ) -> None:
        """Append a dense entry. `key` must be free. `dtype` is for a value whose op is unknown."""
        dtype = dtypes.base(value.dtype) if value.dtype else dtype
        shape = value.shape if shape == "unknown" else shape
        info = containers.TensorInfo(value=value.edge, dtype=dtype, shape=shape)
        getattr(self.record, side)[key] = info
        path = ("signatures", self.name, side, key, "value")
        anchor = Anchor(self.graph, path, lambda edge: setattr(info, "value", edge), info)
        anchor.set_inputs([value])
        self.graph.anchors.append(anchor)

    def remove(self, side: Side, key: str) -> None:
        """Remove an entry, with all its parts and its default."""
        self.graph.erase(self._parts(side, key))
        del getattr(self.record, side)[key]
        if side == "inputs":
            self.record.defaults.pop(key, None)

    def rename_key(self, side: Side, old: str, new: str) -> None:
        """Give an entry a free key. It keeps its position."""
        entries = getattr(self.record, side)
        setattr(self.record, side, {new if k == old else k: info for k, info in entries.items()})
        if side == "inputs" and old in self.record.defaults:
            self.record.defaults[new] = self.record.defaults.pop(old)
        for anchor in self._parts(side, old):
            self._move(anchor, new)

    def rename(self, name: str) -> None:
        """Give the signature a free name."""
        signatures, old, self.name = self.graph.module.shell.signatures, self.name, name
        signatures[name] = signatures.pop(old)
        for anchor in self.graph.anchors:
            if anchor.entry and anchor.entry.signature == old:
                self._move(anchor, anchor.entry.key)

    def _move(self, anchor: Anchor, key: str) -> None:
        assert anchor.entry is not None
        anchor.entry = anchor.entry._replace(signature=self.name, key=key)
        anchor.path = ("signatures", self.name, anchor.entry.side, key, *anchor.path[4:])

    def _parts(self, side: Side, key: str) -> list[Anchor]:
        return [a for a in self.graph.anchors if a.lies_under("signatures", self.name, side, key)]
