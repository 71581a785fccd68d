"""That a saved model's record of its loss is whole, and agrees with the rest of the model."""

from leastwise.saving.schemas import model as schema
from leastwise.saving.validation.rules import (
    require,
    require_between,
    require_counts,
    require_not_negative,
    require_positive,
)

SCALED_FIELDS = {"tuning", "scale", "rows_set_aside"}


def validate_loss(model: schema.Model) -> None:
    summary = model.summary
    loss = summary.loss
    if loss is None:
        kind = summary.statistics.get("r_squared_kind", "uncentred")
        require(kind == "uncentred", "`r_squared_kind` is that of a loss, but there is no `loss`")
        return
    of_least_squares = {
        "penalty": summary.penalty,
        "descent": summary.descent,
        "smearing": model.smearing,
        "absorbed": model.absorbed,
        "endogenous": model.design.endogenous,
    }
    for name, part in of_least_squares.items():
        require(not part, f"a model with a `loss` cannot have `{name}`")

    require_not_negative("loss.objective", [loss["objective"]])
    require_counts("loss.steps", [loss["steps"]])
    own_fields = {"quantile"} if loss["kind"] == "quantile" else SCALED_FIELDS
    is_whole = loss.keys() & {"quantile", *SCALED_FIELDS} == own_fields
    require(is_whole, f"the fields of `loss` are not those of {loss['kind']}")
    if "quantile" in loss:
        require(0 < loss["quantile"] < 1, "`loss.quantile` is not between 0 and 1")
    else:
        require_positive("loss.tuning", loss["tuning"])
        require_not_negative("loss.scale", [loss["scale"]])
        require_counts("loss.rows_set_aside", [loss["rows_set_aside"]])

    for name, metrics in summary.metrics.items():
        field = f"metrics.{name}"
        require_not_negative(field, [metrics.get("loss"), metrics.get("baseline_loss")])
        errors = [metrics.get("median_error"), metrics.get("baseline_median_error")]
        require_not_negative(field, errors)
        shares = [metrics.get("share_below"), metrics.get("baseline_share_below")]
        require_between(field, shares, 0, 1)
