"""From fitted models to a comparison, with what cannot be compared withheld."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from leastwise.findings import ABOUT_INSTRUMENTS, DYNAMIC_BIAS, FEW_ROWS, NO_ERRORS, Finding, note
from leastwise.fitting.comparison.nesting import nested_test, rank, unshared_columns
from leastwise.fitting.comparison.records import (
    Aim,
    Candidate,
    ComparedModel,
    ComparisonResult,
    ErrorsByBatch,
    Lead,
    NestedTest,
)
from leastwise.fitting.comparison.sameness import Difference, Sameness
from leastwise.inference.held_out_gap import gap_p_value
from leastwise.support.wording import joined

LEVEL = 0.05  # of the test that the best model's lead is more than noise
TIED = 1e-11  # of the target's spread: a smaller gap is rounding

Differ = Callable[[Candidate, Candidate], Difference | None]

# What a model's own findings say of figures that the table shows.
KINDS_PASSED_ON = (
    "redundant",
    "not_converged",
    "fold_not_converged",
    "tuned",
    "extreme_quantile",
    NO_ERRORS,
    FEW_ROWS,
    DYNAMIC_BIAS,
    *ABOUT_INSTRUMENTS,
)

DIFFERENCES: dict[Difference, str] = {
    "target": "explain different targets",
    "scale": "explain the target on different scales",
    "rows": "were fitted to different rows",
    "values": "have different values in a column that both use",
    "weights": "weight their rows differently",
    "folds": "did not hold out the same rows",
    "scored": "were not scored on the same held-out rows, having absorbed effects",
    "unknown": "cannot be shown to have the same rows, since a saved model rounds its figures",
}


def judge(
    candidates: Sequence[Candidate],
    sameness: Sameness,
    errors_by_batch: Callable[[Sequence[Candidate]], ErrorsByBatch],
) -> ComparisonResult:
    """AIC and held-out error are given for the largest set of models that can be compared."""
    fitted_alike = _largest_alike(candidates, sameness.in_fit)
    scored = [candidate for candidate in candidates if candidate.held_out_set]
    scored_alike = _largest_alike(scored, sameness.in_held_out)
    models = {
        candidate: ComparedModel(
            name=candidate.name,
            result=candidate.result,
            rows=candidate.training_rows,
            aic=candidate.aic if candidate in fitted_alike else None,
            held_out=candidate.held_out if candidate in scored_alike else None,
            nested=_test_against_nearest(candidate, candidates, sameness),
        )
        for candidate in candidates
    }
    findings = [
        *_differences(candidates, fitted_alike, scored_alike, sameness),
        *_checked_by_figures({*fitted_alike, *scored_alike}, candidates, sameness),
        *_passed_on(candidates),
    ]
    held_out_set = scored_alike[0].held_out_set if scored_alike else None
    metrics = scored_alike[0].result.summary.metrics[held_out_set] if held_out_set else None
    contenders: dict[Aim, dict[Candidate, ComparedModel]] = {}
    for candidate, model in models.items():
        if model.is_contender:
            contenders.setdefault(candidate.aim, {})[candidate] = model
    return ComparisonResult(
        models=list(models.values()),
        held_out_set=held_out_set,
        folds=metrics.get("folds") if metrics else None,
        leads={
            aim: _lead(rivals, errors_by_batch)
            for aim, rivals in contenders.items()
            if len(rivals) > 1
        },
        findings=findings,
    )


def _largest_alike(candidates: Sequence[Candidate], differ: Differ) -> list[Candidate]:
    """The most models that are all alike, and of equal sets the first. One alone has no peer."""
    sets: list[list[Candidate]] = []
    for candidate in candidates:
        for alike in sets:
            if not any(differ(member, candidate) for member in alike):
                alike.append(candidate)
                break
        else:
            sets.append([candidate])
    largest = max(sets, key=len, default=[])
    return largest if len(largest) > 1 or len(candidates) == 1 else []


def _test_against_nearest(
    larger: Candidate, candidates: Sequence[Candidate], sameness: Sameness
) -> NestedTest | None:
    """Against the largest of the models that are nested in it, and of equal ones the last."""
    by_size = sorted(candidates, key=lambda one: rank(one.result))
    for smaller in reversed(by_size):
        if smaller is larger or smaller.aim != larger.aim or sameness.in_fit(smaller, larger):
            continue
        if test := nested_test(smaller, larger):
            return test
    return None


def _lead(
    contenders: dict[Candidate, ComparedModel],
    errors_by_batch: Callable[[Sequence[Candidate]], ErrorsByBatch],
) -> Lead:
    """The lead is clear only if it is so over every other model."""
    best, *others = sorted(contenders, key=_held_out_error)
    lead = Lead(best=contenders[best], rival=contenders[others[0]], verdict="untested")
    spread = best.aim.baseline_in(best.result.summary.metrics["train"]) or 0.0
    gap = _held_out_error(others[0]) - _held_out_error(best)
    if gap <= TIED * max(spread, _held_out_error(best)):
        return lead._replace(verdict="tie")
    errors = errors_by_batch(list(contenders))
    if errors and best.result.summary.loss and any(_gap(best, one, errors) <= 0 for one in others):
        return lead._replace(note="their mean losses, at one scale, rank the models otherwise")
    p_values = {}
    for other in others:
        p_value = _gap_p_value(best, other, errors) if errors else None
        if p_value is None:
            return lead._replace(note=_why_untested(list(contenders), has_errors=bool(errors)))
        p_values[other] = p_value
    rival = max(others, key=p_values.__getitem__)
    return lead._replace(
        rival=contenders[rival],
        verdict="clear" if p_values[rival] < LEVEL else "noise",
        p_value=p_values[rival],
    )


def _why_untested(candidates: list[Candidate], *, has_errors: bool) -> str:
    if has_errors:
        return "too few rows or clusters were held out"
    if any(candidate.provenance.dataset is None for candidate in candidates):
        return "that takes the rows, which a saved model lacks"
    if any(candidate.result.design.absorbed for candidate in candidates):
        return "with absorbed effects that takes their formulas, to be fitted together"
    losses = (candidate.result.summary.loss for candidate in candidates)
    if any(loss and loss.get("scale") == 0 for loss in losses):
        return "one fits most rows exactly, and so gives their loss no scale"
    return "the models are not clustered alike"


def _held_out_error(candidate: Candidate) -> float:
    assert candidate.held_out
    error = candidate.aim.error_in(candidate.held_out)
    assert error is not None
    return error


def _gap(best: Candidate, other: Candidate, errors: ErrorsByBatch) -> float:
    """By how much the other's mean loss is the higher."""
    if best.result.summary.loss:
        return errors[other].mean() - errors[best].mean()
    return _held_out_error(other) ** 2 - _held_out_error(best) ** 2


