"""The passes over the training rows in which `scale`, `poly` and `spline` learn their bases.

Every basis shares each pass, for every set of training rows. One that is applied to another, as in
poly(scale(x), 2), waits for it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from leastwise.core.order_statistics import Tally
from leastwise.core.quadrature import GaussRule
from leastwise.design.bases.columns import Basis
from leastwise.design.bases.learners import (
    Learner,
    PolynomialLearner,
    ScaleLearner,
    SplineLearner,
    Unlearnable,
)
from leastwise.design.encoder import Encoding
from leastwise.design.factor_values import FactorValues
from leastwise.design.row_filter import RowFilter, Source, training_rows
from leastwise.design.terms import Factor, Step, Term, factors_of
from leastwise.errors import DataError
from leastwise.tables.fusion import reduce_together
from leastwise.tables.table import Chunk

Summaries = list[GaussRule | Tally]  # one for each learner


def with_bases(
    encodings: Sequence[Encoding],
    trainings: Sequence[tuple[bool, ...]],
    source: Source,
    *,
    by_frequency: bool,
    whole: Encoding | None,
) -> list[Encoding]:
    """Each encoding, with the bases of its own training folds.

    Where those give no basis, that of the `whole` is taken or, with none, it is an error.
    """
    fallbacks = learned_bases(whole) if whole else {}
    learnings = [_Learning(*pair) for pair in zip(encodings, trainings, strict=True)]
    while unfinished := [learning for learning in learnings if learning.find_learners()]:
        measures = [
            _Summarise(
                learners=tuple((factor.inner, one) for factor, one in learning.learners.items()),
                fills=learning.encoding.fills,
                row_filter=source.row_filter,
                training=learning.training,
                by_frequency=by_frequency,
            )
            for learning in unfinished
        ]
        measured = reduce_together(source.scan, measures, _merge)
        for learning, summaries in zip(unfinished, measured, strict=True):
            learning.conclude(summaries, fallbacks)
    return [learning.encoding for learning in learnings]


def learned_bases(encoding: Encoding) -> dict[str, Basis]:
    """By the name of what each gives, such as "poly(x, 3)"."""
    parts = _learning_parts(_factors(encoding))
    return {part.name(in_formula=True): part.basis for part in parts if part.basis}


def has_fixed_span(terms: list[Term], intercept: bool) -> bool:
    """Whether what these terms learn only changes their coordinates.

    That holds for the scale or the poly of what is not itself learned, so long as the model has
    each of its terms without it: a shift of x adds a multiple of z to x:z.
    """
    present = {frozenset(term) for term in terms}
    if intercept:
        present.add(frozenset())
    return all(
        factor.steps[-1].function in ("scale", "poly")
        and not factor.inner.is_learned
        and frozenset(term) - {factor} in present
        for term in terms
        for factor in term
        if factor.is_learned
    )


def is_only_scaled(target: Factor, intercept: bool) -> bool:
    """Whether all that a target learns is an origin and a unit, which change no prediction."""
    return target.is_learned and has_fixed_span([(target,)], intercept)


@dataclass
class _Learning:
    """The bases that one set of training rows has given so far, and those that are under way."""

    encoding: Encoding
    training: tuple[bool, ...]  # for each fold, whether it trains
    learners: dict[Factor, Learner] = field(default_factory=dict)  # by the factor that each ends

    def find_learners(self) -> bool:
        """Start on each basis whose values can now be worked out. False if all are learned."""
        for part in _learning_parts(_factors(self.encoding)):
            is_ready = all(within.basis for within in _learning_parts([part.inner]))
            if part.basis is None and is_ready:
                self.learners.setdefault(part, _learner(part.steps[-1]))
        return bool(self.learners)

    def conclude(self, summaries: Summaries, fallbacks: dict[str, Basis]) -> None:
        bases: dict[Factor, Basis] = {}
        for (factor, learner), summary in zip(list(self.learners.items()), summaries, strict=True):
            found = learner.conclude(summary)  # type: ignore[arg-type]  # it is the learner's own
            if isinstance(found, SplineLearner):
                self.learners[factor] = found
                continue
            del self.learners[factor]
            bases[factor] = _or_fallback(found, factor, fallbacks)
        encoding = self.encoding
        terms = tuple(tuple(_completed(factor, bases) for factor in one) for one in encoding.terms)
        self.encoding = replace(encoding, target=_completed(encoding.target, bases), terms=terms)


def _or_fallback(found: Basis | Unlearnable, factor: Factor, fallbacks: dict[str, Basis]) -> Basis:
    if not isinstance(found, Unlearnable):
        return found
    if fallback := fallbacks.get(factor.name(in_formula=True)):
        return fallback
    raise DataError(
        f"{factor.name()} cannot be fitted: in the training rows, {factor.inner.expression()} "
        f"{found.reason}. {found.fix}"
    )


def _learner(step: Step) -> Learner:
    if step.function == "scale":
        return ScaleLearner()
    return SplineLearner(step.width) if step.function == "spline" else PolynomialLearner(step.width)


def _factors(encoding: Encoding) -> list[Factor]:
    return [encoding.target, *factors_of(encoding.terms)]


def _learning_parts(factors: Iterable[Factor]) -> Iterator[Factor]:
    """Each part of these factors that ends in a step which learns a basis."""
    for chain in (chain for factor in factors if factor.steps for chain in factor.chains()):
        for count, step in enumerate(chain.steps, start=1):
            if step.learns_basis:
                yield chain.up_to(count)


def _completed(factor: Factor, bases: dict[Factor, Basis]) -> Factor:
    steps = []
    for count, step in enumerate(factor.steps, start=1):
        if isinstance(step.operand, Factor):
            step = replace(step, operand=_completed(step.operand, bases))
        elif step.learns_basis:
            step = replace(step, basis=bases.get(factor.up_to(count), step.basis))
        steps.append(step)
    return replace(factor, steps=tuple(steps))


@dataclass(frozen=True, slots=True)
class _Summarise:
    learners: tuple[tuple[Factor, Learner], ...]  # each after what it is applied to
    fills: dict[str, float]
    row_filter: RowFilter
    training: tuple[bool, ...]
    by_frequency: bool  # precision weights count for nothing, as in R

    def __call__(self, chunk: Chunk) -> Summaries:
        row_filter = self.row_filter
        rows, weights = training_rows(row_filter(chunk), self.training)
        counts = weights if self.by_frequency else None
        values = FactorValues(chunk, row_filter.reader, rows, self.fills, row_filter.case_sensitive)
        return [learner.summarise(values.factor(inner), counts) for inner, learner in self.learners]


def _merge(first: Summaries, later: Summaries) -> Summaries:
    pairs = zip(first, later, strict=True)
    return [one.merge(other) for one, other in pairs]  # type: ignore[arg-type]  # of one kind
