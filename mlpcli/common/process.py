"""Process-wide settings. Only the `mlp` command and its worker processes apply them, never the library."""

import ctypes
import gc
import os
import signal
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_RETAINED_BYTES = 32 << 20

SINGLE_THREADED_BLAS = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1")


def configure_process() -> None:
    """Tune the process for the command line. Call it before NumPy is imported."""
    # Work is divided among our own threads, and idle BLAS threads would slow the start by spinning.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports allocate many objects and no garbage
    retain_freed_memory()
    for name in ("SIGTERM", "SIGHUP"):  # an exception unwinds the stack, which removes a partial output file
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is not signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))


def limit_polars_threads(thread_count: int) -> None:
    """Set the size of polars' thread pool. Polars reads it once, on import."""
    os.environ["POLARS_MAX_THREADS"] = str(thread_count)


def retain_freed_memory() -> None:
    """Keep glibc from returning large buffers to the system, which makes every batch fault its pages in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _RETAINED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _RETAINED_BYTES)
