"""Finds which values an input can take, from the ops that read it."""

from collections.abc import Iterator

from graphdef_ir.converter.analysis.dataflow import Dataflow, needed_nodes
from graphdef_ir.converter.analysis.shapes.dims import known
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.run.loading import asset_file
from graphdef_ir.converter.run.subject import Domain
from graphdef_ir.converter.serde.containers.assets import declared_assets

_GATHERS = ("Gather", "GatherV2", "ResourceGather", "GatherNd", "ResourceGatherNd")
# The elements of their outputs are those of input 0, or of the inputs at these positions.
_CARRIERS = dict.fromkeys(
    (
        *("Cast", "Reshape", "ExpandDims", "Squeeze", "StridedSlice", "Slice", "Transpose", "Tile"),
        *("Unpack", "SplitV", "Pad", "PadV2", "Unique", "BroadcastTo", "ReverseV2", "Enter"),
        *("Switch", "StringLower", "StringSplitV2", "StaticRegexReplace", *_GATHERS),
    ),
    range(1),
) | dict.fromkeys(("Select", "SelectV2", "Split"), range(1, 3))
_JOINS = ("Pack", "ConcatV2", "Merge")
_NEED_POSITIVE = ("Log", "Sqrt", "Rsqrt", "Pow", "Lgamma")
_DECODERS = ("DecodeJpeg", "DecodePng", "DecodeImage", "DecodeGif", "DecodeBmp", "DecodeWav")
_MAX_READ = 2**16


class Domains:
    def __init__(self, model: Model, needed: set[Node]) -> None:
        self._model, self._needed, module = model, needed, model.module
        self._shapes = module.analysis(Shapes, module)
        self._all = needed_nodes(module, module.graph.nodes if module.graph else ())
        self._flow = Dataflow(module, self._all)

    def of(self, value: Value) -> Domain:
        domain = Domain()
        uses = [use for one in reachable([value], self._carried) for use in one.uses]
        for node, index in sorted(uses, key=lambda use: use[0].id):
            if node not in self._needed:
                continue
            if bound := self._bound(node, index):
                domain.bound = min(bound, domain.bound or bound)
            if node.op.startswith("LookupTableFind") and index == 1:
                domain.keys = [*domain.keys, *self._keys(node.inputs[0])]
            if node.op.startswith(("ParseExample", "ParseSingleExample")) and index == 0:
                domain.keys = [b""]  # An Example with no features.
            domain.is_positive |= node.op in _NEED_POSITIVE and index == 0
            domain.needs_feed |= node.op in _DECODERS
        return domain

    def _carried(self, value: Value) -> Iterator[Value]:
        for node, index in value.uses:
            if node.traits.pass_through:
                yield from node.outputs[index : index + 1]
            elif node.op in _JOINS or index in _CARRIERS.get(node.op, ()):
                yield from node.outputs
            elif node in self._needed:
                yield from self._flow.copies(node, index)

    def _bound(self, node: Node, index: int) -> int | None:
        """Return the size of the axis that the input at `index` selects from."""
        if node.op == "OneHot" and index == 0:
            return self._integer(node.inputs[1])
        if node.op.startswith("UnsortedSegment") and index == 1:
            return self._integer(node.inputs[2])
        if node.op not in (*_GATHERS, "SparseSoftmaxCrossEntropyWithLogits") or index != 1:
            return None
        held = self._shapes.type(node.inputs[0])
        shape = (held.handle.shapes[0] if held.handle else held.shape) or ()
        if node.op.endswith("Nd"):
            width = (self._shapes.type(node.inputs[1]).shape or [None])[-1]
            return min(filter(None, map(known, shape[: known(width)])), default=None)
        axis = node.attr("batch_dims") or 0 if node.op in _GATHERS else -1
        axis = self._integer(node.inputs[2]) if node.op == "GatherV2" else axis
        return known(shape[axis]) if axis is not None and -len(shape) <= axis < len(shape) else None

    def _integer(self, value: Value) -> int | None:
        held = self._shapes.constant(value)
        return int(held.item()) if held is not None and held.size == 1 else None

    def _keys(self, handle: Value) -> Iterator[object]:
        """Yield some keys of a table, from the constant or the asset that fills it."""
        tables = self._flow.origins(handle)
        fills = [node for node in self._all if node.traits.initializes_table and node.inputs[1:]]
        for node in sorted(fills, key=lambda node: (node.graph.name, node.id)):
            if not tables.isdisjoint(self._flow.origins(node.inputs[0])):
                for origin in sorted(self._stored(node.inputs[1]), key=lambda value: value.edge):
                    if "TextFile" in node.op:
                        yield from self._keys_in_file(node, origin)
                    elif (held := origin.constant) and held.size < 2**24:
                        yield from held.numpy().flat[:_MAX_READ]

    def _stored(self, value: Value) -> Iterator[Value]:
        """Yield the origins of a value, or of what is assigned to the variable that it reads."""
        for origin in self._flow.origins(value):
            if origin.producer.op != "ReadVariableOp":
                yield origin
                continue
            for handle in self._flow.origins(origin.producer.inputs[0]):
                writes = (n for n in handle.consumers if n.op == "AssignVariableOp")
                yield from (one for node in writes for one in self._flow.origins(node.inputs[1]))

    def _keys_in_file(self, node: Node, path: Value) -> Iterator[object]:
        meta, column = self._model.shell.meta_graph, node.attr("key_index")
        if not (name := meta and dict(declared_assets(meta)).get(path.producer.id)):
            return
        file = asset_file(self._model.sources, name)
        lines = file.source.read(file.name, 0, min(file.size, _MAX_READ)).splitlines()
        for number, line in enumerate(lines[: -1 if file.size > _MAX_READ else None]):
            cells = line.split((node.attr("delimiter") or "\t").encode())
            # The columns -1 and -2 are the line's number and the whole line.
            yield from [number] if column == -1 else [line] if column < 0 else cells[column:][:1]
