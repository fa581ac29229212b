"""The steps of freezing, in their order."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from graphdef_ir.converter.analysis.reachability import unreachable_functions
from graphdef_ir.converter.findings import Place, counted, quote
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import with_port
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.passes.interface.unlift import unlift
from graphdef_ir.converter.pipelines.edits import apply_edit
from graphdef_ir.converter.pipelines.freeze.assets import (
    ASSET,
    embed_assets,
    mark_assets,
    named_paths,
    refuse_paths,
)
from graphdef_ir.converter.pipelines.freeze.boundary import (
    Boundary,
    choose_signature,
    evident_outputs,
)
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues
from graphdef_ir.converter.pipelines.freeze.handles import (
    RESOURCE,
    Flows,
    is_anonymous_table,
    mark_handles,
    refusal,
    resource_of,
)
from graphdef_ir.converter.pipelines.freeze.host_state import HostResources, refuse_python
from graphdef_ir.converter.pipelines.freeze.initial_values import InitialValues
from graphdef_ir.converter.pipelines.freeze.load_steps import LoadSteps
from graphdef_ir.converter.pipelines.freeze.tables import fill_tables, unpack_buckets
from graphdef_ir.converter.pipelines.freeze.variables import (
    Retyping,
    declared_dtype,
    declared_shape,
)
from graphdef_ir.converter.pipelines.freeze.writes import (
    drop_writes,
    find_accesses,
    refuse_strangers,
    refuse_writes,
)
from graphdef_ir.converter.rewrite.inliner.inliner import Inliner
from graphdef_ir.converter.rewrite.inliner.shared_sequences import rejoining_copies
from graphdef_ir.converter.rewrite.lookup import try_find
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.serde.containers.assets import Files
from graphdef_ir.schemas.edits import Edit, Extract, ReplaceUses, SetName, Sort
from graphdef_ir.schemas.freezing import RemoveDeadBranches, SetValue
from graphdef_ir.schemas.simplifying import RemoveDeadNodes

_ADVICE = (
    "If it is for training, give the flag that chooses it a value with `set_value`. "
    "`drop_writes` drops a write whose result nothing reads."
)


class Request(NamedTuple):
    ends: Extract
    """The signature or the edges. Both may be given, or neither."""
    edits: dict[int, Edit]
    """By their places in the caller's list."""
    drops_writes: bool
    weights: CheckpointValues
    find_files: Callable[[], Files | None]
    """Those that lie with the model."""


