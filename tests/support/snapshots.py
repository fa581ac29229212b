"""What is promised to users, as text. Run this module to write the snapshots anew."""

import inspect
import json
import re

import msgspec
import typer

import graphdef_ir
from graphdef_ir import ir
from graphdef_ir.app.cli import main
from graphdef_ir.app.main import app
from tests.support.edit_table import with_edit_table
from tests.support.tools import ROOT

_PROTOCOLS = ("__init__", "__iter__", "__len__", "__contains__", "_repr_svg_")


def library():
    lines = []
    for name in graphdef_ir.__all__:
        member = getattr(graphdef_ir, name)
        if inspect.isclass(member) and issubclass(member, Exception | dict):
            lines.append(f"{name} < {member.__base__.__name__}")
        elif inspect.isclass(member) and issubclass(member, msgspec.Struct):
            lines.append(f"{name}: {', '.join(member.__struct_fields__)}")
        else:
            lines.append(name + _arguments(member))
    return "\n".join([*lines, ""])


def graph_api():
    """The public members of each class, with their arguments or whether they can be assigned."""
    lines = []
    for name in ir.__all__:
        member = getattr(ir, name)
        if not inspect.isclass(member):
            lines.append(name + _arguments(member))
            continue
        for key, held in vars(member).items():
            if isinstance(held, property) and not key.startswith("_"):
                lines.append(f"{name}.{key}{' = ' * bool(held.fset)}".rstrip())
            elif inspect.isfunction(held) and (key in _PROTOCOLS or not key.startswith("_")):
                lines.append(f"{name}.{key}{_arguments(held)}")
        lines += [f"{name}.{field}" for field in getattr(member, "_fields", ())]
    return "\n".join([*lines, ""])


def _arguments(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return re.sub(r"=Limits\(.*?\)", "=Limits()", str(inspect.Signature(bare)))


def command():
    group = typer.main.get_command(main)
    lines = [
        f"{name}: {' '.join('|'.join(parameter.opts) for parameter in subcommand.params)}"
        for name, subcommand in {"graphdef-ir": group, **group.commands}.items()
    ]
    return "\n".join([*lines, ""])


def _json(value):
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


SNAPSHOTS = {
    "docs/openapi.json": lambda: _json(app.openapi()),
    "docs/document.schema.json": lambda: _json(graphdef_ir.document_schema()),
    "docs/edits.md": lambda: with_edit_table((ROOT / "docs/edits.md").read_text("utf-8")),
    "tests/promises/library.txt": library,
    "tests/promises/ir.txt": graph_api,
    "tests/promises/command.txt": command,
}

if __name__ == "__main__":
    for path, make in SNAPSHOTS.items():
        (ROOT / path).write_text(make(), encoding="utf-8")
