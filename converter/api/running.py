"""The library's `run_model`, and what `diff_models` does with `run`."""

from graphdef_ir.converter.api.options import takes
from graphdef_ir.converter.api.results import Export, written_of
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.model.reading import Source
from graphdef_ir.converter.run.comparing import compare
from graphdef_ir.converter.run.engines import Engines
from graphdef_ir.converter.run.feeds import make_feeds
from graphdef_ir.converter.run.measures import summarize
from graphdef_ir.converter.run.opening import open_subjects
from graphdef_ir.converter.serde.numpy_files import read_npy
from graphdef_ir.converter.targets.table import TARGETS
from graphdef_ir.schemas.edits import Diff
from graphdef_ir.schemas.options import DiffOptions, RunOptions
from graphdef_ir.schemas.running import Fed, RunReport

__all__ = ["read_npy"]


class Outputs(dict[str, Array]):
    """The outputs of a run by their keys."""

    engine: str
    """What ran the model, with its version."""
    inputs: dict[str, Array]
    """What was fed, made-up inputs included."""
    _described: dict[str, Fed]

    def report(self) -> RunReport:
        """Return what `--json` prints and the route answers."""
        outputs = {key: summarize(array) for key, array in self.items()}
        return RunReport(engine=self.engine, inputs=self._described, outputs=outputs)


@takes(RunOptions)
def run_model(model: Source, options: RunOptions) -> Outputs:
    """Run a signature on TensorFlow or ONNX Runtime. `model` may also be an .onnx file.

    `feed` gives inputs, such as `{"x": array}`. The others are made up from `seed`.
    """
    with Engines(options, trusts=options.force) as engines:
        [subject] = open_subjects([_runnable(model)], options, engines, options.checkpoint)
        keys = {key: key for key in subject.inputs}
        feeds = next(make_feeds([(subject, keys)], options))
        outputs = Outputs(feeds.run(subject, keys))
    outputs.engine, (outputs.inputs, outputs._described) = subject.engine, feeds
    return outputs


def diff_by_running(before: Source, options: DiffOptions) -> Diff:
    with Engines(options, trusts=options.force) as engines:
        a, b = open_subjects([_runnable(before), _runnable(options.after)], options, engines)
        found = compare(a, b, options)
    return Diff(same=found.same, changes=[], run=found)


def _runnable(source: Source) -> Source:
    """A result in ONNX cannot be read back as a graph, so its bytes stand for it."""
    if isinstance(source, Export) and written_of(source).target is TARGETS["onnx"]:
        return source.model
    return source
