"""Feeds two models alike, and compares their numbers."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.errors import GraphDefError, InvalidError
from graphdef_ir.converter.findings import quote, quote_some
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.run.feeds import Feeds, make_feeds
from graphdef_ir.converter.run.locating import first_difference
from graphdef_ir.converter.run.measures import measure
from graphdef_ir.converter.run.subject import Arrays, Subject
from graphdef_ir.schemas.options import ToleranceOptions
from graphdef_ir.schemas.running import Comparison, Difference

# So many draws from one distribution lie all above as many others about once in 10^14 times.
_RANDOM_RUNS = 25
_MAX_NAMED = 8
_CONVERTED = (
    "graphdef-ir froze, simplified and converted {} for ONNX Runtime, so a fault in those steps "
    "may not show. To check them, install TensorFlow and use it as the engine."
)
Distance = Callable[[Array, Array], Difference]


class _Run(NamedTuple):
    """Both models' outputs for one set of inputs, by the keys of the first model."""

    feeds: Feeds
    x: Arrays
    y: Arrays


def compare(
    a: Subject, b: Subject, options: ToleranceOptions, *, in_order: bool = False, slack: float = 0
) -> Comparison:
    """Run two models on the same inputs, and compare each output.

    With `in_order`, keys that only one model has are paired by their order. `slack` widens the
    default tolerance, as in `measure`.
    """
    converted = [side for side, one in (("first", a), ("second", b)) if one.is_converted]
    which = f"the {converted[0]} model" if len(converted) == 1 else "both models"
    notes = [_CONVERTED.format("the source" if in_order else which)] if converted else []
    pair = partial(_pair_keys, notes=notes, in_order=in_order)
    inputs = pair(_input_names(a, b), _input_names(b, a))
    outputs = pair(*({key: key for key in subject.outputs} for subject in (a, b)))
    ours = {key: key for key in a.inputs}
    theirs = {key: key for key in b.inputs if key not in inputs.values()} | inputs
    for side, keys in (("first", ours.keys() - theirs), ("second", theirs.keys() - ours)):
        lone_inputs = (k for k in sorted(keys) if not (a.inputs | b.inputs)[k].is_optional)
        notes += [f"Only the {side} model takes {quote(key)}." for key in lone_inputs]

    def run(feeds: Feeds) -> _Run:
        x, y = feeds.run(a, ours), feeds.run(b, theirs)
        return _Run(feeds, {k: x[k] for k in outputs}, {k: y[o] for k, o in outputs.items()})

    distance = partial(measure, atol=options.atol, rtol=options.rtol, slack=slack)
    runs = map(run, make_feeds([(a, ours), (b, theirs)], options))
    found, last, unmoved = _measure_until_moved(runs, distance)
    if (a.is_random or b.is_random) and _differing(found):
        again = [run(last.feeds) for _ in range(_RANDOM_RUNS)]
        for key in _differing(found):
            xs, ys = [one.x[key] for one in again], [one.y[key] for one in again]
            found[key] = _allowing_for_chance(found[key], xs, ys, distance)
    differing = {key: outputs[key] for key in _differing(found)}
    for side, own, paired in (("first", a, outputs.keys()), ("second", b, outputs.values())):
        lone = Difference(verdict="different", message=f"only the {side} model has it")
        found |= {key: lone for key in own.outputs if key not in paired}
    if unmoved and not _differing(found):
        notes.append(
            f"The made-up inputs left {quote_some(unmoved, _MAX_NAMED)} unchanged, which could "
            "hide a difference. Give real inputs with `feed`, or for tiny outputs lower `atol`."
        )
        if len(unmoved) == len(found):
            raise InvalidError.of("invalid-feed", f"Nothing could be compared. {notes[-1]}")
    first = None
    if differing:
        try:
            traces = a.trace(last.feeds.of(ours)), b.trace(last.feeds.of(theirs))
            first = first_difference(*traces, differing, distance, same_format=type(a) is type(b))
        except GraphDefError as error:
            notes.append(f"The inner tensors were not compared. {error}")
    return Comparison(
        same=not _differing(found),
        engines=[a.engine, b.engine],
        inputs=last.feeds.described,
        outputs=found,
        first_difference=first,
        notes=notes,
    )


