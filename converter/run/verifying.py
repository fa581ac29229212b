"""Compares what freezing has written with its source."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import read
from graphdef_ir.converter.pipelines.edits import run_edits
from graphdef_ir.converter.pipelines.loaders.traced import sign_traced_functions
from graphdef_ir.converter.progress import step
from graphdef_ir.converter.run.comparing import compare
from graphdef_ir.converter.run.ends import Wanted
from graphdef_ir.converter.run.engines import Engines
from graphdef_ir.converter.run.graphs import GraphSubject
from graphdef_ir.converter.run.subject import Subject
from graphdef_ir.converter.serde.documents.sharing import unshared
from graphdef_ir.converter.targets.table import export
from graphdef_ir.converter.targets.target import Written
from graphdef_ir.schemas.diagnostics import Diagnostic
from graphdef_ir.schemas.edit_options import FreezeOptions
from graphdef_ir.schemas.edits import Edit, Extract
from graphdef_ir.schemas.freezing import Inference, SetValue
from graphdef_ir.schemas.options import ExportOptions
from graphdef_ir.schemas.running import Comparison
from graphdef_ir.schemas.signatures import AddOutput, KeepSignatures, RemoveOutput

_NEW_WEIGHTS = "The source was given the new weights too, so setting them was not compared."
_AFTER_INFERENCE = "The source was run with `inference` too, so that edit was not compared."
_BEFORE_ENCODING = (
    "The graph was verified before it was encoded. The written form was not run, and its weights "
    "were not compared."
)
# The share of an output's largest element by which rounded weights may move it.
_SLACK_OF_FLOAT16, _SLACK_OF_INT8 = 0.01, 0.1
_ROUNDED = (
    "Before its weights were rounded, the model agreed within the usual tolerances. Rounding may "
    "move an output by {:.0%} of its largest value. `atol` sets another limit."
)


class Verifier:
    """Compares a frozen model with its source. Create the verifier before freezing begins."""

    def __init__(
        self,
        source: Model,
        ends: Extract | KeepSignatures,
        edits: Iterable[Edit],
        options: FreezeOptions,
    ) -> None:
        self._engines, self._options = Engines(options, trusts=options.trust), options
        self._engines.choose()  # A missing engine is reported before the work, and not after it.
        self._source = _copy(source)
        each = [ends] if isinstance(ends, Extract) else [Extract(signature=n) for n in ends.names]
        sign_traced_functions(self._source, each)
        edits = [*edits]
        # The source must give the same outputs, or there would be nothing to compare them with.
        if outputs := [edit for edit in edits if isinstance(edit, AddOutput | RemoveOutput)]:
            names = [one.signature for one in each if one.signature]
            run_edits(self._source, [KeepSignatures(names=names)] * bool(names) + outputs)
        values = [edit for edit in edits if isinstance(edit, SetValue)]
        has_new_weights = options.set_weights is not None or (values and source.sources.variables)
        self._notes = [_NEW_WEIGHTS] if has_new_weights else []
        if any(isinstance(edit, Inference) for edit in edits):
            run_edits(self._source, [Inference()])
            self._notes.append(_AFTER_INFERENCE)
        self._wanted = [
            Wanted(one.signature, one.outputs, one.inputs, values, options.drop_writes)
            for one in each
        ]
        self._graph: Model | None = None
        self._unrounded: Written | None = None

    def keep(self, frozen: Model, form: ExportOptions) -> None:
        """Keep what is needed of the frozen model, which export uses up."""
        options, self._form = self._options, form
        self._signatures = {name: unshared(one) for name, one in frozen.shell.signatures.items()}
        if options.encoding == "tfjs" or options.kind.startswith("function"):
            self._graph = frozen.copy()
        elif form.quantizes and options.atol is None and options.rtol is None:
            self._unrounded = export(_copy(frozen), replace(form, float16=False, int8=False))

    @step("verifying")
    def verify(self, written: Written) -> Comparison:
        """Return how the result agrees with the source, or refuse."""
        slack = _SLACK_OF_INT8 if self._options.int8 else _SLACK_OF_FLOAT16
        found = {}
        with self._engines as engines:
            for wanted, name in zip(self._wanted, self._new_names(), strict=True):
                source = GraphSubject(_copy(self._source), wanted, engines)
                against = partial(compare, source, options=self._options, in_order=True)
                found[name] = against(self._result(self._unrounded or written, name))
                if self._unrounded and found[name].same:
                    found[name] = against(self._result(written, name), slack=slack)
                    found[name].notes.append(_ROUNDED.format(slack))
        joined = _joined(found)
        joined.notes += self._notes + ([_BEFORE_ENCODING] if self._graph else [])
        if not joined.same:
            raise _refusal(joined)
        return joined

    def _new_names(self) -> list[str]:
        """Return the name that each of the source's signatures has in the result."""
        old = [wanted.signature or "" for wanted in self._wanted]
        renamed = (name for name in self._signatures if name not in old)
        return [name if name in self._signatures else next(renamed, name) for name in old]

    def _result(self, written: Written, name: str) -> Subject:
        options = self._options
        if options.encoding == "onnx":
            self._engines.choose("onnxruntime")
            from graphdef_ir.converter.run.onnx_files import OnnxSubject

            return OnnxSubject.of(written, self._engines, self._form)
        model = self._graph or read(written.model, options.limits)
        # A GraphDef has no slot for the signature, and a meta graph keeps no order in it.
        if len(self._wanted) > 1:
            one, ordered = model.shell.signatures[name], self._signatures[name]
            one.inputs = {key: one.inputs[key] for key in ordered.inputs}
            one.outputs = {key: one.outputs[key] for key in ordered.outputs}
            return GraphSubject(model, Wanted(name), self._engines)
        if written.signature.outputs and not (self._graph or options.lift):
            model.shell.signatures = {DEFAULT_SIGNATURE: unshared(written.signature)}
        return GraphSubject(model, Wanted(), self._engines)


def _copy(model: Model) -> Model:
    copy = model.copy()
    copy.sources = model.sources.copy()
    return copy


def _joined(found: dict[str, Comparison]) -> Comparison:
    """Make one comparison of those of several signatures, with keys such as `signature/key`."""
    parts = found.values()
    if len(found) == 1:
        return next(iter(parts))
    return Comparison(
        same=all(part.same for part in parts),
        engines=next(iter(parts)).engines,
        inputs={f"{n}/{k}": fed for n, part in found.items() for k, fed in part.inputs.items()},
        outputs={f"{n}/{k}": one for n, part in found.items() for k, one in part.outputs.items()},
        first_difference=next(filter(None, (part.first_difference for part in parts)), None),
        notes=[*dict.fromkeys(note for part in parts for note in part.notes)],
    )


def _refusal(found: Comparison) -> InvalidError:
    engines = " and ".join(dict.fromkeys(found.engines))
    messages = [
        f"The output {quote(key)} differs from the source's, on {engines}: {one.message}."
        for key, one in found.outputs.items()
        if one.verdict == "different"
    ]
    if first := found.first_difference:
        messages[-1] += f" The first tensor that differs is {quote(first.before)} ({first.op})."
    messages[-1] = " ".join([messages[-1], *found.notes])
    error = partial(Diagnostic, severity="error", code="results-differ")
    return InvalidError([error(message=message) for message in messages])
