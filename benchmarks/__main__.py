"""Prints every table as Markdown. Name `speed` or `growth` to get only those."""

import os
import platform
import sys

from benchmarks import growth, speed

if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in sys.argv[1:] or ["speed", "growth"]:
        {"speed": speed, "growth": growth}[name].run()
