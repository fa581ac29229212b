"""Tensor lists, and v1 TensorArrays, whose flow stands for the list."""

from dataclasses import dataclass, replace
from typing import Any

from graphdef_ir.converter.passes.control_flow.raising import is_awaited_write
from graphdef_ir.converter.targets.onnx import kernels
from graphdef_ir.converter.targets.onnx import tensor_lists as lists
from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.lowering import Lowered, NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.tensor_lists import TensorList


@lowers("EmptyTensorList", "TensorListReserve")
def reserve(b: NodeBuilder, shape: Tensor, count: Tensor, *, element_dtype: str) -> TensorList:
    """For an empty list, `count` is only a limit."""
    if not kernels.can_hold(element_dtype):
        raise UnsupportedError(f"ONNX has no lists of {element_dtype}.")
    return lists.reserve(b, element_dtype, count if "Reserve" in b.node.op else 0, shape)


@lowers("TensorListFromTensor")
def from_tensor(b: NodeBuilder, x: Tensor, shape: Tensor) -> TensorList:
    return replace(lists.from_tensor(b, x), element_shape=b.vector(shape))


@lowers("TensorListScatter", "TensorListScatterV2")
def scatter(b: NodeBuilder, x: Tensor, indices: Tensor, shape: Tensor, *count: Tensor) -> Lowered:
    held = lists.reserve(b, x.dtype, b.Max(count[0], 0) if count else 0, shape)
    return scatter_into(b, held, x, indices)


@lowers("TensorListScatterIntoExistingList", taking=TensorList)
def scatter_into(b: NodeBuilder, held: TensorList, x: Tensor, indices: Tensor) -> TensorList:
    return lists.scatter(b, lists.grow_to_hold(b, held, indices), indices, x)


@lowers("TensorListSetItem", taking=TensorList)
def set_item(b: NodeBuilder, held: TensorList, index: Tensor, x: Tensor) -> TensorList:
    if b.node.attr("resize_if_index_out_of_bounds"):
        held = lists.grow_to_hold(b, held, index)
    return lists.set_item(b, held, index, x)


@lowers("TensorListPopBack", taking=TensorList)
def pop(b: NodeBuilder, held: TensorList, shape: Tensor) -> list[Lowered]:
    last = lists.get_item(b, held, b.Sub(lists.length(b, held), 1), shape)
    return [lists.without_last(b, held), last]


@lowers("TensorListLength", taking=TensorList)
def length(b: NodeBuilder, held: TensorList) -> Tensor:
    return b.cast(lists.length(b, held), "int32")


@lowers("TensorListElementShape", taking=TensorList)
def element_shape(b: NodeBuilder, held: TensorList) -> Tensor:
    if b.output_shape() is None:
        raise UnsupportedError("The rank of the list's items is not known.")
    return b.cast(held.element_shape, b.output_dtype())


@lowers("TensorListConcat", "TensorListConcatV2", taking=TensorList)
def concat(b: NodeBuilder, held: TensorList, *given: Tensor) -> list[Tensor]:
    if given and given[1].constant("leading_dims"):
        raise UnsupportedError("ONNX cannot take the sizes of unset items from `leading_dims`.")
    return lists.concat(b, held, given[0] if given else _declared(b.node.attr("element_shape")))


lowers("TensorListSplit")(lists.split)
lowers("TensorListGetItem", taking=TensorList)(lists.get_item)
lowers("TensorListGather", taking=TensorList)(lists.gather)
lowers("TensorListStack", taking=TensorList)(lists.stack)
lowers("TensorListStack", taking=lists.FirstRows)(lists.stack_rows)
lowers("TensorListPushBack", taking=TensorList)(lists.push)
lowers("TensorListResize", taking=TensorList)(lists.resize)


@dataclass(frozen=True)
class ArrayHandle:
    """All that a TensorArray's handle says. Its items travel with its flow."""

    grows: bool


@lowers("TensorArrayV3")
def array(
    b: NodeBuilder, count: Tensor, *, dtype: str, element_shape: Any, dynamic_size: bool
) -> list[Lowered]:
    if any(map(is_awaited_write, b.node.output().consumers)):
        raise UnsupportedError("A control edge orders its writes, where ONNX needs the flow to.")
    return [ArrayHandle(dynamic_size), lists.reserve(b, dtype, count, _declared(element_shape))]


@lowers("TensorArrayWriteV3", "TensorArrayScatterV3", taking=ArrayHandle)
def write(b: NodeBuilder, handle: ArrayHandle, at: Tensor, x: Tensor, flow: Lowered) -> TensorList:
    held = lists.grow_to_hold(b, _list(flow), at) if handle.grows else _list(flow)
    return (lists.set_item if "Write" in b.node.op else lists.scatter)(b, held, at, x)


@lowers("TensorArraySplitV3", taking=ArrayHandle)
def split_into(b: NodeBuilder, _: ArrayHandle, x: Tensor, sizes: Tensor, flow: Lowered) -> Lowered:
    return lists.split(b, x, _list(flow).element_shape, sizes)


@lowers("TensorArrayReadV3", "TensorArrayGatherV3", taking=ArrayHandle)
def read(b: NodeBuilder, _: ArrayHandle, at: Tensor, flow: Lowered) -> Tensor:
    shape = _declared(b.node.attr("element_shape"))
    return (lists.get_item if "Read" in b.node.op else lists.gather)(b, _list(flow), at, shape)


@lowers("TensorArrayConcatV3", taking=ArrayHandle)
def concat_array(
    b: NodeBuilder, _: ArrayHandle, flow: Lowered, *, element_shape_except0: Any
) -> list[Tensor]:
    rest = element_shape_except0
    return lists.concat(b, _list(flow), [-1, *rest] if isinstance(rest, list) else -1)


@lowers("TensorArraySizeV3", taking=ArrayHandle)
def array_size(b: NodeBuilder, _: ArrayHandle, flow: Lowered) -> Tensor:
    return length(b, _list(flow))


def _list(flow: Lowered) -> TensorList:
    if not isinstance(flow, TensorList):
        raise UnsupportedError("Its flow does not come from its TensorArray.")
    return flow


def _declared(shape: Any) -> list[int]:
    return shape if isinstance(shape, list) else [-1]
