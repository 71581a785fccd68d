"""A progress bar that appears only in a terminal, and only once the work has proved long."""

import sys
import threading
import time
from typing import Any, Self

PATIENCE_SECONDS = 0.7


class Progress:
    def __init__(self, description: str, total: float, unit: str, quiet: bool = False) -> None:
        self.description, self.total, self.unit, self.done = description, total, unit, 0.0
        self._due = time.perf_counter() + PATIENCE_SECONDS
        self._wanted = not quiet and sys.stderr is not None and sys.stderr.isatty()
        self._bar: Any = None
        self._lock, self._is_over = threading.Lock(), False

    def advance(self, amount: float) -> None:
        """Also how threads learn that the caller has left, after Ctrl-C or an error."""
        if self._is_over:
            raise InterruptedError
        if self._wanted:
            with self._lock:
                self.done += amount
                if self._bar is None and time.perf_counter() > self._due and not self._is_over:
                    self._bar = self._show()
                if self._bar is not None:
                    self._bar.update(0, completed=self.done, total=max(self.total, self.done))

    def _show(self) -> Any:
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.completed:,.0f} " + self.unit),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(self.description, total=self.total)
        bar.start()
        return bar

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_over = True
            if self._bar is not None:
                self._bar.stop()
