"""Chooses the free sizes of made-up inputs, so that shape inference finds no fault."""

from collections.abc import Callable, Iterable, Mapping

from graphdef_ir.schemas.values import Shape

Shapes = Mapping[str, Shape]
_BATCH, _USUAL = 2, 8
_LARGER = (32, 64, 128, 224, 256, 512, 1024, 4096, 16000)
_RANKS = (2, 1, 3, 4, 0, 5)
_MAX_KNOWN = 24


def choose_sizes(
    shapes: Shapes, count_flaws: Callable[[Shapes], int], known_sizes: Callable[[], Iterable[int]]
) -> dict[str, list[int]]:
    """Replace each -1, and each unknown rank. Given inputs are among `shapes`, with their sizes."""
    if all(isinstance(shape, list) and -1 not in shape for shape in shapes.values()):
        return {key: [*shape] for key, shape in shapes.items() if isinstance(shape, list)}
    # What is wrong whatever the sizes are, such as in a branch that never runs, does not count.
    least = count_flaws(shapes)
    chosen = {key: [*shape] for key, shape in shapes.items() if isinstance(shape, list)}

    def first_fit(key: str, candidates: list[list[int]]) -> list[int]:
        fits = (one for one in candidates if count_flaws({**chosen, key: one}) <= least)
        return next(fits, candidates[0])

    for key in (key for key in shapes if key not in chosen):
        chosen[key] = first_fit(key, [[-1] * rank for rank in _RANKS])
    # Sizes that must agree without shape inference seeing it mostly lie on the same axis.
    given = {axis: n for one in chosen.values() if -1 not in one for axis, n in enumerate(one)}

    def usual(shape: list[int], axis: int, otherwise: int = _USUAL) -> int:
        return given.get(
            axis, otherwise if axis or (len(shape) == 1 and len(chosen) == 1) else _BATCH
        )

    for size in (_USUAL, *_LARGER[:5]):
        guess = {
            key: [usual(shape, axis, size) if n < 0 else n for axis, n in enumerate(shape)]
            for key, shape in chosen.items()
        }
        if count_flaws(guess) <= least:
            return guess
    known = [*dict.fromkeys(size for size in known_sizes() if size > 0)][:_MAX_KNOWN]
    for key in chosen:
        # The last axis first: weights fix it, and the others can then make up a product.
        for axis in reversed([axis for axis, size in enumerate(chosen[key]) if size < 0]):
            shape, others = chosen[key], [n for one in chosen.values() for n in one if n > 0]
            sizes = dict.fromkeys([usual(shape, axis), *others, *known, *_LARGER, 1])
            chosen[key] = first_fit(key, [[*shape[:axis], n, *shape[axis + 1 :]] for n in sizes])
    return chosen