class Freezer:
    def __init__(self, rewriter: Rewriter, request: Request) -> None:
        self._rewriter, self._request = rewriter, request
        self._module, self._graph = rewriter.module, rewriter.graph()
        self._edits, self._ends = dict(request.edits), request.ends
        self._frozen = 0
        self._kept: dict[Node, str] = {}
        self._paths: set[str] = set()

        results = [node.id for node in unlift(self._graph)[1]]
        self.signature = choose_signature(rewriter, self._ends)
        """The key of the signature that is frozen, if one is."""
        if self.signature is None and not self._ends.outputs:
            self._ends = replace(self._ends, outputs=results or evident_outputs(self._graph))
        mark_handles(self._module)
        mark_assets(self._graph)
        self._loading = LoadSteps(self._graph)
        self.boundary = Boundary(rewriter, self.signature)
        self._remove_functions()
        self._filler = InitialValues(rewriter, self._loading, request.weights)

    def run(self) -> None:
        self._strip_placement()
        self._edit_early()
        self._paths = named_paths(self._module)
        if self._loading.decide_guards():
            apply_edit(self._rewriter, RemoveDeadBranches())
        self._loading.copy_aside()
        others = HostResources(self._graph)
        if self.signature is None:
            self.boundary.cut_to_edges(self._ends.outputs, self._ends.inputs)
        else:
            self.boundary.cut_to_signature()
        others.note_losses()
        self._flatten()
        self._remove_branches()
        with rejoining_copies(self._module):
            self._freeze_flags()
        self._inline_again()
        with rejoining_copies(self._module):
            self._judge_writes()
            self._freeze_all()
        others.refuse()
        refuse_python(self._module)
        refuse_paths(self._graph)
        self._list_inputs()
        for index, edit in self._edits.items():
            self._apply(index, edit)
        self._rewriter.finish()

    def _strip_placement(self) -> None:
        for member in (member for graph in self._module.graphs for member in graph.members):
            member.device, member.colocate_with = "", ()
            if "_class" in member.attrs:
                member.update_attrs({"_class": None})

    def _edit_early(self) -> None:
        """Values and rewiring decide what is needed, so they come as soon as their nodes do."""
        for index, edit in list(self._edits.items()):
            if isinstance(edit, SetValue) and (node := self._settable(edit.node)):
                node.update_attrs({ASSET: None})
                cuts = [e for e in self._ends.inputs if self._settable(e) is not node]
                self._ends = replace(self._ends, inputs=cuts)
                self._apply(index, replace(edit, node=with_port(node.id)))
            elif isinstance(edit, ReplaceUses) and edit.function is None:
                if not all(map(self._is_at_hand, (edit.from_, edit.to))):
                    continue
                self._apply(index, edit)
            else:
                continue
            del self._edits[index]

    def _settable(self, name: str) -> Node | None:
        anchor = self.boundary.anchors("inputs").get(name)
        node = anchor.predecessors[0] if anchor else self._find(name)
        traits = node and node.traits
        is_settable = traits and (traits.input or traits.optional_input or traits.constant)
        return node if is_settable else None

    def _is_at_hand(self, edge: str) -> bool:
        """Whether the edge names its tensor already. A key does once its node is renamed."""
        anchor = self.boundary.anchors("inputs").get(edge) or self.boundary.anchors("outputs").get(
            edge
        )
        node = self._find(edge)
        return node is not None and (anchor is None or node in anchor.predecessors)

    def _find(self, edge: str) -> Node | None:
        name = edge.partition(":")[0]
        return try_find(self._graph, name)

    def _apply(self, index: int, edit: Edit) -> None:
        rewriter = self._rewriter
        rewriter.place = Place(f"/edits/{index}", getattr(edit, "function", None))
        with refusing_at(rewriter.place):
            apply_edit(rewriter, edit)

    def _flatten(self) -> None:
        self._remove_functions()
        for node in (node for graph in self._module.graphs for node in graph.nodes):
            # It only gathers the calls of several clients into one.
            if node.op == "BatchFunction" and {"f", "Tout"} <= node.attrs.keys():
                attrs = {key: node.attrs[key] for key in ("f", "Tout")}
                node.become("StatefulPartitionedCall", node.inputs, attrs)
        self._inline()
        self._edit_early()
        if self.signature is not None and (self._ends.outputs or self._ends.inputs):
            self.boundary.cut_to_edges(self._ends.outputs, self._ends.inputs)
            self._edit_early()
        inner = (node for function in self._module.functions for node in function.nodes)
        for node in (*self.boundary.settled_inputs(), *inner):
            if node.traits.optional_input and node.inputs:
                self._take_default(node)

    def _inline(self) -> None:
        inliner = Inliner(self._module, noinline=True, is_careful=True)
        inliner.run(self._graph)
        self._remove_functions()
        for function in self._module.functions:
            inliner.run(function)
        self._remove_functions()
        if inliner.inlined:
            self._rewriter.note(f"Inlined {counted(len(inliner.inlined), 'call')}.")
        for caveat in sorted(inliner.caveats):
            self._rewriter.note(caveat)
        self._kept = inliner.kept

    def _inline_again(self) -> None:
        """What kept a call may have gone with a branch, as a dropout does."""
        if self._kept:
            self._inline()
            self._tidy()
        for node, reason in self._kept.items():
            if not node.is_erased:
                self._rewriter.note(f"Is still a call, since {reason}.", node)

    def _take_default(self, node: Node) -> None:
        default = node.inputs[0].producer
        if default.traits.constant and not default.control_inputs and default.output().constant:
            node.become("Const", (), default.attrs)
        else:
            node.become("Identity", node.inputs)
        self._rewriter.note("Takes its default, since it is no input.", node)

    def _remove_branches(self) -> None:
        apply_edit(self._rewriter, RemoveDeadBranches())
        self._tidy()

    def _flows(self) -> tuple[Flows, list[Node]]:
        flows = Flows(self._module, self._graph)
        for node in filter(is_anonymous_table, flows.handles):
            if not self._loading.touches(resource_of(node)):
                node.update_attrs({RESOURCE: None})  # It lasts for one run, and holds no state.
        return flows, [node for node in flows.handles if RESOURCE in node.attrs]

    def _freeze_flags(self) -> None:
        """A bool in the checkpoint may be what keeps a branch with writes from running."""
        if not any(_is_flag(node) for graph in self._module.graphs for node in graph.nodes):
            return
        flows, handles = self._flows()
        accesses = find_accesses(self._rewriter, flows, [*filter(_is_flag, handles)])
        steady = {resource_of(own.handle) for own in accesses if not (own.writers or own.strangers)}
        self._freeze_variables(flows, [node for node in handles if resource_of(node) in steady])
        self._remove_branches()

    def _judge_writes(self) -> None:
        flows, handles = self._flows()
        accesses = find_accesses(self._rewriter, flows, handles)
        if not any(own.writers for own in accesses):
            return
        for index, edit in self._edits.items():
            if isinstance(edit, SetName):
                break
            if isinstance(edit, SetValue) and not self._find(edit.node):
                self._apply(index, edit)  # It refuses: a mistyped flag is the likelier cause.
        if not self._request.drops_writes:
            refuse_writes(accesses, _ADVICE)
        drop_writes(self._rewriter, flows, accesses, self._tidy)

    def _freeze_all(self) -> None:
        """An initialiser that is brought in may read further variables."""
        while (found := self._flows())[1]:
            flows, handles = found
            accesses = find_accesses(self._rewriter, flows, handles)
            refuse_writes(accesses, "It is part of an initialiser.")
            refuse_strangers(accesses)
            tables = [node for node in handles if not node.traits.variable]
            writers = fill_tables(self._rewriter, flows, self._filler, tables)
            self._freeze_variables(flows, [node for node in handles if node.traits.variable])
            for writer in writers:
                unpack_buckets(writer)
            self._filler.append_inserts()
        self._module.anchored = set()
        self._remove_functions()
        embed_assets(self._rewriter, self._request.weights, self._request.find_files, self._paths)
        self._tidy()
        if self.signature is not None:
            self.boundary.shorten_outputs()
        self._quietly(Sort())
        size = self._request.weights.size
        if self._frozen:
            self._rewriter.note(f"Froze {counted(self._frozen, 'variable')}, of {size:,} bytes.")

    def _freeze_variables(self, flows: Flows, handles: list[Node]) -> None:
        retyping = Retyping(flows, handles)
        self._filler.fill_variables(handles)
        self._request.weights.read()
        retyping.apply()
        self._frozen += len(handles)

    def _list_inputs(self) -> None:
        for node in self.boundary.unlisted_inputs():
            if self.signature is not None:
                message = (
                    f"The outputs need the input {quote(node.id)}, which the signature "
                    f"{quote(self.signature)} lacks. Give it a value with `set_value`."
                )
                raise refusal(node, message)
            self.boundary.add_input(node)

    def _tidy(self) -> None:
        self._prune()
        self._quietly(RemoveDeadNodes())
        self._prune()

    def _prune(self) -> None:
        """Other passes spare inputs, and the nodes with an effect that nothing waits for."""
        needed = reachable(list[Node](self._graph.anchors), lambda node: node.predecessors)
        self._graph.erase(node for node in self._graph.nodes if node not in needed)

    def _quietly(self, edit: Edit) -> None:
        apply_edit(Rewriter(self._module), edit)

    def _remove_functions(self) -> None:
        self._module.erase(unreachable_functions(self._module))


def _is_flag(node: Node) -> bool:
    is_variable = node.traits.variable and RESOURCE in node.attrs
    return is_variable and declared_dtype(node) == "bool" and declared_shape(node) == []
