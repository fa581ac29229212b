"""Ops that move blocks of an image to or from its batch or its channels."""

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import item, length_of, product, size
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


@lowers("SpaceToDepth", "DepthToSpace")
def space_and_depth(b: NodeBuilder, x: Tensor, *, block_size: int, data_format: str) -> Tensor:
    if data_format == "NCHW":
        return b.op(b.node.op, 1, x, blocksize=block_size)[0]
    if data_format != "NHWC":
        raise UnsupportedError(f"ONNX has no layout {data_format}.")
    [moved] = b.op(b.node.op, 1, b.transpose(x, [0, 3, 1, 2]), blocksize=block_size)
    return b.transpose(moved, [0, 2, 3, 1])


@lowers("SpaceToBatchND")
def space_to_batch(b: NodeBuilder, x: Tensor, block: Tensor, paddings: Tensor) -> Tensor:
    count, block = length_of(block, "block_shape"), b.vector(block)
    batch, rest = size(b, x, 0), b.sizes(x, count + 1)
    before, after = (item(b, paddings, side, 1) for side in (0, 1))
    inner = [0] * (x.rank - count - 1)
    padded = b.Pad(x, b.vector(0, before, inner, 0, after, inner))
    outer = b.Div(b.sizes(padded, 1, count + 1), block)
    pairs = [item(b, sizes, axis) for axis in range(count) for sizes in (outer, block)]
    axes = list(range(x.rank + count))
    end = 2 * count + 1
    perm = [*axes[2:end:2], 0, *axes[1:end:2], *axes[end:]]
    moved = b.transpose(b.reshape(padded, batch, *pairs, rest), perm)
    return b.reshape(moved, b.Mul(batch, product(b, block)), outer, rest)


@lowers("BatchToSpaceND")
def batch_to_space(b: NodeBuilder, x: Tensor, block: Tensor, crops: Tensor) -> Tensor:
    count, block = length_of(block, "block_shape"), b.vector(block)
    batch = b.Div(size(b, x, 0), product(b, block))
    pairs = [axis for at in range(count) for axis in (count + 1 + at, at)]
    perm = [count, *pairs, *range(2 * count + 1, x.rank + count)]
    moved = b.transpose(b.reshape(x, block, batch, b.sizes(x, 1)), perm)
    space = b.Mul(b.sizes(x, 1, count + 1), block)
    whole = b.reshape(moved, batch, space, b.sizes(x, count + 1))
    ends = b.Sub(space, item(b, crops, 1, 1))
    return b.Slice(whole, item(b, crops, 0, 1), ends, list(range(1, count + 1)))


@lowers("SpaceToBatch", "BatchToSpace")
def square_blocks(b: NodeBuilder, x: Tensor, edges: Tensor, *, block_size: int) -> Tensor:
    lower = space_to_batch if b.node.op == "SpaceToBatch" else batch_to_space
    return lower(b, x, b.vector(block_size, block_size), edges)
