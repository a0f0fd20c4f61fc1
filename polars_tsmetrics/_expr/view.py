"""What every metric is built on: an actual, a window, weights, and the `metric` decorator."""

import functools
import inspect
import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar, cast, get_origin

import polars as pl

from .columns import IntoColumn, Typed, all_present, as_float, nan_to, number, once_typed, to_expr
from .inputs import computed_once, is_selector, needs_one_pass, pick, swap
from .rows import Rows
from .windows.base import Moving, Whole

Better = Literal["lower", "higher", "nearer"]
Average = Literal["mean", "pooled", "geometric", "median", "rank"]
# What `Backtest` fills in beside the forecast. "options" are ones that only the caller can give.
Need = Literal[
    "scale", "squared_scale", "baseline", "reference", "interval", "level", "quantile",
    "quantiles", "samples", "revision", "options",
]  # fmt: skip
# What a metric reads and gives: any window, a whole group in any order, a whole sequence, each
# fold as a sequence, or a sequence with a result per row.
Reads = Literal["window", "group", "sequence", "fold", "rows"]
_PRECISION: dict[pl.DataType, float] = {pl.Float16(): 2**-11, pl.Float32(): 2**-24}
Method = TypeVar("Method", bound=Callable[..., pl.Expr])


@dataclass(frozen=True)
class Metric:
    """One entry of the catalogue, which drives `Backtest`, the charts, the docs and the tests."""

    name: str
    label: str
    better: Better | None
    ideal: float | None = 0.0
    """The score of a perfect forecast; None where that depends on an argument."""
    unit: str = ""
    """The unit on charts; "{y}" stands for the actual's name."""
    needs: tuple[Need, ...] = ()
    reads: Reads = "window"
    weighable: bool = True
    floats: bool = True
    """Whether the result is Float64, whose NaN must become null."""
    in_logs: bool = False
    """Whether twice the ideal is as far from it as half."""
    root: bool = False
    """Whether it is the square root of a mean."""
    average: Average = "mean"
    """How its scores combine over series."""
    loss: str | None = None
    """For a ratio: the metric that ranks forecasts of one series alike, even without a divisor."""
    gloss: str = ""
    """What it is, in a few words, for a reader of the report."""

    @property
    def windows(self) -> bool:
        return self.reads == "window"

    @property
    def weights(self) -> bool:
        return self.weighable and self.windows

    @property
    def pools(self) -> bool:
        """Whether it can score the rows of several folds together, as a backtest does."""
        return self.reads in ("window", "group", "fold")

    @property
    def by_name(self) -> bool:
        """Whether a backtest can fill in all its arguments."""
        return self.pools and "options" not in self.needs


CATALOGUE: dict[str, Metric] = {}


@dataclass(frozen=True, eq=False, repr=False)
class View:
    _actual: pl.Expr
    _window: Whole | Moving = field(default_factory=Whole)
    _weight: pl.Expr | None = None

    def _numbers(self, *columns: IntoColumn) -> list[pl.Expr]:
        """The actual and the given columns, as Float64."""
        return [number(column) for column in (self._actual, *columns)]

    def _rows(self, *inputs: pl.Expr) -> Rows:
        """The rows on which no input is missing."""
        if self._window.is_complete:
            present, usable = pl.lit(True), None
        elif self._weight is None:
            present, usable = all_present(*inputs), None
        else:
            weight = number(self._weight)
            present = all_present(*inputs, weight)
            usable = null_unless((weight >= 0) & weight.is_finite(), weight)
        is_full_length = self._window.prefix and self._actual.meta.is_column()
        return Rows(
            self._window if is_full_length else self._window.along(present), present, usable
        )

    def _pair(self, forecast: IntoColumn) -> tuple[pl.Expr, pl.Expr, Rows]:
        y, f = self._numbers(forecast)
        return y, f, self._rows(y, f)

    def _inputs(self, *args: Any, **kwargs: Any) -> list[Any]:
        """All that a call on this view reads."""
        return [self._actual, self._weight, getattr(self._window, "by", None), args, kwargs]

    def _call(self, method: Callable[..., pl.Expr], inputs: list[Any]) -> pl.Expr:
        """Call a method on `_inputs` in which columns have been replaced."""
        actual, weight, by, args, kwargs = inputs
        window = self._window if by is None else replace(cast(Any, self._window), by=by)
        return method(type(self)(actual, window, weight), *args, **kwargs)


def error(y: pl.Expr, f: pl.Expr) -> pl.Expr:
    """Forecast minus actual; 0 where they are equal, even if both are infinite."""
    return pl.when(f == y).then(0.0).otherwise(f - y)


def ratio(score: pl.Expr, yardstick: pl.Expr) -> pl.Expr:
    """A score measured against a yardstick; undefined where that is 0 or infinite."""
    return score / yardstick.replace(0.0, None).replace(math.inf, None)


def rounding(*columns: Typed) -> pl.Expr:
    """The most by which storing these numbers, and subtracting them, can have moved the result."""
    parts = [_PRECISION.get(column[1], 2**-52) * as_float(column).abs() for column in columns]
    return sum(parts[1:], parts[0])


def null_unless(valid: pl.Expr, terms: pl.Expr) -> pl.Expr:
    """Make the score of every window null that holds a row which is not `valid`."""
    # NaN survives every sum, and `metric` turns it into null at the end.
    return pl.when(valid).then(terms).otherwise(math.nan)


