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
from graphdef_ir.converter.pipelines.freeze.calls import Calls
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues
from graphdef_ir.converter.pipelines.freeze.handles import (
    mark_handles,
    refusal,
)
from graphdef_ir.converter.pipelines.freeze.host_state import HostResources, refuse_python
from graphdef_ir.converter.pipelines.freeze.initial_values import InitialValues
from graphdef_ir.converter.pipelines.freeze.load_steps import LoadSteps
from graphdef_ir.converter.pipelines.freeze.portable import (
    keep_control_flow_whole,
    spell_for_opencv,
)
from graphdef_ir.converter.pipelines.freeze.pruning import remove_branches, tidy
from graphdef_ir.converter.pipelines.freeze.rules import FreezeRules
from graphdef_ir.converter.pipelines.freeze.state import State
from graphdef_ir.converter.pipelines.training.inference import TrainingMode
from graphdef_ir.converter.rewrite.dead_code import erase_unreachable, erase_unused_functions
from graphdef_ir.converter.rewrite.inliner.shared_sequences import rejoining_copies
from graphdef_ir.converter.rewrite.lookup import try_find
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.edits import Edit, Extract, ReplaceUses, SetName, Sort
from graphdef_ir.schemas.freezing import Inference, RemoveDeadBranches, SetValue
from graphdef_ir.schemas.frozen import Taken
from graphdef_ir.schemas.options import Kind
from graphdef_ir.schemas.simplifying import Unfuse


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
        calls = Calls(self._rewriter, inlines_compiled=self._rules.inlines_compiled)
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
            calls.inline,
            self._edit_early,
            self._find_training,
            self._cut_inside_calls,
            self._take_defaults,
            lambda: remove_branches(self._rewriter),
            lambda: self._state.freeze_flags(),
            calls.inline_again,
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
        self._state = State(self._rewriter, self._loading, self._initial, self._values)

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

    def _take_default(self, node: Node) -> None:
        default = node.inputs[0].producer
        if default.traits.constant and not default.control_inputs and default.output().constant:
            node.become("Const", (), default.attrs)
        else:
            node.become("Identity", node.inputs)
        self._rewriter.note("Takes its default, since it is no input.", node)

    def _freeze_state(self) -> None:
        """Replace variables, tables and assets by constants."""
        module, state = self._module, self._state
        with rejoining_copies(module):
            run_pass(module, state.judge_writes, self._drops_writes, self._refuse_mistyped_flags)
            state.freeze_all()
            module.anchored = set()
            erase_unused_functions(module)
            embed_assets(self._rewriter, self._values, self._model.sources.files, self._paths)
            tidy(self._rewriter)
            if self.chosen is not None:
                boundary.shorten_outputs(self._signature)
            apply_edit(Rewriter(module), Sort())
        if state.frozen:
            size = self._values.size
            self._rewriter.note(f"Froze {counted(state.frozen, 'variable')}, of {size:,} bytes.")

    def _refuse_mistyped_flags(self) -> None:
        """Run each `set_value` whose node is unknown, so that it refuses."""
        for index, edit in self._edits.items():
            if isinstance(edit, SetName):
                break
            if isinstance(edit, SetValue) and not self._find(edit.node):
                apply_listed(self._rewriter, index, edit)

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
        erase_unreachable(self._graph, self._graph.anchors)
        record_types(self._signature)

    def _lift(self) -> None:
        if self._ends.lift:
            ends = Extract(signature=self._signature.name, lift=True)
            lift(self._rewriter, *find_endpoints(self._rewriter, ends))


def _as_text(path: str) -> str:
    """A file's name may be any bytes, and JSON holds only text."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
