"""`Moments`: a table reduced once, to be saved, merged and fitted."""

from dataclasses import replace
from typing import Any

from leastwise.api.model import Model
from leastwise.design.terms import term_name
from leastwise.errors import OptionError
from leastwise.fitting.data.moments import SavedMoments, compute_moments
from leastwise.fitting.entry import fit_moments
from leastwise.fitting.fitted import Provenance
from leastwise.options import ModelOptions, MomentFitOptions, MomentOptions
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.forks import safe_after_fork
from leastwise.parallel.threads import thread_count
from leastwise.saving.moments import encode_moments, read_moments
from leastwise.support.files import PathLike, replacing


class Moments:
    """All that a fit needs from a table: counts, means and cross-products, for each fold.

    Unlike a saved model, they can give rows away. Keep them as confidential as the rows themselves.
    """

    def __init__(self, saved_moments: SavedMoments, provenance: Provenance) -> None:
        self._saved_moments, self._provenance = saved_moments, provenance

    @classmethod
    def compute(cls, data: Any, formula: str | None = None, **options: Any) -> "Moments":
        """Read a table once. The options are those of `fit` for columns, reading, `folds`, `seed` and running."""
        return cls(*_reduce(data, formula, MomentOptions.of(**options)))

    @property
    def rows(self) -> int:
        return self._saved_moments.summary.used

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both tables' rows. Either may have levels that the other lacks."""
        if not isinstance(other, Moments):
            raise OptionError(
                f"Moments merge with other Moments, not a {type(other).__name__}. Use Moments.compute first."
            )
        paths = self._provenance.paths + other._provenance.paths
        return Moments(
            self._saved_moments.merge(other._saved_moments), replace(self._provenance, paths=paths)
        )

    __add__ = merge

    def fit(self, **options: Any) -> Model:
        """A model, with its cross-validated error. The options are those of `fit` for the penalty, and `confidence`."""
        result, provenance = fit_moments(
            self._saved_moments, ModelOptions(**vars(MomentFitOptions.of(**options)))
        )
        return Model(result, replace(self._provenance, rare=provenance.rare))

    def save(self, path: PathLike) -> None:
        with replacing(path, self._provenance.paths) as draft:
            draft.write_bytes(encode_moments(self._saved_moments))

    @classmethod
    def load(cls, path: PathLike) -> "Moments":
        return cls(read_moments(path), Provenance())

    def __repr__(self) -> str:
        encoding = self._saved_moments.encoding
        return f"<Moments of {self.rows:,} rows: {encoding.target.column} ~ {' + '.join(map(term_name, encoding.terms))}>"


@safe_after_fork
def _reduce(
    data: Any, formula: str | None, options: MomentOptions
) -> tuple[SavedMoments, Provenance]:
    with connected(options.scheduler, thread_count(options.threads)):
        return compute_moments(data, formula, ModelOptions(**vars(options)))
