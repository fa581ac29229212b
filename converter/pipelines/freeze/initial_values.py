"""Gives each variable and table what loading the model would have given it."""

from functools import cached_property

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.interface.set_value import fitted_value
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues, Slice
from graphdef_ir.converter.pipelines.freeze.handles import (
    Resource,
    handed_on,
    is_handle,
    refusal,
    resource_of,
)
from graphdef_ir.converter.pipelines.freeze.inserts import (
    append_entries,
    in_running_order,
    is_insert,
)
from graphdef_ir.converter.pipelines.freeze.load_steps import (
    ASSIGN_OPS,
    INSPECTING_OPS,
    LoadSteps,
    Step,
    is_restore,
)
from graphdef_ir.converter.pipelines.freeze.variables import declared_dtype, declared_shape
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.freezing import SetValue
from graphdef_ir.schemas.values import AttrValue, Tensor

_AVERAGE = "ExponentialMovingAverage"


class InitialValues:
    def __init__(self, rewriter: Rewriter, loading: LoadSteps, weights: CheckpointValues) -> None:
        """Record the variables. Call this before the graph is pruned."""
        self._rewriter, self._loading, self._weights = rewriter, loading, weights
        self._effects = Effects(rewriter.module)
        variables = [node for node in rewriter.graph().nodes if node.traits.variable]
        self._variables = [*map(resource_of, variables)]
        self._shapes = {resource_of(node).name: declared_shape(node) for node in variables}
        self._filled: dict[tuple[Graph, Resource], Node] = {}
        self._needed_by: dict[Node, frozenset[Resource]] = {}
        self._inserts: dict[Node, list[list[Value]]] = {}
        self._skips_init = False
        self._given: dict[Resource, Tensor] = {}

    def give(self, handle: Node, edit: SetValue) -> None:
        """Apply a `set_value` to a variable, in place of what loading would give it."""
        if (dtype := dtypes.BY_NAME.get(declared_dtype(handle))) is None:
            raise refusal(handle, f"No constant can have the dtype of {quote(handle.id)}.")
        tensor = fitted_value(edit, handle.id, dtype, declared_shape(handle))
        self._given[resource_of(handle)] = tensor
        self._rewriter.note(f"Is now a constant of {dtype.name} {tensor.shape}.", handle)

    def fill_variables(self, handles: list[Node]) -> None:
        """Turn each handle into a constant, or an Identity of what its initialiser computes."""
        # An init op that resets restored variables at random is ignored for the checkpoint.
        self._skips_init |= any(
            self._is_random(writer)
            for resource in map(resource_of, handles)
            if self._loading.writers(Step.RESTORE, resource)
            for writer in self._loading.writers(Step.INIT, resource)
        )
        for handle in handles:
            self._fill_variable(handle)

    def _fill_variable(self, handle: Node) -> None:
        resource = resource_of(handle)
        if given := self._given.get(resource):
            handle.become("Const", (), {"value": AttrValue(tensor=given)})
            return
        twin = self._filled.setdefault((handle.graph, resource), handle)
        source = twin.output()
        if twin is handle or twin.is_erased or twin.control_inputs or handle.control_inputs:
            found = self._source(handle)
            if isinstance(found, Slice):
                self._weights.request(handle, found, declared_dtype(handle), declared_shape(handle))
                return
            source = self._copy(handle, found, found.inputs[1:])[0]
            self._rewriter.note(f"Has the value that {quote(found.id)} gives it.", handle)
        handle.become("Identity", [source])

    def table_writer(self, handle: Node, *, fills_itself: bool) -> Node | None:
        """Copy the node that fills the table into the graph of `handle`."""
        resource = resource_of(handle)
        steps = [Step.RESTORE, Step.INIT, *([] if fills_itself else [Step.MANUAL])]
        found = [writers for step in steps if (writers := self._loading.writers(step, resource))]
        if not found:
            return None
        # A HashTable keeps what it got first. In any other table, an import replaces all.
        is_mutable = "Mutable" in handle.op
        if is_mutable and len(found) > 1 and self._loading.writers(Step.MANUAL, resource):
            found.pop()
        writers = found[0][:1]
        if is_mutable:
            writers = [node for step in found for node in in_running_order(handle, step)]
            imports = (index for index, node in enumerate(writers) if node.traits.initializes_table)
            writers = writers[max(imports, default=0) :]
        for node in writers:
            is_known = node.traits.initializes_table or is_insert(node)
            self._require_single_write(handle, [node], is_known=is_known)
        writer, *inserts = writers
        operands = self._copy(handle, writer, writer.inputs[1:])
        inputs = [handle.output(), *operands]
        fill = handle.graph.add(writer.op, inputs, writer.attrs.public(), id=f"{handle.id}/fill")
        if inserts:
            self._inserts[fill] = [self._copy(handle, node, node.inputs[1:]) for node in inserts]
        return fill

    def append_inserts(self) -> None:
        """Add later inserts to each table's writer. Call `unpack_buckets` first."""
        while self._inserts:
            append_entries(*self._inserts.popitem())

    def _source(self, handle: Node) -> Slice | Node:
        """Return the checkpoint's tensor for the variable, or the assignment that sets it."""
        resource, loading = resource_of(handle), self._loading
        writers = loading.writers(Step.INIT, resource)
        if self._skips_init and writers and loading.writers(Step.RESTORE, resource):
            message = "Has the checkpoint's value. The init op would reset the weights at random."
            self._rewriter.note(message, handle)
            writers = []
        writers = writers or self._restoring(handle) or loading.writers(Step.MANUAL, resource)
        if not writers and (found := self._weights.by_name(handle, self._shapes)):
            return found
        writers = writers or loading.writers(Step.WARM_START, resource)
        writers = writers or loading.writers(Step.FIXED, resource)
        if not writers:
            return Slice(resource.name)
        writer = writers[0]
        self._require_single_write(
            handle, writers, is_known=writer.op in ASSIGN_OPS and len(writer.inputs) == 2
        )
        return self._restored(handle, writer.inputs[1]) or writer

    def _restored(self, handle: Node, value: Value) -> Slice | None:
        """Return the checkpoint's tensor for `value`. Refuse a warm start from another one."""
        path = self._loading.warm_start_path(behind_identities(value).producer)
        if path is not None and not self._weights.is_at(path):
            message = (
                f"{quote(handle.id)} is warm-started from {quote(path)}, and the checkpoint "
                f"{quote(self._weights.checkpoint.shown)} is another. Give a `checkpoint` that has "
                "the variable under its own name."
            )
            raise refusal(handle, message)
        return self._weights.restored(value)

    def _is_random(self, writer: Node) -> bool:
        sources = reachable([writer], lambda node: (value.producer for value in node.inputs))
        return any(self._effects.of(node) is Effect.RANDOM for node in sources)

    def _restoring(self, handle: Node) -> list[Node]:
        """Return the restores of a variable. Without a saver, some may be for other checkpoints."""
        resource, weights = resource_of(handle), self._weights
        writers = self._loading.writers(Step.RESTORE, resource)
        if self._loading.has_saver or not writers:
            return writers
        assigning = (node for node in writers if node.op in ASSIGN_OPS and len(node.inputs) == 2)
        slices = {weights.restored(node.inputs[1]): node for node in assigning}
        held = [one for one in slices if one and one.key in weights.checkpoint.entries]
        held = [one for one in held if one.key == resource.name] or held
        own = weights.by_name(handle, self._shapes)
        if own and held and held[0].key not in (own.key, f"{own.key}/{_AVERAGE}"):
            self._require_whole_saver(handle, own, held[0])
        return [slices[one] for one in held] if held or own else writers[:1]

    @cached_property
    def _has_partial_saver(self) -> bool:
        entries, writers = self._weights.checkpoint.entries, self._loading.writers
        return any(v.name in entries and not writers(Step.RESTORE, v) for v in self._variables)

    def _require_whole_saver(self, handle: Node, own: Slice, other: Slice) -> None:
        """Refuse a saver that renames only some variables, since it may be for a warm start."""
        if self._has_partial_saver:
            message = (
                f"The graph restores {quote(handle.id)} from {quote(other.key)}, as a warm start "
                f"may, and the checkpoint has {quote(own.key)} too. Freeze a .meta file, which "
                "says which saver is the model's."
            )
            raise refusal(handle, message)

    def _require_single_write(self, handle: Node, writers: list[Node], *, is_known: bool) -> None:
        if len(writers) > 1 or not is_known or writers[0] in self._loading.enclosed:
            named = " and ".join(f"{quote(node.id)} ({node.op})" for node in writers[:2])
            message = (
                f"When the model is loaded, {quote(handle.id)} is written by {named}. "
                "Only a single assignment or import can be frozen."
            )
            raise refusal(handle, message)

    def _copy(self, handle: Node, writer: Node, wanted: list[Value]) -> list[Value]:
        """Copy the nodes that compute `wanted` into the graph of `handle`."""
        graph, enclosed = handle.graph, self._loading.enclosed

        def needs(node: Node) -> list[Node]:
            guards = [other for other in node.control_inputs if other in enclosed]
            return [] if is_restore(node) else [*(v.producer for v in node.inputs), *guards]

        needed = reachable((value.producer for value in wanted), needs)
        nodes = sorted(needed, key=lambda node: node.id)
        for node in nodes:
            self._require_repeatable(handle, node, writer)
        new, values = list[Node](), dict[Value, Value]()
        for value in dict.fromkeys([*wanted, *(v for node in nodes for v in node.inputs)]):
            if is_restore(value.producer) and (held := self._restored(handle, value)):
                new.append(graph.add("NoOp", id=f"{handle.id}/restored", before=handle))
                self._weights.request(new[-1], held, value.dtype or "")
                values[value] = new[-1].output()
        computing = (node for node in nodes if not is_restore(node))
        new += graph.clone(computing, values, prefix=f"{handle.id}/", before=handle).values()
        chain = self._needed_by.get(handle, frozenset()) | {resource_of(handle)}
        for node in new:
            if node.traits.optional_input:
                node.become("Identity", node.inputs)
            elif not node.predecessors:
                node.add_control_inputs(handle.control_inputs)  # It may lie in a v1 loop.
            if is_handle(node):
                self._needed_by[node] = chain
        return [values[value] for value in wanted]

    def _is_fixed(self, resource: Resource) -> bool:
        is_initialised = bool(self._loading.writers(Step.FIXED, resource))
        return is_initialised and resource.name not in self._weights.checkpoint.entries

    def _require_repeatable(self, handle: Node, node: Node, writer: Node) -> None:
        """Refuse a node that would not give, on every run, the value that it gave at loading."""
        effect, what = self._effects.of(node), None
        if is_handle(node):
            resource = resource_of(node)
            is_circular = resource in {resource_of(handle), *self._needed_by.get(handle, ())}
            steps = (Step.RESTORE, Step.INIT)
            if is_circular or all(self._loading.writers(step, resource) for step in steps):
                what = "which changes meanwhile"
            elif self._is_fixed(resource_of(handle)) and not self._is_fixed(resource):
                what = "whose value at that time is lost"
        elif node.traits.input or node.graph is not writer.graph:
            what = "which has no value. `set_value` gives it one"
        elif effect is Effect.RANDOM:
            what = "which is random"
        elif effect is Effect.WRITES and not _is_harmless(node):
            what = "which has state"
        if what:
            message = (
                f"{quote(handle.id)} is not in the checkpoint, and its initialiser "
                f"{quote(writer.id)} needs {quote(node.id)}, {what}."
            )
            raise refusal(handle, message)


def _is_harmless(node: Node) -> bool:
    is_passing = bool(node.inputs and handed_on(node, 0))
    return is_restore(node) or is_passing or node.op in INSPECTING_OPS or "Dataset" in node.op
