"""The numeric columns that enter a model as they are, which several checks look at."""

from leastwise.design.model_matrix import Design


def plain_columns(design: Design) -> dict[str, int]:
    """Each numeric column that is a term by itself, untransformed, and its slope's position."""
    encoding = design.encoding
    return {
        term[0].column: slopes[0]
        for term, slopes in zip(encoding.terms, design.members, strict=True)
        if len(term) == 1 and encoding.is_numeric(term) and not term[0].steps
    }
