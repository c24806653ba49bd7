"""Progress on standard error, shown only on a terminal and only after a delay."""

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 0.4


class ProgressBar:
    def __init__(self, is_enabled: bool) -> None:
        self._is_enabled = is_enabled and sys.stderr.isatty()
        self._start_time = time.monotonic()
        self._progress: Progress | None = None

    def update(self, text: str, fraction: float | None) -> None:
        if not self._is_enabled or time.monotonic() < self._start_time + _DELAY_SECONDS:
            return
        if self._progress is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

            columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
            self._progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._progress.add_task(text, total=None)
            self._progress.start()
        task, total = self._progress.task_ids[0], None if fraction is None else 1
        self._progress.update(task, description=text, completed=fraction or 0, total=total)

    def update_rows(self, row_count: int, fraction: float | None) -> None:
        if fraction == 1:
            self.close()
        else:
            self.update(f"{row_count:,} rows", fraction)

    def hide(self) -> None:
        if self._progress is not None:
            self._progress.stop()
        self._progress = None

    def close(self) -> None:
        self.hide()
        self._is_enabled = False
