"""Made-up backtests whose right verdict is known: shapes of data, planted faults, and doors."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

ID, Y, F, RIVAL = (pl.col(name) for name in ("unique_id", "y", "f", "rival"))
# How many periods before the end a row's target lies, and its fold. The last has 0.
AGE, FOLD_AGE = pl.col("age"), pl.col("fold_age")
STEPS_IN_A_YEAR = {"1h": 8766, "1d": 365, "1w": 52, "1mo": 12}
TILE = {"1h": 24, "1d": 7, "1w": 4, "1mo": 3}
PAST = 48


@dataclass(frozen=True)
class Shape:
    n_series: int
    step: str
    folds: str
    n_periods: int
    data: str

    def __str__(self):
        return "-".join(map(str, vars(self).values()))

    def draw(self, seed):
        """The log, in which `f` is the true mean and `rival` is clearly worse, and the history."""
        random = np.random.default_rng(seed)
        period = TILE[self.step] if self.folds == "tiled" or self.step == "1h" else 1
        spacing = 1 if self.folds == "one-step" else period
        horizon = 3 * period if self.folds == "overlapping" else spacing
        n_steps = PAST + self.n_periods * period
        mean, y = self._series(random, n_steps, period)

        cutoffs = np.arange(PAST - 1, n_steps - horizon, spacing)
        series, cutoff, ahead = (
            grid.ravel()
            for grid in np.meshgrid(range(self.n_series), cutoffs, range(horizon), indexing="ij")
        )
        target = cutoff + ahead + 1
        f = y[series, cutoff] if self.data == "prices" else mean[series, target]
        rival = f * (1 + random.choice([-0.1, 0.1], len(f)))
        if self.data == "counts":
            rival = 3 * f + 1
        times = pl.select(
            pl.lit(datetime(2001, 1, 1)).dt.offset_by(
                pl.format("{}" + self.step[1:], pl.int_range(n_steps))
            )
        ).to_series()
        log = {
            "unique_id": series,
            "cutoff": times.gather(cutoff),
            "ds": times.gather(target),
            "y": y[series, target],
            "f": f,
            "rival": rival,
            "age": (n_steps - 1 - target) // period,
            "fold_age": (cutoffs[-1] - cutoff) // period,
        }
        ids, steps = np.indices(y.shape).reshape(2, -1)
        history = pl.DataFrame({"unique_id": ids, "ds": times.gather(steps), "y": y.ravel()})
        return pl.DataFrame(log), history

    def _series(self, random, n_steps, period):
        sizes = np.geomspace(1, 100, self.n_series)[:, None]
        years = np.arange(n_steps) / STEPS_IN_A_YEAR[self.step]
        noise = random.normal(size=(self.n_series, n_steps))
        mean = 50 * sizes * np.ones(n_steps)
        match self.data:
            case "counts":
                return mean / 1500 + 0.2, random.poisson(mean / 1500 + 0.2).astype(float)
            case "prices":
                return mean, mean * np.exp(0.01 / period**0.5 * noise.cumsum(axis=1))
            case "season":
                mean *= 1 + 0.2 * np.sin(2 * np.pi * years)
            case "growth":
                mean *= 1.3**years
            case "ending":
                ends = random.integers(PAST, 4 * n_steps, self.n_series)
                mean *= np.arange(n_steps) < ends[:, None]
        return mean, mean * (1 + 0.05 * noise)


SHAPES = [
    Shape(1, "1h", "one-step", 40, "steady"),
    Shape(1, "1h", "tiled", 200, "prices"),
    Shape(1, "1d", "one-step", 700, "season"),
    Shape(1, "1d", "overlapping", 90, "steady"),
    Shape(1, "1w", "tiled", 40, "growth"),
    Shape(1, "1mo", "one-step", 20, "steady"),
    Shape(1, "1d", "one-step", 200, "counts"),
    Shape(30, "1h", "overlapping", 30, "steady"),
    Shape(30, "1d", "one-step", 300, "growth"),
    Shape(30, "1d", "tiled", 52, "counts"),
    Shape(30, "1d", "overlapping", 200, "prices"),
    Shape(30, "1w", "one-step", 150, "season"),
    Shape(30, "1w", "overlapping", 60, "ending"),
    Shape(30, "1mo", "tiled", 36, "growth"),
    Shape(30, "1mo", "one-step", 60, "season"),
    Shape(2000, "1d", "tiled", 20, "counts"),
    Shape(2000, "1w", "one-step", 70, "season"),
    Shape(2000, "1mo", "overlapping", 36, "growth"),
    Shape(2000, "1d", "one-step", 60, "ending"),
]


@dataclass(frozen=True)
class Plant:
    """A change to the log, and the right verdicts. None is a verdict that is not checked."""

    change: Callable
    alarm: str | bool | None
    passes: bool | None
    has_weakness: bool | None = None
    fits: Callable = lambda shape: True
    in_group: str | None = None


def where(test, **values):
    return lambda log: log.with_columns(
        pl.when(test).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def has_volume(shape):
    """Forecasts of 0 do no clear harm to counts that are mostly 0."""
    return shape.data != "counts"


def is_panel(shape):
    return shape.n_series > 1


def is_panel_with_volume(shape):
    return is_panel(shape) and has_volume(shape)


def best_sellers(log):
    is_best = ID.max() - 3 < ID
    return where(is_best, f=0)(log)


IS_SOUTH = ID % 3 == 1
ONE_ROW = (ID.max() == ID) & (pl.col("ds") == pl.col("ds").filter(AGE == 3).min())
PLANTS = {
    "nothing": Plant(lambda log: log, False, True, False),
    "a wild actual": Plant(where(ONE_ROW, y=30 * Y + 5), False, True, False),
    "a wild forecast of the rival": Plant(
        where(ONE_ROW & (ONE_ROW.cum_sum() == 1), rival=1000 * F + 99), False, True, False
    ),
    "a small item that only the rival gets right": Plant(
        where(ID == 0, rival=Y), False, True, fits=is_panel
    ),
    "zeros of late": Plant(where(AGE < 8, f=0), "fault", False, fits=has_volume),
    "doubled of late": Plant(where(AGE < 8, f=2 * F), "fault", False, fits=has_volume),
    "zeros in one group": Plant(
        where((AGE < 8) & IS_SOUTH, f=0), "fault", False, None, is_panel_with_volume, "south"
    ),
    "zeros for the best sellers": Plant(
        best_sellers, None, False, fits=lambda shape: shape.n_series == 30 and has_volume(shape)
    ),
    "zeros in one fold": Plant(where(FOLD_AGE == 4, f=0), None, False, fits=has_volume),
    "half of the series stop": Plant(
        lambda log: log.remove((FOLD_AGE < 8) & (ID % 2 == 1)), "missing", None, fits=is_panel
    ),
    "the job runs one time in seven": Plant(
        lambda log: log.remove((FOLD_AGE < 14) & (FOLD_AGE % 7 > 0)),
        "missing",
        None,
        fits=lambda shape: shape.n_periods >= 30 and (shape.folds != "tiled" or shape.step == "1h"),
    ),
    "a fault that was mended": Plant(
        where(AGE.is_between(14, 21), f=0), False, None, fits=lambda shape: shape.n_periods >= 36
    ),
}
DOORS = {
    "as it is": lambda bt: bt,
    "horizon 1": lambda bt: bt.filter(horizon=1),
    "summed": lambda bt: bt.aggregate([]),
    "stored": lambda bt: tsm.Backtest(bt.to_frame(), history=bt.history),
}


def planted(shape, plant, seed):
    """The backtest, and the first time of its last eight periods."""
    log, history = shape.draw(seed)
    log = plant.change(log)
    history = history.update(
        log.select("unique_id", "ds", "y").unique(["unique_id", "ds"]), ["unique_id", "ds"]
    )
    region = pl.when(IS_SOUTH).then(pl.lit("south")).otherwise(pl.lit("north"))
    bt = tsm.Backtest(log.drop("age", "fold_age").with_columns(region=region), history=history)
    return bt, log.filter(AGE < 8)["ds"].min()


def wrong_verdicts(shape, plant, door, by, metric, seed=0):
    """Which of `drift`, the gate and the summary miss what was planted, or see what was not."""
    bt, since = planted(shape, plant, seed)
    if plant.in_group:
        by = "region"
    if door == "summed" and by:
        bt = bt.aggregate(by)
    else:
        bt = DOORS[door](bt)
    alarms = bt.drift(metric, by=by, models="f").filter("alarm")
    gate = bt.gate("f", "rival", metric, by=by)
    alone = bt.with_options(models="f").summary(metric, by=by)
    changes = [finding for finding in alone.findings if finding.code == "drift"]
    weaknesses = [f for f in alone.findings if f.code == "weakness" and f.facts["is_found"]]

    is_right = {"gate": plant.passes in (None, gate.passed)}
    if plant.passes is False and not plant.in_group:
        summary = bt.summary(metric, by=by)
        grade = summary.findings[0].facts["grade"]
        is_right["choice"] = (summary.headline.facts["model"], grade) != ("f", "clear")
    if plant.alarm is False:
        is_right |= {"drift": alarms.is_empty(), "change": not changes}
    elif plant.alarm == "missing":
        is_right["drift"] = "missing" in alarms["kind"]
        is_right["change"] = any("no forecast" in change for change in changes)
    elif plant.alarm == "fault":
        is_right["drift"] = "error" in alarms["kind"]
        is_right["change"] = any(f"{since:%Y-%m-%d}" in change for change in changes)
    if plant.in_group:
        is_right["group"] = set(alarms["region"]) == {plant.in_group}
        is_right["named"] = any(plant.in_group in change for change in changes)
    if plant.has_weakness is False:
        is_right["weakness"] = not weaknesses
    return [name for name, right in is_right.items() if not right]


def cells(doors_per_cell=1):
    """Every shape with every plant that fits it. The doors, `by` and the metric take turns."""
    for i, shape in enumerate(SHAPES):
        for j, (name, plant) in enumerate(PLANTS.items()):
            for k in range(doors_per_cell if plant.fits(shape) else 0):
                turn = i + j + k
                by = "region" if (turn + i // 4) % 2 and is_panel(shape) else None
                metric = "wape" if (i // 2 + j // 4 + k) % 2 else None
                yield shape, name, list(DOORS)[turn % len(DOORS)], by, metric
