"""The edit `inference`, and the warning that names it."""

from collections import Counter
from collections.abc import Iterable

from graphdef_ir.converter.analysis.batch_statistics import (
    BatchNorm,
    Statistic,
    averages_itself,
    find_batch_norms,
    mixes_examples,
)
from graphdef_ir.converter.analysis.dropout import Dropout, find_dropouts
from graphdef_ir.converter.analysis.effects import Effects
from graphdef_ir.converter.analysis.moving_averages import RESHAPES
from graphdef_ir.converter.analysis.scalars import Scalar, data_ancestors
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.interface.set_value import leave_signatures
from graphdef_ir.converter.pipelines.freeze.load_steps import ASSIGN_OPS
from graphdef_ir.converter.rewrite.builder import Builder, v1_guards
from graphdef_ir.converter.rewrite.control_edges import pivot
from graphdef_ir.converter.rewrite.dead_code import become_no_op, erase_unused
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.freezing import Inference
from graphdef_ir.schemas.values import AttrValue

_FLAG = "If a flag chooses training, give it a value with `set_value`."
_SEEDED = ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal")
_Sizes = dict[Value, list[int] | None]


def inference(rewriter: Rewriter, _: Inference) -> None:
    mode = TrainingMode(rewriter)
    mode.turn_off(rewriter.module.graphs)
    mode.finish()


class TrainingMode:
    """Freezing shows it the graph several times: before pruning, and as calls are inlined."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, self._module = rewriter, rewriter.module
        self._updated: dict[Node, None] = {}
        """The batch norms that have had update ops, and are not rewritten."""
        self._rates: dict[Node, None] = {}
        self._unused_noise: set[Node] = set()
        self._counts = Counter[str]()
        self._is_finished = False

    def watch(self, graphs: Iterable[Graph]) -> list[BatchNorm]:
        """Return the batch norms, and remember which have update ops."""
        norms = [norm for graph in graphs for norm in find_batch_norms(graph)]
        self._updated |= {norm.node: None for norm in norms if norm.is_updated}
        return norms

    def turn_off(self, graphs: list[Graph]) -> None:
        module = self._module
        norms, dropouts = self.watch(graphs), [d for g in graphs for d in find_dropouts(g)]
        unfused = (s.value for n in norms if n.is_updated for s in n.statistics if not s.value.port)
        sizes = {value: _sizes(value) for value in unfused}
        norms = [norm for norm in norms if _can_rewrite(norm, sizes)]
        if not (norms or dropouts):
            return
        effects, unread = Effects(module), list[Node]()
        seeds = data_ancestors([d.noise for d in dropouts], "Shape")
        for norm in norms:
            unread += _use_averages(norm, sizes)
            self._updated.pop(norm.node, None)
        for dropout in dropouts:
            unread += _remove(dropout)
            self._unused_noise.add(dropout.noise)
        rates = data_ancestors([d.keep.unknown.producer for d in dropouts if d.keep.unknown])
        self._rates |= {n: None for g in graphs for n in g.nodes if n in rates and _is_input(n)}
        states = {n.inputs[0] for n in seeds if n.op in ("ReadVariableOp", "RngReadAndSkip")}
        erase_unused(unread, effects)
        for state in states:
            erase_unused(_stop_advancing(state), effects)
        self._counts.update({"batch norm": len(norms), "dropout": len(dropouts)})

    def finish(self) -> None:
        """Remove the inputs that only dropout read, and say what was done and what was left."""
        note, counts, self._is_finished = self._rewriter.note, self._counts, True
        if count := counts["batch norm"]:
            note(f"Switched {counted(count, 'batch norm')} to the moving statistics.")
        if count := counts["dropout"]:
            note(f"Removed {counted(count, 'dropout')}.")
        for node in (node for node in self._rates if not node.is_erased):
            self._remove_input(node)
        for node in self._batch_norms():
            reason = "no update ops were found that keep one moving mean and one moving variance"
            note(f"Still uses the statistics of the batch: {reason}. {_FLAG}", node)
        for node in (node for graph in self._module.graphs for node in _noise(graph)):
            if node not in self._unused_noise:
                note("This noise stays, since it is not that of a plain dropout.", node)
        if not counts.total():
            note("Found no batch norm to switch and no dropout to remove.")

    def warning(self) -> Fault | None:
        """Return the warning for a graph that still has parts in training mode."""
        dropouts = (one for graph in self._module.graphs for one in find_dropouts(graph))
        found = {
            "batch norm": self._batch_norms(),
            "dropout": [one.node for one in dropouts if one.keep != Scalar(1)],
        }
        parts = [counted(len(nodes), noun) for noun, nodes in found.items() if nodes]
        if not parts:
            return None
        first = next(node for nodes in found.values() for node in nodes)
        cure = "The changes say why." if self._is_finished else "`inference` turns that off."
        message = f"The graph has {' and '.join(parts)} in training mode, as at {quote(first.id)}."
        return Fault("training-left-on", f"{message} {cure} {_FLAG}")

    def _batch_norms(self) -> list[Node]:
        graphs = self._module.graphs
        others = [norm.node for norm in self.watch(graphs) if norm.node not in self._updated]
        live = set(graphs)
        found = [node for node in self._updated if not node.is_erased and node.graph in live]
        return [*found, *filter(mixes_examples, others)]

    def _remove_input(self, node: Node) -> None:
        for user in node.successors:
            if not (isinstance(user, Anchor) and user.entry and user.entry.side == "inputs"):
                reader = "the meta graph" if isinstance(user, Anchor) else quote(user.label)
                self._rewriter.note(f"Stays an input, since {reader} uses it.", node)
                return
        self._rewriter.note("Removed this input, which only dropout read.", node)
        leave_signatures(self._rewriter, node)
        before = node.predecessors
        node.graph.erase([node])
        erase_unused(before)


def _can_rewrite(norm: BatchNorm, sizes: _Sizes) -> bool:
    if averages_itself(norm.node):
        return True
    return bool(norm.statistics) and all(
        one.has_one_variable and sizes.get(one.value, []) is not None for one in norm.statistics
    )


def _sizes(value: Value) -> list[int] | None:
    """Return its shape as a Reshape takes it, or None if too little of that is known."""
    module = value.producer.graph.module
    shape = module.analysis(Shapes, module).shape(value)
    return shape if isinstance(shape, list) and shape.count(-1) < 2 else None


def _use_averages(norm: BatchNorm, sizes: _Sizes) -> list[Node]:
    """Read the moving statistics, and drop their updates. Return the nodes that lost a reader."""
    node, unread = norm.node, norm.node.predecessors
    if norm.statistics[0].value.producer is not node:
        for statistic in norm.statistics:
            unread += _replace_moment(statistic, sizes[statistic.value] or [])
    else:
        if not averages_itself(node):
            b, averages = Builder(node), []
            for statistic in norm.statistics:
                is_reshaped = any(v.producer.op in RESHAPES for v in statistic.averages[0].path)
                read = _read(b, statistic)
                averages.append(b.Reshape(read, [-1]) if is_reshaped else read)
            node.set_inputs([*node.inputs[:3], *averages])
        node.update_attrs({"is_training": AttrValue(bool=False), "exponential_avg_factor": None})
    for write in (w for one in norm.statistics for a in one.averages for w in a.writes):
        unread += _drop_write(write)
    return unread


def _read(b: Builder, statistic: Statistic) -> Value:
    """Add a read of the statistic's moving average."""
    handle, written = statistic.averages[0].writes[0].inputs
    dtype = dtypes.base(written.dtype or "")
    is_resource = handle.dtype == "resource"
    read = b.ReadVariableOp(handle, dtype=dtype) if is_resource else b.Identity(handle)
    return b.cast(read, statistic.value.dtype)


