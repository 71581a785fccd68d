"""One read of a large table, where a fit would ask for several.

A fit measures a table in stages, and each stage depends on the last: what the cells are, which columns to
use, which levels there are, and only then the moments. Rehearsed on the first part, the fit shows what it
will probably ask, and one pass measures all of that. If the rest of the table holds a surprise, the real
fit asks something else, and that alone costs another pass.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from leastwise.errors import LeastwiseError
from leastwise.tables.scan import Scan
from leastwise.tables.table import Chunk

Question = tuple[Callable[[Chunk], Any], Callable[[Any, Any], Any]]


class _StandIn(Scan):
    """Answers from the first part alone, and records the questions."""

    def __init__(self, scan: Scan) -> None:
        vars(self).update(vars(scan))
        self.table = copy(scan.table)
        self.table.assumptions = []
        self.conventions = replace(scan.conventions, assume=self.table.assume)
        self.first = scan.first_chunk()
        self.questions: list[Question] = []

    def map(self, measure: Callable[[Chunk], Any]) -> Iterator[Any]:
        yield measure(self.first)

    def reduce(self, measure: Callable[[Chunk], Any], merge: Callable[[Any, Any], Any]) -> Any:
        self.questions.append((measure, merge))
        return measure(self.first)


@dataclass(frozen=True, slots=True)
class _Together:
    """Several measures as one. None marks a measure that failed: the real fit will ask again, and say why."""

    questions: list[Question]

    def __call__(self, chunk: Chunk) -> list[Any]:
        answers: list[Any] = [None] * len(self.questions)
        for at, (measure, _) in enumerate(self.questions):
            with suppress(Exception):  # a guess from the first part may not suit this one at all
                answers[at] = measure(chunk)
        return answers

    def merge(self, first: list[Any], second: list[Any]) -> list[Any]:
        pairs = zip(self.questions, first, second, strict=True)
        return [
            None if ours is None or theirs is None else merge(ours, theirs)
            for (_, merge), ours, theirs in pairs
        ]


def fuse_passes(scan: Scan, job: Callable[[Scan], object]) -> None:
    """Leave the scan ready with the answers that this job is likely to want."""
    if scan.table.fits_in_memory:
        return
    stand_in = _StandIn(scan)
    with suppress(LeastwiseError):
        job(stand_in)
    together = _Together(stand_in.questions)
    del stand_in
    answers = zip(together.questions, scan.reduce(together, together.merge), strict=True)
    scan.answers += [(measure, answer) for (measure, _), answer in answers if answer is not None]
