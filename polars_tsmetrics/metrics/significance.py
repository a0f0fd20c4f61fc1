"""Is it more than luck? Tests on a column or group whose rows are in time order.

A missing row keeps its place, so a lag always spans the same number of rows.
"""

from collections.abc import Callable
from typing import Any, Literal

import polars as pl

from .._expr.columns import IntoColumn, all_present
from .._expr.view import View, error, metric
from .._util.arguments import unknown, whole_number
from .direction import above, required, same_side

_TEST_RESULT = pl.Struct({"statistic": pl.Float64, "p_value": pl.Float64})
# Each lag is an expression of its own.
_MOST_LAGS = 2000
_LOSS_POWERS = {"squared": 2, "absolute": 1}


class Significance(View):
    @metric("Autocorrelation", better="nearer", reads="sequence")
    def residual_acf(self, forecast: IntoColumn, *, lag: int = 1) -> pl.Expr:
        """Autocorrelation of the errors at one lag.

        Formula: `sum(d[t] d[t - lag]) / sum(d²)`, with `d` the error minus its mean.
        Range: -1 to 1.

        Choose it to find what a model missed: a large value at lag 7 on daily data is a weekly
        pattern.

        Source: statsmodels documentation.

        Args:
            forecast: The column of forecasts.
            lag: The lag, in rows.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 0, 0, 0], "f": [1, -1, 1, -1]})
            >>> df.select(pl.col("y").tsm.residual_acf("f")).item()
            -0.75
        """
        lag = whole_number("lag", lag)
        has_pair = (_D * _D.shift(lag)).count() > 0
        acf = pl.when(has_pair).then(_lagged_sum(lag) / _lagged_sum(0))
        return _on_deviations(self._errors(forecast), acf)

    @metric("Ljung-Box test", better=None, reads="sequence", floats=False)
    def ljung_box(self, forecast: IntoColumn, *, lags: int = 10) -> pl.Expr:
        """Ljung-Box test for pattern left in the errors: a struct of `statistic` and `p_value`.

        Formula: `n (n + 2) sum(acf(k)² / (n - k))` for k up to `lags`, against chi-squared.
        Range: 0 to inf.

        Choose it for one-step forecasts: a small p-value means the errors could be predicted.
        `lags` is 2,000 at most.

        Source: Ljung and Box (1978).

        Args:
            forecast: The column of forecasts.
            lags: The number of lags to test together.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 0, 0, 0], "f": [1, -1, 1, -1]})
            >>> df.select(pl.col("y").tsm.ljung_box("f", lags=1)).item()
            {'statistic': 4.5, 'p_value': 0.0338...}
        """
        lags = whole_number("lags", lags, most=_MOST_LAGS)
        n = _D.count().cast(pl.Float64)
        terms = pl.sum_horizontal(_lagged_sum(k) ** 2 / (n - k) for k in range(1, lags + 1))
        statistic = pl.when(n > lags).then(n * (n + 2) * terms / _lagged_sum(0) ** 2)
        return _with_p_value(
            _on_deviations(self._errors(forecast), statistic),
            pl.lit(lags),
            lambda special, statistic, freedom: special.chdtrc(freedom, statistic),
        )

    @metric("Diebold-Mariano test", better=None, reads="sequence", floats=False)
    def diebold_mariano(
        self,
        a: IntoColumn,
        b: IntoColumn,
        *,
        horizon: int = 1,
        loss: Literal["squared", "absolute"] = "squared",
    ) -> pl.Expr:
        """Diebold-Mariano test of equal accuracy: a struct of `statistic` and `p_value`.

        Formula: the mean loss of `a` minus that of `b`, over its standard error with Bartlett
        weights and the Harvey-Leybourne-Newbold correction; two-sided t. Range: -inf to inf.

        Choose it for two forecasts of one series, made `horizon` steps ahead. A negative
        statistic means that `a` is better.

        Source: Diebold and Mariano (1995); Harvey et al. (1997).

        Args:
            a: The column of the first forecast.
            b: The column of the second forecast.
            horizon: How many steps ahead the forecasts were made.
            loss: How an error is measured.

        Examples:
            >>> df = pl.DataFrame({"y": [0, 0, 0, 0], "a": [1, 2, 3, 6], "b": [0, 0, 0, 0]})
            >>> df.select(pl.col("y").tsm.diebold_mariano("a", "b", loss="absolute")).item()
            {'statistic': 2.777..., 'p_value': 0.069...}
        """
        if loss not in _LOSS_POWERS:
            raise ValueError(unknown("loss", loss, _LOSS_POWERS))
        power = _LOSS_POWERS[loss]
        difference = self._errors(a).abs() ** power - self._errors(b).abs() ** power
        return _with_p_value(
            difference.mean() / serial_standard_error(difference, whole_number("horizon", horizon)),
            difference.count().cast(pl.Float64) - 1,
            two_sided_t,
        )

    @metric("Pesaran-Timmermann test", better=None, reads="sequence", floats=False)
    def pesaran_timmermann(self, forecast: IntoColumn, *, reference: IntoColumn = 0) -> pl.Expr:
        """Pesaran-Timmermann test of direction: a struct of `statistic` and `p_value`.

        Formula: the hit rate minus the rate of independent guesses, over its standard error;
        one-sided normal. Range: -inf to inf.

        Choose it to ask whether `direction_accuracy` beats chance. Rows on which either side is
        flat are left out.

        Source: Pesaran and Timmermann (1992).

        Args:
            forecast: The column of forecasts.
            reference: What up and down are judged against: 0 for returns, or the last known actual.

        Examples:
            >>> df = pl.DataFrame({"y": [1, -1, 1, -1, 1], "f": [1, -1, 1, -1, -1]})
            >>> df.select(pl.col("y").tsm.pesaran_timmermann("f")).item()
            {'statistic': 1.490..., 'p_value': 0.068...}
        """
        y_rose, f_rose = above(self._actual, reference), above(forecast, reference)
        y_fell, f_fell = above(reference, self._actual), above(reference, forecast)
        present = all_present(*self._numbers(forecast, reference))
        moved = pl.when(present & (y_rose | y_fell) & (f_rose | f_fell))
        hits, y_up, f_up = (moved.then(up).mean() for up in (y_rose == f_rose, y_rose, f_rose))
        n = moved.then(y_rose).count().cast(pl.Float64)
        by_chance = y_up * f_up + (1 - y_up) * (1 - f_up)
        # The large-sample V(hits) - V(by_chance), multiplied out so that nothing cancels.
        variance = 4 * y_up * (1 - y_up) * f_up * (1 - f_up) / n
        return _with_p_value(
            (hits - by_chance) / variance.sqrt(),
            n,
            lambda special, statistic, _: special.ndtr(-statistic),
        )

    @metric("Runs test", better=None, reads="sequence", floats=False)
    def runs_test(self, forecast: IntoColumn, *, reference: IntoColumn | None = None) -> pl.Expr:
        """Whether wins and losses come in streaks: a struct of `statistic` and `p_value`.

        Formula: the number of runs minus that of a random order, over its standard error;
        one-sided normal. Range: -inf to inf.

        Choose it to ask whether a model has good and bad spells. A win, and the required
        `reference`, are as in `direction_accuracy`. A missing row is passed over.

        Source: Wald and Wolfowitz (1940).

        Args:
            forecast: The column of forecasts.
            reference: What up and down are judged against: 0 for returns, or the last known actual.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 1, 1, -1, -1, -1], "f": 1})
            >>> df.select(pl.col("y").tsm.runs_test("f", reference=0)).item()
            {'statistic': -1.825..., 'p_value': 0.0339...}
        """
        reference = required(reference, "runs_test")
        present = all_present(*self._numbers(forecast, reference))
        hits = pl.when(present).then(same_side(self._actual, forecast, reference))
        n, runs = hits.count().cast(pl.Float64), (hits != hits.forward_fill().shift()).sum() + 1
        expected = 1 + 2 * n * hits.mean() * (1 - hits.mean())
        statistic = (runs - expected) / ((expected - 1) * (expected - 2) / (n - 1)).sqrt()
        return _with_p_value(statistic, n, lambda special, statistic, _: special.ndtr(statistic))

    def _errors(self, forecast: IntoColumn) -> pl.Expr:
        y, f = self._numbers(forecast)
        return pl.when(all_present(y, f)).then(error(y, f))


