"""One read of a large table, where a fit would ask for several.

A fit measures a table in stages, and each stage depends on the last: what the cells are, which
columns to use, which levels there are, and only then the moments. A trial run on the first chunk
shows what the fit will probably ask, and one pass measures all of that. If the rest of the table
holds a surprise, the real fit asks something else, and that alone costs another pass.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from leastwise.errors import LeastwiseError
from leastwise.tables.scan import Answer, Scan
from leastwise.tables.table import Chunk

T = TypeVar("T")


def fuse_passes(scan: Scan, job: Callable[[Scan], object]) -> None:
    """Leave the scan ready with the answers that this job is likely to want."""
    if scan.table.fits_in_memory:
        return
    answered = [answer.measure for answer in scan.answers]
    questions = [one for one in _likely_questions(scan, job) if one.measure not in answered]
    if not questions:
        return
    fused = _FusedMeasure(questions)
    results = scan.reduce(fused, fused.merge)
    for question, result in zip(questions, results, strict=True):
        if result is not None:
            scan.answers.append(Answer(measure=question.measure, result=result))


def reduce_together(
    scan: Scan, measures: Sequence[Callable[[Chunk], T]], merge: Callable[[T, T], T]
) -> list[T]:
    """What `Scan.reduce` gives for each of these measures, in one read."""
    if len(measures) == 1:  # as it is, so that it can match an answer that is ready
        return [scan.reduce(measures[0], merge)]
    together = _Together(tuple(measures), merge)
    return scan.reduce(together, together.merge)


@dataclass(frozen=True, slots=True)
class _Together(Generic[T]):
    measures: tuple[Callable[[Chunk], T], ...]
    merge_one: Callable[[T, T], T]

    def __call__(self, chunk: Chunk) -> list[T]:
        return [measure(chunk) for measure in self.measures]

    def merge(self, first: list[T], second: list[T]) -> list[T]:
        return list(map(self.merge_one, first, second))


@dataclass(frozen=True, slots=True)
class _Question(Generic[T]):
    """The arguments of one call to `Scan.reduce`."""

    measure: Callable[[Chunk], T]
    merge: Callable[[T, T], T]

    def try_measure(self, chunk: Chunk) -> T | None:
        """None marks a failure: the real fit will ask again, and say why it fails."""
        with suppress(Exception):  # a guess from the first chunk may not suit this one at all
            return self.measure(chunk)
        return None

    def try_merge(self, first: T | None, second: T | None) -> T | None:
        if first is None or second is None:
            return None
        return self.merge(first, second)


def _likely_questions(scan: Scan, job: Callable[[Scan], object]) -> list[_Question[Any]]:
    trial = _TrialScan(scan)
    with suppress(LeastwiseError):  # the real run will raise it, if the whole table bears it out
        job(trial)
    return trial.questions


class _TrialScan(Scan):
    """Stands in for the scan of a large table: answers from its first chunk, and keeps a record."""

    def __init__(self, scan: Scan) -> None:
        # What is assumed from one chunk may be wrong, so it must stay out of the real table's note.
        table = copy(scan.table)
        table.assumptions = []
        super().__init__(table, scan.request, scan.options)
        self.conventions = replace(scan.conventions, assume=table.assume)
        self.questions: list[_Question[Any]] = []
        self._chunk = scan.first_chunk()

    def map(self, measure: Callable[[Chunk], T]) -> Iterator[T]:
        yield measure(self._chunk)

    def reduce(self, measure: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        self.questions.append(_Question(measure=measure, merge=merge))
        return measure(self._chunk)


@dataclass(frozen=True, slots=True)
class _FusedMeasure:
    """Several measures as one, whose result is the list of theirs."""

    questions: list[_Question[Any]]

    def __call__(self, chunk: Chunk) -> list[object]:
        return [question.try_measure(chunk) for question in self.questions]

    def merge(self, first: list[object], second: list[object]) -> list[object]:
        return [
            question.try_merge(earlier, later)
            for question, earlier, later in zip(self.questions, first, second, strict=True)
        ]
