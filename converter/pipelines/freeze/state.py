"""Replaces a graph's variables and tables by constants, once their writes are judged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues
from graphdef_ir.converter.pipelines.freeze.handles import (
    RESOURCE,
    Flows,
    is_anonymous_table,
    resource_of,
)
from graphdef_ir.converter.pipelines.freeze.initial_values import InitialValues
from graphdef_ir.converter.pipelines.freeze.load_steps import LoadSteps
from graphdef_ir.converter.pipelines.freeze.pruning import remove_branches, tidy
from graphdef_ir.converter.pipelines.freeze.tables import fill_tables, unpack_buckets
from graphdef_ir.converter.pipelines.freeze.variables import (
    Retyping,
    declared_dtype,
    declared_shape,
)
from graphdef_ir.converter.pipelines.freeze.writes import (
    drop_writes,
    find_accesses,
    only_advances,
    refuse_strangers,
    refuse_writes,
)
from graphdef_ir.converter.rewrite.inliner.shared_sequences import rejoining_copies
from graphdef_ir.converter.rewrite.rewriter import Rewriter

_ADVICE = (
    "If it is for training, give the flag that chooses it a value with `set_value`, or else use "
    "`inference`. `drop_writes` drops a write whose result nothing reads."
)


@dataclass
class State:
    _rewriter: Rewriter
    _loading: LoadSteps
    _initial: InitialValues
    _values: CheckpointValues
    frozen: int = 0
    """How many variables have become constants."""

    def freeze_flags(self) -> None:
        """Freeze scalar bools first, since one may keep a branch with writes from running."""
        module = self._rewriter.module
        if not any(_is_flag(node) for graph in module.graphs for node in graph.nodes):
            return
        with rejoining_copies(module):
            flows, handles = self._flows()
            accesses = find_accesses(self._rewriter, flows, [*filter(_is_flag, handles)])
            fixed = {resource_of(a.handle) for a in accesses if not (a.writers or a.strangers)}
            self._freeze_variables(flows, [node for node in handles if resource_of(node) in fixed])
            remove_branches(self._rewriter)

    def judge_writes(self, drops_writes: bool, refuse_first: Callable[[], None]) -> None:
        """Drop the writes, or refuse them. `refuse_first` may name a likelier cause."""
        flows, handles = self._flows()
        accesses = find_accesses(self._rewriter, flows, handles)
        if not any(own.writers for own in accesses):
            return
        refuse_first()
        if not drops_writes:
            refuse_writes([own for own in accesses if not only_advances(own)], _ADVICE)
        drop_writes(self._rewriter, flows, accesses, partial(tidy, self._rewriter))

    def freeze_all(self) -> None:
        """Repeat until no handle is left, since an initialiser may read further variables."""
        while (found := self._flows())[1]:
            flows, handles = found
            accesses = find_accesses(self._rewriter, flows, handles)
            refuse_writes(accesses, "It is part of an initialiser.")
            refuse_strangers(accesses)
            tables = [node for node in handles if not node.traits.variable]
            writers = fill_tables(self._rewriter, flows, self._initial, tables)
            self._freeze_variables(flows, [node for node in handles if node.traits.variable])
            for writer in writers:
                unpack_buckets(writer)
            self._initial.append_inserts()

    def _flows(self) -> tuple[Flows, list[Node]]:
        flows = Flows(self._rewriter.module, self._rewriter.graph())
        for node in filter(is_anonymous_table, flows.handles):
            if not self._loading.touches(resource_of(node)):
                node.update_attrs({RESOURCE: None})  # It lasts for one run, and holds no state.
        return flows, [node for node in flows.handles if RESOURCE in node.attrs]

    def _freeze_variables(self, flows: Flows, handles: list[Node]) -> None:
        retyping = Retyping(flows, handles)
        self._initial.fill_variables(handles)
        self._values.read()
        retyping.apply()
        self.frozen += len(handles)


def _is_flag(node: Node) -> bool:
    is_variable = node.traits.variable and RESOURCE in node.attrs
    return is_variable and declared_dtype(node) == "bool" and declared_shape(node) == []
