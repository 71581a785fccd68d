"""`Moments`: a table reduced once, to be saved, merged and fitted."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack, cast

from leastwise.api.keywords import MomentFitKeywords, MomentKeywords
from leastwise.api.model import Model
from leastwise.design.terms import term_name
from leastwise.errors import OptionError
from leastwise.fitting.data.moments import SavedMoments
from leastwise.fitting.data.reduction import compute_moments
from leastwise.fitting.entry import fit_moments
from leastwise.fitting.provenance import Provenance
from leastwise.options import ModelOptions, MomentFitOptions, MomentOptions
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.forks import safe_after_fork
from leastwise.saving.moments import encode_moments, read_moments
from leastwise.support.arguments import check_number, without_numpy
from leastwise.support.files import PathLike, replacing
from leastwise.support.frames import TableSource
from leastwise.support.wording import figure


class Moments:
    """All that a fit needs from a table: counts, means and cross-products, for each fold.

    Unlike a saved model, they can give rows away. Keep them as confidential as the rows themselves.

    Make them with `Moments.compute`. They add with `+` or `sum`. A positive number scales them, so
    `0.9 * old + new` lets each old row count as 0.9 of an observation.
    """

    __array_ufunc__ = None  # makes a NumPy number times these defer to this class

    def __init__(self, saved_moments: SavedMoments, provenance: Provenance) -> None:
        self._saved_moments = saved_moments
        self._provenance = provenance

    @classmethod
    def compute(
        cls, data: TableSource, formula: str | None = None, **options: Unpack[MomentKeywords]
    ) -> "Moments":
        """The moments of a table, which is given with its formula as for `fit`.

        The options are those of `fit` for columns, rows, reading and running, with `folds` and
        `seed`. Terms that learn from the rows, such as `scale` and `spline`, are refused.
        """
        saved_moments, provenance = _compute(data, formula, MomentOptions.of(**options))
        return cls(saved_moments, provenance)

    @classmethod
    def load(cls, path: PathLike) -> "Moments":
        """Open moments that `save` wrote, in this or any earlier release."""
        return cls(read_moments(path), Provenance(loaded_from=(Path(path).absolute(),)))

    @property
    def rows(self) -> int:
        """The number of rows that were used, however they have been scaled since."""
        return self._saved_moments.summary.used

    @property
    def observations(self) -> float:
        """The number of observations that the rows count as in a fit's degrees of freedom."""
        return self._saved_moments.observations

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both tables' rows. Either may have levels that the other lacks."""
        if not isinstance(other, Moments):
            raise OptionError(
                f"Moments merge with other Moments, not a {type(other).__name__}. "
                "Use Moments.compute first."
            )
        merged = self._saved_moments.merge(other._saved_moments)
        paths = self._provenance.paths + other._provenance.paths
        loaded_from = self._provenance.loaded_from + other._provenance.loaded_from
        return Moments(merged, replace(self._provenance, paths=paths, loaded_from=loaded_from))

    __add__ = merge

    def __radd__(self, other: int) -> "Moments":
        """So that `sum`, which starts from 0, can add them."""
        if isinstance(other, int) and other == 0:
            return self
        return self.merge(cast(Moments, other))  # which refuses it

    def __mul__(self, factor: float) -> "Moments":
        """The moments in which each row counts for `factor` times what it did.

        `0.9 * old + new` forgets: the coefficients are those of a fit with such weights.
        """
        check_number("The factor of Moments", without_numpy(factor), 0, ends="()")
        return Moments(self._saved_moments.scaled(float(factor)), self._provenance)

    __rmul__ = __mul__

    def fit(self, **options: Unpack[MomentFitKeywords]) -> Model:
        """A `Model` of these rows, with classical standard errors and a cross-validated error.

        The options are those of `fit` for the penalty, and `confidence`. The checks, MAE and
        conformal intervals need the rows, so the model has none.
        """
        settings = MomentFitOptions.of(**options)
        result, provenance = fit_moments(self._saved_moments, _with_defaults(settings))
        inputs = self._provenance.paths + self._provenance.loaded_from
        frame_kind = self._provenance.frame_kind
        return Model(result, replace(provenance, paths=inputs, frame_kind=frame_kind))

    def save(self, path: PathLike) -> None:
        """Write the moments as JSON, with every digit."""
        with replacing(path, self._provenance.paths) as draft:
            draft.write_bytes(encode_moments(self._saved_moments))

    def __repr__(self) -> str:
        encoding = self._saved_moments.encoding
        terms = " + ".join(map(term_name, encoding.terms))
        scaling = f" scaled to {figure(self.observations)}" if self._saved_moments.counted else ""
        return f"<Moments of {self.rows:,} rows{scaling}: {encoding.target.column} ~ {terms}>"


@safe_after_fork
def _compute(
    data: TableSource, formula: str | None, options: MomentOptions
) -> tuple[SavedMoments, Provenance]:
    with connected(options.scheduler, options.threads):
        return compute_moments(data, formula, _with_defaults(options))


def _with_defaults(options: MomentOptions | MomentFitOptions) -> ModelOptions:
    """A whole model's options, in which those that moments do not take have their defaults."""
    return ModelOptions(**vars(options))
