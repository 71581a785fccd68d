"""Opening a fit's table, and resolving the user's formula and options against its names."""

from collections.abc import Container, Sequence
from dataclasses import replace

from leastwise.design.derived.definitions import RULES, Definitions, looks_back
from leastwise.design.parsing.formula import Formula, parse_formula
from leastwise.design.parsing.tokens import mentioned_names
from leastwise.design.specification import Roles, Specification, terms_without, union_of
from leastwise.design.terms import Factor, columns_of, factors_of
from leastwise.design.where.chosen_rows import open_chosen_rows
from leastwise.errors import OptionError
from leastwise.options import DataOptions, InferenceOptions
from leastwise.support.frames import TableSource
from leastwise.support.wording import listed, quoted
from leastwise.tables.scan import Scan
from leastwise.tables.table import Request, Table

NAMES_SHOWN = 12  # of the table's columns, when no target is given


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


def _expected_names(formula: str | None, options: DataOptions) -> list[str]:
    if formula is None:
        return [name for name in (options.target, *options.features) if name]
    if options.target is not None or options.features:
        raise OptionError("Give a formula, or a target and features, but not both.")
    return mentioned_names(formula)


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
            f"{table.label} has {listed(table.names, NAMES_SHOWN)}."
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
