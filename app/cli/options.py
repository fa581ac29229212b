"""Arguments and options that several subcommands take."""

from typing import Annotated

from typer import Argument, Option

from graphdef_ir.schemas.options import Encoding, Kind, Names, Retvals, ShapeChecks

Source = Annotated[
    str,
    Argument(
        metavar="FILE", help="A model, a SavedModel folder, a document, or - for standard input."
    ),
]
Output = Annotated[
    str, Option("--output", "-o", metavar="PATH", help="Where to write; - is standard output.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, as the HTTP route gives it.")]
Tags = Annotated[
    str | None,
    Option(metavar="A,B", help="The tags of a SavedModel's meta graph. [default: the first]"),
]
ReadKind = Annotated[Kind | None, Option(help="What the model is. [default: detected]")]
ReadEncoding = Annotated[
    Encoding | None, Option(help="How the model is written. [default: detected]")
]

WriteKind = Annotated[Kind | None, Option(help="What to write. [default: the document's kind]")]
WriteEncoding = Annotated[
    Encoding | None, Option(help="How to write the model. [default: by the suffix, or binary]")
]
Float16 = Annotated[
    bool, Option("--float16", help="With --encoding tfjs, store the weights as float16.")
]
Function = Annotated[
    str | None, Option(metavar="ID", help="The function to write as the function_def or the graph.")
]
NamesOption = Annotated[Names, Option(help="With strict, a name that must change is an error.")]
RetvalsOption = Annotated[
    Retvals, Option(help="With restore_names, name the returned tensors and write no _Retval.")
]
Force = Annotated[bool, Option("--force", help="Write the model in spite of errors.")]
ForceEdits = Annotated[
    bool, Option("--force", help="Write the model in spite of errors, and force each --set-shape.")
]
FailOnWarnings = Annotated[
    bool, Option("--fail-on-warnings", help="Refuse a graph that has a warning, with status 1.")
]
ShapesOption = Annotated[
    ShapeChecks, Option(help="Whether shapes that do not fit are ignored, a warning or an error.")
]
MaxDiagnostics = Annotated[
    int, Option(min=1, metavar="N", help="List at most this many errors, and as many warnings.")
]
Verbose = Annotated[
    bool, Option("--verbose", "-v", help="List every change, and do not sum up those alike.")
]
WeightsFrom = Annotated[
    str | None,
    Option(metavar="MODEL", help="The model that holds detached tensors, variables/ and assets/."),
]
