"""What a formula's terms learn from a dataset's training rows, to become an encoding."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from leastwise.design import cleaning
from leastwise.design.bases.passes import is_only_scaled, with_bases
from leastwise.design.boxcox import with_lambdas
from leastwise.design.dataset import Dataset
from leastwise.design.derived.definitions import stored_columns
from leastwise.design.encoder import Encoding, FittedEncoder
from leastwise.design.levels import Category, find_level, settle
from leastwise.design.row_filter import IN_GAP
from leastwise.design.size_limits import MAX_COLUMNS, check_size
from leastwise.design.storage import Storage, merge_storage
from leastwise.design.target_signs import check_target_signs
from leastwise.design.training_summary import TrainingSummary, too_many_levels
from leastwise.tables.names import untidy_names


def learn_encoder(dataset: Dataset) -> FittedEncoder:
    """The levels, baselines, means, lambdas and bases of all the training rows."""
    (encoder,) = learn_encoders(dataset, [range(dataset.splitter.training_folds)])
    return encoder


def learn_encoders(
    dataset: Dataset, fold_sets: Sequence[Collection[int]], whole: Encoding | None = None
) -> list[FittedEncoder]:
    """The same for each of these sets of folds, which share their reads of the table.

    A set that has too few values for a basis takes that of the `whole`.
    """
    folds = range(dataset.splitter.test + 1)
    trainings = [tuple(fold in chosen for fold in folds) for chosen in fold_sets]
    summaries = dataset.summarise(trainings)
    encoders = [
        _learn_from(dataset, training, summary)
        for training, summary in zip(trainings, summaries, strict=True)
    ]
    encodings = [one.encoding for one in encoders]
    if whole and is_only_scaled(whole.target, dataset.formula.intercept):
        encodings = [replace(one, target=whole.target) for one in encodings]  # so errors add up
    encodings = with_bases(
        encodings,
        trainings,
        dataset.sources[0],
        by_frequency=dataset.by_frequency,
        whole=whole and whole.with_instruments,
    )
    encoders = [
        replace(one, encoding=encoding) for one, encoding in zip(encoders, encodings, strict=True)
    ]
    if not dataset.formula.instruments:
        return encoders
    from leastwise.design.instruments import structural_encoder

    return [structural_encoder(joint, dataset.formula) for joint in encoders]


def _learn_from(
    dataset: Dataset, training: tuple[bool, ...], measured: TrainingSummary
) -> FittedEncoder:
    """All but the bases. `training` says, for each fold, whether it trains."""
    scan, row_filter = dataset.sources[0]
    summary = _completed(dataset, measured)
    check_target_signs(dataset.formula.target, summary)

    # One fold's training rows may lack the baseline that the user asked for.
    is_whole = sum(training) == dataset.splitter.training_folds
    categories = {
        column: _settle_category(dataset, column, summary, use_asked_baseline=is_whole)
        for column in dataset.category_columns()
    }
    encoding = Encoding(
        target=dataset.formula.target,
        terms=tuple(dataset.formula.joint_terms),
        levels={column: category.levels for column, category in categories.items()},
        fills=_fills(dataset, summary),
        case_sensitive=dataset.options.case_sensitive,
    )
    check_size(encoding, dataset.fold_count, keeps_rows=dataset.keeps_rows(encoding))
    return FittedEncoder(
        encoding=with_lambdas(encoding, scan, row_filter, training),
        baselines={column: category.baseline for column, category in categories.items()},
        declared={
            column: asked
            for column, asked in dataset.formula.categories.items()
            if column in categories
        },
        summary=summary,
    )


def _completed(dataset: Dataset, summary: TrainingSummary) -> TrainingSummary:
    """Checked, and with the table's own headers."""
    scan = dataset.scan
    if not summary.training:
        imputable = dataset.numeric if dataset.can_impute else ()
        raise cleaning.no_training_rows(summary.apart_from(IN_GAP), scan.table.label, imputable)
    untidy = untidy_names(scan.table.header)
    keys = stored_columns(dataset.formula.absorbed_columns, dataset.derived.definitions)
    stored = [*dataset.stored_features(), *keys]
    headers = {name: Storage(header=untidy[name]) for name in stored if name in untidy}
    return replace(summary, storage=merge_storage(summary.storage, headers))


def _settle_category(
    dataset: Dataset, column: str, summary: TrainingSummary, *, use_asked_baseline: bool
) -> Category:
    case_sensitive = dataset.options.case_sensitive
    category = settle(summary.levels[(column,)], case_sensitive, dataset.by_frequency)
    if len(category.levels) > MAX_COLUMNS:
        raise too_many_levels((column,), dataset.reader, MAX_COLUMNS)
    asked = dataset.formula.categories.get(column)
    if asked is None or not use_asked_baseline:
        return category
    baseline = find_level(column, asked, category.levels, case_sensitive)
    return category._replace(baseline=baseline)


def _fills(dataset: Dataset, summary: TrainingSummary) -> dict[str, float]:
    """What stands in for a missing number, in each numeric feature."""
    if not dataset.imputes:
        return {}
    return {name: summary.ranges[name].mean for name in dataset.numeric}
