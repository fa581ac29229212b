"""Chooses the engine, and owns the TensorFlow process and the temporary files of some runs."""

import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.targets.target import Copied, File, chunks_of
from graphdef_ir.schemas.options import Engine, EngineOptions

_CURES = {
    "tensorflow": "pip install tensorflow",
    "onnxruntime": "pip install '.[onnx]' in the checkout",
}
# oneDNN's kernels fuse ops and change last digits, on some processors only.
_ENVIRONMENT = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}


class Engines(ExitStack):
    """A context manager that chooses engines, and owns their process and temporary files.

    One TensorFlow process serves all models, because TensorFlow starts slowly.
    """

    def __init__(self, options: EngineOptions, *, trusts: bool) -> None:
        super().__init__()
        # From its import on, ONNX Runtime would send usage data, and leave a file for that.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        self.trusts, self._asked = trusts, options.engine
        self._usable: list[Engine] = ["tensorflow", "onnxruntime"]
        if not options.limits.run_tensorflow:
            if self._asked == "tensorflow":
                message = "TensorFlow may not run models here. Use the `engine` onnxruntime."
                raise InvalidError.of("invalid-option", message)
            self._usable.remove("tensorflow")

    def choose(self, only: Engine | None = None) -> Engine:
        wanted = [engine] if (engine := only or self._asked) else self._usable
        for engine in wanted:
            if is_installed(engine):
                return engine
        names, cures = " or ".join(wanted), ", or ".join(_CURES[engine] for engine in wanted)
        raise InvalidError.of("missing-extra", f"Running this needs {names}: {cures}.")

    def stage(self, files: dict[str, File]) -> Path:
        """Return a new folder with these files, and no others."""
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="graphdef-ir-")))
        for name, file in files.items():
            (path := folder / name).parent.mkdir(exist_ok=True)
            # Reading the size refuses a link out of the model. ONNX Runtime follows no link.
            is_linked = name.startswith("variables/")
            if isinstance(file, Copied) and file.size and is_linked and file.source.path:
                path.symlink_to(file.source.path / file.name)
                continue
            with path.open("wb") as written:
                written.writelines(chunks_of(file))
        return folder

    def ask_tensorflow(self, method: str, **arguments: Any) -> Any:
        """Call a method of `child.Sessions`."""
        result, error = self._exchange(method, arguments)
        if error is not None:
            raise run_failed("TensorFlow", error)
        return result

    def _exchange(self, method: str, arguments: dict[str, Any]) -> Any:
        process, answers, log = self._child
        assert process.stdin is not None
        try:
            pickle.dump((method, arguments), process.stdin)
            process.stdin.flush()
            return pickle.load(answers)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            status = process.wait()
            log.seek(0)
            lines = log.read().decode(errors="replace").splitlines() or [""]
            fatal = next((line for line in lines if line.startswith("F0")), lines[-1])
            return None, f"Its process ended with the status {status}. {fatal}"

    @cached_property
    def _child(self) -> tuple[subprocess.Popen[bytes], IO[bytes], IO[bytes]]:
        reading, writing = os.pipe()
        answers = self.enter_context(os.fdopen(reading, "rb"))
        log = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        # With -P, the modules beside the script shadow nothing.
        command = [sys.executable, "-P", Path(__file__).with_name("child.py"), str(writing)]
        with os.fdopen(writing, "wb"):
            process = subprocess.Popen(
                [*map(str, command)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[writing],
                env=os.environ | _ENVIRONMENT,
            )
        self.callback(_end, process)
        return process, answers, log


def run_failed(engine: str, cause: str) -> InvalidError:
    return InvalidError.of("run-failed", f"{engine} could not run the model: {cause.strip()[:600]}")


def is_installed(engine: Engine) -> bool:
    return all(map(find_spec, [engine, *(["onnx"] if engine == "onnxruntime" else [])]))


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(BrokenPipeError), process:
        pass  # Leaving the block closes the pipe and reaps the process.
