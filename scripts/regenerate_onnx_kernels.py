"""Regenerates the dtypes of ONNX Runtime's CPU kernels. Use 1.20, so that files load there too."""

import json
from collections import defaultdict
from pathlib import Path

from onnxruntime.capi._pybind_state import get_all_opkernel_def

KERNELS = Path(__file__).parent.parent / "converter" / "targets" / "onnx" / "kernels.json"
OPSETS = {"": 18, "ai.onnx.ml": 2}
NAMES = {"float": "float32", "double": "float64"}


def kernel_dtypes() -> dict[str, dict[str, set[str]]]:
    """By op and type variable, for the opset that is written, or else the op's first."""
    versions = defaultdict(list)
    for kernel in get_all_opkernel_def():
        is_standard = kernel.provider == "CPUExecutionProvider" and kernel.domain in OPSETS
        if is_standard and kernel.version_range[1] >= OPSETS[kernel.domain]:
            versions[kernel.op_name].append(kernel)
    found: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for op, kernels in sorted(versions.items()):
        first = min(kernel.version_range[0] for kernel in kernels)
        for kernel in kernels:
            if kernel.version_range[0] <= max(first, OPSETS[kernel.domain]):
                for variable, types in kernel.type_constraints.items():
                    names = [one[7:-1] for one in types if one.startswith("tensor(")]
                    found[op][variable].update(NAMES.get(name, name) for name in names)
    return found


if __name__ == "__main__":
    lines = (
        f'"{op}":{json.dumps(held, separators=(",", ":"), sort_keys=True, default=sorted)}'
        for op, held in kernel_dtypes().items()
    )
    KERNELS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
