"""A table of models in LaTeX. It needs only booktabs, and compiles with any engine."""

import re

from leastwise.report.comparison.cells import Cell, Row
from leastwise.report.comparison.latex_text import FALLBACK, FALLBACK_DEFINITION, escaped
from leastwise.report.comparison.table import ModelTable

MOST_AT_FULL_SIZE = 3  # models: more need a smaller type to fit a page


def latex_table(table: ModelTable) -> str:
    """Each model has two columns, which meet at the decimal point.

    The box keeps a table centred even if it is wider than the text.
    """
    count = len(table.names)
    lines = [
        r"\makebox[\linewidth]{%",
        rf"\begin{{tabular}}{{l*{{{count}}}{{r@{{}}l}}}}",
        r"\toprule",
    ]
    lines += [_row(Row("", list(map(Cell, texts)))) for texts in (table.names, table.targets)]
    for section in table.sections:
        lines += [r"\midrule", *map(_row, section)]
    lines += [
        r"\bottomrule",
        r"\end{tabular}}",
        r"\par\smallskip",
        r"\begin{minipage}{0.9\linewidth}\footnotesize",
        *map(escaped, table.notes),
        r"\end{minipage}",
    ]
    opening = [r"% Needs \usepackage{booktabs}", r"\begin{table}[htbp]", r"\centering"]
    if count > MOST_AT_FULL_SIZE:
        opening.append(r"\footnotesize\setlength{\tabcolsep}{4pt}")
    if any(FALLBACK in line for line in lines):
        opening.append(FALLBACK_DEFINITION)
    return "\n".join([*opening, *lines, r"\end{table}"])


def _row(row: Row) -> str:
    label = escaped(row.label)
    if label.startswith(("(", "[", "*")):  # the row's end or a rule above would take it as its own
        label = "{}" + label
    return " & ".join([label, *map(_cell, row.cells)]) + r" \\"


def _cell(cell: Cell) -> str:
    if not cell.text:
        return "&"
    if not cell.is_number:
        return rf"\multicolumn{{2}}{{c}}{{{escaped(cell.text)}}}"
    whole = escaped(cell.whole).replace("-", "$-$")
    fraction = re.sub(r"e\+?(-?)0*(\d+)", r"${}\\times10^{\1\2}$", cell.fraction)
    stars = f"$^{{{cell.stars}}}$" if cell.stars else ""
    return f"{whole}&{fraction}{stars}"
