"""What is to be fitted: the user's formula and options, resolved against a table's names."""

from collections.abc import Container, KeysView, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from leastwise.design.constants import implied_kinds
from leastwise.design.derived.definitions import (
    RULES,
    Definitions,
    looks_back,
    needed_for,
    stored_columns,
)
from leastwise.design.parsing.formula import Formula, parse_formula
from leastwise.design.parsing.tokens import mentioned_names
from leastwise.design.terms import Factor, Term, columns_of, factors_of
from leastwise.design.where.chosen_rows import open_chosen_rows
from leastwise.errors import OptionError
from leastwise.options import DataOptions, InferenceOptions
from leastwise.support.frames import TableSource
from leastwise.support.wording import listed, quoted
from leastwise.tables.cells.column_types import Kind
from leastwise.tables.scan import Scan
from leastwise.tables.table import Request, Table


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


def open_and_specify(
    data: TableSource, formula: str | None, options: DataOptions, by: Sequence[str] = ()
) -> tuple[Scan, Specification]:
    """A scan of the columns that the fit needs, and what is to be fitted to them."""
    scan, (specification,) = open_and_specify_each(data, [formula], options, by)
    return scan, specification


def open_and_specify_each(
    data: TableSource, formulas: Sequence[str | None], options: DataOptions, by: Sequence[str] = ()
) -> tuple[Scan, list[Specification]]:
    """One scan of the columns that any of the formulas needs, and what each is to fit."""
    expected = [name for formula in formulas for name in _expected_names(formula, options)]
    table = open_chosen_rows(data, options, expected)
    specifications = [_specify(table, formula, options, by) for formula in formulas]
    specification = union_of(specifications)
    targets = (name for name, kind in specification.target_kinds.items() if kind == "number")
    numbers = {*targets, specification.roles.weights}
    request = Request(
        columns=specification.columns,
        as_text=specification.labels,
        as_numbers=frozenset(name for name in specification.columns if name in numbers),
    )
    return Scan(table, request, options), specifications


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


def _expected_names(formula: str | None, options: DataOptions) -> list[str]:
    if formula is None:
        return [name for name in (options.target, *options.features) if name]
    if options.target is not None or options.features:
        raise OptionError("Give a formula, or a target and features, but not both.")
    return mentioned_names(formula)


def terms_without(terms: Sequence[Term], columns: Container[str]) -> list[Term]:
    """The terms that use none of these columns."""
    return [term for term in terms if not any(name in columns for name in columns_of(term))]


def _specify(
    table: Table, text: str | None, options: DataOptions, by: Sequence[str]
) -> Specification:
    roles = _find_roles(table, options)
    derived_keys: Definitions = {}
    if by:
        from leastwise.design.parsing.group_keys import parse_group_keys

        keys, derived_keys = parse_group_keys(by, table)
        roles = replace(roles, by=keys)
    dropped = {name if _is_call(name, table) else table.find(name) for name in options.drop}
    # Time is not reserved, since it may well be a feature too.
    names = _Names(table, reserved={*dropped, roles.weights, *roles.groupings})
    categorical = [names.find(name) for name in options.categorical]
    if text is None:
        written = _formula_from_options(names, options)
    else:
        written = parse_formula(text, names.find, names.others, roles.time)
    _check_absorbed(written, dropped)
    _check_derived_names(written, dropped, table)
    if roles.time in categorical and looks_back(written.derived):
        raise OptionError(
            f"Lags follow {quoted(roles.time)}, so it cannot be --categorical. "
            "Write it in factor() instead."
        )
    formula = replace(
        written,
        terms=terms_without(written.terms, dropped),
        endogenous=tuple(terms_without(written.endogenous, dropped)),
        instruments=tuple(terms_without(written.instruments, dropped)),
        intercept=bool(written.absorbed) or (written.intercept and not options.no_intercept),
        categories=dict.fromkeys(categorical) | written.categories,
        derived={**derived_keys, **written.derived},
    )
    features = set(columns_of(factors_of(formula.terms)))
    _check_formula(formula, features)
    if written.instruments:
        from leastwise.design.instruments import check_instruments

        check_instruments(formula)
    optional = tuple(name for name in names.only_implied() if name in features)
    return Specification(formula=formula, roles=roles, optional=optional)