def _differing(found: Mapping[str, Difference]) -> list[str]:
    return [key for key, one in found.items() if one.verdict == "different"]


def _measure_until_moved(
    runs: Iterator[_Run], distance: Distance
) -> tuple[dict[str, Difference], _Run, list[str]]:
    """Measure each output, and return the last run and the outputs that no made-up input moved.

    An output that stays zero, NaN or saturated proves nothing, so it gets further inputs.
    """
    first = last = next(runs)
    found = {key: distance(x, first.y[key]) for key, x in first.x.items()}
    is_made_up = any(one.made_up for one in first.feeds.described.values())
    unmoved = [*found] if is_made_up and not _differing(found) else []
    strictest = distance, partial(measure, atol=None, rtol=None)
    with suppress(InvalidError):  # The model may reject inputs from a wider range.
        while unmoved and not _differing(found) and (run := next(runs, None)):
            last = run
            found |= {key: distance(run.x[key], run.y[key]) for key in unmoved}
            unmoved = [
                key
                for key in unmoved
                if all(one(first.x[key], run.x[key]).verdict == "same" for one in strictest)
            ]
    return found, last, unmoved


def _allowing_for_chance(
    found: Difference, xs: list[Array], ys: list[Array], distance: Distance
) -> Difference:
    """Judge an output that differs by the values that each model gives it in many runs."""
    varies = [any(distance(v[0], one).verdict != "same" for one in v) for v in (xs, ys)]
    if all(varies) and xs[0].dtype == ys[0].dtype and not _lie_apart(xs, ys, distance):
        return Difference(verdict="random", message="other values on each run, in like ranges")
    if any(varies):
        which = "both models" if all(varies) else f"the {'first' if varies[0] else 'second'} model"
        found.message += f"; random in {which}"
    return found


def _lie_apart(xs: list[Array], ys: list[Array], distance: Distance) -> bool:
    """Whether the models' fixed shapes differ, or an element's ranges in them do not meet."""
    ours, theirs = {x.shape for x in xs}, {y.shape for y in ys}
    if len(ours | theirs) > 1:
        return len(ours) == len(theirs) == 1
    x, y = (np.stack(side).reshape(len(side), -1) for side in (xs, ys))
    (low_x, high_x), (low_y, high_y) = ((np.fmin.reduce(v), np.fmax.reduce(v)) for v in (x, y))
    meet = (low_x <= high_y) & (low_y <= high_x)
    return distance(x[0, ~meet], y[0, ~meet]).verdict != "same"


def _input_names(subject: Subject, other: Subject) -> dict[str, str]:
    """Return the tensor's name for each input, except optional ones that `other` lacks."""
    inputs = subject.inputs.items()
    return {key: one.name for key, one in inputs if key in other.inputs or not one.is_optional}


def _pair_keys(
    a: Mapping[str, str], b: Mapping[str, str], *, notes: list[str], in_order: bool
) -> dict[str, str]:
    """Return the key in `b` for each of `a`. Both give the name of the tensor for each key."""
    paired = {key: key for key in a if key in b}
    free = {key: name for key, name in b.items() if key not in paired}
    spellings = {_plain(text): key for key, name in free.items() for text in (name, key)}
    for key, name in a.items():
        other = spellings.get(_plain(key)) or spellings.get(_plain(name))
        if key not in paired and other in free and other is not None:
            paired[key] = other
            del free[other]
    left = [key for key in a if key not in paired]
    if len(left) == len(free) and (in_order or len(left) == 1):
        for key, other in zip(left, free, strict=True):
            paired[key] = other
            notes.append(f"Took {quote(other)} for {quote(key)}.")
    return {key: paired[key] for key in a if key in paired}


def _plain(key: str) -> str:
    return name_for(key.removesuffix(":0"))
