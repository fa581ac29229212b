"""Rewrites a model, still in TensorFlow's ops, into the form that the lowerings expect."""

from collections.abc import Collection

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.passes.control_flow.raising import raise_control_flow
from graphdef_ir.converter.passes.layout.channels import channels_first
from graphdef_ir.converter.pipelines.edits import apply_edit
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.converter.targets.onnx.image_idioms import join_image_idioms
from graphdef_ir.converter.targets.onnx.layer_norms import find_layer_norms, parts_of
from graphdef_ir.schemas.freezing import Inline
from graphdef_ir.schemas.simplifying import Simplify, StripAsserts, Unfuse


def legalize(module: Module, nchw_inputs: Collection[Value] = ()) -> None:
    """Rewrite the module into what can be lowered to ONNX.

    `nchw_inputs` are the inputs that the file takes with channels first.
    """
    apply_edit(Rewriter(module), Inline(noinline=True))
    run_pass(module, raise_control_flow, module)
    for edit in (Unfuse(), StripAsserts(), Simplify()):
        apply_edit(Rewriter(module), edit)
    run_pass(module, join_image_idioms, module)
    run_pass(module, _put_channels_first, module, nchw_inputs)


def _put_channels_first(module: Module, nchw_inputs: Collection[Value]) -> None:
    """A layer norm keeps its layout, since ONNX normalizes only the last axes."""
    shapes = module.analysis(Shapes, module)
    norms = [item for graph in module.graphs for item in find_layer_norms(graph, shapes).items()]
    fixed = {node for last, norm in norms for node in parts_of(last, norm)}
    channels_first(module, fixed, nchw_inputs)
