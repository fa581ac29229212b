"""Constants, inputs, and the ops that hand a tensor on as it is."""

from graphdef_ir.converter.analysis.evaluation.kernel import WIDE_FLOATS
from graphdef_ir.converter.analysis.shapes.combinators import merge
from graphdef_ir.converter.analysis.shapes.constants import TRACKED_TYPES, holding
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule
from graphdef_ir.converter.analysis.shapes.types import MAX_ELEMENTS, from_recorded
from graphdef_ir.converter.errors import Fault

# A float that leads to a size is a scale or a bound. Anything larger is a weight.
_MAX_FLOATS = 8


@rule("Const HostConst")
def constant(c: RuleContext) -> Outputs:
    held = c.tensor
    if held is None:
        return None
    dtype, shape = held.record.dtype, from_recorded(held.record.shape)
    limit = _MAX_FLOATS if dtype in WIDE_FLOATS else MAX_ELEMENTS
    try:
        if dtype in TRACKED_TYPES and dtype == c.attr("dtype") and 0 < held.size <= limit:
            return holding(shape, held.numpy(), dtype)
    except (Fault, ValueError):
        pass  # It is detached, or it is broken, which the checks report.
    return shape


@rule("Placeholder PlaceholderV2 ImmutableConst _ParallelConcatStart InfeedDequeue OutfeedDequeue")
def declared(c: RuleContext) -> Outputs:
    return None if c.node.has_legacy_shape else c.attr_shape("shape")


@rule("PlaceholderWithDefault")
def placeholder_with_default(c: RuleContext) -> Outputs:
    merge(c.shape(0), c.attr_shape("shape"))
    return c.attr_shape("shape")


@rule("Identity RefIdentity Snapshot DeepCopy StopGradient PreventGradient GuaranteeConst Print")
@rule("CheckNumerics CheckNumericsV2 DebugGradientIdentity DebugGradientRefIdentity")
@rule("DebugIdentity DebugIdentityV2 DebugIdentityV3 Copy CopyHost _EagerConst")
def identity(c: RuleContext) -> Outputs:
    return c.types[0]


@rule("IdentityN")
def identities(c: RuleContext) -> Outputs:
    return c.types


@rule("EnsureShape")
def ensure_shape(c: RuleContext) -> Outputs:
    return c.types[0]._replace(shape=merge(c.shape(0), c.attr_shape("shape")))
