"""What every group of options has: its declarations, and their checks."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Self

from leastwise.errors import OptionError
from leastwise.support.declarations import (
    Declaration,
    declaration_of,
)
from leastwise.support.wording import quoted, suggestion


# Nothing compares or prints options, and generating those methods would slow every start-up.
@dataclass(frozen=True, eq=False, repr=False)
class Options:
    """The base of every group of options."""

    @classmethod
    def of(cls, **given: object) -> Self:
        """The options that a caller gave, checked. None stands for the default."""
        known = cls.declarations()
        values = {}
        for name, value in given.items():
            if name not in known:
                raise OptionError(f"There is no option {quoted(name)}. {suggestion(name, known)}")
            if value is not None:
                values[name] = known[name].accept(name, value)
        return cls(**values)

    @classmethod
    @cache
    def declarations(cls) -> Mapping[str, Declaration]:
        """Each option's declaration, by name."""
        return {entry.name: declaration_of(entry) for entry in fields(cls)}
