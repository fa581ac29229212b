"""Prints every table as Markdown. Name some of `PARTS` to get only theirs."""

import os
import platform
import subprocess
import sys

PARTS = "freezing", "simplifying", "shapes", "speed", "memory", "growth", "large"

if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    machine = f"{platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}", flush=True)
    for name in sys.argv[1:] or PARTS:
        # A process for each, so that none is measured beside the heap that another has left.
        program = f"from benchmarks.{name} import run; run()"
        subprocess.run([sys.executable, "-c", program], check=True)
