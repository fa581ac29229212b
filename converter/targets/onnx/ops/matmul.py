"""Matrix products."""

from collections.abc import Sequence
from string import ascii_lowercase

from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import product, swap_last_two, with_rank
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.reductions import total


@lowers("MatMul", "SparseMatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def matmul(b: NodeBuilder, x: Tensor, y: Tensor) -> Tensor:
    def operand(z: Tensor, transpose: str, adjoint: str) -> Tensor:
        z = b.cast(z, b.output_dtype())
        if b.node.attr(transpose):
            return b.transpose(z, [1, 0])
        return swap_last_two(b, z) if b.node.attr(adjoint) else z

    return b.MatMul(operand(x, "transpose_a", "adj_x"), operand(y, "transpose_b", "adj_y"))


@lowers("Einsum")
def einsum(b: Builder, *inputs: Tensor, equation: str) -> Tensor:
    """As sums and one MatMul: ONNX Runtime's Einsum kills its process on an empty batch."""
    terms, result = _labels(equation, inputs)
    operands = []
    for index, (x, term) in enumerate(zip(inputs, terms, strict=True)):
        needed = "".join([result, *terms[:index], *terms[index + 1 :]])
        operands.append(_summed(b, x if x.shape else with_rank(x, len(term)), term, needed))
    x, term = _contracted(b, *operands[0], *operands[1], result) if inputs[1:] else operands[0]
    return _arranged(b, x, term, result)


def _labels(equation: str, inputs: Sequence[Tensor]) -> tuple[list[str], str]:
    """One character for each axis of the inputs and of the result, with `...` spelled out."""
    sources, result = equation.replace(" ", "").split("->")
    pairs = list(zip(sources.split(","), inputs, strict=True))
    counts = [x.rank - len(term) + 3 if "..." in term else 0 for term, x in pairs]
    batch = "".join(chr(0x100 + axis) for axis in range(max(counts)))
    result = result.replace("...", batch)
    if len(set(result)) < len(result):
        raise UnsupportedError("ONNX takes no label twice in the output.")
    spelled = zip(pairs, counts, strict=True)
    return [term.replace("...", batch[len(batch) - n :]) for (term, _), n in spelled], result


def _summed(b: Builder, x: Tensor, term: str, needed: str) -> tuple[Tensor, str]:
    """Takes the diagonal where a label repeats, and sums over the labels that are not needed."""
    if (once := "".join(dict.fromkeys(term))) != term:
        letters = str.maketrans(once, ascii_lowercase[: len(once)])
        x = with_rank(b.Einsum(x, equation=f"{term}->{once}".translate(letters)), len(once))
    kept = "".join(label for label in once if label in needed)
    if kept != once:
        x = with_rank(total(b, x, [once.index(one) for one in once if one not in kept]), len(kept))
    return x, kept


def _contracted(
    b: Builder, x: Tensor, of_x: str, y: Tensor, of_y: str, result: str
) -> tuple[Tensor, str]:
    def as_matrices(z: Tensor, term: str, rows: str, columns: str) -> Tensor:
        z = _arranged(b, z, term, batch + rows + columns)
        if len(rows) == len(columns) == 1:
            return z
        start, middle = len(batch), len(batch + rows)
        joined = product(b, b.sizes(z, start, middle)), product(b, b.sizes(z, middle))
        return b.reshape(z, b.sizes(z, 0, start), *joined)

    batch = "".join(label for label in result if label in of_x and label in of_y)
    inner = "".join(label for label in of_x if label not in result)
    left = "".join(label for label in result if label not in of_y)
    right = "".join(label for label in result if label not in of_x)
    z = b.MatMul(as_matrices(x, of_x, left, inner), as_matrices(y, of_y, inner, right))
    if not len(left) == len(right) == 1:
        sides = [(x, of_x.index(one)) for one in left] + [(y, of_y.index(one)) for one in right]
        sizes = [b.sizes(side, axis, axis + 1) for side, axis in sides]
        z = b.reshape(z, b.sizes(z, 0, len(batch)) if batch else [], *sizes)
    return with_rank(z, len(result)), batch + left + right


def _arranged(b: Builder, x: Tensor, term: str, wanted: str) -> Tensor:
    return b.transpose(x, [term.index(label) for label in wanted])
