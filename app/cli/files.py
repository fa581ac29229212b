"""Reads what a subcommand's arguments name, and writes its result to `-o`.

Writing loads every target, so it is imported only by the methods that need it.
"""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphdef_ir.app.cli import terminal
from graphdef_ir.app.cli.terminal import TROUBLE, Trouble, reporting, working
from graphdef_ir.converter.api import UnreadableError
from graphdef_ir.converter.api.text import decode_text, is_document, parse_json
from graphdef_ir.converter.model.reading import Source, read
from graphdef_ir.converter.model.tags import require_serving
from graphdef_ir.converter.output import losses
from graphdef_ir.converter.output.guard import Guard, Loss
from graphdef_ir.converter.output.streams import STREAM
from graphdef_ir.schemas.options import FORM_OPTIONS, Encoding, Limits

if TYPE_CHECKING:
    from graphdef_ir import Edited, Export


class Files:
    """The inputs and the output of one run. The output cannot destroy an input."""

    def __init__(self, limits: Limits, output: str = STREAM) -> None:
        self.guard = Guard(limits, output)
        self._encodings: list[Encoding | None] = []
        """That of each input which `read` has read. A document has none."""

    @property
    def is_stdout(self) -> bool:
        with reporting():
            return self.guard.is_stdout

    @property
    def reports_to_stderr(self) -> bool:
        """Once the result is written, a closed standard output is no reason to fail."""
        return self.is_stdout or sys.stdout is None

    def open(self, argument: str, loss: Loss | None = None) -> Any:
        """Open a model or a document. Without `loss`, the result may not replace it."""
        with working(f"Reading {argument}", invalid=TROUBLE, source=argument):
            return self.guard.open(argument, loss)

    def read(self, argument: str, tags: str | None, *, to_change: bool = False) -> Source:
        """Import a model, and leave a document to the operation, whose finding its errors are."""
        opened = self.open(argument, losses.of_original if to_change else None)
        with working(f"Reading {argument}", invalid=TROUBLE, source=argument):
            data = opened.read()
            source: Source = replace(opened, read=lambda: data)
            if is_document(data):
                if tags is not None:
                    raise Trouble(f"--tags is for a model, and {argument} is a document")
                self._encodings.append(None)
                return source
            model = read(source, self.guard.limits, tags=tags)
            if to_change and tags is None:
                require_serving(model.shell)
        # The checks repeat whatever else import has to say.
        mended = [found for found in model.shell.diagnostics if found.code == "not-preserved"]
        terminal.print_diagnostics(mended, 0, err=True)
        self._encodings.append(model.sources.encoding)
        return model

    def runnable(self, argument: str) -> Any:
        """Open a model, or else protect what may be an ONNX model's folder or archive."""
        with reporting(source=argument):
            source = self.guard.source(argument)
            with contextlib.suppress(UnreadableError):
                return source if isinstance(source, bytes) else self.guard.open(argument)
        return source

    def path_or_bytes(self, argument: str) -> str | bytes:
        """For an input that need not be a model, such as a checkpoint."""
        with reporting(source=argument):
            return self.guard.source(argument)

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the library's arguments for the flags, with the files that they name opened."""
        options = given | {"limits": self.guard.limits}
        if "weights" in given:
            options["weights"] = self.open(given["weights"], losses.of_weights)
        for name in given.keys() & {"checkpoint", "set_weights", "feeds"}:
            options[name] = self.path_or_bytes(given[name])
        if "feed" in given:
            options["feed"] = [*map(self._feed, given["feed"])]
        if "edits" in given:
            with reporting(source=given["edits"]):
                options["edits"] = parse_json(decode_text(self.open(given["edits"]).read()))
                if not isinstance(options["edits"], list):
                    raise Trouble(
                        f'{given["edits"]} must hold a list, such as [{{"edit": "sort"}}]'
                    )
        return options

    def _feed(self, entry: str) -> object:
        """Read the array of `KEY=x.npy`. Only the command takes a value for a file's name."""
        key, _, path = entry.partition("=")
        if not path.lower().endswith(".npy"):
            return entry
        from graphdef_ir.converter.api.running import read_npy

        with reporting(source=path):
            self.guard.protect(path)
            return key.strip(), read_npy(Path(path).read_bytes())

    def form(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the kind and the encoding, from the flags or else from the output's suffix."""
        from graphdef_ir.converter.output import suffixes

        output = self.guard.output
        by_suffix = {"kind": suffixes.kind_of(output), "encoding": suffixes.encoding_of(output)}
        return {name: given.get(name, value) for name, value in by_suffix.items()}

    def wants_document(
        self,
        given: dict[str, Any],
    ) -> bool:
        """Whether a changed model is written as a document. Without a suffix, the input decides."""
        from graphdef_ir.converter.output import suffixes

        if given.keys() & FORM_OPTIONS or self.guard.output.endswith("/"):
            return False
        by_suffix = suffixes.encoding_of(self.guard.output)
        if by_suffix is None:
            return self._encodings[:1] == [None] and "weights" not in given
        return by_suffix == "json"

    def save(self, result: "Export | Edited", **form: Any) -> None:
        from graphdef_ir.converter.api.results import written_of
        from graphdef_ir.converter.output import saving

        with working("Exporting"):
            written = written_of(result, **form)
        terminal.print_findings(written.findings, written.renames)
        with reporting():
            for path in saving.save(written, self.guard):
                terminal.say(f"Removed {path}, which described the old model.")
        terminal.print_quantized(written.quantized)

    def save_bytes(self, data: bytes, what: str) -> None:
        from graphdef_ir.converter.output import saving

        with reporting():
            saving.save_bytes(data, self.guard, what)
