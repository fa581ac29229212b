"""Finds the first tensor of two models that differs although its inputs agree."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np

from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.run.subject import Trace
from graphdef_ir.schemas.running import Difference, FirstDifference

# The numbers of calls change from one export to the next.
_NOISE = re.compile(r"(^|(?<=/))(Stateful)?PartitionedCall(_\d+)?/|:0$")
# Keras numbers its layers on from those of the last model that the process built.
_COUNTER = re.compile(r"_(\d{1,9})(?=/|$)")
_LINEAR = re.compile(r"Conv|Depthwise|MatMul|Gemm|BiasAdd|Add|Sub|Mul|Identity")


def first_difference(
    a: Trace,
    b: Trace,
    outputs: dict[str, str],
    measure: Callable[[Array, Array], Difference],
    *,
    same_format: bool,
) -> FirstDifference | None:
    """Walk back from the `outputs` that differ, each with its key in `b`.

    The walk ends at a tensor that agrees, so a difference that does no harm is not blamed.
    """
    ends = {a.outputs[key]: b.outputs[other] for key, other in outputs.items()}
    twins = _pair(a, b, ends)

    @cache
    def difference(name: str) -> Difference | None:
        if name not in a.values or twins.get(name) not in b.values:
            return None
        x, y = a.values[name], b.values[twins[name]]
        if same_format:
            return measure(x, y)
        # ONNX keeps the channels of an image first, and may lay other tensors out in its own way.
        layouts = [y, np.moveaxis(y, 1, -1), np.moveaxis(y, -1, 1)] if y.ndim > 2 else [y]
        found = [measure(x, one) for one in layouts if (x.dtype, x.shape) == (one.dtype, one.shape)]
        return min(found, key=lambda one: one.absolute or 0, default=None)

    def suspects(name: str) -> list[str]:
        inputs = a.steps[name].inputs if name in a.steps else []
        return [one for one in inputs if not (found := difference(one)) or found.verdict != "same"]

    on_the_way = reachable(ends, suspects)
    for name in (name for name in a.steps if name in on_the_way):
        if (found := difference(name)) and found.verdict != "same":
            op, inputs = a.steps[name]
            twin = twins[name] if op == "Identity" else _behind_identities(b, twins[name])
            before, after = (_NOISE.sub("", one) for one in (name, twin))
            agree = all(difference(one) for one in inputs if one in a.values)
            return FirstDifference(
                before=before, after=after, op=op, inputs_agree=agree, difference=found
            )
    return None


def _pair(a: Trace, b: Trace, ends: dict[str, str]) -> dict[str, str]:
    """Pair the inputs of paired tensors that have one op. Where the ops differ, go on by names."""
    ours, theirs, twins = _landmarks(a), _landmarks(b), {**ends}
    named: dict[str, str] = {}
    for stem, names in ours.items():
        if len(names) == len(others := theirs.get(stem, [])):
            named.update(zip(names, others, strict=True))
        else:
            exact = {_NOISE.sub("", other): other for other in others}
            named |= {n: exact[short] for n in names if (short := _NOISE.sub("", n)) in exact}
    for name in reversed(a.steps):
        if (twin := twins.get(name) or named.get(name)) is None:
            continue
        twins[name] = twin
        x, y = a.steps[name], b.steps.get(_behind_identities(b, twin))
        if x.op == "Identity" and x.inputs:
            twins.setdefault(x.inputs[0], twin)
        elif y and (x.op, len(x.inputs)) == (y.op, len(y.inputs)):
            for one, other in zip(x.inputs, y.inputs, strict=True):
                twins.setdefault(one, named.get(one, other))
    return twins


def _landmarks(trace: Trace) -> dict[str, list[str]]:
    """Return the tensors that keep their meaning with their name, by that name without counters.

    Weights and linear ops do not, since simplifying folds a batch norm into those before it.
    """
    weights: set[str] = set()
    for name, step in trace.steps.items():
        if weights.issuperset(step.inputs) and not step.op.startswith("Placeholder"):
            weights.add(name)
    groups = defaultdict(list)
    for name, step in trace.steps.items():
        if name not in weights and not _LINEAR.match(step.op):
            groups[_COUNTER.sub("", _NOISE.sub("", name))].append(name)
    return {stem: sorted(names, key=_counters) for stem, names in groups.items()}


def _counters(name: str) -> list[int]:
    found = map(_COUNTER.search, _NOISE.sub("", name).split("/"))
    return [int(counter[1]) if counter else 0 for counter in found]


def _behind_identities(trace: Trace, name: str) -> str:
    while (step := trace.steps.get(name)) and step.op == "Identity" and step.inputs:
        name = step.inputs[0]
    return name
