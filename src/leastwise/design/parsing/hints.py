"""What a formula's functions are called, here and elsewhere, and advice for what it cannot read."""

from leastwise.design.derived.definitions import RULES
from leastwise.support.wording import suggestion

FUNCTIONS = (
    "log",
    "log2",
    "log10",
    "log1p",
    "sqrt",
    "exp",
    "abs",
    "boxcox",
    "powers",
    "scale",
    "poly",
    "spline",
    "ns",
    "C",
    "I",
    *RULES,
)

# What R and Python call the same functions.
_OTHER_SPELLINGS = {
    "factor": "C",
    "as.factor": "C",
    "as.character": "C",
    "ln": "log",
    "ns": "spline",
    "fabs": "abs",
    "absolute": "abs",
}
_MODULES = ("np.", "numpy.", "math.")

NO_LEADS = "Lag the other side of the formula instead, as in y ~ lag(x)"

_ADVICE_BY_FUNCTIONS = {
    "ifelse if_else where if iif case_when": "A comparison is 1 or 0, so write "
    "I(x > 5), or I((x > 5) * a + (x <= 5) * b)",
    "pmax pmin maximum minimum clip": "For a hinge at 5, write I((x - 5) * (x > 5))",
    "mean median sd std var min max sum": "Work the number out first and write it in, "
    "as in I(x - 3.2)",
    "as.numeric as.integer as.double as.logical int float": "Leave it out: "
    "a comparison is already 1 or 0, and numbers are read as numbers",
    "as.date date timestamp": "Write a date in quotes, as in d >= '2020-01-01'",
    "relevel treatment": "Choose a baseline with C(g, base=LEVEL)",
    "ordered as.ordered": "Write C(g) for a category",
    "interaction": "Write a:b",
    "i": "For fixest's i(year, treated, ref=2018), write treated:C(year, base=2018). "
    "For arithmetic, write I()",
    "offset": "Subtract it from the target, as in I(y - x) ~ z",
    "cut between": "Write a comparison for each band, as in I(x > 5 and x <= 10)",
    "pow power square": "Write a power as x^2",
    "expm1": "Write I(exp(x) - 1)",
    "bs cr rcs s": "Write spline(x, 4) for a natural cubic spline",
    "standardize standardise zscore center": "Write scale(x)",
    "l shift": "Write lag(x) or lag(x, 2)",
    "d delta": "Write diff(x)",
    "lead f": f"There are no leads. {NO_LEADS}",
    "wday weekdays dayofweek day_name": "Write weekday(d)",
    "months month_name quarter quarters": "Write month(d)",
    "cbind": "Fit one target at a time",
    "q": "Put a name with spaces or symbols in `backticks`",
    "is.na isna isnull isnan notna": "Rows with a missing value are settled by --missing",
    "sin cos tan round floor ceiling ceil sign rank": "Add it to the table as a column",
}
_FUNCTION_ADVICE = {
    name: advice for names, advice in _ADVICE_BY_FUNCTIONS.items() for name in names.split()
}

_ADVICE_BY_SYMBOLS = {
    "== != < <= > >= & && ! and or not in": "Put a comparison inside I(), as in I(x >= 5), "
    "and join two with and or or",
    "| ||": "Join terms with +. A formula's parts are, in order, y ~ x | firm | educ ~ z. "
    "For either of two conditions, write I(a > 1 or b > 1)",
    "is IS": "Compare with == or !=. Rows with a missing value are settled by --missing",
    "between BETWEEN": "Write x >= 1 and x <= 3",
    "like LIKE": "List the levels, as in g in ('a', 'b')",
    "if": "A comparison is 1 or 0, so write I((x > 5) * a + (x <= 5) * b)",
    "(": "Write * to multiply. Put a name with brackets in `backticks`",
    "=": "Compare with ==, as in I(x == 5)",
    "<>": "Write != for unequal",
    "%in%": "Write a / b to nest b in a, or I(g in ('a', 'b')) for a choice of levels",
    "% %% %/%": "There is no remainder or whole division. Put a name with % in `backticks`",
    "$ [": "Name a column by itself, without its table. Put a name with symbols in `backticks`",
    "~": "A second ~ is for instruments, as in y ~ x | educ ~ z. "
    "Write not for the opposite of a condition",
    "' \" `": "This quote is never closed",
    "‘ ’ “ ”": "Use straight quotes",
    "− –": "Write a minus as -",
    "× ·": "Write a product as *",
    "≥ ≤ ≠": "Write >=, <= or !=",
    ")": "Check that the brackets are in pairs, with something inside",
    ",": "Join terms with +, write decimals with a point, and check the function's arguments",
    ":": "Inside a function, multiply with *, and list each choice, as in x in (1, 2, 3)",
}
_SYMBOL_ADVICE = {
    symbol: advice for symbols, advice in _ADVICE_BY_SYMBOLS.items() for symbol in symbols.split()
}


def function_name(written: str) -> str:
    """A function's own name, from any of its spellings."""
    for module in _MODULES:
        written = written.removeprefix(module)
    return _OTHER_SPELLINGS.get(written, written)


def function_hint(written: str) -> str:
    """What to write in place of a function that there is not."""
    name = function_name(written)
    if advice := _FUNCTION_ADVICE.get(name.lower()):
        return advice
    if name.endswith(".isin"):
        return "Write g in ('a', 'b')"
    return f"{suggestion(name, FUNCTIONS)} Put a column name with brackets in `backticks`"


def token_hint(kind: str, text: str) -> str:
    """What to do about a token that is out of place, if anything can be said."""
    if kind == "end":
        return ""
    if kind == "text":
        return "Quotes are for levels and dates. Put a column's name in `backticks`"
    return _SYMBOL_ADVICE.get(text, "Put a name with spaces or symbols in `backticks`")
