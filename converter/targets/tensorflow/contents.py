"""What a SavedModel holds. Whoever only protects one need not load the code that writes one."""

from collections import Counter

from graphdef_ir.converter.ir.traits import VARIABLE_OPS
from graphdef_ir.converter.serde.index.symbol_table import bodies
from graphdef_ir.schemas.document import Document

GRAPH_FILES = {"binary": "saved_model.pb", "text": "saved_model.pbtxt"}
PARTS = ("variables", "assets", "assets.extra", "debug", "keras_metadata.pb", "tfhub_module.pb")
FINGERPRINT = "fingerprint.pb"


def count_variables(document: Document) -> Counter[str]:
    """Count the variables of each dtype and shape."""
    return Counter(
        repr([node.attrs.get(key) for key in ("dtype", "shape")])
        for body, _ in bodies(document)
        for node in body.nodes
        if node.op in VARIABLE_OPS
    )
