"""Runs the examples of a Markdown file.

A `sh` or `python` block must succeed. In a `console` block, each `$ ` command must succeed and
print what follows it, white space aside; `…` there stands for any text. A block is left out if
the line before it is `<!-- not run -->`. All blocks of a file share one folder, but not one shell.
"""

import re
import shutil
import subprocess

from tests.support.tools import ROOT, environment, require

_BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A command goes on while its line ends in a backslash or a pipe, or a single quote is open.
_COMMAND = re.compile(r"^\$ ((?:'[^']*'|[\\|]\n|.)*)\n", re.MULTILINE)


def run_examples(markdown, server, folder):
    """Runs the blocks in `folder`, beside a copy of `examples/`. Returns the number of scripts."""
    for program in ("bash", "curl", "git", "jq"):
        require(program)
    shutil.copytree(
        ROOT / "examples",
        folder / "examples",
        ignore=shutil.ignore_patterns("node_modules"),
        dirs_exist_ok=True,
    )
    examples = list(_examples(markdown.read_text(encoding="utf-8")))
    assert examples, f"{markdown.name} has no examples to run"
    for script, shown in examples:
        printed = _run(script.replace("localhost:8000", f"127.0.0.1:{server.port}"), folder)
        assert shown is None or _matches(shown, printed), (
            f"{script}\nprints\n{printed}\nbut {markdown.name} shows\n{shown}"
        )
    return len(examples)


def has_examples(markdown):
    return any(_examples(markdown.read_text(encoding="utf-8")))


def _examples(text):
    for left_out, language, block in _BLOCK.findall(text):
        if left_out:
            continue
        if language == "sh":
            yield block, None
        elif language == "python":
            yield f"python - <<'END'\n{block}END\n", None
        elif language == "console":
            before, *rest = _COMMAND.split(block)
            assert not before, f"a console block must start with a command:\n{block}"
            yield from zip(rest[::2], rest[1::2], strict=True)


def _run(script, folder):
    finished = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=folder,
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=120,
    )
    assert finished.returncode == 0, f"{script}\nfailed with\n{finished.stdout}"
    return finished.stdout


def _matches(shown, printed):
    pattern = ".*".join(map(re.escape, "".join(shown.split()).split("…")))
    return re.fullmatch(pattern, "".join(printed.split())) is not None
