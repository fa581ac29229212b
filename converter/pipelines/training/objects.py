"""Removes optimizers, training functions and unneeded variables from TensorFlow 2's objects.

A SavedModel describes its objects twice: in its `SavedObjectGraph`, and in its checkpoint.
A removed object leaves an empty one in its place, since keras_metadata.pb counts positions.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.protos.messages import Proto
from graphdef_ir.converter.serde.containers.object_graph import (
    ATTRIBUTES,
    ROOT,
    ObjectGraph,
    make_user_object,
)

_OPTIMIZERS = ("optimizer", "experimentalOptimizer", "tf_deprecated_optimizer")
# Keras 3 saves an optimizer as a plain object, which has this child.
_OPTIMIZER_CHILD = "_trainable_variables_indices"
# TensorFlow Hub and Keras's TFSMLayer read these lists of the root object.
_WEIGHT_LISTS = ("variables", "trainable_variables", "non_trainable_variables")


class Objects:
    """Both descriptions of a SavedModel's objects, opened for pruning."""

    def __init__(self, graph: ObjectGraph, stored: Proto, trains: Callable[[str], bool]) -> None:
        """`stored` is the checkpoint's object graph. `trains` takes the name of a function."""
        saved, self._graph, self._nodes = graph.message, graph, graph.objects
        self.saved, self.stored = saved, stored
        _require_whole(saved.nodes, (one.bound_inputs for one in saved.concrete_functions.values()))
        _require_whole(stored.nodes)
        self._training = set(filter(trains, saved.concrete_functions))
        self._twins = _twins(saved, stored)
        self._optimizers = {id for id, node in enumerate(self._nodes) if _is_optimizer(node)}
        self._state = {
            id
            for id, node in enumerate(self._nodes)
            if node.HasField("variable") or (node.HasField("resource") and node.saveable_objects)
            if not node.registered_saver
        }
        self._trainers = {
            id
            for id in range(len(self._nodes))
            if (traces := graph.functions(id)) and self._training.issuperset(traces)
        }
        self._paths = _paths(stored)

    def keep_signatures(self, names: Collection[str]) -> None:
        for node in self._nodes:
            if node.user_object.identifier == "signature_map":
                _keep(node.children, lambda child: child.local_name in names)

    def has_inference(self) -> bool:
        """Whether any function that does not train would stay."""
        return any(
            self._graph.functions(child.node_id)
            for id in self._live(())
            if self._nodes[id].HasField("user_object")
            for child in self._nodes[id].children
            if child.node_id not in self._trainers
        )

    def loses_state(self) -> bool:
        return not self._state | self._optimizers <= self._live(())

    def prune(self, needed_keys: Iterable[str], called: set[str]) -> Callable[[str], str | None]:
        """Change both object graphs. Return what gives a tensor's new key, or None if it goes.

        The top-level graph needs `needed_keys`, and calls the functions `called`.
        """
        live = self._live(needed_keys)
        for id, node in enumerate(self._nodes):
            _cut(node, live, is_live=id in live)
            if id not in live:
                make_user_object(node, "_generic_user_object")
            elif node.HasField("function"):
                _keep(node.function.concrete_functions, lambda name: name not in self._training)
            _keep(node.dependencies, lambda other: other.node_id in live)
        used = {name for id in live for name in self._graph.functions(id)}
        used |= {name for name in called if live.issuperset(self._graph.captures(name))}
        used |= {node.captured_tensor.concrete_function for node in self._nodes}
        for name in set(self.saved.concrete_functions) - used:
            del self.saved.concrete_functions[name]
        return self._prune_stored({twin for id, twin in self._twins.items() if id not in live})

    def _prune_stored(self, gone: set[int]) -> Callable[[str], str | None]:
        nodes = self.stored.nodes
        live = set(range(len(nodes))) - gone
        owners: dict[str, str | None] = {o: None for id in gone for o in _owners(nodes[id])}
        for id, node in enumerate(nodes):
            _cut(node, live, is_live=id in live)
        # A key is the shortest path to its object. That of a weight may have led through Adam.
        for id, path in _paths(self.stored).items():
            owners[self._paths[id]] = path

        def new_key(key: str) -> str | None:
            owner, mark, attribute = key.partition(ATTRIBUTES)
            path = owners.get(owner, owner) if mark else owner
            return None if path is None else path + mark + attribute

        for attribute in (attribute for node in nodes for attribute in node.attributes):
            attribute.checkpoint_key = new_key(attribute.checkpoint_key)
        return new_key

    def _live(self, needed_keys: Iterable[str]) -> set[int]:
        """Return the objects that stay. State stays only where something needs it."""
        roots = [ROOT, *self._weights(), *filter(None, map(self._graph.restored_from, needed_keys))]
        # An optimizer stays only if it alone holds a variable that inference reads.
        for optimizers in (self._optimizers, set()):
            optional = self._state | self._trainers | optimizers
            live = reachable(roots, partial(self._needs, optional=optional))
            if live & self._state <= self._held_within(live):
                return live
        message = "Inference needs a variable that only an object for training holds. Use `freeze`."
        raise Fault("invalid-edit", message)

    def _held_within(self, live: set[int]) -> set[int]:
        return reachable([ROOT], lambda id: live.intersection(_held(self._nodes[id])))

    def _needs(self, id: int, optional: set[int]) -> Iterator[int]:
        node = self._nodes[id]
        yield from (child.node_id for child in node.children if child.node_id not in optional)
        yield from (one.node_id for one in node.dependencies if one.node_id not in self._trainers)
        for name in set(self._graph.functions(id)) - self._training:
            yield from self._graph.captures(name)
        for functions in node.saveable_objects.values():
            yield from (functions.save_function, functions.restore_function)

    def _weights(self) -> set[int]:
        """Return the state of layers and metrics, without which Keras refuses to load them."""
        nodes = self._nodes
        owners = [
            i for i, n in enumerate(nodes) if n.user_object.identifier.startswith("_tf_keras")
        ]
        owners += [c.node_id for c in nodes[0].children if c.local_name in _WEIGHT_LISTS]
        return self._state & reachable(owners, lambda id: {*_held(nodes[id])} - self._optimizers)


