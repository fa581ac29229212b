"""Finds the Placeholders that a signature needs and does not take."""

from collections.abc import Iterator

from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.attrs import Role
from graphdef_ir.converter.ir.ops.edges import producer
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import PLACEHOLDER_OPS
from graphdef_ir.converter.serde.index.references import tensor_references
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES, TensorInfo
from graphdef_ir.schemas.document import Document


def unfed_inputs(document: Document) -> Iterator[tuple[str, str]]:
    """Yield the key of each such signature, with the id of the Placeholder."""
    if document.graph is None or not document.signatures:
        return
    nodes = {node.id: node for node in document.graph.nodes}
    placeholders = {id for id, node in nodes.items() if node.op in PLACEHOLDER_OPS}
    for key, signature in document.signatures.items():
        fed = tensor_ids(signature.inputs)
        if key in OPERATION_SIGNATURES or placeholders <= fed:
            continue

        def before(id: str, fed: set[str] = fed) -> list[str]:
            node = None if id in fed else nodes.get(id)
            return [*map(producer, node.inputs), *node.control_inputs] if node else []

        needed = reachable(tensor_ids(signature.outputs), before)
        yield from ((key, id) for id in sorted(placeholders.intersection(needed) - fed))


def tensor_ids(infos: dict[str, TensorInfo]) -> set[str]:
    """Return the ids of the nodes that one side of a signature names."""
    return {
        reference.id
        for info in infos.values()
        for reference in tensor_references(Role.SIGNATURE, None, info, Place())
    }
