"""One kind of standard error for several models, so that their columns can be compared."""

from collections.abc import Callable

from leastwise.fitting.comparison.second_pass import Found
from leastwise.fitting.pipeline import Examined
from leastwise.fitting.standard_errors.records import most_cautious
from leastwise.options import ModelOptions


def with_same_errors(
    models: list[Examined], read: Callable[[list[Examined]], list[Found]], options: ModelOptions
) -> tuple[list[Examined], list[Found]]:
    """The models with the most cautious of their standard errors, and what `read` finds of each.

    Only a read shows which models need the jackknife. If just some do, it takes another.
    """
    agreed = most_cautious([model.std_errors for model in models])
    models = [model.with_errors(agreed, options) for model in models]
    found = read(models)
    settled = [
        model.std_errors.settled(of_model.measured)
        for model, of_model in zip(models, found, strict=True)
    ]
    if len({errors.kind for errors in settled}) == 1:
        return models, found
    agreed = most_cautious(settled)
    models = [model.with_errors(agreed, options) for model in models]
    return models, read(models)
