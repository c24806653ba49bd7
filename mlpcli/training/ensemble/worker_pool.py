"""Fits members in parallel. A training step is many short NumPy calls that hold the GIL, so workers are processes."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Self

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.process import SINGLE_THREADED_BLAS, retain_freed_memory
from mlpcli.training.ensemble.member_fit import MemberFit, MemberTask, fit_member
from mlpcli.training.ensemble.training_data import EpochRecord, TrainingData

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_worker_state: dict[str, TrainingData] = {}


class WorkerPool:
    """Runs tasks in this process and in `worker_count` others. A task's result does not depend on where it runs."""

    def __init__(self, data: TrainingData, worker_count: int, on_epoch: Callable[[EpochRecord], None]) -> None:
        self._data, self._worker_count, self._on_epoch = data, worker_count, on_epoch
        self._workers: list[Future[Any]] = []
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if self._worker_count:
            from multiprocessing import Pipe

            self._threads = self._stack.enter_context(ThreadPoolExecutor(2 * self._worker_count))
            # A worker exits when this pipe closes, so none outlives an error, Ctrl-C or a killed parent.
            reader, writer = map(self._stack.enter_context, Pipe(duplex=False))
            self._close_pipe = writer.close
            self._workers = [self._threads.submit(self._start_worker, reader) for _ in range(self._worker_count)]
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            if error_type and self._workers:
                self._close_pipe()
            for worker in self._workers:
                if worker.exception() is None:
                    worker.result().shutdown()

    def run_tasks(self, tasks: Sequence[MemberTask], *, is_first_required: bool = False) -> list[MemberFit]:
        """Return the fits of `tasks` in order. No task starts after its deadline, but the first if it is required."""
        pending: SimpleQueue[MemberTask] = SimpleQueue()
        for task in tasks[1:]:
            pending.put(task)

        def take_task() -> MemberTask | None:
            with suppress(Empty):
                return None if (task := pending.get_nowait()).is_past_deadline() else task
            return None

        def run_remotely(worker: Future[Any]) -> list[MemberFit]:
            executor = worker.result()
            return [executor.submit(_fit_in_worker, task).result() for task in iter(take_task, None)]

        def report_epoch(record: EpochRecord) -> None:
            for future in filter(Future.done, remote):
                future.result()  # raises a worker's error without waiting for the local member
            self._on_epoch(record)

        fits = []
        try:
            remote = [self._threads.submit(run_remotely, worker) for worker in self._workers]
            current = tasks[0] if is_first_required or not tasks[0].is_past_deadline() else None
            while current:
                fits.append(fit_member(self._data, current, report_epoch))
                current = take_task()
            wait(remote, return_when="FIRST_EXCEPTION")
            fits += [fit for future in remote for fit in future.result()]
        except BrokenExecutor:
            raise MlpError(
                "a training process ended unexpectedly",
                hint=t"it may have run out of memory; with {Option('threads', 1)} all work stays in one process",
            ) from None
        return sorted(fits, key=lambda fit: fit.task.member_index)

    def _start_worker(self, parent_pipe: Connection) -> Any:
        from loky import ProcessPoolExecutor

        executor = ProcessPoolExecutor(
            1, initializer=_initialize_worker, initargs=(parent_pipe,), env=SINGLE_THREADED_BLAS
        )
        if hasattr(signal, "pthread_sigmask"):  # inherited, so Ctrl-C prints no traceback while the worker imports
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        executor.submit(_store_data, self._data).result()
        return executor


def _initialize_worker(parent_pipe: Connection) -> None:
    def exit_on_close() -> None:
        with suppress(OSError):
            parent_pipe.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    retain_freed_memory()
    threading.Thread(target=exit_on_close, daemon=True).start()


def _store_data(data: TrainingData) -> None:
    _worker_state["data"] = data


def _fit_in_worker(task: MemberTask) -> MemberFit:
    return fit_member(_worker_state["data"], task, lambda record: None)
