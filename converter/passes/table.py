"""The pass that runs each edit."""

from collections.abc import Callable
from typing import Any

from graphdef_ir.converter.passes.cleanup.add_default_attrs import add_default_attrs
from graphdef_ir.converter.passes.cleanup.bypass import bypass
from graphdef_ir.converter.passes.cleanup.dedupe_constants import dedupe_constants
from graphdef_ir.converter.passes.cleanup.dedupe_nodes import dedupe_nodes
from graphdef_ir.converter.passes.cleanup.default_attrs import strip_default_attrs
from graphdef_ir.converter.passes.cleanup.remove_dead_nodes import remove_dead_nodes
from graphdef_ir.converter.passes.cleanup.remove_no_ops import remove_no_ops
from graphdef_ir.converter.passes.cleanup.remove_unused_functions import remove_unused_functions
from graphdef_ir.converter.passes.cleanup.sort import sort
from graphdef_ir.converter.passes.cleanup.strip_asserts import strip_asserts
from graphdef_ir.converter.passes.cleanup.strip_debug_info import strip_debug_info
from graphdef_ir.converter.passes.control_flow.inline import inline
from graphdef_ir.converter.passes.control_flow.remove_dead_branches import remove_dead_branches
from graphdef_ir.converter.passes.folding.fold_batch_norms import fold_batch_norms
from graphdef_ir.converter.passes.folding.fold_constants import fold_constants
from graphdef_ir.converter.passes.folding.unfuse import unfuse
from graphdef_ir.converter.passes.interface.extract import extract
from graphdef_ir.converter.passes.interface.rename import rename
from graphdef_ir.converter.passes.interface.replace_uses import replace_uses
from graphdef_ir.converter.passes.interface.set_value import set_value
from graphdef_ir.converter.passes.placement.place_constants import place_constants
from graphdef_ir.converter.passes.placement.propagate_devices import propagate_devices
from graphdef_ir.converter.passes.placement.remove_stale_colocations import remove_stale_colocations
from graphdef_ir.converter.passes.placement.set_device import set_device
from graphdef_ir.converter.passes.placement.sink_into_branches import sink_into_branches
from graphdef_ir.converter.passes.placement.strip_devices import strip_devices
from graphdef_ir.converter.passes.shapes.infer_shapes import infer_shapes
from graphdef_ir.converter.passes.shapes.set_shape import set_shape
from graphdef_ir.converter.passes.shapes.strip_shapes import strip_shapes
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.changes import BaseEdit
from graphdef_ir.schemas.edits import (
    AddDefaultAttrs,
    Bypass,
    DedupeConstants,
    Extract,
    RemoveStaleColocations,
    RemoveUnusedFunctions,
    ReplaceUses,
    SetName,
    SetShape,
    Sort,
    StripDebugInfo,
    StripDefaultAttrs,
    StripDevices,
)
from graphdef_ir.schemas.freezing import Inline, RemoveDeadBranches, SetValue
from graphdef_ir.schemas.placement import (
    PlaceConstants,
    PropagateDevices,
    SetDevice,
    SinkIntoBranches,
)
from graphdef_ir.schemas.shapes import InferShapes, StripShapes
from graphdef_ir.schemas.simplifying import (
    DedupeNodes,
    FoldBatchNorms,
    FoldConstants,
    RemoveDeadNodes,
    RemoveNoOps,
    StripAsserts,
    Unfuse,
)

PASSES: dict[type[BaseEdit], Callable[[Rewriter, Any], None]] = {
    AddDefaultAttrs: add_default_attrs,
    Bypass: bypass,
    DedupeConstants: dedupe_constants,
    DedupeNodes: dedupe_nodes,
    Extract: extract,
    FoldBatchNorms: fold_batch_norms,
    FoldConstants: fold_constants,
    InferShapes: infer_shapes,
    Inline: inline,
    PlaceConstants: place_constants,
    PropagateDevices: propagate_devices,
    RemoveDeadBranches: remove_dead_branches,
    RemoveDeadNodes: remove_dead_nodes,
    RemoveNoOps: remove_no_ops,
    RemoveStaleColocations: remove_stale_colocations,
    RemoveUnusedFunctions: remove_unused_functions,
    ReplaceUses: replace_uses,
    SetDevice: set_device,
    SetName: rename,
    SetShape: set_shape,
    SetValue: set_value,
    SinkIntoBranches: sink_into_branches,
    Sort: sort,
    StripAsserts: strip_asserts,
    StripDebugInfo: strip_debug_info,
    StripDefaultAttrs: strip_default_attrs,
    StripDevices: strip_devices,
    StripShapes: strip_shapes,
    Unfuse: unfuse,
}