def _is_optimizer(node: Proto) -> bool:
    has_child = any(child.local_name == _OPTIMIZER_CHILD for child in node.children)
    return has_child or node.user_object.identifier in _OPTIMIZERS or bool(node.slot_variables)


def _require_whole(nodes: Proto, captures: Iterable[Iterable[int]] = ()) -> None:
    named = (id for ids in (*map(_held, nodes), *captures) for id in ids)
    if not all(0 <= id < len(nodes) for id in named):
        raise Fault("invalid-value", "An object graph names an object that it lacks.")


def _held(node: Proto) -> list[int]:
    slots = [slot.slot_variable_node_id for slot in node.slot_variables]
    return [child.node_id for child in node.children] + slots


def _owners(stored: Proto) -> list[str]:
    return [held.checkpoint_key.partition(ATTRIBUTES)[0] for held in stored.attributes]


def _twins(saved: Proto, stored: Proto) -> dict[int, int]:
    """Return each object's position in the checkpoint. The loader also matches them by name."""
    twins, pending = {0: 0} if stored.nodes else {}, [0] if stored.nodes else []
    for id in pending:
        named = {child.local_name: child.node_id for child in stored.nodes[twins[id]].children}
        for child in saved.nodes[id].children:
            if child.local_name in named and child.node_id not in twins:
                twins[child.node_id] = named[child.local_name]
                pending.append(child.node_id)
    for id in pending:
        slots = {
            (slot.original_variable_node_id, slot.slot_name): slot.slot_variable_node_id
            for slot in stored.nodes[twins[id]].slot_variables
        }
        for slot in saved.nodes[id].slot_variables:
            if (key := (twins.get(slot.original_variable_node_id), slot.slot_name)) in slots:
                twins[slot.slot_variable_node_id] = slots[key]
    return twins


def _paths(stored: Proto) -> dict[int, str]:
    """Return the shortest path to each object, spelled as in a checkpoint's keys."""
    paths, pending = {0: ""}, [0] if stored.nodes else []
    for id in pending:
        for child in stored.nodes[id].children:
            if child.node_id not in paths:
                step = child.local_name.replace(".", "..").replace("/", ".S")
                paths[child.node_id] = f"{paths[id]}/{step}" if id else step
                pending.append(child.node_id)
    return paths


def _cut(node: Proto, live: set[int], *, is_live: bool) -> None:
    """Empty an object that goes, and make one that stays forget those that go."""
    if not is_live:
        node.Clear()
    _keep(node.children, lambda child: child.node_id in live)
    _keep(
        node.slot_variables,
        lambda slot: {slot.slot_variable_node_id, slot.original_variable_node_id} <= live,
    )


def _keep(repeated: Proto, is_kept: Callable[[Proto], bool]) -> None:
    for index in reversed(range(len(repeated))):
        if not is_kept(repeated[index]):
            del repeated[index]
