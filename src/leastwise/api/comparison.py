"""`compare`, and the `Comparison` that it returns."""

from collections.abc import Sequence
from typing import Unpack

from leastwise.api.keywords import CompareKeywords
from leastwise.api.model import Model
from leastwise.api.presentation import paths_among, warn_of_shortfalls
from leastwise.errors import OptionError
from leastwise.findings import Finding
from leastwise.fitting.comparison.formulas import compare_formulas
from leastwise.fitting.comparison.models import compare_models
from leastwise.fitting.comparison.records import Candidate, ComparisonResult
from leastwise.options import CompareOptions, ComparisonFormat, LayoutOptions
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.forks import safe_after_fork
from leastwise.report import terminal
from leastwise.report.comparison import format_of, written
from leastwise.report.comparison.html import html_table
from leastwise.report.comparison.record import comparison_record
from leastwise.report.comparison.table import paper_table
from leastwise.report.comparison.text import comparison_text
from leastwise.support.files import PathLike, check_output, replacing
from leastwise.support.frames import TableSource
from leastwise.support.wording import counted, quoted

MAX_MODELS = 30  # every pair may be checked for nesting, and no page has room for more


class Comparison:
    """Models side by side. Make one with `compare`.

    Printing it gives a table of their coefficients, their fit, and the F tests of nested models,
    and says which predicts best.
    """

    def __init__(self, result: ComparisonResult, layout: LayoutOptions) -> None:
        self._result = result
        self._full = layout.full
        self._printed_as: ComparisonFormat = "text"
        if layout.format and layout.output is None:
            self._printed_as = layout.format

    @property
    def findings(self) -> list[Finding]:
        """What was done to the data, and what could not be compared."""
        return list(self._result.findings)

    def to_dict(self) -> dict[str, object]:
        """What `leastwise compare --json` prints.

        It has `models`, `tests`, `prediction`, `answer` and `findings`.
        """
        return comparison_record(self._result)

    def to_markdown(self) -> str:
        """A pipe table, with its notes below."""
        return written(self._result, "markdown", full=self._full)

    def to_latex(self) -> str:
        """A `table` environment, for a document that uses the package booktabs."""
        return written(self._result, "latex", full=self._full)

    def to_html(self) -> str:
        """A `table` element with its own styles, to go in any page."""
        return html_table(paper_table(self._result, full=self._full))

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return written(self._result, self._printed_as, full=self._full).rstrip("\n")


def compare(*models: Model | TableSource, **options: Unpack[CompareKeywords]) -> Comparison:
    """Set models side by side: `compare(first, second)`, or `compare(data, *formulas)`.

    The second form is `leastwise compare`, and takes its options. It fits every formula to the
    same rows and folds, with one kind of standard error for each loss. `loss` and `quantile` may
    be lists, and every formula is fitted by each. Models that are already fitted take only
    `names`, `format`, `output` and `full`.
    """
    settings = CompareOptions.of(**options)
    fitted = [model for model in models if isinstance(model, Model)]
    formulas = [formula for formula in models[1:] if isinstance(formula, str)]
    if formulas and not fitted and len(formulas) == len(models) - 1:
        return compare_in_table(models[0], formulas, settings)
    if not fitted or len(fitted) < len(models):
        raise OptionError(
            "Give models, as in compare(first, second), or a table and then formulas, "
            'as in compare(data, "y ~ a", "y ~ a + b"). Unpack a list with *.'
        )
    for name, value in options.items():
        if value is not None and name not in LayoutOptions.declarations():
            raise OptionError(
                f"{name} has no meaning for models that are already fitted. "
                "Give it to fit, or use compare(data, *formulas)."
            )
    return _compare_fitted(fitted, settings)


@safe_after_fork
def compare_in_table(
    data: TableSource, formulas: Sequence[str], settings: CompareOptions
) -> Comparison:
    """Fit the formulas to one table, and compare them."""
    by_loss = settings.for_each_loss()
    names = _names(settings, len(formulas) * len(by_loss))
    sources = (data, settings.validation, settings.test)
    _check_output(settings, paths_among(sources))
    with connected(settings.scheduler, settings.threads):
        result, candidates = compare_formulas(data, formulas, names, by_loss)
    warn_of_shortfalls(result.findings)
    return _finished(result, settings, candidates[0].provenance.paths)


def show_comparison(comparison: Comparison) -> None:
    """Print it for a caller that shows the notes elsewhere."""
    if comparison._printed_as == "text":
        terminal.show(comparison_text(comparison._result, full=comparison._full, with_notes=False))
    else:
        print(comparison)


@safe_after_fork
def _compare_fitted(models: Sequence[Model], layout: LayoutOptions) -> Comparison:
    inputs = [path for model in models for path in model._inputs]
    _check_output(layout, inputs)
    candidates = [
        Candidate(name=name, result=model._result, provenance=model._provenance)
        for name, model in zip(_names(layout, len(models)), models, strict=True)
    ]
    return _finished(compare_models(candidates), layout, inputs)


def _names(layout: LayoutOptions, count: int) -> list[str]:
    if count > MAX_MODELS:
        raise OptionError(f"There are {count:,} models; the limit is {MAX_MODELS}. Compare fewer.")
    names = list(layout.names) or [f"({number + 1})" for number in range(count)]
    if len(names) != count:
        raise OptionError(
            f"Got {counted(len(names), 'name')} for {counted(count, 'model')}. "
            "Name every model, or none."
        )
    for name in names:
        if not name.strip() or names.count(name) > 1:
            raise OptionError(f"The name {quoted(name)} tells no model apart. Give each its own.")
    return names


def _check_output(layout: LayoutOptions, inputs: Sequence[PathLike]) -> None:
    """Refuse an output that cannot be written, before any work is done."""
    if layout.output is not None:
        check_output(layout.output, inputs)
        format_of(layout.output, layout.format)


def _finished(
    result: ComparisonResult, layout: LayoutOptions, inputs: Sequence[PathLike]
) -> Comparison:
    if layout.output is not None:
        text = written(result, format_of(layout.output, layout.format), full=layout.full)
        with replacing(layout.output, inputs) as draft:
            draft.write_bytes(text.encode())
    return Comparison(result, layout)
