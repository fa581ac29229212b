"""The inputs and outputs of a frozen graph: which they are, and what they are called."""

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.interface import is_output
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote, quote_some
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.edges import without_zero
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE
from graphdef_ir.converter.passes.interface.endpoints import Endpoint, find_endpoints
from graphdef_ir.converter.passes.interface.extract import keep_as_default, keep_between
from graphdef_ir.converter.passes.interface.unlift import give_name, name_for
from graphdef_ir.converter.pipelines.freeze.handles import behind_identities
from graphdef_ir.converter.pipelines.freeze.load_steps import is_restore
from graphdef_ir.converter.rewrite.lookup import keyed_on_either_side, try_find
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES, MetaGraph, Signature, TensorInfo
from graphdef_ir.schemas.edits import Extract
from graphdef_ir.schemas.values import AttrValue, Shape

_MAX_NAMED = 8
# Of the path to a part of a sparse or composite tensor, these steps say nothing.
_FILLER_STEPS = ("sparse", "composite", "components")


def choose_signature(rewriter: Rewriter, edit: Extract) -> str | None:
    """None where the edges that `edit` lists say all."""
    graph = rewriter.graph()
    keys = [key for key in rewriter.module.shell.signatures if key not in OPERATION_SIGNATURES]
    if edit.signature is not None:
        if edit.signature not in keys:
            message = f"No signature {quote(edit.signature)}. The model has {_listed(keys)}."
            raise Fault("unknown-signature", message, near=(edit.signature, keys))
        return edit.signature
    default = _default_among(keys)
    if having := _signatures_with_keys(graph, edit):
        keys = having
        default = _default_among(keys)
    elif edit.outputs:
        # Any other name is that of a node which only inlining brings to the top.
        names = (edge.partition(":")[0] for edge in (*edit.outputs, *edit.inputs))
        return None if all(n in graph.by_id or try_find(graph, n) for n in names) else default
    if keys and default is None:
        message = f"The model has the signatures {_listed(keys)}. Choose one with `signature`."
        raise Fault("unknown-signature", message)
    return default


def _default_among(keys: list[str]) -> str | None:
    return DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in keys else keys[0] if len(keys) == 1 else None


def _signatures_with_keys(graph: Graph, edit: Extract) -> list[str]:
    """The signatures that have all the keys which `edit` lists. Empty if it lists only nodes."""
    having: dict[str, list[str]] = {}
    for side, names in (("inputs", edit.inputs), ("outputs", edit.outputs)):
        for name in names:
            values = keyed_on_either_side(graph, name, side)
            meant = [values[DEFAULT_SIGNATURE]] if DEFAULT_SIGNATURE in values else values.values()
            is_node = all(value.edge == without_zero(name) for value in meant)
            if values and not is_node:
                having[name] = list(values)
    common = [
        key for key in next(iter(having.values()), []) if all(key in v for v in having.values())
    ]
    if having and not common:
        raise Fault("unknown-signature", f"No one signature has the keys {_listed([*having])}.")
    return common


def evident_outputs(graph: Graph) -> list[str]:
    """The tensors that nothing reads. With variables, some may be for training or saving."""
    effects, nodes = Effects(graph.module), graph.nodes
    left_out = reachable(filter(is_restore, nodes), lambda node: node.successors)
    left_out.update(Contexts(graph).enclosed)
    sinks = [
        node
        for node in nodes
        if is_output(node) and node.predecessors and node.output_count != 0
        if node not in left_out
        if node.traits.call or not node.ports or effects.of(node) < Effect.WRITES
    ]
    if not sinks or any(node.traits.variable or node.traits.saves for node in nodes):
        offered = [node.id for node in sinks if not _is_bookkeeping(node)]
        hint = f" Nothing reads {_listed(offered)}." if offered else ""
        message = f"The model has no signature, so name its outputs with `extract`.{hint}"
        raise Fault("no-outputs", message)
    return [
        value.edge
        for node in sinks
        for value in ([node.output()] if node.traits.merge or not node.outputs else node.outputs)
    ]


