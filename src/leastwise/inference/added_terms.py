"""What would adding a term do? Each candidate gets an F test and a leave-one-out error."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Integers
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.core.row_lengths import squared_lengths

MOST_SCORED = 4  # the candidates with the most evidence get their leave-one-out error computed
REDUNDANT = 1e-9  # of a column's sum of squares: with less left over, the model has it already
ROUNDING = 1e-18  # of the residual sum of squares: the least that a candidate is taken to leave
LEAST_VARIANCE = 1e-15  # of a covariance's largest eigenvalue: a smaller one is rounding
LEAST_SPAN = 1e-10  # likewise of some columns' cross-products, which square their rounding
CLEAR_GROWTH = 1.5  # standard errors, of the noise's growth towards the rows that set a slope
FEWEST_EFFECTIVE_ROWS = 4  # so that a plain curve can be shown however skewed its column
MOST_PERSISTENT = 0.99  # at one, the constant would vanish from the model


class Improvement(NamedTuple):
    candidate: int
    before: float  # leave-one-out RMSE
    after: float
    p_value: float  # times the number of candidates
    hopeful_p_value: float  # the same, with no allowance for resting on a few noisy rows


class Absorbing(NamedTuple):
    """Absorbed effects, which the model has besides its columns."""

    remove: Callable[[Floats], Floats]  # takes them out of some columns
    leverages: Floats
    effect_count: int


class AddedTerms:
    """A least-squares fit to some rows, ready to have columns added."""

    def __init__(
        self,
        columns: Floats,
        residuals: Floats,
        weights: Floats,
        in_time: bool = False,
        groups: Floats | None = None,
        absorbing: Absorbing | None = None,
    ) -> None:
        """`columns` span the model, and are near enough orthonormal to be squared without loss.

        Rows may share their noise with their neighbours `in_time`, or within their `groups`.
        Any absorbed effects are already out of the columns and the residuals.
        """
        self.root_weights = np.sqrt(weights / weights.mean())
        self.basis = _orthonormal(columns * self.root_weights[:, None])
        weighted = residuals * self.root_weights
        self.residuals = weighted - self.basis @ (weighted @ self.basis)
        self.leverages = squared_lengths(self.basis)
        self.degrees_of_freedom = len(residuals) - self.basis.shape[1]
        self.in_time = in_time
        self.groups = groups
        self.absorbing = absorbing
        if absorbing:
            self.leverages += absorbing.leverages
            self.degrees_of_freedom -= absorbing.effect_count

    def significant(
        self, candidates: Sequence[Floats], level: float, counts: Sequence[int] | int = 1
    ) -> list[Improvement]:
        """The candidates with the most evidence, among those significant at this level.

        A candidate has a row for each column that it adds. It must pass the classical test, and
        also one that neither an outlier nor uneven noise can sway. `counts` says how many tries
        each stands for, when the p-values are corrected for their number.
        """
        sizes = np.array([len(candidate) for candidate in candidates])
        starts = np.cumsum(sizes) - sizes
        stacked = np.concatenate(candidates)
        if self.absorbing:
            stacked = self.absorbing.remove(stacked.T).T
        stacked *= self.root_weights
        gains = self._gains(stacked, starts, sizes)
        tries = max(1, int(np.where(gains != 0, counts, 0).sum()))
        p_values = self._classical_p_values(gains, sizes)

        improvements = []
        for at in np.lexsort((-gains, p_values))[:MOST_SCORED]:
            if gains[at] and p_values[at] * tries < level:
                columns = stacked[starts[at] : starts[at] + sizes[at]]
                found = self._score(int(at), columns.T)
                corrected = found._replace(
                    p_value=float(max(p_values[at], found.p_value) * tries),
                    hopeful_p_value=float(max(p_values[at], found.hopeful_p_value) * tries),
                )
                improvements.append(corrected)
        return [one for one in improvements if one.hopeful_p_value < level]

    def _gains(self, stacked: Floats, starts: Integers, sizes: Integers) -> Floats:
        """How much each would lower the residual sum of squares. Zero if it is partly redundant."""
        squares = squared_lengths(stacked)
        lengths = np.sqrt(np.where(squares > 0, squares, np.inf))
        in_model = stacked @ self.basis / lengths[:, None]
        scores = stacked @ self.residuals / lengths
        remainders = (squares > 0) - np.square(in_model).sum(axis=1)
        gains = (scores**2 / np.where(remainders > REDUNDANT, remainders, np.inf))[starts]
        for size in set(sizes.tolist()) - {1}:  # candidates of one size are decomposed together
            is_alike = sizes == size
            own = starts[is_alike, None] + np.arange(size)
            cosines = _gram(stacked[own]) / _gram(lengths[own, None])
            variances, vectors = np.linalg.eigh(cosines - _gram(in_model[own]))
            variances[variances[:, 0] <= REDUNDANT] = np.inf
            along = np.einsum("ci,cij->cj", scores[own], vectors)
            gains[is_alike] = (along**2 / variances).sum(axis=1)
        return gains

    def _classical_p_values(self, gains: Floats, sizes: Integers) -> Floats:
        """Of each candidate's F test, or 1 if it would leave no degrees of freedom."""
        freedom = np.maximum(self.degrees_of_freedom - sizes, 1)
        total = self.residuals @ self.residuals
        variances = np.maximum((total - gains) / freedom, ROUNDING * total)
        p_values = special.fdtrc(sizes, freedom, gains / sizes / variances)
        return np.where(self.degrees_of_freedom > sizes, p_values, 1.0)

    def _score(self, candidate: int, columns: Floats) -> Improvement:
        """The RMSE of r / (1 − h) without these columns and with them, and their robust test."""
        remainders = columns - self.basis @ (self.basis.T @ columns)
        directions = _orthonormal(remainders / np.linalg.norm(remainders, axis=0))
        slopes = self.residuals @ directions
        residuals = self.residuals - directions @ slopes
        leverages = self.leverages + np.square(directions).sum(axis=1)
        before = _left_out(self.residuals, self.leverages)
        # A row that the term fits by itself is predicted no better for it.
        is_free = leverages < FULL_LEVERAGE
        after = np.where(is_free, _left_out(residuals, leverages), before)
        size = len(slopes)
        freedom = self.degrees_of_freedom - size
        noises = after
        if self.absorbing:  # the error of a left-out row's effect is no part of a slope's
            noises = after * np.sqrt(1 - self.absorbing.leverages)
        f_value = _robust_f_value(slopes, directions * noises[:, None])
        p_value = float(special.fdtrc(size, freedom, f_value))
        few_rows_freedom = min(freedom, size * _effective_rows(directions, noises))
        if self.in_time:
            p_value = max(p_value, self._serial_p_value(columns, residuals))
        if self.groups is not None:
            p_value = max(p_value, _clustered_p_value(slopes, directions, residuals, self.groups))
        counted = np.count_nonzero(self.leverages < FULL_LEVERAGE)
        return Improvement(
            candidate=candidate,
            before=float(np.sqrt(before @ before / counted)),
            after=float(np.sqrt(after @ after / counted)),
            p_value=max(p_value, float(special.fdtrc(size, few_rows_freedom, f_value))),
            hopeful_p_value=p_value,
        )

    def _serial_p_value(self, columns: Floats, residuals: Floats) -> float:
        """Of the robust test, once each row has lost what it shares with the one before it.

        That is Cochrane and Orcutt's (1949) transform. `residuals` are those with the columns in.
        """
        rows = len(residuals)
        correlation = residuals[1:] @ residuals[:-1] / (residuals @ residuals or 1.0)
        if correlation <= rows**-0.5:  # within one standard error of none
            return 0.0
        unbiased = correlation + (1 + 3 * correlation) / rows  # Kendall (1954)

        def differenced(values: Floats) -> Floats:
            return values[1:] - min(unbiased, MOST_PERSISTENT) * values[:-1]

        model = AddedTerms(differenced(self.basis), differenced(self.residuals), np.ones(rows - 1))
        return model._score(0, differenced(columns)).hopeful_p_value