def _check_absorbed(formula: Formula, dropped: set[str]) -> None:
    for column in formula.absorbed_columns:
        if column in formula.target.columns:
            raise OptionError(f"{quoted(column)} is in the target, so it cannot be absorbed.")
        if column in dropped:
            raise OptionError(f"{quoted(column)} cannot be both absorbed and left out by --drop.")


def _is_call(name: str, table: Table) -> bool:
    """Whether a name is that of a derived column, such as lag(x), and not one of the table's."""
    function, bracket, _ = str(name).partition("(")
    return bool(bracket) and function in RULES and name not in table.positions


def _check_derived_names(formula: Formula, dropped: set[str], table: Table) -> None:
    for name in dropped.difference(formula.derived):
        table.find(name)  # which refuses a derived column that the formula lacks
    for name in formula.derived:
        if name in table.positions:
            raise OptionError(
                f"{table.label} already has a column called {quoted(name)}. "
                "Put that name in `backticks` to use it, or rename the column."
            )


def _find_roles(table: Table, options: DataOptions) -> Roles:
    def find(name: str | None) -> str | None:
        return None if name is None else table.find(name)

    named = options.cluster if isinstance(options, InferenceOptions) else ()
    clusters: tuple[str, ...] = ()
    if named:
        from leastwise.design.cluster_names import find_cluster

        clusters = tuple(find_cluster(table, name) for name in named)
    for column in clusters:
        if clusters.count(column) > 1:
            raise OptionError(f"--cluster names {quoted(column)} twice. Give each column once.")
    roles = Roles(
        weights=find(options.weights),
        group=find(options.group),
        time=find(options.time),
        clusters=clusters,
        panel=find(options.panel),
    )
    if roles.panel is not None and roles.panel == roles.time:
        raise OptionError(
            f"{quoted(roles.panel)} cannot be both --panel and --time. "
            "Give --panel the column that names each series, such as a firm."
        )
    return roles


class _Names:
    """Finds a table's columns, and remembers which the user named and which were only implied."""

    def __init__(self, table: Table, reserved: Container[str | None]) -> None:
        self.table = table
        self._reserved = reserved  # never implied
        self._named: set[str] = set()
        self._implied: list[str] = []

    def find(self, name: str) -> str:
        """The table's own spelling of a name that the user gave."""
        column = self.table.find(name)
        self._named.add(column)
        return column

    def others(self, target: str) -> list[str]:
        """The columns that "." stands for."""
        if self.table.features:
            return [name for name in self.table.features if name not in self._reserved]
        others = [
            name for name in self.table.names if name != target and name not in self._reserved
        ]
        self._implied += others
        return others

    def only_implied(self) -> list[str]:
        return [name for name in dict.fromkeys(self._implied) if name not in self._named]


def _formula_from_options(names: _Names, options: DataOptions) -> Formula:
    """The target on the features that the options list, or else on every other column."""
    if options.target is None:
        table = names.table
        raise OptionError(
            "Name the column to explain, with --target or a formula. "
            f"{table.label} has {listed(table.names, 12)}."
        )
    target = names.find(options.target)
    if options.features:
        features = list(dict.fromkeys(map(names.find, options.features)))
    else:
        features = names.others(target)
    return Formula(target=Factor(target), terms=[(Factor(name),) for name in features])


def _check_formula(formula: Formula, features: Container[str]) -> None:
    target = formula.target
    if not (formula.terms or formula.intercept):
        raise OptionError("The model has no terms and no intercept, so there is nothing to fit.")
    if all(column in features for column in target.columns):
        if len(target.columns) > 1:
            columns = listed(target.columns)
            raise OptionError(f"{columns} make up the target, so they cannot all be features.")
        raise OptionError(f"{quoted(target.column)} is the target, so it cannot also be a feature.")
