"""What is said of a comparison: which model predicts best, and the notes to its table."""

from collections.abc import Iterator, Sequence

from leastwise.fitting.comparison.records import Aim, ComparedModel, ComparisonResult
from leastwise.report.comparison.cells import STARS
from leastwise.report.comparison.losses import has_other_loss, loss_notes
from leastwise.report.fit_tables import date_notes, shown_baselines
from leastwise.report.losses import fits_from_zero
from leastwise.results import CoefficientRow
from leastwise.support.wording import counted, joined, p_phrase

MOST_NAMED = 30  # models in a sentence, which is in effect all: their names are short


def verdict(comparison: ComparisonResult) -> str:
    """Which model predicts best, of those that aim to."""
    instrumented = [model.name for model in comparison.models if model.result.design.endogenous]
    sentences = [_best_predictor(comparison, aim) for aim in comparison.aims]
    if len(comparison.aims) > 1:
        sentences.append("Each loss aims at something else, so no model is ranked across losses.")
    if instrumented and len(comparison.models) > 1:
        names = joined(instrumented, MOST_NAMED)
        subject = f"Models {names} are" if len(instrumented) > 1 else f"Model {names} is"
        sentences.append(
            f"{subject} not ranked by held-out error, since "
            "instruments aim at an effect, and not at prediction."
        )
    return " ".join(filter(None, sentences))


def _best_predictor(comparison: ComparisonResult, aim: Aim) -> str:
    """Which it is under one loss, and whether its lead is more than noise."""
    lead = comparison.leads.get(aim)
    models = [model for model in comparison.models if model.aim == aim]
    if lead is None:
        if sum(not model.result.design.endogenous for model in models) < 2:
            return ""
        scored = sum(len(model.result.summary.metrics) > 1 for model in models)
        reason = "their held-out errors cannot be compared"
        if scored < 2:
            reason = "that takes held-out rows for two of them"
        which = "model"
        if len(models) < len(comparison.models):
            which = f"of {joined([model.name for model in models], MOST_NAMED)}"
        return f"Which {which} predicts best cannot be said: {reason}."

    contenders = [model.name for model in models if model.is_contender]
    is_of_all = len(contenders) == len(comparison.models)
    opening = "Model" if is_of_all else f"Of {joined(contenders, MOST_NAMED)}, model"
    best = f"{opening} {lead.best.name}"
    rival = lead.rival.name
    lowest = f"{best} has the lowest held-out error, but"
    if lead.verdict == "tie":
        return f"{best} and model {rival} share the lowest held-out error."
    if lead.p_value is None:
        return f"{lowest} its lead over {rival} cannot be tested against noise: {lead.note}."
    evidence = p_phrase(lead.p_value)
    if lead.verdict == "noise":
        return f"{lowest} its lead over {rival} could be noise ({evidence})."
    if len(contenders) == 2:
        return f"{best} predicts best, and its lead over {rival} is more than noise ({evidence})."
    return (
        f"{best} predicts best, and its lead over each of the others is more than noise "
        f"({evidence} against {rival})."
    )


def table_notes(
    comparison: ComparisonResult, shown: Sequence[Sequence[CoefficientRow]]
) -> Iterator[str]:
    """`shown` has each model's coefficients that are in the table."""
    models = comparison.models
    if any(model.result.summary.std_errors for model in models):
        levels = ", ".join(f"{stars} p < {level:g}" for stars, level in STARS.items())
        yield f"Standard errors are in parentheses. {levels}."
    yield from _coefficient_notes(models, shown)
    summaries = {model.name: model.result.summary for model in models}
    for condition in dict.fromkeys(one.where for one in summaries.values() if one.where):
        names = [name for name, one in summaries.items() if one.where == condition]
        which = "" if len(names) == len(models) else f" in {joined(names)}"
        yield f"Only rows where {condition} are used{which}."
    if uncentred := [model.name for model in models if fits_from_zero(model.result)]:
        yield f"With no constant, the R² of {joined(uncentred)} is uncentred."
    if any(model.result.design.endogenous for model in models):
        yield "2SLS is two-stage least squares, for which R² and AIC have no meaning."
    if len({one.result.design.absorbed for one in models if one.result.design.absorbed}) > 1:
        yield "Within R² can be compared only between models that absorb the same effects."
    yield from loss_notes(comparison)
    yield from _held_out_note(comparison)
    yield from _test_notes(models)


def _coefficient_notes(
    models: Sequence[ComparedModel], shown: Sequence[Sequence[CoefficientRow]]
) -> Iterator[str]:
    """The baselines and the units of dates. Where baselines differ, each model's is named."""
    baselines: dict[str, dict[str, list[str]]] = {}  # by column and level, the models' names
    units: dict[str, None] = {}
    for model, coefficients in zip(models, shown, strict=True):
        design = model.result.design
        for column, level in shown_baselines(design, coefficients).items():
            baselines.setdefault(column, {}).setdefault(level, []).append(model.name)
        units |= dict.fromkeys(date_notes(design, coefficients))
    phrases = [
        f"{column} = {level}" if len(levels) == 1 else f"{column} = {level} in {joined(names)}"
        for column, levels in baselines.items()
        for level, names in levels.items()
    ]
    if phrases:
        yield f"Baselines: {'; '.join(phrases)}."
    yield from units
    if any(row.estimate is None for coefficients in shown for row in coefficients):
        yield "A dash marks a coefficient that is redundant, given the others."


def _held_out_note(comparison: ComparisonResult) -> Iterator[str]:
    scored = [model for model in comparison.models if model.held_out_error is not None]
    if not scored:
        return
    rows = f"on the same {comparison.held_out_set} rows"
    if comparison.held_out_set == "cv":
        rows = f"from cross-validation on the same {comparison.folds} folds"
    if len(scored) == 1:
        rows = rows.replace("the same ", "")
    targets = [model.result.encoding.target for model in scored]
    is_transformed = any(target.is_transformed for target in targets)
    outcome = targets[0].outcome_name
    units = f", in the units of {outcome}" if is_transformed else ""
    if not has_other_loss(comparison):
        yield f"Held-out RMSE is {rows}{units}."
    elif is_transformed and any(model.aim.quantile for model in scored):
        has_others = not all(model.aim.quantile for model in scored)
        others = f", and the others in the units of {outcome}" if has_others else ""
        yield f"Held-out errors are {rows}. Pinball losses are on the fitted scale{others}."
    else:
        yield f"Held-out errors are {rows}{units}."
    metrics = [model.result.summary.metrics[comparison.held_out_set or ""] for model in scored]
    if any(one.get("unscored_rows") or one.get("is_partial") for one in metrics):
        yield f"Every model is scored on the same {counted(metrics[0]['rows'], 'row')} of those."
    for factor in dict.fromkeys(one["new_levels_of"] for one in metrics if "new_levels_of" in one):
        yield f"Where {factor} is absorbed, a new one's effect comes from its other held-out rows."


def has_test(model: ComparedModel) -> bool:
    """Whether another model is nested in it, and what it adds could be tested."""
    return model.nested is not None and model.nested.test.f_value is not None


def _test_notes(models: Sequence[ComparedModel]) -> Iterator[str]:
    if tested := list(filter(has_test, models)):
        summaries = (model.result.summary for model in tested)
        is_robust = any(one.std_errors != "classical" or one.loss for one in summaries)
        how = ", by a Wald test under the larger model's standard errors" if is_robust else ""
        yield f"F tests what a model adds to one that is nested in it{how}."
    for model in models:
        if model.nested and model.nested.note:
            yield f"For {model.name}, {model.nested.note}."
