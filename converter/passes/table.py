"""The pass that runs each edit."""

from collections.abc import Callable
from typing import Any

from graphdef_ir.converter.passes.cleanup.bypass import bypass
from graphdef_ir.converter.passes.cleanup.dedupe import dedupe_constants, dedupe_nodes
from graphdef_ir.converter.passes.cleanup.default_attrs import (
    add_default_attrs,
    strip_default_attrs,
)
from graphdef_ir.converter.passes.cleanup.remove_dead_nodes import (
    remove_dead_nodes,
    remove_unused_functions,
)
from graphdef_ir.converter.passes.cleanup.remove_no_ops import remove_no_ops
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
from graphdef_ir.converter.passes.interface.signatures import (
    add_output,
    keep_signatures,
    remove_output,
)
from graphdef_ir.converter.passes.layout.channels import channels_last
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
from graphdef_ir.schemas import edits, freezing, placement, shapes, signatures, simplifying
from graphdef_ir.schemas.changes import BaseEdit

PASSES: dict[type[BaseEdit], Callable[[Rewriter, Any], None]] = {
    edits.AddDefaultAttrs: add_default_attrs,
    signatures.AddOutput: add_output,
    edits.Bypass: bypass,
    simplifying.ChannelsLast: channels_last,
    edits.DedupeConstants: dedupe_constants,
    simplifying.DedupeNodes: dedupe_nodes,
    edits.Extract: extract,
    simplifying.FoldBatchNorms: fold_batch_norms,
    simplifying.FoldConstants: fold_constants,
    shapes.InferShapes: infer_shapes,
    freezing.Inline: inline,
    signatures.KeepSignatures: keep_signatures,
    placement.PlaceConstants: place_constants,
    placement.PropagateDevices: propagate_devices,
    freezing.RemoveDeadBranches: remove_dead_branches,
    simplifying.RemoveDeadNodes: remove_dead_nodes,
    simplifying.RemoveNoOps: remove_no_ops,
    signatures.RemoveOutput: remove_output,
    edits.RemoveStaleColocations: remove_stale_colocations,
    edits.RemoveUnusedFunctions: remove_unused_functions,
    edits.ReplaceUses: replace_uses,
    placement.SetDevice: set_device,
    edits.SetName: rename,
    edits.SetShape: set_shape,
    freezing.SetValue: set_value,
    placement.SinkIntoBranches: sink_into_branches,
    edits.Sort: sort,
    simplifying.StripAsserts: strip_asserts,
    edits.StripDebugInfo: strip_debug_info,
    edits.StripDefaultAttrs: strip_default_attrs,
    edits.StripDevices: strip_devices,
    shapes.StripShapes: strip_shapes,
    simplifying.Unfuse: unfuse,
}