def serial_standard_error(values: pl.Expr, horizon: int) -> pl.Expr:
    """The standard error of a mean of values that are correlated up to `horizon - 1` rows apart."""
    n = _D.count().cast(pl.Float64)
    # Bartlett's weighted sum of covariances is the mean square of the moving sums.
    so_far = _D.fill_null(0.0).cum_sum()
    squares = ((so_far - so_far.shift(horizon, fill_value=0.0)) ** 2).sum()
    variance = (squares + (so_far.tail(horizon) ** 2).sum()) / horizon / n**2
    small_sample = (n + 1 - 2.0 * horizon + horizon * (horizon - 1.0) / n) / n
    return _on_deviations(values, pl.when(n > horizon).then((variance / small_sample).sqrt()))


def two_sided_t(special: Any, statistic: Any, freedom: Any) -> Any:
    return 2 * special.stdtr(freedom, -abs(statistic))


# A deviation from the mean, inside `_on_deviations`.
_D = pl.element()


def _lagged_sum(lag: int) -> pl.Expr:
    return (_D * _D.shift(lag)).sum()


def _on_deviations(values: pl.Expr, statistic: pl.Expr) -> pl.Expr:
    """Evaluate a statistic of the deviations from the mean; null if the values are constant."""
    # As a list, the deviations are computed once, however many lags read them.
    deviations = values.implode().list.eval(pl.element() - pl.element().mean())
    return deviations.list.agg(pl.when(_D.min() < _D.max()).then(statistic))


def _with_p_value(statistic: pl.Expr, freedom: pl.Expr, tail: Callable[..., Any]) -> pl.Expr:
    """Add a p-value to aggregated statistics, in one call to SciPy for all groups."""

    def add(tests: pl.Series) -> pl.Series:
        from scipy import special

        statistics, freedoms = tests.struct.unnest()
        p_values = pl.Series(tail(special, statistics.to_numpy(), freedoms.to_numpy()))
        result = pl.DataFrame({"statistic": statistics, "p_value": p_values})
        defined = pl.when(pl.col("statistic").is_finite())
        return result.select(
            defined.then(pl.col(name)).alias(name) for name in result.columns
        ).to_struct()

    tests = pl.struct(statistic=statistic, freedom=freedom)
    return tests.map_batches(add, return_dtype=_TEST_RESULT, is_elementwise=True)
