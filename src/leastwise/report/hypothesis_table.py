"""The tests that `--hypothesis` asked for."""

from leastwise.report.document import Element, Grid, footnote
from leastwise.results import Summary
from leastwise.support.wording import p_figure, quoted, t_figure


def hypothesis_table(summary: Summary) -> list[Element]:
    """A row for each, and why any has no figures."""
    tests = summary.hypotheses
    if not tests:
        return []
    rows = [
        [
            " ".join(test.hypothesis.split()),
            str(test.degrees_of_freedom),
            t_figure(test.f_value),
            p_figure(test.p_value),
        ]
        for test in tests
    ]
    notes = [f"{quoted(test.hypothesis)}: {test.note}." for test in tests if test.note]
    if any(test.p_value is not None for test in tests):
        notes.insert(0, "A small p is evidence against the hypothesis.")
    return [Grid(header=["Hypothesis", "df", "F", "p"], rows=rows), *footnote(notes)]
