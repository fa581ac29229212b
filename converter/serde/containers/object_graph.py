"""A SavedModel's object graph, opened for change. No object's number ever changes."""

from collections import Counter

from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.protos.messages import Proto, parse_stored
from graphdef_ir.converter.serde.containers.packed import pack, unpack
from graphdef_ir.converter.serde.from_core import top_level

ROOT = 0
MISMATCH = "object-graph-mismatch"
ATTRIBUTES, _SLOT = "/.ATTRIBUTES/", "/.OPTIMIZER_SLOT/"


class ObjectGraph:
    """The `SavedObjectGraph`, with ids in place of the names of nodes and functions."""

    def __init__(self, module: Module) -> None:
        meta = top_level(module).meta_graph
        assert meta is not None and meta.object_graph is not None
        self._meta, self._module = meta, module
        ids = unpack(meta.object_graph, "SavedObjectGraph")
        self.message = parse_stored("SavedObjectGraph", ids)
        self.objects = self.message.nodes
        self._children: list[dict[str, int]]
        self._children = [{c.local_name: c.node_id for c in one.children} for one in self.objects]
        self._parents = Counter(child.node_id for one in self.objects for child in one.children)
        self._detached: set[str] = set()
        self.is_changed = False

    def kind(self, number: int | None) -> str | None:
        """Return `variable`, `resource`, `asset` and so on, or None if there is no such object."""
        is_there = number is not None and 0 <= number < len(self.objects)
        return self.objects[number].WhichOneof("kind") if is_there else None

    def children(self, number: int | None) -> dict[str, int]:
        return self._children[number] if number is not None and self.kind(number) else {}

    def functions(self, number: int | None) -> list[str]:
        """Return the ids of the functions that calling the object may run."""
        if self.kind(number) == "bare_concrete_function":
            return [self.objects[number].bare_concrete_function.concrete_function_name]
        is_traced = self.kind(number) == "function"
        return [*self.objects[number].function.concrete_functions] if is_traced else []

    def captures(self, function: str) -> list[int]:
        """Return the objects that the loader passes as the function's last args."""
        known = self.message.concrete_functions
        return [*known[function].bound_inputs] if function in known else []

    def restored_from(self, key: str) -> int | None:
        """Return the object that a checkpoint key belongs to. The key spells the path to it."""
        path, is_slot, slot = key.rpartition(ATTRIBUTES)[0].partition(_SLOT)
        if not is_slot:
            return self._follow(path)
        owner, _, name = slot.rpartition("/")
        wanted, optimizer = (self._follow(path), _unescaped(name)), self._follow(owner)
        slots = self.objects[optimizer].slot_variables if self.kind(optimizer) else ()
        found = (s for s in slots if (s.original_variable_node_id, s.slot_name) == wanted)
        return next((one.slot_variable_node_id for one in found), None)

    def _follow(self, path: str) -> int | None:
        number: int | None = ROOT
        for step in filter(None, path.split("/")):
            number = self.children(number).get(_unescaped(step))
        return number

    def attach(self, parent: int, name: str) -> Proto:
        """Return a blank object that takes the place of the child `name`."""
        number = self.detach(parent, name)
        if number is None:
            number = len(self.objects)
            self.objects.add()
            self._children.append({})
        self.objects[number].Clear()
        self.objects[parent].children.add(node_id=number, local_name=name)
        self._children[parent][name], self._parents[number] = number, 1
        self.is_changed = True
        return self.objects[number]

    def detach(self, parent: int, name: str) -> int | None:
        """Remove a child. If that was a function's last use, empty it and return its number."""
        if (number := self._children[parent].pop(name, None)) is None:
            return None
        children = self.objects[parent].children
        del children[[child.local_name for child in children].index(name)]
        self._parents[number] -= 1
        self.is_changed = True
        if self._parents[number] or not self.functions(number):
            return None
        self._detached.update(self.functions(number))
        self.objects[number].Clear()
        make_user_object(self.objects[number], "_generic_user_object")
        return number

    def replace_function(self, number: int, id: str) -> Proto:
        """Make an object with one trace run the function `id`. Return a copy of the old entry."""
        [old], saved, known = (
            self.functions(number),
            self.objects[number],
            self.message.concrete_functions,
        )
        known[id].CopyFrom(known[old])
        if saved.HasField("function"):
            saved.function.concrete_functions[:] = [id]
        else:
            saved.bare_concrete_function.concrete_function_name = id
        self._detached.add(old)
        return known[id]

    def store(self, called: set[str]) -> None:
        """Write the changes to the meta graph. `called` are the functions that the graph calls.

        Their entries stay, since they tell which object each operand of such a call stands for.
        """
        numbers = range(len(self.objects))
        unused = self._detached - called - {id for n in numbers for id in self.functions(n)}
        for id in unused:
            self.message.concrete_functions.pop(id, None)
        self._meta.object_graph = packed = pack(self.message)
        self._module.anchored = (self._module.anchored - unused) | packed.functions.keys()
        self._module.version += 1


def make_user_object(saved: Proto, identifier: str) -> None:
    saved.user_object.identifier = identifier
    saved.user_object.version.producer = saved.user_object.version.min_consumer = 1


def _unescaped(step: str) -> str:
    return ".".join(part.replace(".S", "/") for part in step.split(".."))
