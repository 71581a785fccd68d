"""The names that a hypothesis may use: of coefficients, of baselines and of whole terms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from leastwise.design.derived.definitions import stored_columns
from leastwise.design.model_matrix import INTERCEPT, Design
from leastwise.design.terms import Factor
from leastwise.postfit.hypotheses.spellings import Match, Spellings
from leastwise.postfit.hypotheses.written_terms import WrittenTerm, written_term
from leastwise.support.wording import suggestion
from leastwise.tables.cells.text import level_key


class Named(NamedTuple):
    """What a name stands for. A baseline has no coefficient, and counts as zero."""

    name: str
    coefficients: tuple[int, ...]  # the intercept is 0, and the slopes follow
    is_unseen: bool = False  # a combination of levels that no training row has


class Names:
    """A name is one part for each factor, such as `zone[north]`, joined by colons in any order."""

    def __init__(self, design: Design) -> None:
        self.parts = Spellings()
        self._design = design
        self._columns = stored_columns(design.encoding.variables, design.derived.definitions)
        self._known_parts: set[str] = set()
        self._products: dict[str, tuple[str, ...]] = {}  # the parts of each, by its name
        self._by_parts: defaultdict[tuple[str, ...], list[Named]] = defaultdict(list)
        self._coefficient_of = {column: 1 + at for at, column in enumerate(design.matrix_columns)}
        for position in range(len(design.encoding.terms)):
            self._add_term(position)
        if design.shows_intercept:
            self.parts.add(INTERCEPT, [INTERCEPT, _in_backticks(INTERCEPT)])
            if "intercept" not in map(str.casefold, self._known_parts):
                self.parts.add(INTERCEPT, ["intercept"])
            self._by_parts[INTERCEPT,].append(Named(INTERCEPT, (0,)))

    def find(self, parts: Sequence[str]) -> list[Named]:
        """Whatever is printed with these parts. Only columns with odd names make that several."""
        if len(parts) == 1 and parts[0] not in self._known_parts:
            parts = self._products.get(parts[0], parts)
        return self._by_parts.get(tuple(sorted(parts)), [])

    def part_at(self, text: str, start: int) -> Match | None:
        """The part that starts here, as it is printed or in any way that a formula may write it."""
        match = self.parts.longest(text, start)
        written = written_term(text, start, self._columns)
        if written is None or (match and match.end >= written.end):
            return match
        if not self._has_same_baselines(written):  # its coefficients would mean something else
            return match
        usual = self._usual_spelling(written)
        respelt = self.parts.longest(usual + text[written.end :], 0)
        if respelt is None or respelt.end < len(usual):
            return match
        return respelt._replace(end=written.end + respelt.end - len(usual))

    def _has_same_baselines(self, written: WrittenTerm) -> bool:
        case_sensitive = self._design.encoding.case_sensitive
        return all(
            level_key(asked, case_sensitive)
            == level_key(self._design.baselines.get(column, ""), case_sensitive)
            for column, asked in written.categories.items()
            if asked is not None
        )

    def _usual_spelling(self, written: WrittenTerm) -> str:
        parts = [factor.name() for factor in written.term]
        if len(parts) > 1:
            found = self.find(parts)
            return _in_backticks(found[0].name if found else ":".join(parts))
        if written.categories:
            return f"C({written.term[0].name(in_formula=True)})"
        return parts[0]

    def printed(self, coefficient: int) -> str:
        return self._design.names[coefficient - 1] if coefficient else INTERCEPT

    def hint(self, unknown: str) -> str:
        """What to tell someone who wrote this, which is not a name."""
        absorbed = [column.casefold() for key in self._design.absorbed for column in key]
        stem = unknown.partition("[")[0].strip("()").casefold()
        if absorbed and stem in (*absorbed, "intercept"):
            return "It is absorbed: model.fixed_effects has the effects, which have no tests."
        every_named = (named for alike in self._by_parts.values() for named in alike)
        return suggestion(unknown, [named.name for named in every_named if not named.is_unseen])

    def _add_term(self, position: int) -> None:
        design = self._design
        term = design.encoding.terms[position]
        whole = tuple(factor.name() for factor in term)
        columns = design.encoding.term_columns[position]
        names = list(design.name_parts(term))
        if names != [whole]:
            slopes = design.members[position]
            self._add(term, whole, tuple(1 + slope for slope in slopes))
        for column, parts in zip(columns, names, strict=True):
            if column in self._coefficient_of:
                self._add(term, parts, (self._coefficient_of[column],))
            elif not design.is_unseen[column]:
                self._add(term, parts, ())
            elif self._known_parts.issuperset(parts) and not self.find(parts):
                unseen = Named(":".join(parts), coefficients=(), is_unseen=True)
                self._by_parts[tuple(sorted(parts))].append(unseen)

    def _add(
        self, factors: Iterable[Factor], parts: tuple[str, ...], coefficients: tuple[int, ...]
    ) -> None:
        name = ":".join(parts)
        self._by_parts[tuple(sorted(parts))].append(Named(name, coefficients))
        for factor, part in zip(factors, parts, strict=True):
            if part not in self._known_parts:
                self._known_parts.add(part)
                self.parts.add(part, self._spellings(factor, part))
        if len(parts) > 1:  # in backticks, the whole product is read as one part
            self._products[name] = parts
            self.parts.add(name, [_in_backticks(name)])

    def _spellings(self, factor: Factor, part: str) -> list[str]:
        """As it is printed, in backticks, and as a formula may write its factor."""
        level = part.removeprefix(factor.name())
        written = factor.name(in_formula=True)
        is_category = factor.column in self._design.encoding.levels
        wrappers = ("C", "factor") if is_category else ("I",)
        stems = [written, *(f"{wrapper}({written})" for wrapper in wrappers)]
        if factor.steps and factor.steps[-1].function == "spline":
            stems.append("ns" + written.removeprefix("spline"))
        return [part, _in_backticks(part), *(stem + level for stem in stems)]


def _in_backticks(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
