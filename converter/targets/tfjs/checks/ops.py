"""What TensorFlow.js cannot run, or would run to other numbers than TensorFlow.

The rules follow the executors in `@tensorflow/tfjs-converter`, which ignore many attrs silently.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.findings import Findings, Place, quote, quote_some
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.serde.tfjs.initializers import FILLERS, TABLES
from graphdef_ir.converter.targets.tfjs.checks.lists import unsupported_flow
from graphdef_ir.converter.targets.tfjs.checks.narrowing import ARITHMETIC, narrowed_nodes
from graphdef_ir.converter.targets.tfjs.checks.strings import misread_text, undecodable_constants
from graphdef_ir.converter.targets.tfjs.ops import NARROWED, tfjs_ops

_MAX_NAMED = 5
_OP, _USE, _NARROWED = "tfjs-unknown-op", "tfjs-unsupported", "tfjs-narrowed"

_WRONG = {
    "FakeQuantWithMinMaxVars": "which it runs as an Identity",
    "RandomUniformInt": "whose bounds it ignores",
    "TensorListPopBack": "whose outputs it gives in another order",
    "ShapeN": "whose outputs it gives as floats",
    "BitwiseAnd": "whose inputs it does not find",
    "TensorListConcatV2": "whose element shape it does not find",
    "TensorListSplit": "whose items it gives a wrong shape",
    "TensorArraySplitV3": "whose items it gives a wrong shape",
}
# The ops whose later outputs it does not give, with how many it gives.
_OUTPUTS = {
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "Merge"), 1),
    **dict.fromkeys(("TensorArrayConcatV3", "TensorListConcat", "TensorListConcatV2"), 1),
    "NonMaxSuppressionV5": 2,
}
_BYTES = ("int8", "uint8")
_INTEGERS = (*_BYTES, "int32", "int64")
_POOLS = ("AvgPool", "AvgPool3D", "MaxPool", "MaxPool3D", "MaxPoolWithArgmax")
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
_UNDECODABLE = (
    "TensorFlow.js compares strings as decoded text, so it confuses those that are not UTF-8 or "
    "start with a byte order mark. Save them as plain UTF-8."
)


def check_for_tfjs(
    module: Module, written: dict[Graph, list[Node]], findings: Findings, *, is_native: bool
) -> None:
    """Nodes with one fault share a diagnostic, so that every kind of fault is listed.

    `is_native` says that the model came from there. What it computed there is then no error.
    """
    found: dict[tuple[str, str], list[Node]] = defaultdict(list)
    every = [node for nodes in written.values() for node in nodes]
    for node in every:
        if node.op not in tfjs_ops():
            found[_OP, _lacking(node)].append(node)
            continue
        for what in _unsupported(node):
            found[_USE, f"TensorFlow.js cannot run {what}."].append(node)
    for node, cause in narrowed_nodes([node for node in every if node.op in tfjs_ops()]):
        found[_NARROWED, f"{cause}, so results may differ."].append(node)
    for node, cause in unsupported_flow(written):
        found[_USE, cause].append(node)
    for node in undecodable_constants(every):
        found[_USE, _UNDECODABLE].append(node)
    for table in _unfilled_tables(written[module.graph] if module.graph else []):
        cause = "No op that TensorFlow.js has fills this table. Freeze the model first."
        found[_USE, cause].append(table)
    for (code, cause), nodes in sorted(found.items(), key=lambda item: item[0]):
        add = (
            findings.warning
            if code == _NARROWED or (is_native and code == _USE)
            else findings.error
        )
        add(code, place_of(nodes[0]), f"{cause} {_listed(nodes)}")


def warn_of_erfc(nodes: list[Node], findings: Findings) -> None:
    if found := [node for node in nodes if node.op == "Erfc"]:
        cause = "TensorFlow.js has no Erfc. It computes 1 - Erf, which may be off by 1e-6."
        findings.warning(_NARROWED, place_of(found[0]), f"{cause} {_listed(found)}")


def window_3d(node: Node, weights: list[int] | None) -> list[int]:
    """The sizes of a pool's window, or of a filter of the shape `weights`. Empty if unknown."""
    sizes = (weights or [])[:3] if node.op == "Conv3D" else (node.attr("ksize") or [])[1:4]
    return sizes if len(sizes) == 3 and min(sizes) > 0 else []


def place_of(node: Node) -> Place:
    """No pointer, since the graph has been through export, and the document may be another."""
    return Place("", getattr(node.graph, "id", None), node.label)


def _listed(nodes: list[Node]) -> str:
    names = quote_some([node.label for node in nodes], _MAX_NAMED)
    return f"{'Node' if len(nodes) == 1 else 'Nodes'}: {names}."


