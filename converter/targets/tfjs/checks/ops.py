"""What TensorFlow.js cannot run, or would run to other numbers than TensorFlow.

The rules follow the executors in `@tensorflow/tfjs-converter`, which ignore many attrs silently.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.families import BATCH_NORMS, POOLS, is_channels_first
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.serde.tfjs.initializers import FILLERS, TABLES
from graphdef_ir.converter.targets.tfjs.checks.lists import unsupported_flow
from graphdef_ir.converter.targets.tfjs.checks.narrowing import (
    ARITHMETIC,
    narrowed_nodes,
    overflowing_nodes,
)
from graphdef_ir.converter.targets.tfjs.checks.strings import misread_text, undecodable_constants
from graphdef_ir.converter.targets.tfjs.inferred import constant_of, number_of, shape_of
from graphdef_ir.converter.targets.tfjs.ops import NARROWED, tfjs_ops

UNKNOWN_OP, UNSUPPORTED, NARROWING = "tfjs-unknown-op", "tfjs-unsupported", "tfjs-narrowed"

_MISCOMPUTED = {
    "FakeQuantWithMinMaxVars": "which it runs as an Identity",
    "RandomUniformInt": "whose bounds it ignores",
    "TensorListPopBack": "whose outputs it gives in another order",
    "ShapeN": "whose outputs it gives as floats",
    "BitwiseAnd": "whose inputs it does not find",
    "TensorListConcatV2": "whose element shape it does not find",
    "TensorListSplit": "whose items it gives a wrong shape",
    "TensorArraySplitV3": "whose items it gives a wrong shape",
}
# The ops whose later outputs TensorFlow.js lacks, with the number that it gives.
_OUTPUTS = {
    **dict.fromkeys((*BATCH_NORMS, "Merge"), 1),
    **dict.fromkeys(("TensorArrayConcatV3", "TensorListConcat", "TensorListConcatV2"), 1),
    "NonMaxSuppressionV5": 2,
}
_BYTES = ("int8", "uint8")
_INTEGERS = (*_BYTES, "int32", "int64")
_ACTIVATIONS = {"Relu", "Relu6", "Elu", "Prelu", "LeakyRelu", "Sigmoid", "Linear"}
_FUSED = ("_FusedConv2D", "_FusedMatMul", "FusedDepthwiseConv2dNative")
_NOT_FOR_STRINGS = {
    *("Add", "AddV2", "BroadcastTo", "Gather", "GatherV2", "Pad", "PadV2", "Reverse", "ReverseV2"),
    *("Select", "SelectV2", "Split", "SplitV", "Transpose", "ZerosLike"),
    *("OneHot", "TensorScatterUpdate"),
}
_NOT_FOR_INTEGERS = {"Conv2D", "Conv2DBackpropInput", "DepthToSpace", "EuclideanNorm"}
_COMPLEX_ARITHMETIC = ("Add", "AddV2", "Mul", "Sub")
_FOR_COMPLEX = {
    *_COMPLEX_ARITHMETIC,
    *("Cast", "ComplexAbs", "ConcatV2", "EnsureShape", "ExpandDims", "FFT", "IFFT", "IRFFT"),
    *("Identity", "IdentityN", "Imag", "OnesLike", "Pack", "PlaceholderWithDefault", "Rank"),
    *("Real", "Reshape", "Shape", "Size", "Snapshot", "Squeeze", "StopGradient", "Transpose"),
    "ZerosLike",
}
_OVERFLOWS = "TensorFlow.js computes int64 as int32, which cannot hold this result. Use floats."
_UNFILLED = "No op that TensorFlow.js has fills this table. Freeze the model first."
_UNDECODABLE = (
    "TensorFlow.js compares strings as decoded text, so it confuses those that are not UTF-8 or "
    "start with a byte order mark. Save them as plain UTF-8."
)

Problems = dict[tuple[str, str], list[Node]]
"""The nodes at fault, by the code and the message of their diagnostic."""


def find_problems(graph: Graph, written: dict[Graph, list[Node]]) -> Problems:
    """Check the nodes that are written of the main `graph` and of each function."""
    found: Problems = defaultdict(list)
    every = [node for nodes in written.values() for node in nodes]
    for node in every:
        if node.op not in tfjs_ops():
            found[UNKNOWN_OP, _unknown_op(node)].append(node)
            continue
        for what in _unsupported(node):
            found[UNSUPPORTED, f"TensorFlow.js cannot run {what}."].append(node)
    for node, cause in narrowed_nodes([node for node in every if node.op in tfjs_ops()]):
        found[NARROWING, f"{cause}, so results may differ."].append(node)
    for node, cause in unsupported_flow(written):
        found[UNSUPPORTED, cause].append(node)
    found[UNSUPPORTED, _OVERFLOWS] += overflowing_nodes(every)
    found[UNSUPPORTED, _UNDECODABLE] += undecodable_constants(every)
    found[UNSUPPORTED, _UNFILLED] += _unfilled_tables(written[graph])
    return found


def window_3d(node: Node) -> list[int]:
    """Return the three sizes of a pool's window or a convolution's filter, or none if unknown."""
    weights = shape_of(node.inputs[-1]) or []
    sizes = weights[:3] if node.op == "Conv3D" else (node.attr("ksize") or [])[1:4]
    return sizes if len(sizes) == 3 and min(sizes) > 0 else []


def _unknown_op(node: Node) -> str:
    cure = ""
    if "Variable" in node.op or node.op == "VarHandleOp":
        cure = " Freeze the model first."
    elif node.op in node.graph.module.by_id or node.op.endswith("PartitionedCall"):
        cure = (
            " It calls no functions, and this call cannot be inlined: the edit `inline` says why."
        )
    elif node.op == "Assert":
        cure = " The edit `strip_asserts` removes it."
    elif node.op == "CheckNumerics":
        cure = " The edit `bypass` removes it."
    return f"TensorFlow.js has no op {quote(node.op)}.{cure}"


def _unsupported(node: Node) -> Iterator[str]:
    op, dtype = node.op, node.output_type(0)
    types = {value.dtype for value in node.outputs} - {None, "resource", "variant", *NARROWED}
    for name in sorted(map(str, types)):
        yield f"a tensor of type {name}"
    if op in _MISCOMPUTED:
        yield f"{op}, {_MISCOMPUTED[op]}"
    if any(
        value.uses and value.port >= _OUTPUTS.get(op, math.inf) for value in node.values.values()
    ):
        yield f"a {op} whose outputs from {_OUTPUTS[op]} on are read"
    is_cast_down = op == "Cast" and node.attr("SrcT") in _INTEGERS and node.attr("SrcT") != dtype
    if dtype in _BYTES and (op in ARITHMETIC or is_cast_down):
        yield f"a {op} to {dtype}, which wraps around"
    if dtype in _INTEGERS and op in ("Div", "Mean", "Reciprocal"):
        yield f"a {op} of integers, which rounds towards zero"
    if dtype == "string" and op in _NOT_FOR_STRINGS:
        yield f"a {op} of strings"
    if dtype in _INTEGERS and op in _NOT_FOR_INTEGERS:
        yield f"a {op} of integers"
    if what := _wrong_for_complex(node):
        yield f"a {op} {what}"
    if op == "Mod":
        yield "Mod, which it runs as a FloorMod"
    if op == "Merge" and node.control_inputs:
        yield "a Merge with control inputs"
    if "Table" in op and node.graph is not node.graph.module.graph:
        yield "a table inside a branch or a loop"
    yield from (f"a {op} with {what}" for what in _ignored_attrs(node))
    if what := _wrong_operands(node):
        yield f"a {op} {what}"


def _wrong_for_complex(node: Node) -> str | None:
    is_complex = any(str(value.dtype).startswith("complex") for value in node.inputs)
    if not is_complex or node.traits.call or node.traits.v1_control_flow:
        return None
    if node.op not in _FOR_COMPLEX:
        return "of complex numbers"
    if node.op in _COMPLEX_ARITHMETIC and len({str(shape_of(value)) for value in node.inputs}) > 1:
        return "that broadcasts complex numbers"
    return None


def _ignored_attrs(node: Node) -> Iterator[str]:
    op, attr = node.op, node.attr
    if is_channels_first(node):
        yield f"data_format {quote(attr('data_format'))}"
    if attr("is_training"):
        yield "is_training"
    if op in POOLS and attr("padding") == "EXPLICIT":
        yield "explicit padding"
    channels = 1 if is_channels_first(node) else -1
    for name in ("ksize", "strides") if op in POOLS else ():
        sizes = attr(name)
        if isinstance(sizes, list) and sizes[1:] and {sizes[0], sizes[channels]} != {1}:
            yield f"{name} across the batch or the channels"
    if op == "Conv2DBackpropInput" and attr("dilations") != [1, 1, 1, 1]:
        yield "dilations"
    steps = (attr(name) for name in ("strides", "dilations"))
    if "Conv" in op and all(isinstance(sizes, list) and {*sizes} - {1} for sizes in steps):
        yield "both strides and dilations"
    if op == "OneHot" and attr("axis") != -1:
        yield "an axis other than -1"
    if op == "NonMaxSuppressionV5" and attr("pad_to_max_output_size"):
        yield "pad_to_max_output_size"
    if op == "StringToHashBucketFast" and isinstance(n := attr("num_buckets"), int) and n > 2**31:
        yield "more buckets than int32 counts"
    if op in _FUSED and not _is_plain_fusion(attr("fused_ops")):
        yield f"the fused ops {quote(attr('fused_ops'))}; the edit `unfuse` takes it apart"
    if op == "Einsum" and not _is_plain_equation(str(attr("equation"))):
        yield f"the equation {quote(attr('equation'))}"
    for name in tfjs_ops()[op].attrs:
        value = attr(name)
        if what := misread_text(node, name):
            yield what
        if isinstance(value, float) and math.isinf(value):
            yield f"an infinite {name}"


def _is_plain_fusion(stages: object) -> bool:
    if not isinstance(stages, list) or not 1 <= len(stages) <= 2:
        return False
    first, *rest = (str(stage).lower() for stage in stages)
    return first in ("biasadd", "noop") and {*rest} <= {name.lower() for name in _ACTIVATIONS}


def _is_plain_equation(equation: str) -> bool:
    terms = equation.replace("->", ",").split(",")
    is_ambiguous = len(set(equation)) != len(set(equation.lower()))
    if is_ambiguous or "." in equation or any(len(set(term)) < len(term) for term in terms):
        return False
    # The kernel goes wrong with an operand that lacks the first axis to be summed.
    summed = [axis for term in terms[:-1] for axis in term if axis not in terms[-1]]
    return all(axis in term for axis in summed[:1] for term in terms[:-1] if term)


def _wrong_operands(node: Node) -> str | None:
    op, inputs = node.op, node.inputs
    if node.ports is None or len(inputs) != node.ports.input_count:
        return None  # The other checks have said so.
    if op == "ClipByValue" and any(shape_of(bound) not in (None, []) for bound in inputs[1:]):
        return "whose bounds are no scalars"
    if op == "Select" and len(shape_of(inputs[0]) or ()) == 1 != len(shape_of(inputs[1]) or ()):
        return "that picks whole rows"
    if op in ("Conv3D", "AvgPool3D", "MaxPool3D") and _may_shift_window(node):
        return "whose window is smaller than its stride"
    if op in ("Cumsum", "Cumprod", "Transpose"):
        axes = constant_of(inputs[1])
        return "with a negative axis" if axes is not None and (axes < 0).any() else None
    if op == "OneHot" and number_of(inputs[1]) == 1:
        return "of depth 1"
    if op == "Conv2DBackpropInput" and shape_of(inputs[0]) == [2]:
        return "that is given only a height and a width"
    if op == "NonMaxSuppressionV4" and node.attr("pad_to_max_output_size"):
        boxes, wanted = _size(shape_of(inputs[1]), -1), number_of(inputs[2])
        if boxes and isinstance(wanted, int) and boxes < wanted:
            return "that pads to more than its boxes"
    if op == "NonMaxSuppressionV5" and number_of(inputs[5]) != 0:
        return "whose soft_nms_sigma is not 0, since it still drops overlapping boxes"
    if op == "ImageProjectiveTransformV3" and _size(shape_of(inputs[0]), -4) != 1:
        return "of more than one image; the edit `set_shape` gives it a batch of 1"
    if op in ("If", "StatelessIf") and shape_of(inputs[0]):
        return "whose condition is no scalar"
    if op == "IRFFT" and (shape := shape_of(inputs[0])) and len(shape) not in (2, 3):
        return "whose rank is neither 2 nor 3"
    if op in ("Conv2D", "_FusedConv2D", "Conv3D"):
        given, taken = _size(shape_of(inputs[0]), -1), _size(shape_of(inputs[1]), -2)
        is_grouped = given and taken and given != taken
        return "in groups" if is_grouped and not is_channels_first(node) else None
    if op == "StridedSlice" and node.attr("shrink_axis_mask"):
        strides = constant_of(inputs[3])
        has_step = strides is None or (strides != 1).any()
        return "that has both an index and a step" if has_step else None
    if op == "MatrixBandPart":
        lower, upper = map(number_of, inputs[1:])
        return None if lower is not None and lower == upper else "whose two bounds differ"
    if op in ("RFFT", "IRFFT"):
        size = _size(shape_of(inputs[0]), -1)
        natural = size and (size if op == "RFFT" else 2 * size - 2)
        return None if natural and number_of(inputs[1]) == natural else "that may pad or crop"
    return None


def _may_shift_window(node: Node) -> bool:
    """Return whether a negative padding may be odd: TensorFlow.js rounds its half otherwise."""
    if node.attr("padding") != "SAME":
        return False
    shape, strides = shape_of(node.inputs[0]), (node.attr("strides") or [])[1:4]
    for axis, (window, stride) in enumerate(zip(window_3d(node), strides, strict=False)):
        size = _size(shape, axis - 4) if stride > 0 else None
        spare = 1 if size is None else (size % stride or stride) - window
        if window < stride and spare > 0 and spare % 2:
            return True
    return False


def _size(shape: list[int] | None, axis: int) -> int | None:
    return shape[axis] if shape and len(shape) >= -axis and shape[axis] > 0 else None


def _unfilled_tables(nodes: list[Node]) -> list[Node]:
    def handed_from(node: Node) -> list[Node]:
        return [value.producer for value in node.inputs[:1]]

    filled = reachable([node for node in nodes if node.op in FILLERS], handed_from)
    return [node for node in nodes if node.op in TABLES and node.consumers and node not in filled]
