"""`graphdef-ir inspect`, `shapes`, `diff` and `draw`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphdef_ir
from graphdef_ir.app.cli import terminal
from graphdef_ir.app.cli.options import AsJson, File, OneFormatOutput, files_of, with_flags
from graphdef_ir.app.cli.running import print_comparison
from graphdef_ir.app.cli.terminal import print_table, working
from graphdef_ir.schemas.options import DiffOptions, DrawOptions, ReadOptions, ShapeOptions

if TYPE_CHECKING:
    from graphdef_ir import Inspection
    from graphdef_ir.schemas.shapes import TensorShape

_MAX_OPS = 15
_MAX_SYMBOL = 12


@with_flags(ReadOptions)
def inspect(context: typer.Context, source: File, as_json: AsJson = False, **given: Any) -> None:
    """Show a model's signatures, inputs, outputs and size."""
    model = files_of(context).open(source)
    with working(f"Inspecting {source}", invalid=terminal.TROUBLE, source=source):
        found = graphdef_ir.inspect_model(model, **given, limits=context.obj)
    if as_json:
        terminal.print_json(found)
    else:
        _print_interface(found)
        _print_figures(found)


@with_flags(ShapeOptions)
def shapes(context: typer.Context, source: File, as_json: AsJson = False, **given: Any) -> None:
    """Show the dtype and shape of every tensor. The exit status is 1 if a node cannot run."""
    model = files_of(context).open(source)
    with working(f"Reading {source}", invalid=terminal.TROUBLE, source=source):
        report = graphdef_ir.infer_shapes(model, **given, limits=context.obj)
    if as_json:
        terminal.print_json(report)
    else:
        _print_shapes(report.tensors)
        print_table([(op,) for op in report.ops_without_rule], title="Ops without a rule")
        terminal.print_diagnostics(report.diagnostics, report.errors + report.warnings, err=False)
    raise typer.Exit(terminal.FOUND if report.errors else 0)


def _print_shapes(tensors: "list[TensorShape]") -> None:
    """Print a row for each tensor. Long symbols become s1, s2 and so on, and are listed below."""
    aliases: dict[str, str] = {}

    def short(factor: str) -> str:
        if len(factor) <= _MAX_SYMBOL or factor.isdigit():
            return factor
        return aliases.setdefault(factor, f"s{len(aliases) + 1}")

    def spelled(shape: list[int | str] | str) -> str:
        if isinstance(shape, str):
            return shape
        return f"[{', '.join('*'.join(map(short, str(size).split('*'))) for size in shape)}]"

    print_table(
        (terminal.where(t.function, t.value), t.dtype or "?", spelled(t.shape)) for t in tensors
    )
    print_table(((alias, symbol) for symbol, alias in aliases.items()), title="Symbols")


