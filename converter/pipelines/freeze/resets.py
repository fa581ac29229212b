"""Finds the variables whose saved values TensorFlow's loaders overwrite."""

from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues
from graphdef_ir.converter.pipelines.freeze.handles import mark_handles, resource_of
from graphdef_ir.converter.pipelines.freeze.load_steps import ASSIGN_OPS, LoadSteps, Step
from graphdef_ir.converter.rewrite.rewriter import refusing_at


def keys_reset_at_load(model: Model) -> set[str]:
    """Return the checkpoint's keys of the variables that the init op assigns after the restore."""
    if model.shell.meta_graph is None or (graph := model.copy().module.graph) is None:
        return set()
    values = CheckpointValues(model.sources.checkpoint, 0)
    with refusing_at(Place()):
        mark_handles(graph.module)
        loading = LoadSteps(graph)
        loading.copy_aside()
        restored = (
            values.restored(writer.inputs[-1])
            for resource in {resource_of(node) for node in graph.nodes if node.traits.variable}
            if any(node.op in ASSIGN_OPS for node in loading.writers(Step.INIT, resource))
            for writer in loading.writers(Step.RESTORE, resource)
        )
        return {held.key for held in restored if held}
