"""The ops and dtypes that TensorFlow.js runs."""

import functools
import json
from importlib import resources
from typing import Any, NamedTuple

from graphdef_ir.converter.protos.tfjs import WeightType

NARROWED: dict[str, WeightType] = {
    "float16": "float32",
    "float32": "float32",
    "float64": "float32",
    "int8": "int32",
    "uint8": "int32",
    "int32": "int32",
    "int64": "int32",
    "complex64": "complex64",
    "complex128": "complex64",
    "bool": "bool",
    "string": "string",
}
"""The dtypes that TensorFlow.js accepts, each with the dtype that it is stored as."""


class Op(NamedTuple):
    reads_list: bool
    """Such an op takes its control inputs for data, unless they are NoOps."""
    attrs: dict[str, Any]
    """The attrs that TensorFlow.js reads, each with its default there or None."""


@functools.cache
def tfjs_ops() -> dict[str, Op]:
    lines = (resources.files(__package__) / "ops.txt").read_text().splitlines()
    rows = [json.loads(line) for line in lines if not line.startswith("#")]
    return {name: Op(reads_list, attrs) for name, reads_list, attrs in rows}