def _gap_p_value(best: Candidate, other: Candidate, errors: ErrorsByBatch) -> float | None:
    gap = _gap(best, other, errors)
    refitted = 0  # the coefficients that only one of them has, if each fold estimated them anew
    if best.held_out_set == "cv":
        with_effects = abs(rank(best.result) - rank(other.result))
        refitted = max(unshared_columns(best.result, other.result), with_effects)
    return gap_p_value(errors[best], errors[other], gap, refitted)


def _differences(
    candidates: Sequence[Candidate],
    fitted_alike: list[Candidate],
    scored_alike: list[Candidate],
    sameness: Sameness,
) -> Iterator[Finding]:
    """A warning for each way in which some models differ from the rest."""
    scored = [candidate for candidate in candidates if candidate.held_out_set]
    odd_ones: dict[tuple[Difference, Candidate], list[str]] = {}
    for among, alike, differ in (
        (candidates, fitted_alike, sameness.in_fit),
        (scored, scored_alike, sameness.in_held_out),
    ):
        peers = alike or among[:1]
        for candidate in among:
            if candidate in peers:
                continue
            peer, difference = next(
                (peer, found) for peer in peers if (found := differ(peer, candidate))
            )
            odd_ones.setdefault((difference, peer), []).append(candidate.name)
    for (difference, peer), names in odd_ones.items():
        yield _warning(difference, peer, list(dict.fromkeys(names)))


def _warning(difference: Difference, peer: Candidate, names: list[str]) -> Finding:
    match difference:
        case "scale" if peer.result.summary.loss:
            figures = "R² and held-out losses"
        case "scale":
            figures = "R² and AIC"
        case "folds" | "scored":
            figures = "held-out errors"
        case _:
            figures = "R², AIC and held-out errors"
    pair = f"{peer.name} and {names[0]}"
    message = f"Models {pair} {DIFFERENCES[difference]}, so their {figures} cannot be compared."
    if names[1:]:
        message += f" The same holds for {peer.name} against {joined(names[1:])}."
    return Finding(kind=f"different_{difference}", message=message)


def _checked_by_figures(
    compared: set[Candidate], candidates: Sequence[Candidate], sameness: Sameness
) -> Iterator[Finding]:
    if len(candidates) > 1 and any(map(sameness.rests_on_figures, compared)):
        yield note(
            "no_rows",
            "A saved model holds no rows. They were taken to be the same because their count and "
            "the target's spread agree exactly, and nesting was judged by the terms' names.",
        )


def _passed_on(candidates: Sequence[Candidate]) -> Iterator[Finding]:
    for candidate in candidates:
        for finding in candidate.result.summary.findings:
            if finding.kind in KINDS_PASSED_ON:
                yield replace(finding, message=f"In {candidate.name}: {finding.message}")
