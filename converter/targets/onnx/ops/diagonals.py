"""Ops that read or write the diagonals and bands of matrices."""

import numpy as np

from graphdef_ir.converter.targets.onnx.builder import Operand
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import append_axes, iota, product, size, zero
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


class _Band:
    """Neighbouring diagonals of a matrix, which TensorFlow packs as rows, the highest first."""

    def __init__(self, b: NodeBuilder, k: Tensor | None) -> None:
        bounds = np.ravel(k.constant("k") if k else 0).tolist()
        self.b, self.low, self.high = b, bounds[0], bounds[-1]
        self.is_single = self.low == self.high

    def length(self, rows: Tensor, columns: Tensor) -> Tensor:
        """The length of the longest diagonal."""
        b = self.b
        return b.Min(b.Add(rows, min(self.high, 0)), b.Sub(columns, max(self.low, 0)))

    def offset(self, diagonal: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """How much padding comes before a diagonal in its row."""
        b = self.b
        upper, lower = (b.node.attr("align") or "LEFT_LEFT").split("_")
        own = b.Min(b.Add(rows, b.Min(diagonal, 0)), b.Sub(columns, b.Max(diagonal, 0)))
        spare = b.Sub(self.length(rows, columns), own)
        is_right = b.Where(b.Less(diagonal, 0), int(lower == "RIGHT"), int(upper == "RIGHT"))
        return b.Mul(spare, is_right)

    def unpack(self, packed: Tensor, rows: Tensor, columns: Tensor, others: Operand) -> Tensor:
        """Matrices with these diagonals, and with `others` elsewhere."""
        b = self.b
        row, column = _grid(b, rows, columns)
        diagonal = b.Sub(column, row)
        along = b.Add(b.Min(row, column), self.offset(diagonal, rows, columns))
        places = b.Add(b.Mul(b.Sub(self.high, diagonal), size(b, packed, -1)), along)
        is_inside = b.And(b.GreaterOrEqual(diagonal, self.low), b.LessOrEqual(diagonal, self.high))
        flat = packed if self.is_single else _join_last_two(b, packed)
        return b.Where(is_inside, b.Gather(flat, b.Where(is_inside, places, 0), axis=-1), others)


def _grid(b: NodeBuilder, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """The row and the column of each element of a matrix, as tensors that broadcast."""
    return append_axes(b, iota(b, rows), 1), iota(b, columns)


def _join_last_two(b: NodeBuilder, x: Tensor) -> Tensor:
    return b.reshape(x, b.sizes(x, 0, -2), product(b, b.sizes(x, -2)))


@lowers("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def matrix_diag(b: NodeBuilder, packed: Tensor, k: Tensor | None = None, *rest: Tensor) -> Tensor:
    """A size of -1 is the least that fits. If both are -1, the matrix is square."""
    band, length = _Band(b, k), size(b, packed, -1)
    if not rest:
        return band.unpack(packed, length, length, zero(b, packed.dtype))
    rows, columns = (b.cast(count, "int64") for count in rest[:2])
    least = [b.Sub(length, min(band.high, 0)), b.Add(length, max(band.low, 0))]
    is_square = b.Less(b.Max(rows, columns), 0)
    rows, columns = (
        b.Where(is_square, b.Max(*least), b.Max(given, needed))
        for given, needed in zip((rows, columns), least, strict=True)
    )
    return band.unpack(packed, rows, columns, rest[2])


@lowers("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag(b: NodeBuilder, x: Tensor, packed: Tensor, k: Tensor | None = None) -> Tensor:
    return _Band(b, k).unpack(packed, size(b, x, -2), size(b, x, -1), x)


@lowers("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def matrix_diag_part(
    b: NodeBuilder, x: Tensor, k: Tensor | None = None, padding: Tensor | None = None
) -> Tensor:
    band, rows, columns = _Band(b, k), size(b, x, -2), size(b, x, -1)
    listed = [[diagonal] for diagonal in range(band.high, band.low - 1, -1)]
    diagonal = b.const(band.low if band.is_single else listed, "int64")
    along = b.Sub(iota(b, band.length(rows, columns)), band.offset(diagonal, rows, columns))
    row, column = b.Sub(along, b.Min(diagonal, 0)), b.Add(along, b.Max(diagonal, 0))
    places, flat = b.Add(b.Mul(row, columns), column), _join_last_two(b, x)
    if band.is_single:
        return b.Gather(flat, places, axis=-1)
    is_inside = b.And(b.GreaterOrEqual(along, 0), b.And(b.Less(row, rows), b.Less(column, columns)))
    return b.Where(is_inside, b.Gather(flat, b.Where(is_inside, places, 0), axis=-1), padding)


@lowers("Diag")
def diag(b: NodeBuilder, x: Tensor) -> Tensor:
    square = b.Where(b.Equal(*_grid(b, b.Size(x), b.Size(x))), b.reshape(x, -1), 0)
    return b.reshape(square, b.sizes(x), b.sizes(x))


@lowers("DiagPart")
def diag_part(b: NodeBuilder, x: Tensor) -> Tensor:
    sizes = b.sizes(x, x.rank // 2)
    count = product(b, sizes)
    return b.reshape(b.Gather(b.reshape(x, -1), b.Mul(iota(b, count), b.Add(count, 1))), sizes)


@lowers("MatrixBandPart")
def matrix_band_part(b: NodeBuilder, x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """A negative count keeps the whole triangle."""
    rows, columns = size(b, x, -2), size(b, x, -1)
    for count, whole, is_upper in ((below, rows, 1), (above, columns, 0)):
        if count.array is None or count.array >= 0:
            kept = b.Where(b.Less(count, 0), whole, b.cast(count, "int64"))
            x = b.Trilu(x, b.Neg(kept) if is_upper else kept, upper=is_upper)
    return x
