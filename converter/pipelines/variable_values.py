"""The edit `set_value` for a variable, whose value lies in the checkpoint."""

from graphdef_ir.converter.errors import Fault, GraphDefError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.passes.interface.set_value import fitted_value, set_value
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues
from graphdef_ir.converter.pipelines.freeze.load_steps import ASSIGN_OPS
from graphdef_ir.converter.pipelines.freeze.resets import keys_reset_at_load
from graphdef_ir.converter.rewrite.lookup import keyed_values, try_find
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.serde.checkpoints.names import variable_names
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint, is_readable, with_value
from graphdef_ir.converter.views.variables import held_variables, keys_of
from graphdef_ir.schemas.freezing import SetValue


def set_any_value(rewriter: Rewriter, edit: SetValue) -> None:
    if not set_in_checkpoint(rewriter, edit):
        set_value(rewriter, edit)


def set_in_checkpoint(rewriter: Rewriter, edit: SetValue) -> bool:
    """Apply the edit if it names a variable that loading leaves as the checkpoint has it."""
    model, graph = rewriter.model, rewriter.module.graph
    if model is None or graph is None or keyed_values(graph, edit.node, "inputs"):
        return False
    node = try_find(graph, edit.node)
    if node and (node.traits.input or node.traits.optional_input or node.traits.constant):
        return False
    checkpoint = _checkpoint(model)
    key = checkpoint and _key(graph, checkpoint, edit.node, node)
    if not (checkpoint and key) or key in model.module.analysis(keys_reset_at_load, model):
        return False
    if not is_readable(entry := checkpoint.entries[key]):
        raise Fault("invalid-edit", f"No constant can have the dtype of {quote(edit.node)}.")
    tensor = fitted_value(edit, edit.node, dtypes.BY_NAME[entry.dtype], entry.shape)
    new = with_value(entry, LazyTensor(tensor, model.module.weights).numpy())
    model.set_variables(checkpoint.with_entries({**checkpoint.entries, key: new}.values()))
    rewriter.note(f"Set the variable {quote(key)}.")
    return True


def _checkpoint(model: Model) -> Checkpoint | None:
    try:
        held = held_variables(model)
    except GraphDefError:
        return None  # The name may be a mistyped node's, which needs no checkpoint.
    return held if isinstance(held, Checkpoint) else None


def _key(graph: Graph, checkpoint: Checkpoint, name: str, node: Node | None) -> str | None:
    """Return the key of the variable that is meant by a node of the graph, a key or a name."""
    meta = graph.module.shell.meta_graph
    if node and node.traits.variable and not (meta and meta.object_graph):
        # In TensorFlow 1, a saver may store a variable under the name of another.
        values = CheckpointValues(lambda: checkpoint, 0)
        assigned = (n.inputs[-1] for n in node.consumers if n.op in ASSIGN_OPS)
        slices = {held for value in assigned if (held := values.restored(value))}
        held = slices.pop() if len(slices) == 1 else None
        return held.key if held and not held.spec and held.key in checkpoint.entries else None
    known = variable_names(checkpoint)
    is_known = name in known or name.removesuffix(":0") in known.values()
    return keys_of(known, [name])[name] if is_known else None
