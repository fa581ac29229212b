"""Lets a method, such as `loaded(x)` or `loaded.serve(x)`, follow the signature that wraps it."""

from typing import NamedTuple

from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote_some
from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.pipelines.loaders.entry_points import add_call
from graphdef_ir.converter.serde.containers.loaders import COPY_PREFIX
from graphdef_ir.converter.serde.containers.object_graph import ROOT, ObjectGraph
from graphdef_ir.converter.serde.containers.traces import (
    Spec,
    function_paths,
    set_shapes,
    tensor_specs,
)
from graphdef_ir.schemas.values import AttrValue

_MAX_NAMED = 8
_Specs = dict[str, Spec]


class Wrapped(NamedTuple):
    """A concrete function, seen as one call of the function that does its work."""

    callee: Function
    operands: list[str | int]
    """For each of the callee's args: the key of an input, or the number of a captured object."""
    ports: dict[str, int]
    """The callee's result for each output."""
    inputs: _Specs
    outputs: _Specs

    def computes_like(self, old: "Wrapped") -> bool:
        """Whether the two differ only in their keys, and in which outputs they give."""
        renamed = self.inputs.keys() ^ old.inputs.keys()
        pairs = zip(self.operands, old.operands, strict=True)
        return (
            self.callee is old.callee
            and all(a == b or {a, b} <= renamed for a, b in pairs)
            and all(old.ports.get(key, port) == port for key, port in self.ports.items())
        )


class Methods:
    """Make it before the signatures are changed."""

    def __init__(self, module: Module, objects: ObjectGraph) -> None:
        self._module, self._objects = module, objects
        self._before = self._signatures()

    def follow(self, *, keeps_values: bool) -> Fault | None:
        """Point the methods at the changed signatures. Return a warning that names the others.

        With `keeps_values`, the edits are known to have changed no output's value.
        """
        before, after = self._before, self._signatures()
        changed = [
            name
            for name, new in after.items()
            if (name in before or before.keys() - after.keys())
            and self._is_changed(name, new, keeps_values)
        ]
        left = []
        for path, number in function_paths(self._objects).items() if changed else ():
            ids = self._objects.functions(number)
            if keeps_values and not any(id.startswith(COPY_PREFIX) for id in ids):
                continue
            method = self._unwrap(ids[0]) if len(ids) == 1 else None
            names = [n for n, (_, old) in before.items() if method and _keys(method, old)]
            leader = _leader(path, names, changed)
            if method and leader and self._point(number, method, before[leader][1], after[leader]):
                continue
            if "." not in path and (path == "__call__" or not path.startswith("_")):
                left += [path] if not names or {*names} & {*changed} else []
        if keeps_values or not changed:
            return None
        identifier = self._objects.objects[ROOT].user_object.identifier
        return _warning(changed, left, is_keras=identifier.startswith("_tf_keras"))

    def _is_changed(self, name: str, now: tuple[str, Wrapped | None], keeps_values: bool) -> bool:
        (old_id, old), (new_id, new) = self._before.get(name, ("", None)), now
        if keeps_values:  # Only a method that calls the old copy has a reason to move.
            return old_id != new_id and old_id.startswith(COPY_PREFIX)
        return old_id != new_id and not (old and new and new.computes_like(old))

    def _signatures(self) -> dict[str, tuple[str, Wrapped | None]]:
        objects = self._objects
        named = objects.children(objects.children(ROOT).get("signatures"))
        ids = {name: id for name, number in named.items() for id in objects.functions(number)}
        return {name: (id, self._unwrap(id, has_keys=True)) for name, id in ids.items()}

    def _unwrap(self, id: str, *, has_keys: bool = False) -> Wrapped | None:
        """Return None unless it takes and gives plain tensors. A method's keys are positions."""
        function, known = self._module.by_id.get(id), self._objects.message.concrete_functions
        if function is None or id not in known:
            return None
        given, returned = known[id].canonicalized_input_signature, known[id].output_signature
        taken, produced = tensor_specs(given), tensor_specs(returned)
        keys = [spec.name for spec in taken] if has_keys else range(len(taken))
        inputs = dict(zip(map(str, keys), taken, strict=True))
        keys = sorted(returned.dict_value.fields) if has_keys else range(len(produced))
        outputs = dict(zip(map(str, keys), produced, strict=False))
        operands: list[str | int] = [*inputs, *known[id].bound_inputs]
        if (len(operands), len(keys)) != (len(function.args), len(function.results)):
            return None
        ports, seen = dict(zip(outputs, range(len(outputs)), strict=True)), {function}
        while (call := _only_call(function)) and call[0] not in seen:
            function, args, results = call
            seen.add(function)
            operands = [operands[index] for index in args]
            ports = {key: results[port] for key, port in ports.items()}
        is_plain = len(produced) == len(keys)
        return Wrapped(function, operands, ports, inputs, outputs) if is_plain else None

    def _point(
        self, number: int, method: Wrapped, old: Wrapped | None, now: tuple[str, Wrapped | None]
    ) -> bool:
        """Make the method call the signature's new function, if that takes and gives the same."""
        objects, (id, new), keys = self._objects, now, _keys(method, old)
        if not (old and new and keys and _fits(old, new, keys[1])):
            return False
        callee = self._module.by_id[id]
        function = self._module.add_function(f"{callee.id}_as_method")
        function.spec.is_stateful = callee.spec.is_stateful
        typed = dict(zip(new.inputs, callee.args, strict=False))
        args = {k: function.add_arg(name_for(k), typed[k].output().dtype) for k in keys[0]}
        captures = [function.add_arg(a.id, a.output().dtype) for a in callee.args[len(args) :]]
        shapes = [spec.shape for spec in method.inputs.values()]
        recorded = AttrValue(shapes=shapes + ["unknown"] * len(captures))
        function.attrs = function.attrs.updated({INPUT_SHAPES: recorded})
        operands = [*(args[key] for key in new.inputs), *captures]
        call = add_call(function, callee, [arg.output() for arg in operands])
        function.add_control_result(call)
        results = dict(zip(new.outputs, call.outputs, strict=True))
        for index, key in enumerate(keys[1]):
            function.add_result(function.add("Identity", [results[key]]).output(), f"out_{index}")
        concrete = objects.replace_function(number, function.id)
        concrete.bound_inputs[:] = objects.captures(id)
        set_shapes(concrete.output_signature, [new.outputs[key].shape for key in keys[1]])
        return True


