import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np  # noqa: F401  (loads BLAS)
import pytest
from threadpoolctl import threadpool_info

from mlpcli.common.parallel import limit_blas_threads, map_in_order


def get_blas_thread_counts():
    return {entry["filepath"]: entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}


def test_blas_threads_are_restored_when_the_first_caller_leaves_first():
    expected, entered, may_leave = get_blas_thread_counts(), threading.Event(), threading.Event()

    def hold_limit():
        with limit_blas_threads(1):
            entered.set()
            may_leave.wait(10)

    with ThreadPoolExecutor(1) as executor:
        with limit_blas_threads(1):
            future = executor.submit(hold_limit)
            entered.wait(10)
        assert min(get_blas_thread_counts().values()) == 1
        may_leave.set()
        future.result()
        assert get_blas_thread_counts() == expected


@pytest.mark.parametrize("worker_count", [1, 3])
def test_results_precede_an_error_of_the_input(worker_count):
    def generate_items():
        yield from range(10)
        raise KeyError

    results = []
    with pytest.raises(KeyError):
        for result in map_in_order(lambda item: item * 2, generate_items(), worker_count):
            results.append(result)
    assert results == list(range(0, 20, 2))


def test_input_is_read_only_a_little_ahead():
    items = iter(range(1000))
    results = map_in_order(abs, items, 3)
    assert next(results) == 0 and next(items) < 10
    results.close()
