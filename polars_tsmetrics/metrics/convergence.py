"""Training curves: the receiver is a loss or score per step.

A step is the row number from 1 or, with `at`, that column's value: an epoch or elapsed seconds.
"""

import polars as pl

from .._expr.columns import Typed, is_number, nan_to, number, once_typed, wrong_type
from .._expr.view import View, metric
from .._util.arguments import finite


class Convergence(View):
    @metric("Steps to reach", better="lower", reads="sequence", floats=False)
    def steps_to_reach(
        self, target: float, *, at: str | pl.Expr | None = None, higher_is_better: bool = False
    ) -> pl.Expr:
        """The first step at or past a target.

        Formula: `min(step where value <= target)`. Range: a step, or null if never.

        Choose it to compare runs on the time to a quality that is good enough.

        Source: defined by this package.

        Args:
            target: The value to reach.
            at: The column of steps or times to report. By default, the row number.
            higher_is_better: Whether the curve is a score, and not a loss.

        Examples:
            >>> df = pl.DataFrame({"loss": [1.0, 0.4, 0.6, 0.3, 0.2]})
            >>> df.select(pl.col("loss").tsm.steps_to_reach(0.5)).item()
            2
        """
        target = finite("target", target)
        value, step = self._curve(at)
        return pl.when(value >= target if higher_is_better else value <= target).then(step).min()

    @metric("Steps to converge", better="lower", reads="sequence", floats=False)
    def steps_to_converge(
        self, tolerance: float = 0.01, *, at: str | pl.Expr | None = None
    ) -> pl.Expr:
        """The first step from which the curve stays near its last value.

        Formula: the first step after which `abs(value - last) <= tolerance abs(first - last)`
        holds throughout. Range: a step, or null if only the last step does.

        Choose it to learn when training could have stopped.

        Source: defined by this package.

        Args:
            tolerance: How close the curve must stay, as a share of its whole fall.
            at: The column of steps or times to report. By default, the row number.

        Examples:
            >>> df = pl.DataFrame({"loss": [9.0, 3.0, 1.01, 1.0, 1.0]})
            >>> df.select(pl.col("loss").tsm.steps_to_converge()).item()
            3
        """
        tolerance = finite("tolerance", tolerance, at_least=0)
        value, step = self._curve(at)
        if at is not None:
            value, step = (column.sort_by(step, maintain_order=True) for column in (value, step))
        first, last = value.first(ignore_nulls=True), value.last(ignore_nulls=True)
        band = tolerance * (first - last).abs()
        # A value on the band's edge is inside it, however the two were rounded.
        edge = band + 2**-50 * (value.abs() + last.abs() + tolerance * first.abs())
        settled = (~((value - last).abs() - edge <= 0)).cum_sum(reverse=True) == 0
        return pl.when(band.is_finite() & (settled.sum() > 1)).then(
            pl.when(settled).then(step).min()
        )

    @metric("Best step", better=None, reads="sequence", floats=False)
    def best_step(
        self, *, at: str | pl.Expr | None = None, higher_is_better: bool = False
    ) -> pl.Expr:
        """The step of the best value; the earliest, if there is a tie.

        Formula: `argmin(value)`. Range: a step.

        Choose it on a test curve, to pick the checkpoint to keep.

        Source: defined by this package.

        Args:
            at: The column of steps or times to report. By default, the row number.
            higher_is_better: Whether the curve is a score, and not a loss.

        Examples:
            >>> df = pl.DataFrame({"epoch": [10, 20, 30], "loss": [0.5, 0.2, 0.3]})
            >>> df.select(pl.col("loss").tsm.best_step(at="epoch")).item()
            20
        """
        value, step = self._curve(at)
        best = value.max() if higher_is_better else value.min()
        return step.filter(value == best).min()

    @metric("Convergence rate", better="lower", reads="sequence")
    def convergence_rate(self, floor: float = 0) -> pl.Expr:
        """The factor per row by which the distance to `floor` shrinks.

        Formula: `exp(slope of ln(value - floor) on the row number)`. Range: 0 to inf.

        Choose it to compare optimisers: 0.5 halves the loss each step, and above 1 diverges.
        Null if a value is at or below the floor.

        Source: defined by this package.

        Args:
            floor: The value that the curve tends to.

        Examples:
            >>> df = pl.DataFrame({"loss": [8, 4, 2, 1]})
            >>> round(df.select(pl.col("loss").tsm.convergence_rate()).item(), 9)
            0.5
        """
        value, step = self._curve(None)
        height = (value - finite("floor", floor)).log()
        step -= step.mean()
        return ((step * (height - height.mean())).sum() / (step**2).sum()).exp()

    @metric("Oscillation", better="lower", reads="sequence")
    def oscillation(self) -> pl.Expr:
        """Share of consecutive moves that reverse direction.

        Formula: `mean(move[t] move[t - 1] < 0)`. Range: 0 to 1.

        Choose it to diagnose a learning rate: near 1, the steps are too large.

        Source: defined by this package.

        Examples:
            >>> df = pl.DataFrame({"loss": [1.0, 0.4, 0.6, 0.3, 0.2]})
            >>> df.select(pl.col("loss").tsm.oscillation()).item()
            0.666...
        """
        value, _ = self._curve(None)
        move = nan_to(value.drop_nulls().diff(), 0.0).sign()
        return (move * move.shift() < 0).mean()

    def _curve(self, at: str | pl.Expr | None) -> tuple[pl.Expr, pl.Expr]:
        """Values and steps, both null on a row that misses either."""
        value = number(self._actual)
        step = pl.int_range(1, value.len() + 1) if at is None else once_typed([at], _as_steps)
        present = pl.when(value.is_not_nan() & step.is_not_null())
        return present.then(value), present.then(step)


def _as_steps(column: Typed) -> pl.Expr:
    step, dtype = column
    if not is_number(dtype) and not dtype.is_temporal():
        raise wrong_type(column, "numbers or times", "Convert it with .cast(pl.Float64).")
    return step.fill_nan(None) if dtype.is_float() else step