def _only_call(function: Function) -> tuple[Function, list[int], list[int]] | None:
    """For a mere wrapper, return the callee, the args that it passes and the ports it gives."""
    working = [node for node in function.nodes if node.op not in ("Identity", "NoOp")]
    site = call_site(working[0]) if len(working) == 1 else None
    if site is None or site.kind != "call" or not all(r.inputs for r in function.results):
        return None
    positions = {arg.output(): index for index, arg in enumerate(function.args)}
    args = [positions.get(behind_identities(value), -1) for value in site.operands]
    results = [behind_identities(result.inputs[0]) for result in function.results]
    if -1 in args or any(value.producer is not site.node for value in results):
        return None
    return site.callees[0], args, [value.port for value in results]


def _keys(method: Wrapped, signature: Wrapped | None) -> tuple[list[str], list[str]] | None:
    """If the signature is this very method, return its keys for the method's inputs and outputs."""
    if signature is None or signature.callee is not method.callee:
        return None
    pairs = set(zip(method.operands, signature.operands, strict=True))
    keys = {own: key for own, key in pairs if isinstance(own, str) and isinstance(key, str)}
    by_port = {port: key for key, port in signature.ports.items()}
    is_same = (
        all(own == other if own not in keys else keys[own] == other for own, other in pairs)
        and len(method.inputs) == len({*keys.values()}) == len(signature.inputs)
        and by_port.keys() >= {*method.ports.values()}
    )
    if not is_same:
        return None
    return [keys[own] for own in method.inputs], [by_port[p] for p in method.ports.values()]


def _leader(method: str, wrapping: list[str], changed: list[str]) -> str | None:
    """Return the changed signature that `method` should follow, or None.

    If several signatures wrap the method, choose the one of the same name, or else the default.
    """
    candidates = wrapping if len(wrapping) == 1 else [method, DEFAULT_SIGNATURE]
    return next((name for name in candidates if name in wrapping and name in changed), None)


def _fits(old: Wrapped, new: Wrapped, outputs: list[str]) -> bool:
    return old.inputs == new.inputs and all(
        key in new.outputs and new.outputs[key].dtype == old.outputs[key].dtype for key in outputs
    )


def _warning(changed: list[str], left: list[str], *, is_keras: bool) -> Fault | None:
    stayed = [f"the loaded object's {quote_some(left, _MAX_NAMED)}"] if left else []
    if not (stayed := stayed + ["the model that Keras loads"] * is_keras):
        return None
    return Fault(
        "methods-unchanged",
        f"The edit reaches {quote_some(changed, _MAX_NAMED)} in `signatures`, but not "
        f"{', nor '.join(stayed)}. Call the model through `signatures`.",
    )
