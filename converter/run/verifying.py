"""Compares what freezing has written with its source."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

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
from graphdef_ir.converter.run.subject import Arrays, Domain, Subject, Trace
from graphdef_ir.converter.serde.documents.sharing import unshared
from graphdef_ir.converter.targets.target import Written
from graphdef_ir.schemas.diagnostics import Diagnostic
from graphdef_ir.schemas.edit_options import FreezeOptions
from graphdef_ir.schemas.edits import Edit, Extract
from graphdef_ir.schemas.freezing import Inference, SetValue
from graphdef_ir.schemas.running import Comparison
from graphdef_ir.schemas.signatures import AddOutput, KeepSignatures, RemoveOutput
from graphdef_ir.schemas.values import Shape

_NOT_INDEPENDENT = (
    "Without TensorFlow, the source was itself frozen and converted to ONNX. So the edits were "
    "compared, but neither freezing nor that conversion was."
)
_AFTER_INFERENCE = "The source was run with `inference` too, so that edit was not compared."
_BEFORE_ENCODING = (
    "The graph was verified before it was encoded. The written form was not run, and its weights "
    "were not compared."
)


class Verifier:
    """Make it before freezing, which changes the source in place."""

    def __init__(
        self, source: Model, ends: Extract, edits: Iterable[Edit], options: FreezeOptions
    ) -> None:
        self._engines, self._options = Engines(options, force=options.force), options
        self._engines.choose()  # A missing engine is reported before the work, and not after it.
        self._source = source.copy()
        self._source.sources = source.sources.copy()
        sign_traced_functions(self._source, [ends])
        edits = [*edits]
        # The source must give the same outputs, or there would be nothing to compare them with.
        if outputs := [edit for edit in edits if isinstance(edit, AddOutput | RemoveOutput)]:
            chosen = [KeepSignatures(names=[ends.signature])] if ends.signature else []
            run_edits(self._source, [*chosen, *outputs])
        self._is_inference = any(isinstance(edit, Inference) for edit in edits)
        if self._is_inference:
            run_edits(self._source, [Inference()])
        values = [edit for edit in edits if isinstance(edit, SetValue)]
        self._wanted = Wanted(
            ends.signature, ends.outputs, ends.inputs, values, options.drop_writes
        )
        self._graph: Model | None = None

    def keep_graph(self, frozen: Model) -> None:
        """Copy the frozen graph, if no engine can run it in the form that it will be written in."""
        if self._options.encoding == "tfjs" or self._options.kind.startswith("function"):
            self._graph = frozen.copy()

    @step("verifying")
    def verify(self, written: Written) -> Comparison:
        """Return how the result agrees with the source, or refuse."""
        with self._engines as engines:
            source = GraphSubject(self._source, self._wanted, engines)
            found = compare(source, self._result(written), self._options, in_order=True)
        found.notes += [] if source.is_independent else [_NOT_INDEPENDENT]
        found.notes += [_AFTER_INFERENCE] if self._is_inference else []
        found.notes += [_BEFORE_ENCODING] if self._graph else []
        if not found.same:
            raise _refusal(found)
        return found

    def _result(self, written: Written) -> Subject:
        options = self._options
        if options.encoding == "onnx":
            self._engines.choose("onnxruntime")
            from graphdef_ir.converter.run.onnx_files import OnnxSubject

            nchw = [*options.inputs_as_nchw], [*options.outputs_as_nchw]
            return _ChannelsLast(OnnxSubject.of(written, self._engines), *nchw)
        model = self._graph or read(written.model, options.limits)
        if written.signature.outputs and not (self._graph or options.lift):
            # A GraphDef has no slot for the signature, and a meta graph keeps no order in it.
            model.shell.signatures = {DEFAULT_SIGNATURE: unshared(written.signature)}
        return GraphSubject(model, Wanted(), self._engines)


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
    return InvalidError(
        [Diagnostic(severity="error", code="results-differ", message=m) for m in messages]
    )


class _ChannelsLast(Subject):
    """Gives a model that takes and gives some images channels first the layout of its source."""

    def __init__(self, inner: Subject, inputs: Collection[str], outputs: Collection[str]) -> None:
        self._inner, self._nchw_inputs, self._nchw_outputs = inner, inputs, outputs
        self.outputs, self.is_random, self.engine = inner.outputs, inner.is_random, inner.engine
        self.inputs = dict(inner.inputs)
        for key in inputs:
            if isinstance(shape := inner.inputs[key].shape, list):
                self.inputs[key] = inner.inputs[key]._replace(
                    shape=[shape[0], *shape[2:], shape[1]]
                )

    def run(self, feeds: Arrays) -> Arrays:
        found = self._inner.run(self._channels_first(feeds))
        return found | {key: np.moveaxis(found[key], 1, -1) for key in self._nchw_outputs}

    def trace(self, feeds: Arrays) -> Trace:
        return self._inner.trace(self._channels_first(feeds))

    def count_flaws(self, shapes: Mapping[str, Shape]) -> int:
        kept = {key: shape for key, shape in shapes.items() if key not in self._nchw_inputs}
        return self._inner.count_flaws(kept)

    def known_sizes(self) -> list[int]:
        return self._inner.known_sizes()

    def domain(self, key: str) -> Domain:
        return self._inner.domain(key)

    def _channels_first(self, feeds: Arrays) -> Arrays:
        return feeds | {key: np.moveaxis(feeds[key], -1, 1) for key in self._nchw_inputs}
