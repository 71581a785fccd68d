"""All that the errors and tests of an instrumented fit take from the moments."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import factorise
from leastwise.core.two_stages import TwoStages
from leastwise.inference.covariance import StandIn
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.far_means import FarMeans
from leastwise.inference.instruments.auxiliary import Auxiliary, regress


class Shifted(NamedTuple):
    """For one endogenous column: the structural residual on the instruments, at two slopes."""

    at_estimate: Auxiliary
    one_step_lower: Auxiliary
    step: float  # it gives the column's noise the size of the residual's


@dataclass(frozen=True)
class InstrumentedFit:
    """The two stages, and an auxiliary regression for each test that can be made."""

    stages: TwoStages
    residual_sum: float  # the structural one
    first_stages: dict[int, Auxiliary]  # by the joint column of each endogenous slope
    conditional: dict[int, Auxiliary] = field(default_factory=dict)  # if there are several
    endogeneity: Auxiliary | None = None
    overidentification: Auxiliary | None = None
    reduced_form: Auxiliary | None = None  # if there are several
    shifted: Shifted | None = None  # if there is one

    @classmethod
    def of(cls, stages: TwoStages) -> "InstrumentedFit":
        """Raises NeedsPrecision if the moments cannot give some figure's digits."""
        estimated = set(compress(stages.columns.regressors, stages.second.kept))
        endogenous = [column for column in stages.columns.endogenous if column in estimated]
        residual = stages.structural_residual
        residual_sum = float(stages.residual_sums(residual[None])[0])
        if not endogenous or stages.is_informative.sum() < len(endogenous):
            return cls(stages=stages, residual_sum=residual_sum, first_stages={})

        responses = np.vstack([stages.alone([*endogenous, stages.target]), residual])
        *first_stages, reduced_form, at_estimate = _on_instruments(stages, responses)
        is_single = len(endogenous) == 1
        fit = cls(
            stages=stages,
            residual_sum=residual_sum,
            first_stages=dict(zip(endogenous, first_stages, strict=True)),
            conditional={} if is_single else _conditional(stages, endogenous),
        )
        if not (at_estimate.residual_sum and all(one.residual_sum for one in first_stages)):
            return fit
        structural = replace(at_estimate, residual=residual, residual_sum=residual_sum)
        return replace(
            fit,
            endogeneity=_with_controls(stages, first_stages),
            overidentification=_beyond_fitted(structural, first_stages),
            reduced_form=None if is_single else reduced_form,
            shifted=_shifted(stages, at_estimate, first_stages[0]) if is_single else None,
        )

    @property
    def auxiliaries(self) -> list[Auxiliary]:
        """Every regression whose meat a robust test needs."""
        others = [self.endogeneity, self.overidentification, self.reduced_form]
        if self.shifted:
            others += [self.shifted.at_estimate, self.shifted.one_step_lower]
        return [*self.first_stages.values(), *self.conditional.values(), *filter(None, others)]

    def estimating_equations(self, plain: EstimatingEquations) -> EstimatingEquations:
        """Those of least squares on the same terms, with (X̂ᵀWX̂)⁻¹ as the bread."""
        stages = self.stages
        root = np.zeros(plain.bread.root.shape)
        root[0, 0] = plain.bread.root[0][0]
        root[1:, 1:] = stages.second.triangular_root
        stand_in = StandIn.of(
            centre=rounded(stages.moments.mean)[:-1],
            constant=root[0, 0],
            basis=stages.second.triangular_root.T @ stages.fitted_regressors,
            far=FarMeans.of(stages.moments),
        )
        bread = replace(plain.bread, root=root, stand_in=stand_in)
        return replace(plain, bread=bread, residual_sum=self.residual_sum)


def _on_instruments(stages: TwoStages, responses: Floats) -> list[Auxiliary]:
    """Each response on all the instruments, to test the excluded ones."""
    columns = stages.columns
    return regress(
        moments=stages.moments,
        responses=responses,
        columns=columns.instruments,
        added=stages.alone([]),
        controls=len(columns.exogenous),
    )


def _conditional(stages: TwoStages, endogenous: list[int]) -> dict[int, Auxiliary]:
    """Each column's first stage, less its own two-stage fit on the other endogenous columns."""
    responses = []
    for column in endogenous:
        others = [*stages.columns.exogenous, *(other for other in endogenous if other != column)]
        fit = factorise(stages.fitted_moments.select([*others, column]))
        responses.append(stages.residuals([column], others, fit.slopes))
    return dict(zip(endogenous, _on_instruments(stages, np.vstack(responses)), strict=True))


def _with_controls(stages: TwoStages, first_stages: list[Auxiliary]) -> Auxiliary:
    """The structural equation with the first stages' residuals added, which are tested."""
    (regression,) = regress(
        moments=stages.moments,
        responses=stages.structural_residual[None],
        columns=stages.columns.regressors,
        added=np.array([one.residual for one in first_stages]),
        controls=len(stages.columns.regressors),
    )
    return regression


def _beyond_fitted(structural: Auxiliary, first_stages: list[Auxiliary]) -> Auxiliary | None:
    """To test the directions among the instruments that the estimate did not use, if any."""
    excluded = len(structural.projections)
    used = len(first_stages)
    if excluded == used:
        return None
    fitted = np.column_stack([one.projections for one in first_stages])
    rotation = np.linalg.qr(fitted, mode="complete")[0].T
    basis = np.vstack([structural.basis[:-excluded], rotation @ structural.basis[-excluded:]])
    return replace(structural, basis=basis, projections=rotation[used:] @ structural.projections)


def _shifted(stages: TwoStages, at_estimate: Auxiliary, first_stage: Auxiliary) -> Shifted:
    """The step's sign is that of the two residuals' covariance, so that their sum cannot cancel."""
    step = at_estimate.residual_sum**0.5 / first_stage.residual_sum**0.5
    covariance = at_estimate.residual @ stages.moments.cross_products() @ first_stage.residual
    step = float(np.copysign(step, covariance))
    residual = at_estimate.residual + step * first_stage.residual
    one_step_lower = replace(
        at_estimate,
        projections=at_estimate.projections + step * first_stage.projections,
        residual=residual,
        residual_sum=float(stages.residual_sums(residual[None])[0]),
    )
    return Shifted(at_estimate=at_estimate, one_step_lower=one_step_lower, step=step)
