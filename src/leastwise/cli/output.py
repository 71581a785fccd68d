"""Results go to standard output, and notes to standard error."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from leastwise.errors import DivergenceError
from leastwise.findings import Finding
from leastwise.report.document import Element, remarks

if TYPE_CHECKING:
    from leastwise.api.presentation import Presentation


def print_result(result: "Presentation", *, as_json: bool, quiet: bool) -> None:
    from leastwise.api.presentation import brief_without_notes
    from leastwise.report.terminal import show

    if not quiet:
        print_notes(remarks(result.findings, "note"))
    if as_json:
        print_json(result.to_dict())
    else:
        show(brief_without_notes(result))


def print_notes(notes: Sequence[Element]) -> None:
    if not notes:
        return
    from leastwise.report.terminal import show

    show(notes, sys.stderr)


def print_json(record: Mapping[str, object]) -> None:
    print(json.dumps(record, indent=2, allow_nan=False))


def exit_status(findings: Iterable[Finding]) -> int:
    """3 if a solver fell short, and otherwise 0."""
    fell_short = any(finding.kind == "not_converged" for finding in findings)
    return DivergenceError.exit_status if fell_short else 0
