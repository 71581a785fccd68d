"""The table of the rows that a Huber or MM fit down-weights."""

from leastwise.figures import SET_ASIDE, DownWeighted
from leastwise.report.document import Element, Grid, footnote
from leastwise.results import Result
from leastwise.support.wording import counted, figure

MOST_BRIEF_ROWS = 8  # of the down-weighted rows, in a terminal


def down_weighted_table(result: Result, found: DownWeighted, *, full: bool) -> list[Element]:
    """The rows that count least. In brief, none if they are many and no more than noise."""
    if not found["count"]:
        return footnote([f"No row has a weight under {SET_ASIDE}."])
    shown = found["rows"] if full else found["rows"][:MOST_BRIEF_ROWS]
    if not (full or found["outliers"]) and found["count"] > MOST_BRIEF_ROWS:
        return footnote(
            [_how_many(found), "None is clearly an outlier. --full lists the lightest."]
        )

    rows = [
        [
            f"{row['row']} of {row['file']}" if row["file"] else str(row["row"]),
            figure(row["residual"]),
            f"{row['weight']:.3f}",
        ]
        for row in shown
    ]
    target = result.encoding.target
    residual = f"Residual in {target.name()}" if target.is_transformed else "Residual"
    is_exact = result.summary.loss and result.summary.loss.get("scale") == 0
    notes = [_how_many_off_fit(found) if is_exact else _how_many(found)]
    if len(shown) < found["count"]:
        notes.append(f"These are the {len(shown)} furthest.")
    if len(shown) < len(found["rows"]):
        notes.append("--full lists more.")
    return [Grid(header=["Down-weighted row", residual, "Weight"], rows=rows), *footnote(notes)]


def _how_many_off_fit(found: DownWeighted) -> str:
    return f"With a scale of zero, any row off the fit has no weight: {found['count']:,} in all."


def _how_many(found: DownWeighted) -> str:
    verb = "has" if found["count"] == 1 else "have"
    expected = found["expected"]
    by_chance = f"about {expected:,.0f}" if expected >= 1 else "less than one"
    return (
        f"{counted(found['count'], 'row')} {verb} a weight under {SET_ASIDE}, out of a full 1. "
        f"Normal noise would give {by_chance}."
    )
