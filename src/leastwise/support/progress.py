"""A progress bar that appears only in a terminal, and only once the work has proved long."""

import sys
import threading
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

# Work that ends sooner shows no bar, and is spared the import of the library that draws it.
PATIENCE_SECONDS = 0.7


class Progress:
    """A context in which any thread may report the work that it has done."""

    def __init__(self, description: str, total: float, unit: str, quiet: bool = False) -> None:
        self.description = description
        self.total = total
        self.unit = unit
        self.done = 0.0
        self._is_wanted = not quiet and sys.stderr is not None and sys.stderr.isatty()
        self._is_over = False
        self._due = time.perf_counter() + PATIENCE_SECONDS
        self._bar: rich.progress.Progress | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_over = True
            if self._bar is not None:
                self._bar.stop()

    def advance(self, amount: float) -> None:
        """Count so much more as done.

        Raises InterruptedError once the context has ended. That is how threads learn that the
        caller has left, after Ctrl-C or an error.
        """
        if self._is_over:
            raise InterruptedError
        if not self._is_wanted:
            return
        with self._lock:
            self.done += amount
            if self._bar is None and time.perf_counter() > self._due and not self._is_over:
                self._bar = self._start_bar()
            if self._bar is not None:
                (task,) = self._bar.task_ids
                self._bar.update(task, completed=self.done, total=max(self.total, self.done))

    def _start_bar(self) -> "rich.progress.Progress":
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