def _gram(matrices: Floats) -> Floats:
    """Each of a stack of matrices, times its own transpose."""
    return matrices @ matrices.swapaxes(1, 2)


def _robust_f_value(slopes: Floats, scores: Floats) -> float:
    """Of the Wald test with HC3 errors (MacKinnon and White, 1985), from left-out scores."""
    size = len(slopes)
    variances, vectors = np.linalg.eigh(scores.T @ scores)
    variances += ROUNDING * (slopes @ slopes)
    is_real = variances > LEAST_VARIANCE * variances[-1]
    along = slopes @ vectors[:, is_real]
    return float((along / variances[is_real]) @ along / size)


def _clustered_p_value(
    slopes: Floats, directions: Floats, residuals: Floats, groups: Floats
) -> float:
    """Of the same test with a score for each group, made up for what the term takes from it."""
    _, codes = np.unique(groups, return_inverse=True)
    size = len(slopes)
    freedom = codes.max() - size
    if freedom < 1:
        return 1.0
    sums = [np.bincount(codes, direction * residuals) for direction in directions.T]
    # The share of a group's common noise that the term absorbs.
    totals = np.array([np.bincount(codes, direction) for direction in directions.T])
    leverages = np.square(totals).sum(axis=0) / np.bincount(codes)
    scores = np.array([_left_out(of_direction, leverages) for of_direction in sums]).T
    return float(special.fdtrc(size, freedom, _robust_f_value(slopes, scores)))


def _effective_rows(directions: Floats, errors: Floats) -> float:
    """How many rows a robust variance rests on (Satterthwaite, 1946).

    They are few if the noise is largest in the very rows that set the term's slopes. Otherwise
    there is no limit.
    """
    pulls = np.linalg.norm(directions, axis=1)
    sizes = np.abs(errors)
    centred_pulls = pulls - pulls.mean()
    length = np.linalg.norm(centred_pulls)
    if centred_pulls @ sizes <= CLEAR_GROWTH * sizes.std() * length:
        return np.inf
    growth = centred_pulls @ sizes / length**2
    spreads = np.maximum(sizes.mean() + growth * centred_pulls, 0.0)
    shares = np.square(pulls * spreads / spreads.max())
    return float(max(shares.sum() ** 2 / (shares @ shares), FEWEST_EFFECTIVE_ROWS))


def _left_out(residuals: Floats, leverages: Floats) -> Floats:
    """Each row's error under the fit without it. Zero for one that has a coefficient to itself."""
    return residuals / np.where(leverages < FULL_LEVERAGE, 1 - leverages, np.inf)


def _orthonormal(columns: Floats) -> Floats:
    """A basis for the columns, less the directions that hold only rounding."""
    variances, vectors = np.linalg.eigh(columns.T @ columns)
    is_real = variances > LEAST_SPAN * variances.max(initial=0)
    return columns @ (vectors[:, is_real] / np.sqrt(variances[is_real]))
