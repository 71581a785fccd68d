"""An auxiliary regression: of one combination of the joint columns on some others.

Each test of an instrumented fit is that the last few features of such a regression add nothing. It
has estimating equations of its own, so the model's sandwich serves it too.
"""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import factorise
from leastwise.core.identity import Identity
from leastwise.core.moments import DenseMoments
from leastwise.inference.covariance import StandIn
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.far_means import FarMeans
from leastwise.inference.hypotheses import Wald
from leastwise.inference.sandwich.heteroscedastic import HeteroscedasticSandwich
from leastwise.inference.sandwich.meat import Meat, Sandwich, measure_meat


@dataclass(frozen=True, eq=False)
class Auxiliary:
    """Combinations are of the joint columns, the target last, taken about `centre`."""

    centre: Floats
    basis: Floats  # orthonormal combinations that span the features, the tested ones last
    projections: Floats  # of the response, on the tested ones
    residual: Floats  # a combination
    residual_sum: float
    far: FarMeans | None  # in place of `centre`, if that is too coarse

    def residuals(self, block: Block) -> Floats:
        assert block.joint is not None
        if self.far:
            return self.far.combine(block.joint, block.targets[:, 0], self.residual)
        from_target = self.residual[-1] * block.targets[:, 0]
        return block.joint.times(self.residual[:-1]) + from_target - self.centre @ self.residual

    def equations(self, model: EstimatingEquations) -> EstimatingEquations:
        """Its slopes are the projections. It has the model's constant, or absorbed effects."""
        stand_in = model.bread.stand_in
        assert stand_in
        width = 1 + len(self.basis)
        tested = len(self.projections)
        more_features = len(self.basis) - int(np.count_nonzero(model.bread.slope_errors()))
        bread = replace(
            model.bread,
            centre=np.zeros(tested),
            root=np.eye(width)[[0, *range(width - tested, width)]],
            degrees_of_freedom=model.degrees_of_freedom - more_features,
            rank=model.bread.rank + more_features,
            stand_in=StandIn.of(stand_in.centre, stand_in.root[0, 0], self.basis, self.far),
        )
        return replace(model, bread=bread, residual_sum=self.residual_sum)

    def meat(
        self,
        sandwich: Sandwich,
        model: EstimatingEquations,
        block: Block,
        identity: Identity,
        *,
        compiled: bool,
    ) -> Meat:
        """Of a block of training rows, under the model's sandwich."""
        equations = self.equations(model)
        if isinstance(sandwich, HeteroscedasticSandwich):
            sandwich = replace(sandwich, noise_variance=equations.noise_variance)
        residuals = self.residuals(block)
        return measure_meat(sandwich, equations, block, identity, residuals, compiled=compiled)

    def wald(self, model: EstimatingEquations, meat: Meat | None) -> Wald:
        """The projections with their covariance: from this meat, or else the classical one."""
        equations = self.equations(model)
        if meat and equations.noise_variance:
            return Wald(self.projections, meat.covariance(equations))
        return Wald(self.projections, equations.classical)


def tested_freedom(wald: Wald) -> float:
    """The residual degrees of freedom, for a test of all of an auxiliary regression's slopes."""
    assert wald.covariance
    reliance = wald.covariance.reliance
    if reliance and reliance.adjustment:
        return reliance.adjustment.joint_freedom(reliance.bread_root[1:])
    return wald.covariance.degrees_of_freedom


def regress(
    moments: DenseMoments, responses: Floats, columns: list[int], added: Floats, controls: int
) -> list[Auxiliary]:
    """Each response on some columns, and then on some added combinations of them.

    The first so many features are controls. The others are tested, unless they are redundant.
    """
    width = moments.width
    extended = moments.extended(np.vstack([added, responses]))
    chosen = extended.select([*columns, *range(width, extended.width)])
    fit = factorise(chosen, targets=len(responses), residuals=True)

    features = np.vstack([np.eye(width)[columns], added])
    last = controls + np.flatnonzero(fit.kept[controls:])
    root = fit.triangular_root
    projections = np.linalg.solve(root[np.ix_(last, last)], fit.slopes[last])
    basis = root[:, fit.kept].T @ features
    return [
        Auxiliary(
            centre=rounded(moments.mean),
            basis=basis,
            projections=projections[:, at],
            residual=response - fit.slopes[:, at] @ features,
            residual_sum=float(fit.residual_sums[at]),
            far=FarMeans.of(moments),
        )
        for at, response in enumerate(responses)
    ]
