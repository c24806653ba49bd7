"""Thread pools. Batches are divided among our own threads, so BLAS is limited to one."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any

from mlpcli.common.resources import get_cpu_count

_MAX_WORKERS = 12  # a single thread reads the input, and cannot supply more workers


def get_worker_count(threads: int | None) -> int:
    """Return `threads` within the CPU count, or by default one worker more than that, since workers wait for polars."""
    cpu_count = get_cpu_count(threads)
    return cpu_count if threads or cpu_count == 1 else min(cpu_count + 1, _MAX_WORKERS)


def map_in_order[T, R](function: Callable[[T], R], items: Iterable[T], worker_count: int) -> Generator[R]:
    """Apply `function` to `items` on `worker_count` threads, with a bounded number of items in memory.

    Results and exceptions, including one raised by `items` itself, arrive in the order of `items`.
    """
    errors: list[Exception] = []
    remaining = _defer_error(items, errors)
    first = list(islice(remaining, 0 if worker_count == 1 else 2))
    is_serial = len(first) < 2
    remaining = chain(iter(first), remaining)
    del first  # so that the first items are freed once they are consumed
    if is_serial:
        yield from map(function, remaining)
    else:
        from concurrent.futures import ThreadPoolExecutor

        with limit_blas_threads(1), ExitStack() as stack:
            executor = ThreadPoolExecutor(worker_count)
            stack.callback(executor.shutdown, cancel_futures=True)
            yield from executor.map(function, remaining, buffersize=worker_count)
    if errors:
        raise errors[0]


def _defer_error[T](items: Iterable[T], errors: list[Exception]) -> Iterator[T]:
    try:
        yield from items
    except Exception as error:
        errors.append(error)


class _BlasLimit:
    """The BLAS thread count is process-wide, so the first of overlapping callers sets it and the last restores it."""

    lock = threading.Lock()
    caller_count = 0
    limiter: Any = None


@contextmanager
def limit_blas_threads(thread_count: int) -> Iterator[None]:
    """Limit BLAS to `thread_count` threads inside the block. Calls may overlap, on any threads."""
    from threadpoolctl import OpenBLASController

    with _BlasLimit.lock:
        if _BlasLimit.caller_count == 0:
            _BlasLimit.limiter = _get_controller().limit(limits=thread_count, user_api="blas")
            # Otherwise threadpoolctl ignores the restoring call if it comes from another thread.
            OpenBLASController.clear_controlling_thread()
        _BlasLimit.caller_count += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.caller_count -= 1
            if _BlasLimit.caller_count == 0:
                _BlasLimit.limiter.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


@cache
def _get_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
