"""Feeds two models alike, and compares their numbers."""

from collections.abc import Callable, Mapping
from functools import partial

from graphdef_ir.converter.errors import GraphDefError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.run.feeds import Feeds, Keys, make_feeds
from graphdef_ir.converter.run.locating import first_difference
from graphdef_ir.converter.run.measures import measure
from graphdef_ir.converter.run.subject import Arrays, Subject
from graphdef_ir.schemas.options import ToleranceOptions
from graphdef_ir.schemas.running import Comparison, Difference

# A coin that is flipped this often more is all but sure to show its other side.
_RERUNS = 20


def compare(
    a: Subject, b: Subject, options: ToleranceOptions, *, in_order: bool = False, slack: float = 0
) -> Comparison:
    """With `in_order`, keys that only one model has are paired by their order.

    `slack` widens the default tolerance, as in `measure`.
    """
    notes: list[str] = []
    pair = partial(_pair_keys, notes=notes, in_order=in_order)
    inputs = pair(_input_names(a, b), _input_names(b, a))
    outputs = pair(*({key: key for key in subject.outputs} for subject in (a, b)))
    ours = {key: key for key in a.inputs}
    theirs = {key: key for key in b.inputs if key not in inputs.values()} | inputs
    for side, keys in (("first", ours.keys() - theirs), ("second", theirs.keys() - ours)):
        lone_inputs = (k for k in sorted(keys) if not (a.inputs | b.inputs)[k].is_optional)
        notes += [f"Only the {side} model takes {quote(key)}." for key in lone_inputs]
    feeds = make_feeds([(a, ours), (b, theirs)], options)
    x, y = feeds.run(a, ours), feeds.run(b, theirs)

    distance = partial(measure, atol=options.atol, rtol=options.rtol, slack=slack)
    found = {key: distance(x[key], y[other]) for key, other in outputs.items()}
    differing = {k: other for k, other in outputs.items() if found[k].verdict == "different"}
    random_a = _varying(a, feeds, ours, {key: x[key] for key in differing}, distance)
    random_b = _varying(b, feeds, theirs, {key: y[key] for key in differing.values()}, distance)
    for key, other in [*differing.items()]:
        if key in random_a and other in random_b and x[key].dtype == y[other].dtype:
            found[key] = Difference(
                verdict="random", message="other values on each run, so not compared"
            )
            del differing[key]
        elif key in random_a or other in random_b:
            found[
                key
            ].message += f"; random in the {'first' if key in random_a else 'second'} model"
    for side, keys in (("first", x.keys() - outputs), ("second", y.keys() - outputs.values())):
        lone = Difference(verdict="different", message=f"only the {side} model has it")
        found |= dict.fromkeys(sorted(keys), lone)
    comparison = Comparison(
        same=all(one.verdict != "different" for one in found.values()),
        engines=[a.engine, b.engine],
        inputs=feeds.described,
        outputs=found,
        notes=notes,
    )
    if differing:
        try:
            traces = a.trace(feeds.of(ours)), b.trace(feeds.of(theirs))
            comparison.first_difference = first_difference(
                *traces, differing, distance, same_format=type(a) is type(b)
            )
        except GraphDefError as error:
            notes.append(f"The inner tensors were not compared. {error}")
    return comparison


def _input_names(subject: Subject, other: Subject) -> dict[str, str]:
    """An optional input that the other model lacks must not be taken for another one."""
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


def _varying(
    subject: Subject,
    feeds: Feeds,
    keys: Keys,
    first: Arrays,
    distance: Callable[[Array, Array], Difference],
) -> set[str]:
    """Return those of the outputs in `first` that are random: another run gives other values."""
    varying: set[str] = set()
    for _ in range(_RERUNS if subject.is_random else 0):
        if len(varying) == len(first):
            break
        again = feeds.run(subject, keys)
        varying |= {k for k, x in first.items() if distance(x, again[k]).verdict != "same"}
    return varying