@with_flags(DiffOptions)
def diff(
    context: typer.Context,
    before: Annotated[str, typer.Argument(metavar="BEFORE", help="A model or a document.")],
    after: Annotated[
        str, typer.Argument(metavar="AFTER", help="The model or document to compare it with.")
    ],
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Compare two models.

    This compares the graphs, variables and assets. With --run, it runs both models and compares
    their outputs instead. The exit status is 1 if anything differs.
    """
    files = files_of(context)
    if "run" in given:
        old, new = files.runnable(before), files.runnable(after)
    else:
        tags = given.pop("tags", None)
        old, new = files.read(before, tags), files.read(after, tags)
    with working("Comparing", invalid=terminal.TROUBLE):
        found = graphdef_ir.diff_models(old, new, **files.options(given))
    if as_json:
        terminal.print_json(found)
    elif found.run:
        print_comparison(found.run)
    else:
        terminal.print_changes(found.changes, verbose=True)
        for sentence in found.not_compared:
            terminal.say(f"warning: {sentence}")
    raise typer.Exit(0 if found.same else terminal.FOUND)


@with_flags(DrawOptions)
def draw(context: typer.Context, source: File, output: OneFormatOutput = "-", **given: Any) -> None:
    """Draw the graph or a function as SVG, with name scopes folded."""
    from graphdef_ir.converter.output.suffixes import PICTURE

    files = files_of(context)
    model = files.read(source, given.pop("tags", None))
    with working(f"Drawing {source}"):
        picture = graphdef_ir.draw_document(model, **files.options(given))
    files.save_bytes(picture.encode(), PICTURE)


def _print_interface(found: "Inspection") -> None:
    facts = {
        "kind": f"{found.kind} ({found.encoding or 'document'})",
        "producer": found.versions.producer if found.versions else "",
        "TensorFlow": found.tensorflow_version,
        "tags": ",".join(found.tags),
        "meta graphs": "; ".join(",".join(tags) or "no tags" for tags in found.tag_sets),
        "checkpoint": "".join(found.checkpoints[:1]),
        "other checkpoints": ", ".join(found.checkpoints[1:]),
        "nodes": f"{found.nodes:,}",
        "functions": f"{found.functions:,}",
        "constants": totals_in_words(
            found.weights.tensors, found.weights.elements, found.weights.bytes
        ),
        "variables": totals_in_words(
            found.variables.tensors, found.variables.elements, found.variables.bytes
        ),
        "unknown ops": ", ".join(found.unknown_ops),
    }
    print_table((key, value) for key, value in facts.items() if value != "")
    for key, signature in found.signatures.items():
        rows = [
            (side, name, info.value or "(several tensors)", info.dtype or "", info.shape)
            for side, infos in (("input", signature.inputs), ("output", signature.outputs))
            for name, info in infos.items()
        ]
        print_table(rows if not key.startswith("__saved_model_") else [], title=f"Signature {key}")
    _print_traced_functions(found)
    inputs = ((i.value, i.dtype or "?", i.shape, "optional" * i.optional) for i in found.inputs)
    print_table(inputs, title="Inputs")
    guessed = any(output.guess for output in found.likely_outputs)
    outputs = ((o.value, o.dtype or "?", o.shape, o.op, o.reason) for o in found.likely_outputs)
    print_table(outputs, title="Likely outputs (guesses)" if guessed else "Outputs")


def _print_traced_functions(found: "Inspection") -> None:
    """The model's own come in full, and those of its parts, such as layers, by name."""
    names = [*found.traced_functions]
    own = [name for name in names if "." not in name.partition(".trace_")[0]] or names
    for name in own:
        traced = found.traced_functions[name]
        rows = [
            (side, key, info.dtype or "", "" if info.shape is None else info.shape)
            for side, infos in (("input", traced.inputs), ("output", traced.outputs))
            for key, info in infos.items()
        ]
        fixed = [(f"traced for {key}={value}",) for key, value in traced.arguments.items()]
        print_table([*rows, *fixed], title=f"Function {name}")
    others = sorted({*names} - {*own})
    more = [(f"… {len(others) - _MAX_OPS} more",)] if len(others) > _MAX_OPS else []
    print_table([*zip(others[:_MAX_OPS]), *more], title="Other functions")


def _print_figures(found: "Inspection") -> None:
    ops = [(op, f"{count:,}") for op, count in found.ops.items()]
    more = [(f"… {len(ops) - _MAX_OPS} more",)] if len(ops) > _MAX_OPS else []
    print_table([*ops[:_MAX_OPS], *more], title="Ops")
    print_table(
        ((device, f"{count:,}") for device, count in found.devices.items()), title="Devices"
    )
    served = (
        (terminal.where(r.function, r.node), r.op, r.device) for r in found.on_parameter_servers
    )
    print_table(served, title="On parameter servers")
    tensors = (
        (terminal.where(t.function, t.node), t.dtype, t.shape, size_in_words(t.bytes))
        for t in found.largest_tensors[:5]
    )
    print_table(tensors, title="Largest constants")


def totals_in_words(tensors: int, elements: int, size: int) -> str:
    noun = "element" if elements == 1 else "elements"
    return f"{tensors:,} ({elements:,} {noun}, {size_in_words(size)})" if tensors else ""


def size_in_words(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
