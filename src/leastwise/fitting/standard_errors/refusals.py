"""Which options for standard errors can be given together."""

from leastwise.errors import OptionError
from leastwise.fitting.standard_errors.kinds import CLUSTERED, MOST_WAYS, SERIAL
from leastwise.options import AfterFitOptions, ModelOptions


def check_inference(options: ModelOptions) -> None:
    """Refuse options for standard errors that contradict each other, or the penalty."""
    given = {
        "std_errors": options.std_errors != "auto",
        "cluster": bool(options.cluster),
        "lags": options.lags is not None,
        "hypothesis": isinstance(options, AfterFitOptions) and bool(options.hypothesis),
    }
    for name, is_given in given.items():
        if is_given and (options.penalty or options.positive):
            raise OptionError(
                f"{name} has no meaning after a penalty or --positive, "
                "which leave no standard errors."
            )
    if len(options.cluster) > MOST_WAYS:
        raise OptionError(
            f"--cluster takes at most {MOST_WAYS} columns, not {len(options.cluster)}."
        )
    if options.std_errors == "driscoll-kraay" and not options.time:
        raise OptionError("Driscoll-Kraay standard errors need the times. Use --time COL.")
    if options.cluster and (options.std_errors not in ("auto", *CLUSTERED) or given["lags"]):
        raise OptionError(
            "--cluster gives clustered standard errors. "
            "Leave out --lags, and any --std-errors but cluster or cr3."
        )
    if options.std_errors in CLUSTERED and not (options.cluster or options.group or options.panel):
        raise OptionError("Clustered standard errors need the clusters. Use --cluster COL.")
    if (options.std_errors == "hac" or given["lags"]) and options.panel and not options.time:
        raise OptionError(
            "HAC standard errors need --time in a panel, whose rows are not one series. "
            "Name that column, or leave the errors clustered by --panel."
        )
    if given["lags"] and options.std_errors not in ("auto", *SERIAL):
        raise OptionError(
            f"--lags goes with HAC or Driscoll-Kraay standard errors, not {options.std_errors}."
        )
