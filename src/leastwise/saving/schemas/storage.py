"""How the training table stored a column, in format 2 of models and moments."""

from msgspec import Struct


class Storage(Struct):
    header: str
    spellings: list[str]
    is_boolean: bool
    is_formatted: bool
    has_rare_spelling: bool
    is_zoned: bool = False