class Boundary:
    """Keeps the inputs and outputs as a signature, which every edit respects."""

    def __init__(self, rewriter: Rewriter, key: str | None) -> None:
        """Drops the rest of the meta graph."""
        self._rewriter, self._graph = rewriter, rewriter.graph()
        module, shell = rewriter.module, rewriter.module.shell
        self.key = DEFAULT_SIGNATURE if key is None else key
        self._signature = Signature() if key is None else shell.signatures[key]
        self._is_signed = key is not None
        keys = (*self._signature.inputs, *self._signature.outputs)
        self._namesakes = {name: self._graph.by_id.get(name) for name in keys}
        """The model's own nodes that have the names of keys, and may have to give them up."""
        self._offered = set[Node]() if self._is_signed else self._inputs_of_signatures()
        for graph in module.graphs:
            graph.erase(a for a in graph.anchors if a.path[:2] != ("signatures", key))
        meta = shell.meta_graph or MetaGraph(tags=["serve"])
        shell.meta_graph = MetaGraph(
            tags=meta.tags, op_list=meta.op_list, meta_graph_version=meta.meta_graph_version
        )
        shell.signatures = {self.key: self._signature}
        shell.gradients, shell.registered_gradients, module.anchored = [], [], set()

    def anchors(self, side: str) -> dict[str, Anchor]:
        """By key."""
        return {str(a.path[3]): a for a in self._graph.anchors if a.info and a.path[2] == side}

    def cut_to_signature(self) -> None:
        inputs, outputs = self._cut(Extract(signature=self.key))
        defaults, taken = self._signature.defaults, set[Node]()
        ends = [*((end, True) for end in inputs), *((end, False) for end in outputs)]
        # A key that is a legal name gets it, even if another key turns into the same.
        for end, is_input in sorted(
            ends, key=lambda pair: name_for(_key(pair[0])) != _key(pair[0])
        ):
            node, key = end.value.producer, _key(end)
            if is_input and node in taken:
                continue
            if not is_input and (node.name != key or end.value.port or node in taken):
                node = self._graph.add("Identity", [end.value], id="output")
                end.value = node.output()
            elif is_input and key in defaults:
                default = self._graph.add_constant(defaults[key], id=f"{key}/default", before=node)
                shape = AttrValue(shape=node.output().shape)
                node.become("PlaceholderWithDefault", [default.output()], {"shape": shape})
            give_name(node, key, taken)
            if node.id != key:
                self._rewriter.note(f"Stands for {quote(key)}, which cannot be its name.", node)
        self._signature.inputs, self._signature.outputs, self._signature.defaults = {}, {}, {}
        for end, is_input in ends:
            self._anchor("inputs" if is_input else "outputs", _key(end), end.value, end)

    def cut_to_edges(self, outputs: list[str], inputs: list[str]) -> None:
        """An edge may also be a key of the signature. Each is its own key afterwards."""
        known = {side: self.anchors(side) for side in ("inputs", "outputs")}
        outputs = outputs or list(known["outputs"])
        old, given = ({key: a.inputs[0] for key, a in known[side].items()} for side in known)
        # Other nodes read the tensor behind an output's Identities, so a cut belongs there.
        cuts = {key: behind_identities(value) for key, value in given.items()} | old
        edges = {
            "inputs": [cuts[key].edge if key in cuts else self._renamed(key) for key in inputs],
            "outputs": [given[key].edge if key in given else self._renamed(key) for key in outputs],
        }
        fed, fetched = self._cut(Extract(outputs=edges["outputs"], inputs=edges["inputs"]))
        self._signature.inputs, self._signature.outputs = {}, {}
        for side, keys, ends in (("inputs", inputs, fed), ("outputs", outputs, fetched)):
            for key, end in zip(keys, ends, strict=True):
                self._anchor(side, key, end.value, end)
        listed = {end.value for end in fed}
        for key, value in old.items():
            if not (value.producer.is_erased or value in listed):
                self._anchor("inputs", key, value)

    def unlisted_inputs(self) -> list[Node]:
        listed = {anchor.inputs[0].producer for anchor in self.anchors("inputs").values()}
        nodes = self._graph.nodes
        return [n for n in nodes if (n.traits.input or n.traits.optional_input) and n not in listed]

    def settled_inputs(self) -> list[Node]:
        """The optional inputs that take their defaults, such as a training flag or a rate.

        Without a signature, only scalars do: an image may have a default too.
        """
        unlisted = self.unlisted_inputs()
        optional = [node for node in unlisted if node.traits.optional_input and node.inputs]
        if self._is_signed:
            return optional
        scalars = [node for node in optional if node not in self._offered and _is_scalar(node)]
        if self.anchors("inputs") or len(scalars) < len(unlisted):
            return scalars
        # Nothing else can be fed, so this is the data, such as the bytes of a JPEG.
        return [node for node in scalars if node.output().dtype == "bool"]

    def shorten_outputs(self) -> None:
        """Each call that gave an output has left an Identity before it."""
        for anchor in self.anchors("outputs").values():
            node = anchor.inputs[0].producer
            while (
                node.op == "Identity" and node.inputs and _is_spare(node.inputs[0].producer, node)
            ):
                spare = node.inputs[0].producer
                node.set_inputs(spare.inputs)
                self._graph.erase([spare])

    def add_input(self, node: Node) -> None:
        self._anchor("inputs", node.name, node.output())

    def _renamed(self, edge: str) -> str:
        """An edge with a port means the model's own node, even once a key has taken its name."""
        name, colon, port = edge.partition(":")
        if not (colon and (node := self._namesakes.get(name))):
            return edge
        if node.survivor is None:
            message = f"The signature {quote(self.key)} does not need {quote(edge)}."
            raise Fault("unknown-node", f"{message} List nodes of the model, and no keys.")
        return f"{node.survivor.id}:{port}"

    def _inputs_of_signatures(self) -> set[Node]:
        """They stay inputs, with their defaults, even where the outputs are named as nodes."""
        anchors = (a for a in self._graph.anchors if a.info and a.path[0] == "signatures")
        values = [a.inputs[0] for a in anchors if a.path[2] == "inputs" and a.inputs]
        for value in values:
            keep_as_default(value.producer, value.shape)
        return {value.producer for value in values}

    def _cut(self, edit: Extract) -> tuple[list[Endpoint], list[Endpoint]]:
        quiet = Rewriter(self._rewriter.module)
        inputs, outputs = find_endpoints(quiet, edit, takes_keys=False)
        for end in outputs:
            if end.value.producer.output_count == 0:
                message = f"{quote(end.value.producer.id)} gives no tensor, so it is no output."
                raise Fault("invalid-edit", message)
        keep_between(quiet, edit, inputs, outputs)
        return inputs, outputs

    def _anchor(self, side: str, key: str, value: Value, end: Endpoint | None = None) -> None:
        shape: Shape = end.shape if end and end.shape != "unknown" else value.shape
        info = TensorInfo(value=value.edge, dtype=end.dtype if end else None, shape=shape)
        getattr(self._signature, side)[key] = info
        path = ("signatures", self.key, side, key, "value")
        anchor = Anchor(self._graph, path, lambda edge: setattr(info, "value", edge), info)
        anchor.set_inputs([value])
        self._graph.anchors.append(anchor)


def _key(end: Endpoint) -> str:
    return "/".join([end.key[0], *(step for step in end.key[1:] if step not in _FILLER_STEPS)])


def _is_scalar(optional: Node) -> bool:
    """By its declared shape, or where it declares no rank, by that of its default."""
    shape, module = optional.output().shape, optional.graph.module
    if shape == "unknown":
        shape = module.analysis(Shapes, module).shape(optional.inputs[0])
    return shape == []


def _is_spare(node: Node, reader: Node) -> bool:
    is_plain = node.op == "Identity" and len(node.inputs) == 1 and not node.control_inputs
    return is_plain and node.successors == [reader]


def _is_bookkeeping(node: Node) -> bool:
    steps = node.id.lower().split("/")
    return node.op.endswith(("Summary", "Initialized", "InitializedOp")) or any(
        step.startswith(("gradients", "save", "read", "report_uninitialized")) for step in steps
    )


def _listed(names: list[str]) -> str:
    return quote_some(names, _MAX_NAMED) or "none"
