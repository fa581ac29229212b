"""What `app/` and the public package may import.

This module is light enough for `graphdef-ir --help`. Those beside it load numpy and protobuf.
"""

from graphdef_ir.converter.errors import GraphDefError, InvalidError, TooLargeError, UnreadableError
from graphdef_ir.converter.printable import printable, printable_json
from graphdef_ir.converter.progress import watching_steps

__all__ = [
    "GraphDefError",
    "InvalidError",
    "TooLargeError",
    "UnreadableError",
    "printable",
    "printable_json",
    "watching_steps",
]
