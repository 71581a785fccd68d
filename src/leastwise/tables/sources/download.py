"""Fetching a table from a web address. No message quotes more of it than its host and path."""

import email.message
import http.client
from typing import IO
from urllib.parse import unquote_to_bytes, urlsplit

import requests
import webencodings
from requests.auth import HTTPBasicAuth

from leastwise.errors import FileError
from leastwise.support.addresses import is_well_formed, without_secrets

# How many seconds a server may stay silent.
NETWORK_TIMEOUT = 60
# How much is held in memory on its way to the disk.
PIECE_BYTES = 1 << 20
# Servers declare these whatever a file holds, and its own bytes tell them apart.
DEFAULT_CHARSETS = ("utf-8", "windows-1252")

_MALFORMED = "it is not a valid address (in a password, write / ? # as %2F %3F %23)"
# The library's own messages quote the query, so each kind of failure is worded here.
_REASONS: dict[type[Exception], str] = {
    requests.Timeout: f"the server was silent for {NETWORK_TIMEOUT} seconds",
    requests.exceptions.SSLError: "no secure connection could be made",
    requests.ConnectionError: "the server could not be reached, or hung up",
    requests.TooManyRedirects: "it redirects without end",
    requests.exceptions.ChunkedEncodingError: "the file was cut short",
    requests.exceptions.ContentDecodingError: "the file was damaged",
    requests.exceptions.InvalidSchema: "only http and https addresses are read",
    ValueError: _MALFORMED,
}


def download(address: str, destination: IO[bytes]) -> str | None:
    """Copy what is at the address, and return the encoding that the server declares, if any.

    The library sends no password on to another host after a redirect.
    """
    if not is_well_formed(address):
        raise _failure(address, _MALFORMED)
    try:
        with requests.get(
            address, auth=_login(address), timeout=NETWORK_TIMEOUT, stream=True
        ) as response:
            if response.ok:
                destination.writelines(response.iter_content(PIECE_BYTES))
                return _declared_encoding(response.headers.get("Content-Type", ""))
            phrase = http.client.responses.get(response.status_code, "an error")
            reason = f"the server answered {response.status_code}, {phrase}"
    except tuple(_REASONS) as error:
        reason = next(words for kind, words in _REASONS.items() if isinstance(error, kind))
    raise _failure(address, reason)  # out here, it keeps no link to the library's error


def _login(address: str) -> HTTPBasicAuth | None:
    """The user and the password, as bytes, since the library takes text only if it is Latin-1."""
    parts = urlsplit(address)
    if parts.username is None:
        return None
    return HTTPBasicAuth(unquote_to_bytes(parts.username), unquote_to_bytes(parts.password or ""))


def _declared_encoding(content_type: str) -> str | None:
    headers = email.message.Message()
    headers["Content-Type"] = content_type
    encoding = webencodings.lookup(headers.get_content_charset(""))
    if encoding is None or encoding.name in DEFAULT_CHARSETS:
        return None
    return encoding.name


def _failure(address: str, reason: str) -> FileError:
    return FileError(
        f"Cannot download {without_secrets(address)}: {reason}. Check the address and try again."
    )
