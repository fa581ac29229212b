"""Makes `tf.saved_model.load` run what the session loader runs.

The session loader runs the top-level graph, and the other loader calls the functions that the
object graph names. Where a signature or a table's initialiser is no longer one plain call of its
function, the object graph gets a function that is a copy of that part of the graph.
"""

from collections import defaultdict
from functools import cached_property

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.pipelines.loaders.bindings import Bindings
from graphdef_ir.converter.pipelines.loaders.entry_points import EntryPoint
from graphdef_ir.converter.pipelines.loaders.methods import Methods
from graphdef_ir.converter.pipelines.loaders.restored_copies import read_restored_copies
from graphdef_ir.converter.rewrite.dead_code import removing_orphans
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.converter.serde.containers import structures
from graphdef_ir.converter.serde.containers.loaders import (
    keeps_values,
    require_unedited_copies,
)
from graphdef_ir.converter.serde.containers.object_graph import (
    MISMATCH,
    ROOT,
    ObjectGraph,
    make_user_object,
)
from graphdef_ir.converter.serde.from_core import from_core
from graphdef_ir.schemas.containers import INIT_SIGNATURE
from graphdef_ir.schemas.values import Shape

_SIGNATURES, _INITIALIZE = "signatures", "_initialize"


def align_loaders(model: Model) -> Fault | None:
    """Bring the object graph into line, or raise a `Fault`. Return a warning, if there is one."""
    is_same = keeps_values(model.document)
    require_unedited_copies(model.module)
    warning = run_pass(model.module, _align, model.module, is_same)
    model.content = document = from_core(model.module)  # The old anchors are stale.
    if document.hints:
        document.hints.top_level_digest = ""  # So export looks again, whatever follows.
    return warning


def _align(module: Module, is_same: bool) -> Fault | None:
    if (graph := module.graph) is None:
        return None
    read_restored_copies(Rewriter(module))
    objects = ObjectGraph(module)
    aligner, methods = _Aligner(graph, objects), Methods(module, objects)
    with removing_orphans(Rewriter(module)):
        aligner.require_constants()
        aligner.align_signatures()
        warning = methods.follow(keeps_values=is_same)
        with faults_under("signatures", INIT_SIGNATURE):
            aligner.align_initialisers()
        if objects.is_changed:
            objects.store({id for node in graph.nodes for _, id in node.attrs.functions})
    return warning


class _Aligner:
    def __init__(self, graph: Graph, objects: ObjectGraph) -> None:
        self._graph, self._objects, self._bindings = graph, objects, Bindings(graph, objects)

    def require_constants(self) -> None:
        for saved in self._objects.objects:
            node = self._graph.by_id.get(saved.constant.operation)
            if node and saved.HasField("constant") and not node.traits.constant:
                message = (
                    f"`tf.saved_model.load` reads {quote(node.id)} as a constant. Keep it one, "
                    "and give its consumers another node to read."
                )
                raise Fault(MISMATCH, message, "graph")

    def align_signatures(self) -> None:
        objects, signatures = self._objects, self._graph.module.signatures
        if objects.kind(ROOT) is None:
            raise Fault(MISMATCH, "The object graph has no root. Delete it.", "meta_graph")
        if signatures and not objects.kind(objects.children(ROOT).get(_SIGNATURES)):
            make_user_object(objects.attach(ROOT, _SIGNATURES), "signature_map")
        holder = objects.children(ROOT).get(_SIGNATURES, -1)
        for name in [name for name in objects.children(holder) if name not in signatures]:
            objects.detach(holder, name)
        for name, signature in signatures.items():
            with faults_under("signatures", name):
                self._align_signature(holder, signature)

    def _align_signature(self, holder: int, signature: Signature) -> None:
        objects, number = self._objects, self._objects.children(holder).get(signature.name)
        inputs, outputs = structures.flat_inputs(signature), structures.flat_outputs(signature)
        entry = EntryPoint(self._graph, self._bindings, inputs, outputs)
        for id in objects.functions(number):
            concrete = objects.message.concrete_functions.get(id)
            is_same = concrete is not None and entry.is_call_of(id, objects.captures(id))
            if is_same and structures.describes(objects.objects[number], concrete, signature):
                return
        self._attach(holder, signature.name, entry, signature)

    def align_initialisers(self) -> None:
        """Give each table the nodes of the init op that fill it."""
        graph, objects, bindings = self._graph, self._objects, self._bindings
        anchors = [a for a in graph.anchors if a.lies_under("signatures", INIT_SIGNATURE)]
        init = EntryPoint(graph, bindings, targets=[n for a in anchors for n in a.predecessors])
        effects, writers = Effects(graph.module), defaultdict[int, list[Node]](list)
        initialisers = {
            id: number
            for number in range(len(objects.objects))
            for id in objects.functions(objects.children(number).get(_INITIALIZE))
        }
        for node in (node for node in init.nodes() if effects.of(node) is Effect.WRITES):
            owners = [initialisers.get(id) for _, id in node.attrs.functions]
            owners += [bindings.numbers.get(behind_identities(value)) for value in node.inputs]
            owner = next((one for one in owners if objects.kind(one) == "resource"), None)
            if owner is None:
                message = (
                    f"The init op runs {quote(node.label)}, which fills no table of the object "
                    "graph, so `tf.saved_model.load` would not run it. Freeze the model first."
                )
                raise Fault(MISMATCH, message)
            writers[owner].append(node)
        for owner, nodes in writers.items():
            entry = EntryPoint(graph, bindings, targets=nodes)
            present = objects.functions(objects.children(owner).get(_INITIALIZE))
            if not any(entry.is_call_of(id, objects.captures(id)) for id in present):
                self._attach(owner, _INITIALIZE, entry, None)

    def _attach(
        self, parent: int, name: str, entry: EntryPoint, signature: Signature | None
    ) -> None:
        """Make a copy of `entry` the child `name`. Without a signature, it returns None."""
        function, captures = entry.copy(name)
        saved = self._objects.attach(parent, name)
        saved.bare_concrete_function.concrete_function_name = function.id
        concrete = self._objects.message.concrete_functions[function.id]
        concrete.bound_inputs.extend(captures)
        structures.describe_inputs(saved, concrete, entry.inputs)
        if signature is None:
            concrete.output_signature.none_value.SetInParent()
        else:
            structures.describe_outputs(concrete, signature, self._infer)

    def _infer(self, value: Value) -> Shape:
        return self._shapes.shape(value)

    @cached_property
    def _shapes(self) -> Shapes:
        return Shapes(self._graph.module)
