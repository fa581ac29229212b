import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from graphdef_ir.app.cli import main
from graphdef_ir.app.service.settings import Settings
from tests.support.tools import ROOT


def defaults_in(pairs):
    """Settings from pairs of a flag and its stated default. That of `workers` is prose."""
    stated = {flag.replace("-", "_"): default for flag, default in pairs}
    assert list(stated) == list(Settings.model_fields)
    del stated["workers"]
    return Settings(**stated).model_dump(exclude={"workers"})


DEFAULTS = Settings.model_construct().model_dump(exclude={"workers"})


def test_help_gives_every_setting_with_its_default():
    text = " ".join(CliRunner().invoke(main, ["serve", "--help"]).output.split())
    options = text.partition("Options:")[2]
    assert defaults_in(re.findall(r"--([\w-]+) .*?\[default: (.*?)\]", options)) == DEFAULTS


def test_the_manual_gives_every_setting_with_its_default():
    manual = (ROOT / "docs" / "operations.md").read_text()
    assert defaults_in(re.findall(r"^\| `--([\w-]+)` \| `?(.*?)`? \|", manual, re.M)) == DEFAULTS


def test_the_service_listens_on_loopback_by_default():
    assert DEFAULTS["host"] == "127.0.0.1"


@pytest.mark.parametrize(
    ("flags", "variables", "named"),
    [
        (["--workers", "0"], {}, "--workers"),
        (["--max-seconds", "nan"], {}, "--max-seconds"),
        ([], {"GRAPHDEF_IR_MAX_BODY": "lots"}, "GRAPHDEF_IR_MAX_BODY"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(flags, variables, named):
    result = CliRunner().invoke(main, ["serve", *flags], env=variables)
    assert result.exit_code == 2
    assert named in result.output


def test_help_imports_nothing_heavy():
    program = (
        "import sys; from graphdef_ir.app.cli import main;"
        "main(['--help'], standalone_mode=False);"
        "print({'fastapi', 'pydantic', 'numpy', 'google.protobuf', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("set()\n")
