"""Which method the options and the formula ask for."""

from leastwise.design.parsing.tokens import has_instruments
from leastwise.errors import OptionError
from leastwise.fitting.methods.least_squares.method import LeastSquares
from leastwise.fitting.methods.protocol import Method
from leastwise.options import FitOptions, ModelOptions


def choose_method(options: FitOptions, formula: str | None) -> Method:
    if options.descends:
        options.refuse_loss_with("descent", "It has its own solver: leave out descent's options.")
    if options.direct_device is not None:
        from leastwise.core.devices.finding import device_named

        options.refuse_loss_with("--device", "Leave one of them out.")
        device_named(options.direct_device)  # a missing one is best found before any reading
    _check_loss(options, formula)
    if has_instruments(formula):
        return _two_stages(options, descends=options.descends)
    if options.descends:
        # Imported here, since a small direct fit should not wait for it.
        from leastwise.fitting.methods.descent import GradientDescent

        return GradientDescent(options)
    return _by_loss(options)


def direct_method(options: ModelOptions, formula: str) -> Method:
    """For a comparison, which has no descent."""
    _check_loss(options, formula)
    if has_instruments(formula):
        return _two_stages(options, descends=False)
    return _by_loss(options)


def _by_loss(options: ModelOptions) -> Method:
    """Each is imported here, so that no fit waits for another's solver."""
    if options.chosen_loss == "squared":
        return LeastSquares(options)
    if options.chosen_loss == "quantile":
        from leastwise.fitting.methods.by_loss.quantile import QuantileRegression

        return QuantileRegression(options)
    if options.chosen_loss == "mm":
        from leastwise.fitting.methods.by_loss.mm import MMRegression

        return MMRegression(options)
    from leastwise.fitting.methods.by_loss.robust import HuberRegression

    return HuberRegression(options)


def _check_loss(options: ModelOptions, formula: str | None) -> None:
    """Refuse a loss together with what only least squares can do."""
    if options.penalty:
        options.refuse_loss_with("--penalty", "Leave one of them out.")
    if options.positive:
        options.refuse_loss_with("--positive", "Leave one of them out.")
    if has_instruments(formula):
        options.refuse_loss_with(
            "instruments, which are fitted by two-stage least squares",
            "Leave it out, or leave out the formula's last part.",
        )


def _two_stages(options: ModelOptions, *, descends: bool) -> Method:
    from leastwise.fitting.methods.two_stage.method import TwoStageLeastSquares

    asked = {
        "--penalty": options.penalty,
        "--positive": options.positive,
        "Descent": descends,
    }
    for name, is_asked in asked.items():
        if is_asked:
            raise OptionError(
                f"{name} cannot be used with instruments, which are fitted by two-stage least "
                "squares. Leave it out, or leave out the formula's last part."
            )
    return TwoStageLeastSquares(options)