@dataclass(frozen=True, eq=False)
class Call:
    """How a catalogue metric was called, and the `score` that it gave."""

    metric: Metric
    view: View
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    score: pl.Expr

    def again(self, window: Whole | Moving, name: str | None = None) -> pl.Expr:
        """The same in another window or, with the arguments that it takes, as another metric."""
        method = getattr(replace(self.view, _window=window), name or self.metric.name)
        taken = inspect.signature(method).parameters if name else self.kwargs
        options = {key: value for key, value in self.kwargs.items() if key in taken}
        return cast(pl.Expr, method(*self.args, **options))


_CALLS: ContextVar[list[Call] | None] = ContextVar("calls", default=None)


def traced(function: Callable[[], pl.Expr]) -> tuple[pl.Expr, Call | None, list[Call]]:
    """A function's result; the call that gave it, but for an alias; and all its calls."""
    calls: list[Call] = []
    token = _CALLS.set(calls)
    try:
        made = function()
    finally:
        _CALLS.reset(token)
    bare = made.meta.undo_aliases() if isinstance(made, pl.Expr) else pl.lit(None)
    same = (c for c in calls if c.score is made or bare.meta.eq(c.score.meta.undo_aliases()))
    return made, next(same, None), calls


def metric(label: str, *, better: Better | None, **facts: Any) -> Callable[[Method], Method]:
    """Enter a method in the catalogue, name its output, and let it take selectors.

    `facts` are further fields of `Metric`.
    """

    def decorate(method: Method) -> Method:
        entry = CATALOGUE[method.__name__] = Metric(method.__name__, label, better, **facts)

        parameters = inspect.signature(method).parameters.values()
        takes_forecast = [p.name for p in parameters][1:2] == ["forecast"]
        word_names = {p.name for p in parameters if get_origin(p.annotation) is Literal}

        required = _required(method)

        def in_window(view: View, *args: Any, **kwargs: Any) -> pl.Expr:
            return view._window.scored(
                lambda window: method(replace(view, _window=window), *args, **kwargs)
            )

        @functools.wraps(method)
        def named(view: View, *args: Any, **kwargs: Any) -> pl.Expr:
            _check_view(entry, view)
            if lacking := [name for name in required if name not in kwargs]:
                call = call_text(method, '"yhat"')
                raise TypeError(f'{entry.name} needs {lacking[0]}=: pl.col("y").tsm.{call}.')
            if takes_forecast and args:
                args = (_as_selector(args[0]), *args[1:])
            if "forecast" in kwargs:
                kwargs["forecast"] = _as_selector(kwargs["forecast"])
            name = view._window.prefix + entry.name
            words = {key: kwargs[key] for key in word_names & kwargs.keys()}
            inputs = view._inputs(*args, **{k: v for k, v in kwargs.items() if k not in words})
            if selectors := pick(inputs, is_selector):
                # Built at once, so that a bad argument raises here.
                method(view, *args, **kwargs)

                def for_each(*columns: Typed) -> pl.Expr:
                    chosen = swap(inputs, is_selector, (column for column, _ in columns))
                    each = view._call(functools.partial(named, **words), chosen)
                    return each.alias(f"{columns[0][0].meta.output_name()}_{name}")

                return once_typed(selectors, for_each)

            calls = _CALLS.get()
            n_earlier = len(calls or ())
            reads_other_rows = bool(pick(inputs, needs_one_pass))
            if isinstance(view._window, Whole):
                is_row_wise = (
                    entry.windows and "options" not in entry.needs and not reads_other_rows
                )
                view._window.note_call(is_row_wise=is_row_wise)
            if reads_other_rows:
                build = functools.partial(view._call, functools.partial(in_window, **words))
                per_row = bool(view._window.prefix) or entry.reads == "rows"
                score = computed_once(inputs, build, per_row=per_row)
            else:
                score = in_window(view, *args, **kwargs)
            if entry.floats:
                score = nan_to(score, None)
            score = score.alias(name)
            if calls is not None:
                # In place of those that the metric itself made.
                calls[n_earlier:] = [Call(entry, view, args, kwargs, score)]
            return score

        return cast(Method, named)

    return decorate


def _required(method: Callable[..., pl.Expr]) -> list[str]:
    """The keyword arguments that have no default."""
    parameters = inspect.signature(method).parameters.values()
    return [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is p.empty]


def call_text(method: Callable[..., pl.Expr], forecast: str) -> str:
    """A call with what the caller must fill in, such as `cost(f, over=..., under=...)`."""
    arguments = []
    for parameter in list(inspect.signature(method).parameters.values())[1:]:
        if parameter.name in ("forecast", "mean"):
            arguments.append(forecast)
        elif parameter.default is parameter.empty or parameter.name == "reference":
            arguments.append(f"{parameter.name}=...")
    return f"{method.__name__}({', '.join(arguments)})"


def _as_selector(forecast: Any) -> Any:
    """A list of names means the same as `pl.col(*names)`."""
    return to_expr(forecast) if isinstance(forecast, list | tuple) else forecast


def _check_view(entry: Metric, view: View) -> None:
    if view._window.prefix and not entry.windows:
        raise ValueError(
            f"{entry.name} reads a whole column or group, so it has no rolling or expanding form. "
            "Call it on .tsm itself, with .over(...) or group_by for groups."
        )
    if view._weight is not None and not entry.weights:
        raise ValueError(f"{entry.name} has no weighted form. Call it without .weighted(...).")
