"""A comparison as plain data, for `--json`."""

from leastwise.fitting.comparison.records import ComparedModel, ComparisonResult, Lead
from leastwise.report.comparison.sentences import verdict
from leastwise.results import Summary, finding_records

COEFFICIENT_FIELDS = ("term", "estimate", "std_error", "t_value", "p_value", "ci_low", "ci_high")


def comparison_record(comparison: ComparisonResult) -> dict[str, object]:
    """A figure that is withheld is None."""
    aims = comparison.aims
    prediction: dict[str, object] = {"held_out": comparison.held_out_set, "folds": comparison.folds}
    if len(aims) == 1:
        prediction |= _lead_record(comparison.leads.get(aims[0]))
    else:
        prediction |= _lead_record(None)
        leads = comparison.leads.items()
        prediction["by_loss"] = [aim._asdict() | _lead_record(lead) for aim, lead in leads]
    return {
        "models": [_model_record(model) for model in comparison.models],
        "tests": [
            {"model": model.name, "against": nested.against}
            | nested.test._asdict()
            | {"note": nested.note}
            for model in comparison.models
            if (nested := model.nested)
        ],
        "prediction": prediction,
        "answer": verdict(comparison),
        "findings": finding_records(comparison.findings),
    }


def _lead_record(lead: Lead | None) -> dict[str, object]:
    return {
        "best": lead.best.name if lead else None,
        "against": lead.rival.name if lead else None,
        "verdict": lead.verdict if lead else None,
        "p_value": lead.p_value if lead else None,
    }


def _model_record(model: ComparedModel) -> dict[str, object]:
    summary = model.result.summary
    return {
        "name": model.name,
        "formula": model.result.design.formula,
        "coefficients": [
            {name: getattr(row, name) for name in COEFFICIENT_FIELDS}
            for row in summary.coefficients
        ],
        "baselines": dict(model.result.design.baselines),
        "std_errors": summary.std_errors,
        "rows": model.rows,
        "rows_given_up": model.rows_given_up,
        "r_squared": summary.statistics.get("r_squared"),
        "adjusted_r_squared": summary.statistics.get("adjusted_r_squared"),
        "aic": model.aic,
        **(_absorbed_record(summary) if summary.absorbed else {}),
        "held_out_rmse": model.held_out_rmse,
        **_loss_figures(model),
    } | _instrument_figures(summary)


def _loss_figures(model: ComparedModel) -> dict[str, object]:
    summary = model.result.summary
    if summary.loss is None:
        return {}
    figures = {"loss": summary.loss, "r_squared_kind": summary.statistics.get("r_squared_kind")}
    if model.aim.quantile is None:
        return figures | {"held_out_median_error": model.held_out_error}
    share = model.held_out.get("share_below") if model.held_out else None
    return figures | {"held_out_loss": model.held_out_error, "held_out_share_below": share}


def _instrument_figures(summary: Summary) -> dict[str, object]:
    if not summary.first_stage:
        return {}
    return {"first_stage": summary.first_stage, "instrument_tests": summary.instrument_tests}


def _absorbed_record(summary: Summary) -> dict[str, object]:
    return {
        "absorbed": summary.absorbed,
        "within_r_squared": summary.statistics.get("within_r_squared"),
    }
