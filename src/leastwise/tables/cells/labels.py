"""When cells that could be numbers, or missing values, are the labels of a category."""

from collections import Counter

import numpy as np

from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.traits import LABELS_AT_MOST, SHORT_WIDTH, Traits
from leastwise.tables.cells.units import are_flags, are_short_forms, singular

# An odd cell that occurs once, or in a smaller share of the rows than this, is a slip to point out.
LEAST_SHARE_OF_LABELS = 0.05
# Measurements take most of the values in their range, whereas codes leave gaps.
LEAST_SHARE_OF_RANGE = 0.5


def are_labels(evidence: Evidence) -> bool:
    """Whether a column is a category, though most of its cells start with digits."""
    if not evidence.traits.spellings:  # it has no text with digits
        return False
    return (
        are_padded_codes(evidence)
        or _are_several_choices(evidence)
        or _are_worded_labels(evidence)
        or _are_ratios(evidence)
    )


def are_padded_codes(evidence: Evidence) -> bool:
    """Whether the cells are codes such as 01001 and 36061. One 07 among 3 and 12 is a number."""
    padded = evidence.traits.counts["padded"]
    if not padded or not evidence.all_fit("number"):
        return False
    if not evidence.traits.counts["named code"] and _fill_a_short_range(evidence.traits):
        return False
    return len(evidence.traits.widths) == 1 or 2 * padded > evidence.filled


def may_be_choices(evidence: Evidence) -> bool:
    """Whether 1,2 among 1 and 2 may list two answers, as well as have a decimal comma."""
    if not _are_lists_among_numbers(evidence) or not evidence.fits["."]:
        return False
    counts = evidence.traits.counts
    if counts["no choice"]:
        return False
    return counts["choices in order"] == counts["choices"] or _are_few_and_repeat(evidence)


def is_na_a_level(evidence: Evidence) -> bool:
    """Whether NA is a code like the others: Namibia among countries, or North America.

    Among longer codes, it takes other cells to show how the file marks a missing value.
    """
    counts = evidence.traits.counts
    if not counts["NA"] or not evidence.filled:
        return False
    has_other_marks = evidence.filled + counts["NA"] < evidence.rows
    return counts["capitals" if has_other_marks else "two capitals"] == evidence.filled


def _fill_a_short_range(traits: Traits) -> bool:
    """Whether many short values leave few gaps, as do 01 to 79, or 010 to 360 in tens."""
    if max(traits.widths) > SHORT_WIDTH or len(traits.short_values) <= LABELS_AT_MOST:
        return False
    values = sorted(traits.short_values)
    step = int(np.gcd.reduce(np.diff(values)))
    possible = range(values[0], values[-1] + 1, step)
    return len(values) >= LEAST_SHARE_OF_RANGE * len(possible)


def _are_several_choices(evidence: Evidence) -> bool:
    """Lists such as 1,2,3 are no numbers under any decimal mark."""
    return (
        _are_lists_among_numbers(evidence)
        and not evidence.all_fit("number")
        and _are_no_slip(evidence.traits.counts["choices"], evidence)
    )


def _are_lists_among_numbers(evidence: Evidence) -> bool:
    lists = evidence.traits.counts["choices"]
    return lists > 0 and lists + evidence.fits["."] == evidence.filled


def _are_worded_labels(evidence: Evidence) -> bool:
    """A few labels that no one unit covers: 256GB and 1TB, or 1 stop and non-stop."""
    suffixes = {affix.unit for affix in evidence.affixes}
    if not _are_few_and_repeat(evidence) or are_flags(suffixes):
        return False
    units: Counter[str] = Counter()
    for affix, count in evidence.affixes.items():
        if affix.unit[:1].isalpha():
            units[singular(affix.unit)] += count
    if 2 * units.total() <= evidence.affixes.total():  # mostly bare numbers
        return False
    words = evidence.filled - evidence.fits["number"]
    in_other_units = 0 if are_short_forms(suffixes) else units.total() - max(units.values())
    is_one_measure = evidence.all_fit("duration") or evidence.all_fit("date")
    return not is_one_measure and _are_no_slip(words + in_other_units, evidence)


def _are_ratios(evidence: Evidence) -> bool:
    """A few cells such as 1:10 and 1:20 may be dilutions, or the names of shifts."""
    is_throughout = evidence.traits.counts["two fields"] == evidence.fits["duration"] > 0
    return is_throughout and _are_few_and_repeat(evidence)


def _are_few_and_repeat(evidence: Evidence) -> bool:
    labels = len(evidence.traits.spellings)
    return labels <= LABELS_AT_MOST and 2 * labels <= evidence.filled


def _are_no_slip(cells: int, evidence: Evidence) -> bool:
    return cells > 1 and cells >= LEAST_SHARE_OF_LABELS * evidence.filled
