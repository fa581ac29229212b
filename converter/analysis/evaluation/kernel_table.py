"""The table of all kernels, and how one node is run with its kernel."""

from collections.abc import Sequence

import numpy as np

from graphdef_ir.converter.analysis.evaluation import arrays, elementwise, reductions
from graphdef_ir.converter.analysis.evaluation.kernel import (
    MAX_RANK,
    WIDE_FLOATS,
    Call,
    Kernel,
    Unsure,
    is_float,
    require,
)
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.values.dtypes import float_info, numpy_name
from graphdef_ir.converter.ir.values.elements import Array

KERNELS = arrays.KERNELS | elementwise.KERNELS | reductions.KERNELS
# An array may have this many elements, or as many as the model stores for the inputs.
MAX_ELEMENTS = 2**18


def is_well_formed(node: Node) -> bool:
    """Whether `node` has a stock op, and exactly the inputs and attrs that the op defines."""
    ports = node.ports
    if ports is None or node.traits.call or not node.has_plain_edges or "_kernel" in node.attrs:
        return False
    is_declared = all(key.startswith("_") for key in node.attrs.keys() - ports.attr_names)
    return is_declared and ports.input_types == tuple([value.dtype for value in node.inputs])


def evaluate(node: Node, inputs: Sequence[Array]) -> list[Array]:
    """Return the outputs of a well-formed node whose op has a kernel, or raise `Unsure`."""
    kernel = KERNELS[node.op]
    require(inputs and _dtype_name(inputs[kernel.typed_input]) in kernel.dtypes)
    require(all(array.ndim <= MAX_RANK for array in inputs))
    stored = {value: array.size for value, array in zip(node.inputs, inputs, strict=True)}
    call = Call(node, max(MAX_ELEMENTS, sum(stored.values())))
    call.reserve([node.output_count or 0])
    try:
        with np.errstate(all="ignore"):
            outputs = (_run if kernel.copies else _run_arithmetic)(kernel, call, inputs)
    # This is how numpy refuses shapes, axes and attrs that do not fit.
    except (ValueError, IndexError, TypeError, OverflowError) as error:
        raise Unsure from error
    require([*map(_dtype_name, outputs)] == [value.dtype for value in node.outputs])
    return outputs


def _dtype_name(array: Array) -> str:
    return "string" if array.dtype == object else numpy_name(array.dtype)


def _run(kernel: Kernel, call: Call, inputs: Sequence[Array]) -> list[Array]:
    result = kernel.compute(call, *inputs)
    outputs = result if isinstance(result, list) else [result]
    return [np.asarray(out, object if isinstance(out, bytes) else None) for out in outputs]


def _run_arithmetic(kernel: Kernel, call: Call, inputs: Sequence[Array]) -> list[Array]:
    """Run a kernel with denormals treated as zero, as TensorFlow does and numpy does not."""
    flushed = [*map(_flush, inputs)]
    [result] = _run(kernel, call, flushed)
    # The sign and the payload of a NaN depend on the processor.
    require(not (is_float(result) and np.count_nonzero(np.isnan(result))))
    if kernel.flushes and numpy_name(result.dtype) in WIDE_FLOATS:
        # Processors differ on a result that only rounding made normal.
        require(not np.count_nonzero(np.abs(result) == float_info(result.dtype).tiny))
        return [_flush(result)]
    # Any other kernel may or may not pass through an instruction that flushes.
    require(_flush(result) is result)
    if any(one is not other for one, other in zip(flushed, inputs, strict=True)):
        require(_run(kernel, call, inputs)[0].tobytes() == result.tobytes())
    return [result]


def _flush(array: Array) -> Array:
    """Replace denormals with zeros, except in float16, which is computed as float32.

    Return `array` itself if it has none.
    """
    if not is_float(array) or array.dtype == np.float16:
        return array
    is_tiny = np.abs(array) < float_info(array.dtype).tiny
    if not np.count_nonzero(array[is_tiny]):
        return array
    return np.where(is_tiny, array * np.zeros((), array.dtype), array)
