"""A metric taken apart into what it adds up over rows, and the formula that finishes it.

Sums can be added again over series or periods, masked for a pair of models, and nudged to learn how
much one period moves a score. So the rows are read once, and no metric needs code of its own here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import polars as pl

from .._data.census import present
from .._data.forecasts import Forecasts
from .._data.frames import over
from .._data.models import Model
from .._expr.inputs import needs_one_pass, pick
from .._expr.view import Call
from .._expr.windows.base import Whole
from .groups import By
from .measures import Measure

# A "yardstick" describes the actuals alone. Of an "other" total, a part says nothing of the whole.
Kind = Literal["sum", "yardstick", "other"]
_PLAIN = Whole()


@dataclass(frozen=True, eq=False)
class Total:
    reduce: Callable[..., pl.Expr]
    terms: tuple[pl.Expr, ...]
    kind: Kind


@dataclass(frozen=True, eq=False)
class Tally:
    totals: list[Total]
    """The first counts the rows."""
    formula: pl.Expr
    """Reads the totals as the fields "0", "1" and so on."""
    in_order: bool = False
    """Whether its rows must be sorted by fold and time."""

    @property
    def is_additive(self) -> bool:
        return all(total.kind == "sum" for total in self.totals)

    @property
    def is_smooth(self) -> bool:
        return all(total.kind != "other" for total in self.totals)

    def score(self, totals: Sequence[pl.Expr]) -> pl.Expr:
        fields = pl.struct(total.alias(f"{i}") for i, total in enumerate(totals))
        return fields.struct.with_fields(score=self.formula).struct.field("score")


class _Recorder(Whole):
    """A window that notes what it is asked to reduce, and answers with a field."""

    def __init__(self, *, is_complete: bool) -> None:
        self.is_complete = is_complete
        self.totals: list[Total] = []

    def along(self, column: pl.Expr) -> Self:
        if not self.totals:
            self._note(_count_all if self.is_complete else _count, "sum", column)
        return self

    def count(self, values: pl.Expr) -> pl.Expr:
        return pl.field("0")

    def sum(self, values: pl.Expr) -> pl.Expr:
        return pl.when(pl.field("0") > 0).then(self._note(pl.Expr.sum, "sum", values))

    def mean(self, values: pl.Expr) -> pl.Expr:
        return self._note(pl.Expr.sum, "sum", values) / pl.field("0")

    def max(self, values: pl.Expr) -> pl.Expr:
        return self._note(_PLAIN.max, "other", values)

    def median(self, values: pl.Expr) -> pl.Expr:
        return self._note(_PLAIN.median, "other", values)

    def varies(self, values: pl.Expr) -> pl.Expr:
        return self._note(_PLAIN.varies, "yardstick", values)

    def variance(self, values: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        if weights is None:
            return self._note(lambda v: _PLAIN.variance(v, None), "yardstick", values)
        return self._note(_PLAIN.variance, "yardstick", values, weights)

    def covariance(self, a: pl.Expr, b: pl.Expr, weights: pl.Expr | None) -> pl.Expr:
        if weights is None:
            return self._note(lambda a, b: _PLAIN.covariance(a, b, None), "other", a, b)
        return self._note(_PLAIN.covariance, "other", a, b, weights)

    def _note(self, reduce: Callable[..., pl.Expr], kind: Kind, *terms: pl.Expr) -> pl.Expr:
        self.totals.append(Total(reduce, terms, kind))
        return pl.field(f"{len(self.totals) - 1}")


def tally(data: Forecasts, measure: Measure, model: Model, by: By) -> Tally | None:
    """None if the model lacks the kind of forecast that the measure scores."""
    columns = measure.columns(model)
    if columns is None:
        return None
    if measure.metric.windows and _takes_plain_inputs(data, measure, model):
        recorder = _Recorder(is_complete=_is_complete(data, measure, model))
        formula = measure.of(data, model, recorder)
        if not recorder.totals and (call := Call.behind(formula)):
            # The function made a view of its own.
            formula = call.again(recorder)
        return Tally(recorder.totals, formula)

    def whole(has_all: pl.Expr) -> pl.Expr:
        return measure.of(data, model, read=lambda name: pl.when(has_all).then(name))

    has_all = present([measure.actual(data, model), *columns])
    total = Total(whole, (has_all,), "other")
    if measure.metric.reads == "fold":
        within = [*data.roles.fold, *by.keys]
        once = over(pl.int_range(pl.len()), within) == 0

        def mean_of_folds(has_all: pl.Expr) -> pl.Expr:
            return pl.when(once).then(over(whole(has_all), within)).mean()

        total = Total(mean_of_folds, (has_all,), "other")
    return Tally([Total(_count, (has_all,), "sum"), total], pl.field("1"), in_order=True)


def _takes_plain_inputs(data: Forecasts, measure: Measure, model: Model) -> bool:
    """Whether each row's terms follow from that row alone."""
    call = None if measure.by_name else Call.behind(measure.of(data, model))
    if call is None:
        return measure.by_name
    inputs = call.view._inputs(*call.args, **call.kwargs)
    return "options" not in call.metric.needs and not pick(inputs, needs_one_pass)


def _is_complete(data: Forecasts, measure: Measure, model: Model) -> bool:
    if not measure.by_name:
        return False
    inputs = [measure.actual(data, model), *(measure.columns(model) or ()), *measure.reads(data)]
    return all(map(data.is_complete, inputs))


def _count_all(flags: pl.Expr) -> pl.Expr:
    """The flags are all true, unless a mask has been laid over them."""
    return pl.len() if flags.meta.is_literal() else flags.sum()


def _count(flags: pl.Expr) -> pl.Expr:
    return flags.sum()
