"""Finds the first tensor of two models that differs although its inputs agree."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache

from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.run.subject import Trace
from graphdef_ir.schemas.running import Difference, FirstDifference

# The numbers of calls change from one export to the next.
_NOISE = re.compile(r"(^|(?<=/))(Stateful)?PartitionedCall(_\d+)?/|:0$")


def first_difference(
    a: Trace,
    b: Trace,
    outputs: dict[str, str],
    measure: Callable[[Array, Array], Difference],
    *,
    same_format: bool,
) -> FirstDifference | None:
    """Walk back from the `outputs` that differ, each with its key in `b`.

    The walk ends at a tensor that agrees. So it never blames one that only stands for something
    else, as a convolution does once the batch norm after it is folded into its weights.
    """
    ends = {a.outputs[key]: b.outputs[other] for key, other in outputs.items()}
    twins = _pair(a, b, ends, by_structure=same_format)

    @cache
    def difference(name: str) -> Difference | None:
        if name not in a.values or twins.get(name) not in b.values:
            return None
        x, y = a.values[name], b.values[twins[name]]
        # Another format may lay the tensor out in another way.
        is_comparable = same_format or name in ends or (x.dtype, x.shape) == (y.dtype, y.shape)
        return measure(x, y) if is_comparable else None

    def suspects(name: str) -> list[str]:
        inputs = a.steps[name].inputs if name in a.steps else []
        return [one for one in inputs if not (found := difference(one)) or found.verdict != "same"]

    on_the_way = reachable(ends, suspects)
    for name in (name for name in a.steps if name in on_the_way):
        if (found := difference(name)) and found.verdict != "same":
            before, after = (_NOISE.sub("", one) for one in (name, twins[name]))
            return FirstDifference(
                before=before, after=after, op=a.steps[name].op, difference=found
            )
    return None


def _pair(a: Trace, b: Trace, ends: dict[str, str], *, by_structure: bool) -> dict[str, str]:
    """Pair tensors by where they lie in equal structures, and the others by their names."""
    ours, theirs = _by_short_name(a), _by_short_name(b)
    named = {ours[short]: theirs[short] for short in ours if short in theirs}
    twins = {**ends}
    for name in reversed(a.steps):
        if (twin := twins.get(name) or named.get(name)) is None:
            continue
        twins[name] = twin
        x, y = a.steps[name], b.steps.get(_behind_identities(b, twin))
        if x.op == "Identity" and x.inputs:
            twins.setdefault(x.inputs[0], twin)
        elif by_structure and y and (x.op, len(x.inputs)) == (y.op, len(y.inputs)):
            for one, other in zip(x.inputs, y.inputs, strict=True):
                if _op(a, one) == _op(b, other) or one not in named:
                    twins.setdefault(one, other)
    return twins


def _by_short_name(trace: Trace) -> dict[str, str]:
    shorts = {name: _NOISE.sub("", name) for name in trace.steps}
    counts = Counter(shorts.values())
    return {short: name for name, short in shorts.items() if counts[short] == 1}


def _op(trace: Trace, name: str) -> str | None:
    step = trace.steps.get(_behind_identities(trace, name))
    return step.op if step else None


def _behind_identities(trace: Trace, name: str) -> str:
    while (step := trace.steps.get(name)) and step.op == "Identity" and step.inputs:
        name = step.inputs[0]
    return name
