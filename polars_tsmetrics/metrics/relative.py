"""Relative errors: against a baseline forecast, on the rows that both have."""

import polars as pl

from .._expr.columns import IntoColumn, Typed, as_float, once_typed
from .._expr.view import View, error, metric, ratio, rounding
from .percentage import relative_error


def _win(actual: Typed, forecast: Typed, baseline: Typed) -> pl.Expr:
    """1 where the forecast is closer than the baseline, a half for a tie, else 0."""
    y, f, b = map(as_float, (actual, forecast, baseline))
    lead = error(error(y, f).abs(), error(y, b).abs())
    # The actual is in both errors, so its rounding counts twice.
    is_tie = lead.abs() - rounding(actual, forecast, actual, baseline) <= 0
    return pl.when(is_tie).then(0.5).otherwise((lead > 0).cast(pl.Float64))


class Relative(View):
    @metric(
        "Relative MAE",
        better="lower",
        unit="× baseline",
        needs=("baseline",),
        average="geometric",
        loss="mae",
        gloss="the average miss, as a multiple of the baseline's",
    )
    def relative_mae(self, forecast: IntoColumn, *, baseline: IntoColumn) -> pl.Expr:
        """The forecast's `mae` over the baseline's.

        Formula: `mae(f) / mae(baseline)`. Range: 0 to inf.

        Choose it to ask whether a model beats a baseline: below 1, it does.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.
            baseline: The column of forecasts to compare with.

        Examples:
            >>> df = pl.DataFrame({"y": [4, 6], "f": [3, 7], "naive": [2, 4]})
            >>> df.select(pl.col("y").tsm.relative_mae("f", baseline="naive")).item()
            0.5
        """
        y, f, b = self._numbers(forecast, baseline)
        rows = self._rows(y, f, b)
        return ratio(rows.mean(error(y, f).abs()), rows.mean(error(y, b).abs()))

    @metric(
        "Relative RMSE",
        better="lower",
        unit="× baseline",
        needs=("baseline",),
        average="geometric",
        loss="mse",
        gloss="the RMSE, as a multiple of the baseline's",
    )
    def relative_rmse(self, forecast: IntoColumn, *, baseline: IntoColumn) -> pl.Expr:
        """The forecast's `rmse` over the baseline's.

        Formula: `rmse(f) / rmse(baseline)`. Range: 0 to inf.

        Choose it over `relative_mae` when large misses matter most.

        Source: Hyndman and Koehler (2006).

        Args:
            forecast: The column of forecasts.
            baseline: The column of forecasts to compare with.

        Examples:
            >>> df = pl.DataFrame({"y": [4, 6], "f": [3, 7], "naive": [2, 4]})
            >>> df.select(pl.col("y").tsm.relative_rmse("f", baseline="naive")).item()
            0.5
        """
        y, f, b = self._numbers(forecast, baseline)
        rows = self._rows(y, f, b)
        return ratio(rows.mean(error(y, f) ** 2), rows.mean(error(y, b) ** 2)).sqrt()

    @metric("Win rate", better="higher", ideal=1, unit="share", needs=("baseline",))
    def win_rate(self, forecast: IntoColumn, *, baseline: IntoColumn) -> pl.Expr:
        """Share of rows on which the forecast is closer than the baseline; a tie is half a win.

        Formula: `mean(abs(f - y) < abs(baseline - y))`. Range: 0 to 1.

        Choose it to learn how often a model wins, not by how much.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.
            baseline: The column of forecasts to compare with.

        Examples:
            >>> df = pl.DataFrame({"y": [4, 6], "f": [3, 8], "naive": [2, 4]})
            >>> df.select(pl.col("y").tsm.win_rate("f", baseline="naive")).item()
            0.75
        """
        rows = self._rows(*self._numbers(forecast, baseline))
        return rows.mean(once_typed([self._actual, forecast, baseline], _win))

    @metric(
        "Theil's U",
        better="lower",
        unit="× no change",
        needs=("reference",),
        root=True,
        gloss="the miss in the relative change, as a multiple of that of forecasting no change",
    )
    def theil_u(self, forecast: IntoColumn, *, reference: IntoColumn | None = None) -> pl.Expr:
        """Theil's U: the error in the relative change, over that of forecasting no change.

        Formula: `sqrt(sum(((f - y) / reference)²) / sum(((y - reference) / reference)²))`.
        Range: 0 to inf.

        Choose it to ask whether a model beats the last value: below 1, it does. `reference` is
        required. With the previous actual it gives R's value. A change from 0 makes it null.

        Source: R's forecast documentation.

        Args:
            forecast: The column of forecasts.
            reference: The value that each change starts from, such as the previous actual.

        Examples:
            >>> df = pl.DataFrame({"y": [10, 20, 40], "f": [10, 15, 30]})
            >>> df.select(pl.col("y").tsm.theil_u("f", reference=pl.col("y").shift())).item()
            0.5
        """
        if reference is None:
            raise ValueError(
                "theil_u needs reference=, the value that each change starts from. For R's value, "
                'write .theil_u("yhat", reference=pl.col("y").shift()).'
            )
        y, f, before = self._numbers(forecast, reference)
        rows = self._rows(y, f, before)
        misses = rows.mean(relative_error(y, f, before.abs()) ** 2)
        changes = rows.mean(relative_error(y, before, before.abs()) ** 2)
        return ratio(misses, changes).sqrt()
