"""What every group of options has: its declarations, and their checks."""

from collections.abc import Mapping
from dataclasses import Field, FrozenInstanceError, dataclass, fields
from functools import cache
from typing import ClassVar, Self, dataclass_transform

from leastwise.errors import OptionError
from leastwise.support.declarations import (
    Declaration,
    declaration_of,
)
from leastwise.support.wording import quoted, suggestion


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class Options:
    """The base of every group of options, each of which is a frozen dataclass.

    They share these few methods, since generating each group's own would slow every start-up.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[object]]]

    def __init_subclass__(cls) -> None:
        dataclass(init=False, eq=False, repr=False)(cls)

    def __init__(self, **values: object) -> None:
        defaults = self._defaults()
        if unknown := values.keys() - defaults.keys():
            raise TypeError(f"{type(self).__name__} has no option {quoted(min(unknown))}.")
        vars(self).update(defaults, **values)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"The option {quoted(name)} cannot be changed.")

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
    def _defaults(cls) -> Mapping[str, object]:
        return {entry.name: entry.default for entry in fields(cls)}

    @classmethod
    @cache
    def declarations(cls) -> Mapping[str, Declaration]:
        """Each option's declaration, by name."""
        return {entry.name: declaration_of(entry) for entry in fields(cls)}
