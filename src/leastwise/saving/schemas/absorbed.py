"""A model's absorbed effects. There may be millions, so no entry is a JSON value of its own.

Texts have a line for each level. Bytes are little-endian float64, which JSON holds as base64.
"""

from msgspec import Struct


class AbsorbedFactor(Struct, omit_defaults=True):
    key: tuple[str, ...]
    levels: tuple[str, ...]  # for each of the key's columns, with \\ and \n escaped
    rows: str
    effects: bytes
    links: bytes | None = None
    offsets: bytes | None = None  # for each level in turn, one for each relation
    held: dict[str, bytes] = {}  # by the name of an absorbed factor of a product
