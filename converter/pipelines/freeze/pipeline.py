"""Freezing: the passes that make one flat graph of a model and its variables, in order."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from graphdef_ir.converter.analysis.interface import evident_outputs, settings_among
from graphdef_ir.converter.findings import Place, counted, quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import with_port
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.passes.interface.endpoints import (
    find_endpoints,
    lift,
    spelled_through_calls,
)
from graphdef_ir.converter.passes.interface.extract import keep_as_default
from graphdef_ir.converter.passes.interface.sign import leave_container, record_types
from graphdef_ir.converter.passes.interface.unlift import unlift
from graphdef_ir.converter.pipelines.edits import apply_edit, apply_listed, finish_edits
from graphdef_ir.converter.pipelines.freeze import boundary
from graphdef_ir.converter.pipelines.freeze.assets import (
    ASSET,
    embed_assets,
    mark_assets,
    named_paths,
    refuse_paths,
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
from graphdef_ir.converter.pipelines.freeze.portable import (
    keep_control_flow_whole,
    spell_for_opencv,
)
from graphdef_ir.converter.pipelines.freeze.rules import FreezeRules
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
from graphdef_ir.converter.pipelines.training.inference import TrainingMode
from graphdef_ir.converter.progress import step
from graphdef_ir.converter.rewrite.dead_code import erase_unreachable, erase_unused_functions
from graphdef_ir.converter.rewrite.inliner.inliner import Inliner
from graphdef_ir.converter.rewrite.inliner.shared_sequences import rejoining_copies
from graphdef_ir.converter.rewrite.lookup import try_find
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.edits import Edit, Extract, ReplaceUses, SetName, Sort
from graphdef_ir.schemas.freezing import Inference, RemoveDeadBranches, SetValue
from graphdef_ir.schemas.frozen import Taken
from graphdef_ir.schemas.options import Kind
from graphdef_ir.schemas.simplifying import RemoveDeadNodes, Unfuse

_ADVICE = (
    "If it is for training, give the flag that chooses it a value with `set_value`, or else use "
    "`inference`. `drop_writes` drops a write whose result nothing reads."
)


def freeze(
    model: Model,
    ends: Extract,
    edits: Mapping[int, Edit],
    rules: FreezeRules,
    *,
    drop_writes: bool = False,
    kind: Kind | None = None,
    verbose: bool = False,
    leave: dict[int, Edit] | None = None,
) -> tuple[list[Change], Taken]:
    """Freeze `model` in place. It is left with one signature, of its inputs and outputs in order.

    `ends` names a signature, edges, both or neither. `edits` are by their places in the user's
    list. The result is a `graph_def` with `serving_default`. For a `kind` that has a meta graph,
    the tags and the signature's name stay. For one signature of several, `leave` takes the edits
    that would run at the end.
    """
    rewriter, meta = Rewriter(model.module, verbose=verbose), model.shell.meta_graph
    limit = sys.maxsize if rules.max_bytes is None else rules.max_bytes
    values = CheckpointValues(model.sources.checkpoint, limit)
    with refusing_at(Place()):
        if rules.unfuses:
            apply_edit(rewriter, Unfuse())
        freezer = _Freezer(model, rewriter, values, rules, ends, dict(edits), drop_writes, leave)
        for one in freezer.passes:
            run_pass(model.module, one)
    if not (rules.keeps_meta_graph or kind in ("meta_graph", "saved_model")):
        leave_container(Rewriter(model.module), keeps_signatures=True)
        [signature] = model.module.signatures.values()
        signature.rename(DEFAULT_SIGNATURE)
    # The hints and the stack traces are those of a graph that is gone.
    model.shell.hints = model.shell.debug_info = None
    if leave is None:
        model.sources.require_weights_used()
    model.sources.is_embedded = True
    model.sources.other_paths += values.asset_paths
    return rewriter.changes, Taken(
        version=model.sources.version,
        tags=[*meta.tags] if meta else None,
        signature=freezer.chosen,
        checkpoint=_as_text(values.used_checkpoint.shown) if values.used_checkpoint else None,
        assets=[*map(_as_text, values.assets)],
    )


@dataclass
class _Freezer:
    _model: Model
    _rewriter: Rewriter
    _values: CheckpointValues
    _rules: FreezeRules
    _ends: Extract
    _edits: dict[int, Edit]
    """The user's edits that have not run yet."""
    _drops_writes: bool
    _leave: dict[int, Edit] | None

    def __post_init__(self) -> None:
        self._module, self._graph = self._rewriter.module, self._rewriter.graph()
        self._frozen = 0
        self._kept_calls: dict[Node, str] = {}
        self._training = TrainingMode(self._rewriter)
        self._is_inference = any(isinstance(edit, Inference) for edit in self._edits.values())
        self._edits = {i: e for i, e in self._edits.items() if not isinstance(e, Inference)}
        self.passes = [
            self._choose_ends,
            self._leave_meta_graph,
            self._strip_placement,
            self._edit_early,
            self._set_loading_aside,
            self._find_training_before_cut,
            self._cut,
            self._inline_calls,
            self._find_training,
            self._cut_inside_calls,
            self._take_defaults,
            self._remove_branches,
            self._freeze_flags,
            self._inline_again,
            self._find_training,
            self._freeze_state,
            self._report_training,
            self._refuse_what_is_left,
            self._list_inputs,
            lambda: spell_for_opencv(self._graph),
            self._edit_late,
            lambda: keep_control_flow_whole(self._module),
            self._lift,
        ]

    def _choose_ends(self) -> None:
        results = [node.output() for node in unlift(self._graph)[1]]
        self._ends = spelled_through_calls(self._graph, self._ends)
        self.chosen = boundary.choose_signature(self._graph, self._ends)
        """The name of the model's signature that is frozen, if one is."""
        if self.chosen is None and not self._ends.outputs:
            edges = [value.edge for value in results or evident_outputs(self._graph)]
            self._ends = replace(self._ends, outputs=edges)

    def _leave_meta_graph(self) -> None:
        """Note what the meta graph says about loading, and then drop all but one signature."""
        graph, signatures = self._graph, self._module.signatures.values()
        mark_handles(self._module)
        mark_assets(graph)
        self._loading = LoadSteps(graph)
        # A signature's inputs stay inputs, with their defaults, even where nodes are the outputs.
        offered = [] if self.chosen else [v for one in signatures for v in one.inputs.values()]
        for value in offered:
            keep_as_default(value.producer, value.shape)
        self._offered = {value.producer for value in offered}
        self._signature = boundary.keep_only_signature(graph, self.chosen)
        keys = (*self._signature.inputs, *self._signature.outputs)
        self._namesakes = {key: graph.by_id[key] for key in keys if key in graph.by_id}
        erase_unused_functions(self._module)
        self._initial = InitialValues(self._rewriter, self._loading, self._values)

    def _strip_placement(self) -> None:
        for member in (member for graph in self._module.graphs for member in graph.members):
            member.device, member.colocate_with = "", ()
            if "_class" in member.attrs:
                member.update_attrs({"_class": None})

    def _edit_early(self) -> None:
        """Run `set_value` and `replace_uses` once their nodes exist: they decide what is needed."""
        for index, edit in list(self._edits.items()):
            if isinstance(edit, SetValue) and (node := self._settable(edit.node)):
                node.update_attrs({ASSET: None})
                cuts = [e for e in self._ends.inputs if self._settable(e) is not node]
                self._ends = replace(self._ends, inputs=cuts)
                apply_listed(self._rewriter, index, replace(edit, node=with_port(node.id)))
            elif isinstance(edit, SetValue) and (node := self._variable(edit.node)):
                with refusing_at(Place(f"/edits/{index}")):
                    self._initial.give(node, edit)
            elif isinstance(edit, ReplaceUses) and edit.function is None:
                if not all(map(self._is_at_hand, (edit.from_, edit.to))):
                    continue
                apply_listed(self._rewriter, index, edit)
            else:
                continue
            del self._edits[index]

    def _settable(self, name: str) -> Node | None:
        keyed = self._signature.inputs.get(name)
        node = keyed.producer if keyed else self._find(name)
        traits = node and node.traits
        is_settable = traits and (traits.input or traits.optional_input or traits.constant)
        return node if is_settable else None

    def _variable(self, name: str) -> Node | None:
        node = self._find(name)
        return node if node and node.traits.variable else None

    def _is_at_hand(self, edge: str) -> bool:
        """Whether the edge names its tensor already. A key does once its node is renamed."""
        keyed = self._signature.inputs.get(edge) or self._signature.outputs.get(edge)
        return edge in (keyed.producer.id, keyed.producer.name) if keyed else bool(self._find(edge))

    def _find(self, edge: str) -> Node | None:
        """A node inside a call is not found until the call is inlined."""
        node = try_find(self._graph, edge)
        return node if node and node.graph is self._graph else None

    def _set_loading_aside(self) -> None:
        """Copy what restores and initialises, before the cut erases it."""
        self._paths = named_paths(self._module)
        if self._loading.decide_guards():
            apply_edit(self._rewriter, RemoveDeadBranches())
        self._loading.copy_aside()
        self._host_resources = HostResources(self._graph)

    def _find_training_before_cut(self) -> None:
        """The outputs seldom need a batch norm's update ops, so the cut erases those."""
        self._find_training([self._graph])

    def _find_training(self, graphs: list[Graph] | None = None) -> None:
        look = self._training.turn_off if self._is_inference else self._training.watch
        look(graphs or self._module.graphs)

    def _report_training(self) -> None:
        if self._is_inference:
            self._training.finish()
        self._model.warnings += filter(None, [self._training.warning()])

    def _cut(self) -> None:
        if self.chosen is None:
            boundary.cut_to_edges(self._signature, self._ends, self._namesakes)
        else:
            boundary.cut_to_signature(self._rewriter, self._signature)
        self._host_resources.note_losses()
        erase_unused_functions(self._module)

    def _inline_calls(self) -> None:
        for node in (node for graph in self._module.graphs for node in graph.nodes):
            # It only gathers the calls of several clients into one.
            if node.op == "BatchFunction" and {"f", "Tout"} <= node.attrs.keys():
                attrs = {key: node.attrs[key] for key in ("f", "Tout")}
                node.become("StatefulPartitionedCall", node.inputs, attrs)
        self._inline()
        self._edit_early()

    def _cut_inside_calls(self) -> None:
        if self.chosen is not None and (self._ends.outputs or self._ends.inputs):
            boundary.cut_to_edges(self._signature, self._ends, self._namesakes)
            self._edit_early()

    def _take_defaults(self) -> None:
        """Replace the optional inputs that nobody will feed, such as a training flag."""
        settled = boundary.unlisted_inputs(self._signature)
        if self.chosen is None:
            others = [node for node in settled if node not in self._offered]
            has_more = bool(self._signature.inputs) or len(others) < len(settled)
            settled = settings_among(others, has_other_inputs=has_more)
        for node in (*settled, *(n for function in self._module.functions for n in function.nodes)):
            if node.traits.optional_input and node.inputs:
                self._take_default(node)

    @step("inlining calls")
    def _inline(self) -> None:
        inliner = Inliner(self._module, noinline=True, is_careful=not self._rules.inlines_compiled)
        inliner.run(self._graph)
        erase_unused_functions(self._module)
        for function in self._module.functions:
            inliner.run(function)
        erase_unused_functions(self._module)
        if inliner.inlined:
            self._rewriter.note(f"Inlined {counted(len(inliner.inlined), 'call')}.")
        for caveat in sorted(inliner.caveats):
            self._rewriter.note(caveat)
        self._kept_calls = inliner.kept

    def _inline_again(self) -> None:
        """Try the calls that stayed again: the reason may have gone with a dead branch."""
        if self._kept_calls:
            self._inline()
            self._tidy()
        for node, reason in self._kept_calls.items():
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
        """Freeze scalar bools first, since one may keep a branch with writes from running."""
        if not any(_is_flag(node) for graph in self._module.graphs for node in graph.nodes):
            return
        with rejoining_copies(self._module):
            flows, handles = self._flows()
            accesses = find_accesses(self._rewriter, flows, [*filter(_is_flag, handles)])
            fixed = {resource_of(a.handle) for a in accesses if not (a.writers or a.strangers)}
            self._freeze_variables(flows, [node for node in handles if resource_of(node) in fixed])
            self._remove_branches()

    def _freeze_state(self) -> None:
        """Replace variables, tables and assets by constants, once their writes are judged."""
        with rejoining_copies(self._module):
            run_pass(self._module, self._judge_writes)
            self._freeze_all()

    def _judge_writes(self) -> None:
        flows, handles = self._flows()
        accesses = find_accesses(self._rewriter, flows, handles)
        if not any(own.writers for own in accesses):
            return
        for index, edit in self._edits.items():
            if isinstance(edit, SetName):
                break
            if isinstance(edit, SetValue) and not self._find(edit.node):
                apply_listed(
                    self._rewriter, index, edit
                )  # It refuses: a mistyped flag is the likelier cause.
        if not self._drops_writes:
            refuse_writes([own for own in accesses if not only_advances(own)], _ADVICE)
        drop_writes(self._rewriter, flows, accesses, self._tidy)

    def _freeze_all(self) -> None:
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
        self._module.anchored = set()
        erase_unused_functions(self._module)
        embed_assets(self._rewriter, self._values, self._model.sources.files, self._paths)
        self._tidy()
        if self.chosen is not None:
            boundary.shorten_outputs(self._signature)
        apply_edit(Rewriter(self._module), Sort())
        size = self._values.size
        if self._frozen:
            self._rewriter.note(f"Froze {counted(self._frozen, 'variable')}, of {size:,} bytes.")

    def _freeze_variables(self, flows: Flows, handles: list[Node]) -> None:
        retyping = Retyping(flows, handles)
        self._initial.fill_variables(handles)
        self._values.read()
        retyping.apply()
        self._frozen += len(handles)

    def _refuse_what_is_left(self) -> None:
        self._host_resources.refuse()
        refuse_python(self._module)
        refuse_paths(self._graph)

    def _list_inputs(self) -> None:
        keys = NameMaker(self._signature.inputs)
        for node in boundary.unlisted_inputs(self._signature):
            if self.chosen is not None:
                message = (
                    f"The outputs need the input {quote(node.id)}, which the signature "
                    f"{quote(self.chosen)} lacks. Give it a value with `set_value`."
                )
                raise refusal(node, message)
            self._signature.add("inputs", keys.fresh(node.name), node.output())

    def _edit_late(self) -> None:
        if self._leave is not None:
            self._leave |= self._edits
        for index, edit in self._edits.items() if self._leave is None else ():
            apply_listed(self._rewriter, index, edit)
        finish_edits(self._rewriter)
        [self._signature] = self._module.signatures.values()  # It may have been renamed.
        # What an edit leaves unread would pass for an output of the GraphDef.
        self._prune()
        record_types(self._signature)

    def _lift(self) -> None:
        if self._ends.lift:
            ends = Extract(signature=self._signature.name, lift=True)
            lift(self._rewriter, *find_endpoints(self._rewriter, ends))

    def _tidy(self) -> None:
        self._prune()
        apply_edit(Rewriter(self._module), RemoveDeadNodes())
        self._prune()

    def _prune(self) -> None:
        """Erase all that the signature does not need. Other passes spare inputs and effects."""
        erase_unreachable(self._graph, self._graph.anchors)


def _as_text(path: str) -> str:
    """A file's name may be any bytes, and JSON holds only text."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _is_flag(node: Node) -> bool:
    is_variable = node.traits.variable and RESOURCE in node.attrs
    return is_variable and declared_dtype(node) == "bool" and declared_shape(node) == []
