"""Web addresses in the form that may be shown: without a user, a password or a query."""

import re
from urllib.parse import urlparse

# A `Path` keeps only one of the two slashes.
_SCHEME = r"(?i:[a-z][a-z0-9+.-]+://|https?:/)"
_ADDRESS_IN_TEXT = rf"\b{_SCHEME}[^\s\"]*[^\s\".,:]"


def is_address(name: str) -> bool:
    return re.match(_SCHEME, name.lstrip()) is not None


def without_secrets(name: str) -> str:
    """An address's scheme, host and path. Any other name is returned as it is."""
    if not is_address(name):
        return name
    address = name.strip()
    if not is_well_formed(address) or _may_have_split_password(address):
        scheme = address.partition(":")[0]
        return f"{scheme}://…"
    parts = urlparse(address)
    host = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{host}{parts.path}"


def _may_have_split_password(address: str) -> bool:
    """Whether an @ comes after the host, as it does if a password holds a bare / ? or #."""
    parts = urlparse(address)
    return "@" in (parts.path or parts.query + parts.fragment)


def is_well_formed(address: str) -> bool:
    """Whether it has a host and any port is a number. A bare / ? or # in a password spoils both."""
    try:
        parts = urlparse(address)
        _ = parts.port  # raises unless it is a number
    except ValueError:
        return False
    return bool(parts.hostname) and not parts.netloc.endswith(":")


def hide_secrets(message: str) -> str:
    """A message in which every address has lost its secrets."""
    return re.sub(_ADDRESS_IN_TEXT, lambda found: without_secrets(found[0]), message)
