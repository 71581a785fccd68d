"""What needs the rows themselves: the checks, the choice of standard errors, absolute errors and intervals."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from leastwise.core.double_double import rounded
from leastwise.design.model_matrix import Design
from leastwise.design.sample import draw_sample
from leastwise.diagnostics import linearity
from leastwise.diagnostics.residuals import Residuals
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding
from leastwise.fitting import diagnosis
from leastwise.fitting.explaining import Inference
from leastwise.fitting.intervals import HeldOut, Intervals, choose_intervals
from leastwise.fitting.problem import Estimate
from leastwise.fitting.solving import Solved
from leastwise.inference import noise
from leastwise.inference import sandwich as robust
from leastwise.inference.conformal import Conformal
from leastwise.inference.covariance import Covariance, classical, unit_covariance
from leastwise.inference.inspection import Inspection, Inspector, Scrutiny
from leastwise.options import ModelOptions
from leastwise.parallel.threads import single_threaded_blas
from leastwise.results import Figures
from leastwise.support.wording import quoted
from leastwise.tables.time_order import find_clock, never_decreases

MOST_DRIVERS = 100
GROSS, FAR = (
    8.0,
    8.0,
)  # a residual in robust standard deviations, and a feature's value in ordinary ones


def check_inference(options: ModelOptions) -> None:
    asked = [
        name
        for name, default in (("std_errors", "auto"), ("cluster", None), ("lags", None))
        if getattr(options, name) != default
    ]
    if asked and (options.penalty or options.positive):
        raise OptionError(
            f"{asked[0]} has no meaning after a penalty or --positive, which leave no standard errors."
        )
    if options.cluster and (
        options.std_errors not in ("auto", "cluster") or options.lags is not None
    ):
        raise OptionError(
            "--cluster gives clustered standard errors. Leave out --std-errors and --lags."
        )
    if options.std_errors == "cluster" and not (options.cluster or options.group):
        raise OptionError("Clustered standard errors need the clusters. Use --cluster COL.")
    if options.lags is not None and options.std_errors not in ("auto", "hac"):
        raise OptionError(f"--lags goes with HAC standard errors, not {options.std_errors}.")


@dataclass
class Examination:
    """Runs the checks as it is made. `is_optimal` says whether the line is the exact solution, near enough."""

    solved: Solved
    design: Design
    estimate: Estimate
    is_optimal: bool
    findings: list[Finding] = field(default_factory=list)
    details: dict[str, int] = field(
        default_factory=dict
    )  # of the standard errors: their lags or clusters

    def __post_init__(self) -> None:
        dataset, estimate, self.options = (
            self.solved.dataset,
            self.estimate,
            self.solved.problem.options,
        )
        self.by_frequency, self.roles = (
            self.options.weight_kind == "frequency",
            dataset.specification.roles,
        )
        self.sample = draw_sample(dataset.sources, self.design.encoding)
        self.has_inference = self.is_optimal and not (self.options.penalty or self.options.positive)
        unit = self.covariance = None
        if self.has_inference and (fit := estimate.factorisation):
            unit = unit_covariance(
                estimate.moments, fit, self.design.intercept, self.solved.observations
            )
            self.covariance = classical(unit, float(fit.residual_sums[0]))
        self.residuals = Residuals.of(
            self.sample,
            dataset.splitter.training_folds,
            estimate.coefficients,
            estimate.matrix_columns,
            unit,
            self.by_frequency,
        )
        size = np.abs(self.residuals.studentised).max(initial=0)
        is_exact = (
            self.covariance.row_variance == 0
            if self.covariance
            else size <= 1e-10 * estimate.moments.deviations[-1]
        )
        self.is_checked = (
            self.is_optimal
            and not is_exact
            and not self.options.no_checks
            and len(self.residuals) > 2
        )
        self.checked_linearity = self.is_checked and linearity.can_check(self.residuals)
        self._check_noise(needed=not is_exact and len(self.residuals) > 2)
        self.std_errors = self._choose_std_errors()
        self.inspection = self._inspect(unit)
        self.intervals = self._intervals()
        if self.is_checked:
            self.findings = self._findings()

    def _check_noise(self, needed: bool) -> None:
        residuals, self.heteroscedasticity, self.serial, self.clock = (
            self.residuals,
            None,
            noise.Autocorrelation(0.0, 1.0),
            self.roles.get("time"),
        )
        if not needed:
            return
        free = residuals.observations
        effects = (
            np.abs(self.estimate.coefficients.slopes[self.estimate.matrix_columns])
            * self.estimate.moments.deviations[:-1]
        )
        self.drivers = np.sort(np.argsort(-effects, kind="stable")[:MOST_DRIVERS])
        features = (
            residuals.features
            if len(self.drivers) == len(effects)
            else residuals.features[:, self.drivers]
        )
        self.heteroscedasticity = noise.uneven_noise(
            residuals.studentised[free], np.column_stack([residuals.fitted, features])[free]
        )
        identity = residuals.sample.identity
        if identity.times is not None:
            order, follows = (
                np.argsort(identity.times, kind="stable"),
                np.ones(len(residuals) - 1, bool),
            )
            if not residuals.sample.is_whole and (np.diff(identity.times) >= 0).all():
                follows = np.diff(residuals.sample.positions) <= 2
            self.serial = noise.autocorrelation(residuals.studentised[order], follows)
        else:
            self.serial = noise.autocorrelation(
                residuals.studentised, np.diff(residuals.sample.positions) <= 2
            )
        if self.serial.is_marked and not self.clock:
            self.clock = find_clock(self.solved.dataset.scan)

    def _choose_std_errors(self) -> str | None:
        if not self.has_inference:
            return None
        if self.options.std_errors != "auto":
            return self.options.std_errors
        if self.options.lags is not None:
            return "hac"
        if "cluster" in self.roles or "group" in self.roles:
            return "cluster"
        return (
            "hac"
            if self.clock and self.serial.is_marked
            else "hc3"
            if self.heteroscedasticity
            else "classical"
        )

    def _inspect(self, unit: Covariance | None) -> Inspection:
        """All the rows if they are at hand or must be read again anyway, and otherwise the sample."""
        dataset, plain = self.solved.dataset, self.covariance
        scrutiny = self._scrutiny(unit, plain) if unit and plain else None
        fits = self.solved.fold_coefficients if self.is_optimal else {}
        inspector = Inspector(
            self.estimate.coefficients,
            fits,
            self.design.encoding.target.restore,
            dataset.splitter.training_folds,
            scrutiny,
        )
        is_robust = scrutiny is not None and scrutiny.kind != "classical"
        is_at_hand = (
            all(scan.table.fits_in_memory for scan, _ in dataset.sources)
            and not self.options.no_checks
        )
        self.saw_all_rows = self.sample.is_whole or is_robust or is_at_hand
        if self.saw_all_rows and (not self.sample.is_whole or self.std_errors == "cluster"):
            with single_threaded_blas():
                inspection = self.solved.scorer.rows.inspect(
                    inspector, Inspection.merge, self.std_errors == "cluster"
                )
        else:
            inspection = inspector(self.sample.block, self.sample.identity)
        if scrutiny and unit and plain and is_robust:
            if scrutiny.kind == "cluster":
                self.details["clusters"] = len(inspection.meat.keys)
                if self.details["clusters"] < 2:
                    column = self.roles.get("cluster") or self.roles["group"]
                    raise DataError(
                        f"{quoted(column)} makes only one cluster. Use another column, or --std-errors hc3."
                    )
            if plain.row_variance:
                self.covariance = robust.sandwich(
                    scrutiny.kind, inspection.meat, unit, plain, self.solved.observations
                )
        return inspection

    def _scrutiny(self, unit: Covariance, plain: Covariance) -> Scrutiny:
        residuals, dataset, rows = self.residuals, self.solved.dataset, self.estimate.moments.rows
        variance, degrees, cutoff, curve, usual = (
            plain.row_variance * plain.typical_weight,
            plain.degrees_of_freedom,
            np.inf,
            None,
            1.0,
        )
        if self.is_checked and degrees > 5:
            # Bonferroni's bound on the externally studentised residual, in terms of the internally studentised one.
            bound = max(4.0, -special.stdtrit(degrees - 1, noise.ALARM_RATE / rows / 4))
            cutoff = bound * np.sqrt(degrees / (degrees - 1 + bound**2))
            if (
                degrees > noise.FEWEST_ROWS
            ):  # several outliers inflate the deviation, and so hide each other
                typical = 1.4826 * np.median(np.abs(residuals.studentised)) / np.sqrt(variance)
                cutoff = min(cutoff, max(2.5, GROSS * typical))
            if self.heteroscedasticity:
                curve = Conformal.of(
                    residuals.fitted, residuals.studentised, np.ones(len(residuals)), adapts=True
                )
                usual = float(np.sqrt(np.mean(curve.scale(residuals.fitted) ** 2)))
        if self.std_errors == "hac":
            asked = self.options.lags
            self.details["lags"] = (
                robust.automatic_lags(rows, self.serial.value)
                if asked is None
                else min(asked, rows)
            )
        time = self.roles.get("time")
        is_sorted = (
            self.std_errors != "hac"
            or not time
            or never_decreases(dataset.scan, dataset.reader, time)
        )
        looks = cutoff, curve, usual, self._has_far_rows()
        sandwich = self.std_errors or "classical", self.details.get("lags", 0), is_sorted
        return Scrutiny(
            unit, self.estimate.matrix_columns, variance, self.by_frequency, *looks, *sandwich
        )

    def _has_far_rows(self) -> bool:
        """Among many rows, only one that is extreme in some column can have a high leverage."""
        design, moments, ranges = (
            self.design,
            self.estimate.moments,
            self.solved.problem.encoder.summary.ranges,
        )
        mean, deviations = rounded(moments.mean), moments.deviations
        for term, members, matrix_columns in zip(
            design.encoding.terms, design.members, design.encoding.term_columns, strict=True
        ):
            if len(matrix_columns) == 1 and not self.sample.is_whole:
                column_range, at = ranges[term[0].column], members[0]
                if (
                    len(term) > 1
                    or term[0].steps
                    or max(column_range.high - mean[at], mean[at] - column_range.low)
                    > FAR * deviations[at]
                ):
                    return moments.width <= 200
        return self.sample.is_whole and len(self.residuals) == moments.rows

    def _intervals(self) -> Intervals:
        moments, fits = (
            self.estimate.moments,
            self.solved.fold_coefficients if self.is_optimal else {},
        )
        typical = None if self.by_frequency else moments.total_weight / moments.rows
        block = (
            self.residuals.sample.block
            if self.solved.dataset.fold_count == self.solved.dataset.splitter.training_folds
            else self.sample.block
        )
        held = HeldOut(
            block, self.estimate.coefficients, fits, self.solved.dataset.splitter, typical
        )
        return choose_intervals(
            held, self.covariance, self.estimate.matrix_columns, self.heteroscedasticity is not None
        )

    def _findings(self) -> list[Finding]:
        design, residuals, found = self.design, self.residuals, self.inspection
        findings = list(
            diagnosis.missing_code_findings(
                design, self.solved.problem.encoder.summary.ranges, residuals
            )
        )
        if self.estimate.factorisation:
            lengths = np.sqrt(self.estimate.moments.sums_of_squares)
            correlations = rounded(self.estimate.moments.cross)[-1] / np.where(
                lengths * lengths[-1] > 0, lengths * lengths[-1], np.inf
            )
            findings += diagnosis.leak_findings(design, correlations)
        if self.checked_linearity:
            findings += linearity.linearity_findings(design, residuals)
        if self.heteroscedasticity:
            driver = (
                design.names[self.drivers[self.heteroscedasticity.driver - 1]]
                if self.heteroscedasticity.driver
                else None
            )
            findings.append(
                diagnosis.uneven_noise_finding(
                    design, self.heteroscedasticity, driver, self.std_errors
                )
            )
        if self.serial.is_marked and self.std_errors != "cluster":
            findings.append(
                diagnosis.autocorrelation_finding(
                    self.serial, self.clock, self.std_errors, "time" in self.roles
                )
            )
        if (inflation := self.inference.inflation()) is not None:
            findings += diagnosis.collinearity_findings(design, inflation)
        return [
            *findings,
            *diagnosis.outlier_findings(
                design, found.outliers, found.influential, residuals, not self.saw_all_rows
            ),
        ]

    @property
    def inference(self) -> Inference:
        log_weights = 0.0 if self.by_frequency else self.solved.problem.encoder.summary.log_weights
        given = self.design, self.estimate, self.std_errors, self.covariance
        return Inference(*given, self.solved.observations, log_weights, self.options.seed)

    @property
    def figures(self) -> Figures:
        """How the examination was made."""
        figures: Figures = {
            "interval_kind": self.intervals.kind,
            "checked_linearity": self.checked_linearity,
            **self.details,
        }
        return figures if self.saw_all_rows else figures | {"sampled_rows": len(self.sample.block)}
