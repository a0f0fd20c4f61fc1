"""What to advise where two rows have one key: that depends on the column which tells them apart."""

import polars as pl

from ..._expr.columns import as_list, is_number, is_text
from ..data.roles import Roles
from .sorting import RepeatedKeyError
from .vocabulary import words_of

_DRAW_WORDS = {"sample", "draw", "rep", "sim", "simulation", "path"}
_HORIZON_WORDS = {"h", "horizon", "lead", "leadtime", "step", "steps", "ahead"}
_FOLD_WORDS = {"fold", "window", "split", "run", "id", "slice"}
_ORIGIN_WORDS = {"cutoff", "train", "last", "end", "forecast", "origin", "issue", "issued", "made"}


def about_repeated_forecasts(error: RepeatedKeyError, actual: str) -> str:
    varied = [values for values in error.rows if values.n_unique() > 1]
    texts = [values.name for values in varied if is_text(values.dtype)]
    time = error.rows[error.keys.time]
    for values in varied:
        name = values.name
        words = set(words_of(values.name))
        if words & _DRAW_WORDS and values.dtype.is_integer():
            same = [v.name for v in error.rows if v.n_unique() == 1 and not v.dtype.is_float()]
            keys = as_list([*same, *([actual] if actual in error.rows else [])])
            remedy = (
                "If it numbers the draws, gather those in lists: "
                f"forecasts.sort({name!r}).group_by({keys}).agg(pl.exclude({name!r}))."
            )
        elif error.keys.run is not None or name == actual:
            continue
        elif values.dtype.is_temporal() and values.dtype != pl.Duration:
            remedy = (
                f"Pass cutoff={name!r} if it is the last time that the model saw, or "
                f"issued={name!r} if it is when the forecast was made."
            )
        elif words & _HORIZON_WORDS and not is_text(values.dtype):
            remedy = f"Pass horizon={name!r} if it is the steps ahead."
        elif words & _FOLD_WORDS and (
            name == ".id" or not is_text(values.dtype) or "id" not in words
        ):
            remedy = f"Pass fold={name!r} if it tells folds apart, or else add it to series=."
        elif values.dtype.is_integer() and time.dtype.is_integer() and words & _ORIGIN_WORDS:
            remedy = f"Pass cutoff={name!r} if it is the last time that the model saw."
        else:
            continue
        return f"{str(error)[:-1]}, and {name!r} tells them apart. {remedy}"
    if not texts:
        return (
            f"{error} Keep the cutoff column of a backtest, name the columns that tell the rows "
            "apart with series=, cutoff=, fold= or horizon=, or drop repeated rows with .unique()."
        )
    numbers = [v.name for v in varied if is_number(v.dtype) and v.name != actual]
    value = f", value={numbers[-1]!r}" if numbers else ""
    remedies = [
        f"If it names models, use Backtest.from_long(forecasts, model={texts[0]!r}{value}).",
        "If it names series, add it to series=.",
    ]
    # The rows of several models share their actual.
    if any(values.name == actual for values in varied):
        remedies.reverse()
    return (
        f"more than one row of the forecasts has {error.at}, and {texts[0]!r} tells them apart. "
        + " ".join(remedies)
    )


def about_repeated_actuals(error: RepeatedKeyError, actual: str) -> str:
    varied = [values for values in error.rows if values.n_unique() > 1]
    keys = [*error.keys.series, error.keys.time]
    if not varied:
        return f"{error} The rows are the same: drop one with .unique()."
    releases = [
        v.name
        for v in varied
        if v.name != actual and (v.dtype.is_temporal() or v.dtype.is_integer())
    ]
    texts = [values.name for values in varied if is_text(values.dtype)]
    if releases and not texts:
        keep = f"history.sort({releases[0]!r}).unique({keys}, keep="
        return (
            f"{error} They differ in {releases[0]!r}. If that names series, add it to series=. "
            "If it dates revisions, choose one:\n"
            f'  the first release:  {keep}"first")\n  the latest release: {keep}"last")'
        )
    if texts:
        return (
            f"{error} {texts[0]!r} tells them apart. If it names series, give the forecasts that "
            "column too and add it to series=. If not, filter the history to one of its values."
        )
    if not error.keys.series:
        return f"{error} The forecasts have no series column, so the history must hold one series."
    return (
        f"{error} Keep the right one or, if they are parts of one value, add them up: "
        f"history.group_by({keys}).agg(pl.sum({actual!r}))."
    )


def refuse_wide_history(source: pl.DataFrame, past: pl.DataFrame, roles: Roles) -> None:
    """A history with a column for each value of one of the forecasts' text columns."""
    if roles.actual in past and all(key in past for key in roles.series):
        return
    for name, dtype in source.schema.items():
        if not is_text(dtype) or name in past:
            continue
        values = source.get_column(name).cast(pl.String).drop_nulls().unique().sort()
        if len(values) and values.is_in(past.columns).all():
            others = [key for key in roles.series if key != name]
            raise ValueError(
                f"the history has a column for each {name!r}, where the forecasts have rows. "
                f"Unpivot it: history.unpivot({values.to_list()}, index={[*others, roles.time]}, "
                f"variable_name={name!r}, value_name={roles.actual!r}), and pass "
                f"series={[*others, name]}."
            )
