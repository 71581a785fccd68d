"""Results go to standard output, and notes to standard error."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from leastwise.report.document import Element, remarks

if TYPE_CHECKING:
    from leastwise.api.presentation import Presentation


def emit(
    document: Iterable[Element] | dict[str, Any], notes: Iterable[Element], quiet: bool
) -> None:
    """A dict is printed as JSON."""
    from leastwise.report.terminal import show

    if not quiet:
        show(notes, sys.stderr)
    if isinstance(document, dict):
        print(json.dumps(document, indent=2, allow_nan=False))
    else:
        show(document)


def present(result: "Presentation", as_json: bool, quiet: bool) -> None:
    emit(
        result.to_dict() if as_json else result._brief(with_notes=False),
        remarks(result.findings, "note"),
        quiet,
    )
