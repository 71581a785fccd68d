"""Copied rows: what they do to the held-out error and to the tests.

They are found in `design/folds/copies`, before the folds are dealt.
"""

from leastwise.design.folds.copies import Copies
from leastwise.findings import Finding


def copies_finding(
    copies: Copies, std_errors: str | None, is_clustered: bool, *, are_scored_once: bool = False
) -> Finding:
    """Clustered standard errors already allow for the copies."""
    amount = f"{copies.share:.0%}" if copies.is_whole else f"About {copies.share:.0%}"
    handling = "are scored as one" if are_scored_once else "stay in one fold"
    sentences = [
        f"{amount} of the rows are copies of other rows, in every column that the model uses.",
        f"Copies of a row {handling}, so they cannot flatter a held-out error.",
    ]
    if std_errors and not is_clustered:
        sentences.append(
            "But each counts as new evidence, so the p-values are too small and the intervals too "
            "narrow."
        )
    sentences.append("Remove them, unless they are separate observations.")
    return Finding("copied_rows", " ".join(sentences), evidence={"share": copies.share})