def _lacking(node: Node) -> str:
    cure = ""
    if "Variable" in node.op or node.op == "VarHandleOp":
        cure = " Freeze the model first."
    elif node.op in node.graph.module.by_id or node.op.endswith("PartitionedCall"):
        cure = (
            " It calls no functions: use the edit `inline`. For a call that stays, add its option "
            "`noinline`, or `--inline-noinline`."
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
    if op in _WRONG:
        yield f"{op}, {_WRONG[op]}"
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
    if node.op in _COMPLEX_ARITHMETIC and len({str(_shape(value)) for value in node.inputs}) > 1:
        return "that broadcasts complex numbers"
    return None


def _ignored_attrs(node: Node) -> Iterator[str]:
    op, attr = node.op, node.attr
    if is_channels_first := str(layout := attr("data_format")).startswith("NC"):
        yield f"data_format {quote(layout)}"
    if attr("is_training"):
        yield "is_training"
    if op in _POOLS and attr("padding") == "EXPLICIT":
        yield "explicit padding"
    channels = 1 if is_channels_first else -1
    for name in ("ksize", "strides") if op in _POOLS else ():
        if (
            isinstance(sizes := attr(name), list)
            and sizes[1:]
            and {sizes[0], sizes[channels]} != {1}
        ):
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
    # It goes wrong with an operand that lacks the first axis to be summed.
    summed = [axis for term in terms[:-1] for axis in term if axis not in terms[-1]]
    return all(axis in term for axis in summed[:1] for term in terms[:-1] if term)


def _wrong_operands(node: Node) -> str | None:
    op, inputs = node.op, node.inputs
    if node.ports is None or len(inputs) != node.ports.input_count:
        return None  # The other checks have said so.
    if op == "ClipByValue" and any(_shape(bound) not in (None, []) for bound in inputs[1:]):
        return "whose bounds are no scalars"
    if op == "Select" and len(_shape(inputs[0]) or ()) == 1 != len(_shape(inputs[1]) or ()):
        return "that picks whole rows"
    if op in ("Conv3D", "AvgPool3D", "MaxPool3D") and _may_shift_window(node):
        return "whose window is smaller than its stride"
    if op in ("Cumsum", "Cumprod", "Transpose"):
        axes = _constant(inputs[1])
        return "with a negative axis" if axes is not None and (axes < 0).any() else None
    if op == "OneHot" and _scalar(inputs[1]) == 1:
        return "of depth 1"
    if op == "Conv2DBackpropInput" and _shape(inputs[0]) == [2]:
        return "that is given only a height and a width"
    if op == "NonMaxSuppressionV4" and node.attr("pad_to_max_output_size"):
        boxes, wanted = _size(_shape(inputs[1]), -1), _scalar(inputs[2])
        if boxes and isinstance(wanted, int) and boxes < wanted:
            return "that pads to more than its boxes"
    if op == "NonMaxSuppressionV5" and _scalar(inputs[5]) != 0:
        return "whose soft_nms_sigma is not 0, since it still drops overlapping boxes"
    if op == "ImageProjectiveTransformV3" and _size(_shape(inputs[0]), -4) != 1:
        return "of more than one image; the edit `set_shape` gives it a batch of 1"
    if op in ("If", "StatelessIf") and _shape(inputs[0]):
        return "whose condition is no scalar"
    if op == "IRFFT" and (shape := _shape(inputs[0])) and len(shape) not in (2, 3):
        return "whose rank is neither 2 nor 3"
    if op in ("Conv2D", "_FusedConv2D", "Conv3D"):
        given, taken = _size(_shape(inputs[0]), -1), _size(_shape(inputs[1]), -2)
        is_last = not str(node.attr("data_format")).startswith("NC")
        return "in groups" if is_last and given and taken and given != taken else None
    if op == "StridedSlice" and node.attr("shrink_axis_mask"):
        strides = _constant(inputs[3])
        return (
            None
            if strides is not None and (strides == 1).all()
            else "that has both an index and a step"
        )
    if op == "MatrixBandPart":
        lower, upper = map(_scalar, inputs[1:])
        return None if lower is not None and lower == upper else "whose two bounds differ"
    if op in ("RFFT", "IRFFT"):
        size = _size(_shape(inputs[0]), -1)
        natural = size and (size if op == "RFFT" else 2 * size - 2)
        return None if natural and _scalar(inputs[1]) == natural else "that may pad or crop"
    return None


def _may_shift_window(node: Node) -> bool:
    """It halves a negative padding downwards, and TensorFlow towards zero."""
    if node.attr("padding") != "SAME":
        return False
    shape, strides = _shape(node.inputs[0]), (node.attr("strides") or [])[1:4]
    for axis, (window, stride) in enumerate(
        zip(window_3d(node, _shape(node.inputs[-1])), strides, strict=False)
    ):
        size = _size(shape, axis - 4) if stride > 0 else None
        spare = 1 if size is None else (size % stride or stride) - window
        if window < stride and spare > 0 and spare % 2:
            return True
    return False


def _shape(value: Value) -> list[int] | None:
    module = value.producer.graph.module
    shape = module.analysis(Shapes, module).shape(value)
    return shape if isinstance(shape, list) else None


def _size(shape: list[int] | None, axis: int) -> int | None:
    return shape[axis] if shape and len(shape) >= -axis and shape[axis] > 0 else None


def _constant(value: Value) -> Array | None:
    module = value.producer.graph.module
    return module.analysis(Shapes, module).constant(value)


def _scalar(value: Value) -> object:
    known = _constant(value)
    return known.item() if known is not None and known.size == 1 else None


def _unfilled_tables(nodes: list[Node]) -> list[Node]:
    def handed_from(node: Node) -> list[Node]:
        return [value.producer for value in node.inputs[:1]]

    filled = reachable([node for node in nodes if node.op in FILLERS], handed_from)
    return [node for node in nodes if node.op in TABLES and node.consumers and node not in filled]
