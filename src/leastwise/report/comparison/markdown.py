"""A table of models in Markdown, as GitHub and pandoc read it."""

import re

from rich.cells import cell_len

from leastwise.report.comparison.cells import Cell, aligned
from leastwise.report.comparison.table import ModelTable
from leastwise.report.document import one_line

# What could start markup, a link, a formula or a citation. Within a word, _ starts nothing.
_MARKUP = re.compile(r"[\\`*{|&$^~@]|<(?! )|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")

NARROWEST = 3  # a rule needs a dash between its colons


def markdown_table(table: ModelTable) -> str:
    """There is one row of headings, so a target that the models share goes in its corner."""
    corner, *other_targets = dict.fromkeys(table.targets)
    headings = table.names
    if other_targets:
        corner = ""
        headings = [" ".join(pair) for pair in zip(table.names, table.targets, strict=True)]
    labels = [corner, *(row.label for section in table.sections for row in section)]
    columns = [_label_column(labels)]
    for model, heading in enumerate(headings):
        columns.append(_model_column([Cell(heading), *table.column(model)]))
    lines = (f"| {' | '.join(texts)} |" for texts in zip(*columns, strict=True))
    return "\n".join([*lines, "", _escaped(" ".join(table.notes))]).rstrip()


def _label_column(labels: list[str]) -> list[str]:
    texts = list(map(_escaped, labels))
    width = max(NARROWEST, *map(cell_len, texts))
    heading, *body = (text + " " * (width - cell_len(text)) for text in texts)
    return [heading, ":".ljust(width, "-"), *body]


def _model_column(cells: list[Cell]) -> list[str]:
    """Stars after a number open no emphasis, so only words are escaped."""
    heading, *body = aligned([one if one.is_number else Cell(_escaped(one.text)) for one in cells])
    width = max(NARROWEST, cell_len(heading))
    return [heading, ":".ljust(width - 1, "-") + ":", *body]


def _escaped(text: str) -> str:
    """Some readers take an escaped bracket for mathematics, so a link loses its ( instead."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text)).replace("](", "]&#40;")
