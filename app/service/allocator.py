"""Has glibc keep freed memory for a few seconds. Other C libraries are left as they are.

By default it returns each large block at once, and the kernel must clear every page of the next
one. For a model that is mostly weights, that takes half of a job's time.
"""

import ctypes
import threading
import time

# The parameters of `mallopt`, from <malloc.h>.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_RELEASE_SECONDS = 10


def keep_freed_memory(size: int) -> None:
    """Lets this process reuse about `size` bytes. Blocks of over half of that are not kept."""
    libc = ctypes.CDLL(None)
    # Before version 2.35, glibc refuses a threshold above 32 MiB.
    if hasattr(libc, "malloc_trim") and libc.mallopt(_M_MMAP_THRESHOLD, size // 2):
        libc.mallopt(_M_TRIM_THRESHOLD, size)
        threading.Thread(target=_release_regularly, args=[libc], daemon=True).start()


def _release_regularly(libc: ctypes.CDLL) -> None:
    while True:
        time.sleep(_RELEASE_SECONDS)
        libc.malloc_trim(0)
