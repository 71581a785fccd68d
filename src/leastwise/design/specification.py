"""What is to be fitted: a formula, and the roles of the other columns. `opening` finds them."""

from collections.abc import Container, KeysView, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from leastwise.design.constants import implied_kinds
from leastwise.design.derived.definitions import Definitions, looks_back, needed_for, stored_columns
from leastwise.design.parsing.formula import Formula
from leastwise.design.terms import Factor, Term, columns_of, factors_of
from leastwise.tables.cells.column_types import Kind


@dataclass(frozen=True, slots=True)
class Roles:
    """The columns that say something about the rows, apart from the formula."""

    weights: str | None = None
    group: str | None = None  # rows of one group stay in one fold
    time: str | None = None  # the folds follow its order
    clusters: tuple[str, ...] = ()  # for clustered standard errors: a column for each way
    panel: str | None = None  # names the unit that each row observes, such as a firm
    by: tuple[str, ...] = ()  # each combination of these has a fit of its own; they may be derived

    @property
    def columns(self) -> list[str]:
        """Those that were given."""
        roles = (self.weights, self.group, self.time, *self.clusters, self.panel, *self.by)
        return [column for column in roles if column is not None]

    @property
    def groupings(self) -> tuple[str, ...]:
        """The columns of units, of groups and of clusters, if they were given."""
        clusters = reversed(self.clusters)  # the last name is the chief one
        names = (*self.by, self.panel, self.group, *clusters)
        return tuple(name for name in names if name is not None)

    @property
    def kept_together(self) -> str | None:
        """The column whose groups each stay in one fold. A panel with times is cut by time."""
        return self.group or (self.panel if self.time is None else None)

    @property
    def clustering(self) -> str | None:
        """The first column of clusters: else that of the groups, or else of the units."""
        return self.clusters[0] if self.clusters else self.group or self.panel


@dataclass(frozen=True)
class Specification:
    """The formula and the columns' roles. Every name here is in the table's own spelling."""

    formula: Formula
    roles: Roles
    optional: tuple[str, ...]  # features that the user did not name, which may yet be left out
    other_targets: tuple[Factor, ...] = ()  # of formulas that are fitted to the same rows

    @property
    def targets(self) -> tuple[Factor, ...]:
        return (self.formula.target, *self.other_targets)

    @cached_property
    def features(self) -> KeysView[str]:
        """The columns that the terms and any instruments use, in order."""
        return dict.fromkeys(columns_of(factors_of(self.formula.joint_terms))).keys()

    @cached_property
    def target_kinds(self) -> dict[str, Kind]:
        """How the columns that only the target uses are read."""
        kinds = {name: kind for one in self.targets for name, kind in implied_kinds(one).items()}
        return {column: kind for column, kind in kinds.items() if column not in self.features}

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every column that must be read."""
        columns = [*self._modelled, *self.roles.columns]
        return tuple(stored_columns(columns, self.derived))

    @cached_property
    def derived(self) -> Definitions:
        """The derived columns that the target and the terms need."""
        if not self.formula.derived:
            return {}
        return needed_for(self._modelled, self.formula.derived)

    @property
    def _modelled(self) -> list[str]:
        keys = (*self.formula.absorbed_columns, *self.roles.by)
        return [*columns_of(self.targets), *self.features, *keys]

    @cached_property
    def labels(self) -> frozenset[str]:
        """The columns whose cells are labels, even if they look like numbers."""
        used = set(stored_columns([*self.features, *self.derived], self.derived))
        categories = self.formula.categories.keys() & used
        absorbed = set(self.formula.absorbed_columns) - {self.roles.time, self.roles.weights}
        groupings = set(self.roles.groupings) - ({self.roles.time} & set(self.roles.by))
        return frozenset((absorbed.union(groupings) - used) | categories)


def union_of(specifications: Sequence[Specification]) -> Specification:
    """Every term and instrument of them all, for the first one's target.

    A column is declared a category, or may be left out, only if that is so wherever it is used.
    """
    first, *others = specifications
    if not others:
        return first
    formulas = [one.formula for one in specifications]
    terms = [term for formula in formulas for term in formula.joint_terms]
    undeclared: set[str] = set()
    named: set[str] = set()
    for one in specifications:
        used = set(stored_columns(one.formula.columns, one.derived))
        if one.roles.time and looks_back(one.derived):
            used.add(one.roles.time)
        undeclared |= used - one.formula.categories.keys()
        named |= used.difference(one.optional)
    declared = (name for formula in formulas for name in formula.categories)
    optional = dict.fromkeys(name for one in specifications for name in one.optional)
    union = replace(
        first.formula,
        terms=list(dict.fromkeys(terms)),
        endogenous=(),
        instruments=(),
        absorbed=tuple(dict.fromkeys(key for formula in formulas for key in formula.absorbed)),
        categories={name: None for name in declared if name not in undeclared},
        derived={name: column for one in specifications for name, column in one.derived.items()},
    )
    return replace(
        first,
        formula=union,
        optional=tuple(name for name in optional if name not in named),
        other_targets=tuple(one.formula.target for one in others),
    )


def terms_without(terms: Sequence[Term], columns: Container[str]) -> list[Term]:
    """The terms that use none of these columns."""
    return [term for term in terms if not any(name in columns for name in columns_of(term))]
