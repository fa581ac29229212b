"""The target `tfjs`: a TensorFlow.js graph model, which is a model.json and shards of weights."""

import contextlib
from functools import partial
from pathlib import Path

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault, GraphDefError, Near
from graphdef_ir.converter.findings import Findings, Place, quote_some
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.passes.control_flow.inline import inline
from graphdef_ir.converter.passes.folding.fold_constants import fold_constants
from graphdef_ir.converter.passes.interface.sign import Ends, sign
from graphdef_ir.converter.passes.interface.unlift import unlift
from graphdef_ir.converter.passes.layout.channels import channels_last
from graphdef_ir.converter.pipelines.freeze.rules import FreezeRules
from graphdef_ir.converter.protos.tfjs import MODEL_JSON, SHARD_NAME, WRITER, read_model_json
from graphdef_ir.converter.rewrite.dead_code import erase_unused
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.converter.serde.tfjs.reading import MAX_BYTES
from graphdef_ir.converter.targets.checking import checked_module
from graphdef_ir.converter.targets.target import File, Folder, Job, Product, Target
from graphdef_ir.converter.targets.tfjs.checks.ops import NARROWING, UNSUPPORTED, find_problems
from graphdef_ir.converter.targets.tfjs.legalize import executor
from graphdef_ir.converter.targets.tfjs.legalize.list_items import return_list_items
from graphdef_ir.converter.targets.tfjs.legalize.lists import fill_unwritten_items, free_item_shapes
from graphdef_ir.converter.targets.tfjs.legalize.spellings import respell
from graphdef_ir.converter.targets.tfjs.model_json import write_model_json, written_signature
from graphdef_ir.converter.targets.tfjs.ops import tfjs_ops
from graphdef_ir.converter.targets.tfjs.program import Program
from graphdef_ir.converter.targets.tfjs.quantization import fold_dequantize, quantize_weights
from graphdef_ir.converter.targets.tfjs.shards import Shards
from graphdef_ir.schemas.freezing import Inline
from graphdef_ir.schemas.options import Limits
from graphdef_ir.schemas.simplifying import ChannelsLast, FoldConstants

_MAX_NAMED = 5
_ERFC = "TensorFlow.js has no Erfc. It computes 1 - Erf, which may be off by 1e-6."


class TfjsFindings(Findings):
    """An op that TensorFlow lacks is no fault here: TensorFlow.js has its own list."""

    def warning(self, code: str, place: Place, message: str, near: Near = None) -> None:
        if code not in ("unknown-op", "no-kernel"):
            super().warning(code, place, message, near)


class TensorFlowJs(Target[Program]):
    media_type = "application/zip"
    extension = "zip"
    freezing = FreezeRules(MAX_BYTES, unfuses=False, inlines_compiled=True, keeps_meta_graph=True)
    findings = TfjsFindings

    def legalize(self, job: Job) -> Program:
        program = Program(checked_module(job, "TensorFlow.js"))
        module, graph = program.module, program.graph
        run_pass(module, _unlift, program)
        sinks = {node.id for node in graph.nodes if not node.successors}
        run_pass(module, _inline_calls, module)
        run_pass(module, fold_dequantize, module)
        run_pass(module, executor.unshare_lists, [*program.written()])
        if not program.is_native:
            _report(job, program, NARROWING, _ERFC, [n for n in program.nodes() if n.op == "Erfc"])
            run_pass(module, channels_last, Rewriter(module), ChannelsLast())
            run_pass(module, _respell, program)
        # Without a signature, TensorFlow.js returns every node that nothing reads.
        erase_unused(graph.nodes, keep=lambda node: node.id in sinks)
        return program

    def check(self, job: Job, subject: Program) -> None:
        for (code, cause), nodes in sorted(find_problems(subject.graph, subject.written()).items()):
            _report(job, subject, code, cause, nodes)
        if signature := subject.signature:
            place = Place().at("signatures", signature.name)
            for side in ("inputs", "outputs"):
                for key, info in getattr(signature.record, side).items():
                    if info.value is None:
                        fault = Fault(UNSUPPORTED, "TensorFlow.js has only dense tensors.")
                        job.findings.fatal(place.at(side, key), fault)

    def write(self, job: Job, subject: Program) -> Product:
        if job.options.quantizes:
            module, nodes = subject.module, subject.nodes()
            job.quantized = run_pass(module, quantize_weights, module, nodes, job.options)
        # These come after the checks, which would not recognise the loops that they leave.
        run_pass(subject.module, return_list_items, subject.module, [*subject.written()])
        run_pass(subject.module, executor.adapt, subject)
        shards = Shards()
        for node in subject.nodes():
            if node.op == "Const":
                with job.findings.catching(subject.place_of(node)):
                    shards.add(node)
        job.stop_on_errors()
        signature = written_signature(subject)
        files = shards.files() | {MODEL_JSON: write_model_json(subject, signature, shards)}
        folder = partial(_folder, files, job.model.limits)
        return Product("meta_graph", folder=folder, entries=(MODEL_JSON,), signature=signature)


def _unlift(program: Program) -> None:
    """Turn the graph's args and results into nodes. They are the signature, if there is none."""
    graph = program.graph
    keys = [result.name for result in graph.results]
    args, results = unlift(graph)
    if program.signature is None and (args or results):
        fed = [*args, *(node for node in graph.nodes if node.traits.input)]
        outputs = {key: node.output() for key, node in zip(keys, results, strict=True)}
        program.signature = sign(graph, Ends({node.id: node.output() for node in fed}, outputs))


def _inline_calls(module: Module) -> None:
    """Inline every call, even a compiled one, since TensorFlow.js calls no functions."""
    rewriter, version = Rewriter(module), module.version
    inline(rewriter, Inline(noinline=True))
    ops = {node.op for graph in module.graphs for node in graph.nodes}
    # An op that TensorFlow.js lacks may only now be seen to read constants.
    if module.version != version and ops - tfjs_ops().keys():
        fold_constants(rewriter, FoldConstants())


def _respell(program: Program) -> None:
    module, nodes = program.module, program.nodes()
    free_item_shapes(nodes)
    fill_unwritten_items(program.written())
    module.analysis(Shapes, module)
    # Respelling keeps the old values as they are, so shapes are inferred once for all nodes.
    with module.preserving(Shapes):
        respell(nodes)
    module.version += 1  # The checks need the shapes of the new values too.


def _report(job: Job, program: Program, code: str, cause: str, nodes: list[Node]) -> None:
    """Add one diagnostic for all the nodes, so that a refusal can list every kind of fault."""
    if places := [*map(program.place_of, nodes)]:
        names = quote_some([str(place.node) for place in places], _MAX_NAMED)
        is_warning = code == NARROWING or (code == UNSUPPORTED and program.is_native)
        add = job.findings.warning if is_warning else job.findings.error
        add(code, places[0], f"{cause} {'Nodes' if places[1:] else 'Node'}: {names}.")


def _folder(files: dict[str, File], limits: Limits, existing: Path | None) -> Folder:
    """Return the files, which replace a model in `existing` only if graphdef-ir wrote it."""
    old = None
    if existing and (existing / MODEL_JSON).is_file():
        with contextlib.suppress(GraphDefError):
            old = read_model_json((existing / MODEL_JSON).read_bytes(), None, limits)
    if old is None or old.plain.get("convertedBy") != WRITER:
        return Folder(files)
    return Folder(files, replaced=[MODEL_JSON, *filter(SHARD_NAME.fullmatch, old.shards)])
