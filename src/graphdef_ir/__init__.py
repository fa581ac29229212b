"""TensorFlow graphs to a JSON IR and back, exactly, without TensorFlow."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphdef_ir.converter.api import (
        GraphDefError,
        InvalidError,
        TooLargeError,
        UnreadableError,
    )
    from graphdef_ir.converter.api.conversions import (
        check_document,
        dump_document,
        export_model,
        import_json,
        import_model,
        load_document,
        op_definition,
    )
    from graphdef_ir.converter.api.editing import edit_document, freeze_model, merge_documents
    from graphdef_ir.converter.api.results import Edited, Export, Frozen
    from graphdef_ir.converter.api.running import Outputs, run_model
    from graphdef_ir.converter.api.text import document_schema
    from graphdef_ir.converter.api.views import (
        diff_documents,
        diff_models,
        draw_document,
        infer_shapes,
        inspect_model,
        list_variables,
        read_variables,
    )
    from graphdef_ir.schemas.changes import Change
    from graphdef_ir.schemas.diagnostics import Diagnostic, Quantized, Rename, Report
    from graphdef_ir.schemas.document import Document
    from graphdef_ir.schemas.edits import Diff
    from graphdef_ir.schemas.graph import Arg, Function, Graph, Node, Result
    from graphdef_ir.schemas.inspection import Inspection
    from graphdef_ir.schemas.options import Limits
    from graphdef_ir.schemas.shapes import ShapeReport
    from graphdef_ir.schemas.values import AttrValue, FuncValue, Tensor
    from graphdef_ir.schemas.variables import Variable

__all__ = [
    "Arg",
    "AttrValue",
    "Change",
    "Diagnostic",
    "Diff",
    "Document",
    "Edited",
    "Export",
    "Frozen",
    "FuncValue",
    "Function",
    "Graph",
    "GraphDefError",
    "Inspection",
    "InvalidError",
    "Limits",
    "Node",
    "Outputs",
    "Quantized",
    "Rename",
    "Report",
    "Result",
    "ShapeReport",
    "Tensor",
    "TooLargeError",
    "UnreadableError",
    "Variable",
    "check_document",
    "diff_documents",
    "diff_models",
    "document_schema",
    "draw_document",
    "dump_document",
    "edit_document",
    "export_model",
    "freeze_model",
    "import_json",
    "import_model",
    "infer_shapes",
    "inspect_model",
    "list_variables",
    "load_document",
    "merge_documents",
    "op_definition",
    "read_variables",
    "run_model",
]

# Searched on first use, the lightest first, so that a program loads little that it does not need.
_MODULES = (
    "schemas.options",
    "schemas.diagnostics",
    "schemas.values",
    "schemas.graph",
    "schemas.document",
    "schemas.inspection",
    "schemas.shapes",
    "schemas.variables",
    "converter.api",
    "converter.api.text",
    "converter.api.views",
    "converter.api.results",
    "converter.api.conversions",
    "converter.api.editing",
    "converter.api.running",
)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "ir":
            return importlib.import_module(f"{__name__}.ir")
        for module in _MODULES if name in __all__ else ():
            members = vars(importlib.import_module(f"{__name__}.{module}"))
            if name in members:
                globals()[name] = members[name]
                return members[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
