"""The relations among a model's columns, without the values that they take from rare rows.

If one row has the level castle, then zone[castle]:price = 23.45 zone[castle], and 23.45 is that
row's price. A relation among columns that have the same numeric factors, such as a state being the
sum of its towns, holds no value: it says only which levels occur together.
"""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.design.model_matrix import Design
from leastwise.findings import Finding
from leastwise.inference.estimability import Estimability


class RareRelations:
    def __init__(self, design: Design, is_rare: Mask, has_rare_baseline: bool) -> None:
        self._names = design.names
        self._has_rare_baseline = has_rare_baseline
        self._is_rare = is_rare.copy()
        self._numeric_factors = {}  # by slope
        for term, slopes in zip(design.encoding.terms, design.members, strict=True):
            factors = frozenset(design.encoding.numeric_factors(term))
            self._numeric_factors.update(dict.fromkeys(slopes, factors))
            if has_rare_baseline and not design.encoding.is_numeric(term):
                self._is_rare[slopes] = True  # its rows are those that the other levels leave

    def withhold(self, estimability: Estimability) -> Estimability:
        """With NaN for each multiple that is a rare row's value, and with rounded slacks."""
        relations = estimability.relations.copy()
        constants = estimability.constants.copy()
        slacks = estimability.slacks.copy()
        for number, relation in enumerate(relations):
            is_used = relation != 0
            if not self._holds_values(np.flatnonzero(is_used).tolist()):
                continue
            # With a rare baseline, even the constant may be that row's value.
            is_hidden = is_used if self._has_rare_baseline else is_used & self._is_rare
            relation[is_hidden] = np.nan
            if is_hidden[is_used].all():
                constants[number] = 0.0
                slacks[number] = 0.0
        with np.errstate(divide="ignore"):  # a slack is made from means and deviations
            slacks = 10 ** np.ceil(np.log10(slacks))
        return replace(estimability, relations=relations, constants=constants, slacks=slacks)

    def reword(self, finding: Finding) -> Finding:
        """Without its equation, if it writes out a relation that is withheld."""
        if finding.kind != "redundant" or " = " not in finding.message:
            return finding
        slopes = [slope for slope, name in enumerate(self._names) if name in finding.terms]
        if not self._holds_values(slopes):
            return finding
        message = f"{finding.terms[0]} is determined by other terms, so it gets no estimate."
        return replace(finding, message=message)

    def _holds_values(self, slopes: list[int]) -> bool:
        """Whether a relation among these slopes' columns takes a multiple from a rare row."""
        kinds = {self._numeric_factors[slope] for slope in slopes}
        return len(kinds) > 1 and bool(self._is_rare[slopes].any())
