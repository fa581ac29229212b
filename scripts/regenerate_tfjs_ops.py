"""Writes the list of the ops that TensorFlow.js runs, from the package that judges the tests.

First run `npm ci` in tests/support/tfjs_judge, or name another folder that has the package.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
TARGET = ROOT / "converter" / "targets" / "tfjs" / "ops.txt"


def listing(folder: Path) -> str:
    package = folder / "node_modules" / "@tensorflow" / "tfjs-converter"
    operations = package / "dist" / "operations"
    # The package has lists that its loader does not use.
    used = re.findall(r"'\./op_list/(\w+)'", (operations / "operation_mapper.js").read_text())
    ops = [op for name in used for op in _evaluated(operations / "op_list" / f"{name}.js")]
    version = json.loads((package / "package.json").read_text())["version"]
    head = (
        f"# From @tensorflow/tfjs-converter {version}, by scripts/regenerate_tfjs_ops.py.\n"
        "# An op, whether it reads a list of inputs, and the attrs that it reads, with defaults.\n"
    )
    return head + "".join(sorted(f"{_line(op)}\n" for op in ops))


def _evaluated(module: Path) -> list[dict]:
    script = f"{module.read_text()}\nconsole.log(JSON.stringify(json));"
    command = ["node", "--input-type=module"]
    return json.loads(subprocess.check_output(command, input=script, text=True))


def _line(op: dict) -> str:
    reads_list = any(given["type"] == "tensors" for given in op.get("inputs", ()))
    attrs = {
        name: attr.get("defaultValue")
        for attr in op.get("attrs", ())
        for name in (attr["tfName"], attr.get("tfDeprecatedName"))
        if name and not attr.get("notSupported")
    }
    return json.dumps([op["tfOpName"], reads_list, attrs])


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "tests" / "support" / "tfjs_judge"
    TARGET.write_text(listing(folder))
