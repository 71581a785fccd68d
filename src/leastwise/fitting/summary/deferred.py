"""A result whose tables of variables and terms wait until they are wanted."""

from collections.abc import Callable

from leastwise.results import Result


class DeferredResult:
    """The tables of variables and terms take a third of a small fit, and often go unread.

    `complete` adds them. It must read no rows, since the table may have changed by then.
    """

    def __init__(self, so_far: Result, complete: Callable[[Result], Result] | None = None) -> None:
        self.so_far = so_far  # enough to predict, and to give the coefficients and the findings
        self._complete = complete

    @property
    def whole(self) -> Result:
        if complete := self._complete:
            self.so_far = complete(self.so_far)
            self._complete = None
        return self.so_far

    def __reduce__(self) -> tuple[type["DeferredResult"], tuple[Result]]:
        """A pickle holds the whole result, and not the analysis that it comes from."""
        return DeferredResult, (self.whole,)
