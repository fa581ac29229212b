"""A measure of work that does not depend on the machine."""

import gc
import sys


def calls_made(job):
    count = 0

    def tick(*_):
        nonlocal count
        count += 1

    gc.collect()  # Or else the finalizers of earlier objects would count.
    sys.setprofile(tick)
    try:
        job()
    finally:
        sys.setprofile(None)
    return count