def _replace_moment(statistic: Statistic, sizes: list[int]) -> list[Node]:
    node, path = statistic.value.producer, statistic.averages[0].path
    b, unread = Builder(node, after=v1_guards(node, node.inputs[1:])), [*node.predecessors, node]
    read = _read(b, statistic)
    b.become("Reshape", read, sizes)
    # After `tf.nn.moments`, a Squeeze would only undo that Reshape.
    reshapes = [value.producer for value in path if value.producer.op in RESHAPES]
    if len(reshapes) == 1 and reshapes[0].inputs[0] is statistic.value:
        unread += reshapes[0].predecessors
        reshapes[0].become("Identity", [read])
    return unread


def _drop_write(write: Node) -> list[Node]:
    """Return the nodes that lost a reader. What waits for the write or names it stays valid."""
    unread, handle = [*write.predecessors, write], write.inputs[:1]
    if dtypes.is_ref(write.output_type(0) or "") and (write.is_read or write.is_anchored):
        write.become("RefIdentity", handle)
    elif handle:
        become_no_op(write, [pivot(v, write) for v in handle if v.producer.traits.v1_control_flow])
    return unread


def _remove(dropout: Dropout) -> list[Node]:
    """Make the dropout an Identity, which keeps its name. Return the nodes that lost a reader."""
    node, scaled, unread = dropout.node, dropout.scaled, dropout.node.predecessors
    waits = [*scaled.control_inputs]
    if dropout.x.producer.traits.enter:
        # What reads only a loop's invariants must wait for its pivot, as the rate does.
        before = data_ancestors([scaled], "Enter", "Switch")
        waits = sorted({c for n in before for c in n.control_inputs}, key=lambda n: n.id)
        waits = waits or [scaled]
    node.add_control_inputs(waits)
    node.become("Identity", [dropout.x])
    return unread


def _stop_advancing(state: Value) -> list[Node]:
    """Drop the writes that advance a generator's state, unless something else still reads it."""
    users = state.consumers
    reads = [node for node in users if node.op == "ReadVariableOp"]
    writes = [node for node in users if node.op == "RngReadAndSkip" and not node.is_read]
    later = reachable(reads, lambda node: node.consumers)
    steps = [node for node in users if node.op == "AssignVariableOp" and node in later]
    if later <= data_ancestors(steps).union(reads) and not any(n.traits.call for n in users):
        writes += steps
    return [node for write in writes for node in _drop_write(write)]


def _is_input(node: Node) -> bool:
    """Whether it is a Placeholder of the top-level graph. An arg belongs to its callers."""
    is_placeholder = type(node) is Node and (node.traits.input or node.traits.optional_input)
    return is_placeholder and node.graph is node.graph.module.graph


def _noise(graph: Graph) -> list[Node]:
    """Return the random ops, but for those that only initialize a variable."""
    fed = (n for n in graph.members if n.traits.input and n.output().dtype != "resource")
    initial = data_ancestors([node for node in graph.nodes if node.op in ASSIGN_OPS])
    initial -= data_ancestors([*reachable(fed, lambda node: node.consumers)])
    drawing = (node for node in graph.nodes if node.traits.random or node.op.startswith(_SEEDED))
    return [node for node in drawing if node not in initial]
