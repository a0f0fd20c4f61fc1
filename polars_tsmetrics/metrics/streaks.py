"""Streaks: how many rows in a row went right."""

from collections.abc import Callable

import polars as pl

from .._expr.columns import IntoColumn, Typed, all_present, once_typed, wrong_type
from .._expr.view import View, metric
from .direction import same_side, unless_levels


class Streaks(View):
    @metric("Winning streak", better="higher", ideal=None, reads="rows", floats=False)
    def winning_streak(
        self, forecast: IntoColumn, *, reference: IntoColumn | None = None
    ) -> pl.Expr:
        """Per row, how many directions in a row were right so far.

        Formula: the count so far plus 1 on a hit, 0 on a miss. Range: 0 or more.

        Choose it to see when a model was on form. A missing row is null, and neither breaks nor
        extends the streak. A hit is as in `direction_accuracy`.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.
            reference: What up and down are judged against: 0 for returns, or the last known actual.
                By default 0, with an error if the actuals are plainly levels, such as prices.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 2, -1, 3], "f": [1, 1, 1, 1]})
            >>> df.select(pl.col("y").tsm.winning_streak("f")).to_series().to_list()
            [1, 2, 0, 1]
        """
        return self._of_hits(_counter, forecast, reference)

    @metric("Losing streak", better="lower", reads="rows", floats=False)
    def losing_streak(
        self, forecast: IntoColumn, *, reference: IntoColumn | None = None
    ) -> pl.Expr:
        """Per row, how many directions in a row were wrong so far.

        Formula: the count so far plus 1 on a miss, 0 on a hit. Range: 0 or more.

        Choose it as an alarm that a model has stopped working.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.
            reference: What up and down are judged against: 0 for returns, or the last known actual.
                By default 0, with an error if the actuals are plainly levels, such as prices.

        Examples:
            >>> df = pl.DataFrame({"y": [1, -2, -1, 3], "f": [1, 1, 1, 1]})
            >>> df.select(pl.col("y").tsm.losing_streak("f")).to_series().to_list()
            [0, 1, 2, 0]
        """
        return self._of_hits(lambda hits: _counter(~hits), forecast, reference)

    @metric("Streak", better=None, reads="rows", floats=False)
    def streak(self) -> pl.Expr:
        """Per row, how many rows in a row a Boolean expression was true so far.

        Formula: the count so far plus 1 if true, 0 if false. Range: 0 or more.

        Choose it for any other kind of hit: beating the baseline, or staying inside an interval.

        Source: defined by this package.

        Examples:
            >>> df = pl.DataFrame({"error": [1, 2, 9, 1]})
            >>> df.select((pl.col("error") < 5).tsm.streak()).to_series().to_list()
            [1, 2, 0, 1]
        """
        return self._of_hits(_counter, None, None)

    @metric("Mean streak", better="higher", ideal=None, reads="sequence")
    def mean_streak(
        self, forecast: IntoColumn | None = None, *, reference: IntoColumn | None = None
    ) -> pl.Expr:
        """The mean of `winning_streak` or, without a forecast, of `streak`.

        Formula: `mean(streak)`. Range: 0 or more.

        Choose it to reward long runs. For "hits before a mistake" use `mean_run_length`.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.
            reference: What up and down are judged against: 0 for returns, or the last known actual.
                By default 0, with an error if the actuals are plainly levels, such as prices.

        Examples:
            >>> df = pl.DataFrame({"hit": [True, True, True, False, True]})
            >>> df.select(pl.col("hit").tsm.mean_streak()).item()
            1.4
        """
        return self._of_hits(lambda hits: _counter(hits).mean(), forecast, reference)

    @metric("Longest streak", better="higher", ideal=None, reads="sequence", floats=False)
    def longest_streak(
        self, forecast: IntoColumn | None = None, *, reference: IntoColumn | None = None
    ) -> pl.Expr:
        """The maximum of `winning_streak` or, without a forecast, of `streak`.

        Formula: `max(streak)`. Range: 0 or more.

        Choose it for the best run. It grows with the number of rows, even by luck.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.
            reference: What up and down are judged against: 0 for returns, or the last known actual.
                By default 0, with an error if the actuals are plainly levels, such as prices.

        Examples:
            >>> df = pl.DataFrame({"hit": [True, True, True, False, True]})
            >>> df.select(pl.col("hit").tsm.longest_streak()).item()
            3
        """
        return self._of_hits(lambda hits: _counter(hits).max(), forecast, reference)

    @metric("Mean run length", better="higher", ideal=None, reads="sequence")
    def mean_run_length(
        self, forecast: IntoColumn | None = None, *, reference: IntoColumn | None = None
    ) -> pl.Expr:
        """The mean length of a winning run; without a forecast, of a run of true values.

        Formula: `hits / runs of hits`. Range: 1 or more.

        Choose it for "how many hits come before a mistake". Null if there is no hit.

        Source: defined by this package.

        Args:
            forecast: The column of forecasts.
            reference: What up and down are judged against: 0 for returns, or the last known actual.
                By default 0, with an error if the actuals are plainly levels, such as prices.

        Examples:
            >>> df = pl.DataFrame({"hit": [True, True, True, False, True]})
            >>> df.select(pl.col("hit").tsm.mean_run_length()).item()
            2.0
        """
        return self._of_hits(
            lambda hits: hits.sum() / (_counter(hits) == 1).sum(), forecast, reference
        )

    def _of_hits(
        self,
        score: Callable[[pl.Expr], pl.Expr],
        forecast: IntoColumn | None,
        reference: IntoColumn | None,
    ) -> pl.Expr:
        if forecast is None:
            return score(once_typed([self._actual], _as_boolean))
        if reference is None:
            return unless_levels(self._actual, self._of_hits(score, forecast, 0))
        present = all_present(*self._numbers(forecast, reference))
        return score(pl.when(present).then(same_side(self._actual, forecast, reference)))


def _counter(hits: pl.Expr) -> pl.Expr:
    seen = hits.cum_count()
    since_last_miss = seen - pl.when(~hits).then(seen).forward_fill().fill_null(0)
    # Signed, so that a caller's difference of two streaks cannot wrap.
    return pl.when(hits.is_not_null()).then(since_last_miss).cast(pl.Int64)


def _as_boolean(column: Typed) -> pl.Expr:
    if column[1] not in (pl.Boolean, pl.Null):
        remedy = 'Pass a forecast, or start from a comparison such as (pl.col("x") > 0).'
        raise wrong_type(column, "booleans", remedy)
    return column[0].cast(pl.Boolean)
