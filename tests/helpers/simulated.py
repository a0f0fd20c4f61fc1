"""Made-up backtests of two models that are equally good, or of which B is worse by an edge."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl


@dataclass(frozen=True)
class World:
    n_series: int = 60
    n_cutoffs: int = 12
    spacing: int = 7
    horizon: int = 7
    shared: float = 0.2
    """The part of the shocks' variance that hits all series alike."""
    piles_up: bool = True
    """Whether shocks add up from the cutoff on, or last one day."""
    memory: float = 0.0
    own_error: float = 0.5
    size_spread: float = 0.0
    dated: bool = True

    def draw(self, seed, edge=0.0):
        """A runs a little high and B as much low, so that each shock favours one of them."""
        rng = np.random.default_rng(seed)
        shape = (self.n_series, self.n_cutoffs, self.horizon)
        series, fold, ahead = np.indices(shape)
        day = fold * self.spacing + ahead
        weather = rng.normal(size=day.max() + 1)
        for t in range(1, len(weather)):
            weather[t] = self.memory * weather[t - 1] + np.sqrt(1 - self.memory**2) * weather[t]
        local = rng.normal(size=(self.n_series, len(weather)))
        shocks = (np.sqrt(self.shared) * weather + np.sqrt(1 - self.shared) * local)[series, day]
        surprise = shocks.cumsum(axis=2) if self.piles_up else shocks
        growth = np.sqrt(ahead + 1) if self.piles_up else 1
        size = rng.lognormal(0, self.size_spread, (self.n_series, 1, 1))
        per_fold = self.piles_up and self.n_cutoffs > 1
        y, forecasts = size * (100 + shocks), {}
        for name, lean, factor in (("A", 0.25, 1), ("B", -0.25, 1 + edge)):
            own = self.own_error * rng.normal(size=(*shape[:2], 1) if per_fold else shape)
            forecasts[name] = y + factor * size * (growth * (own + lean) - surprise)
        start = 0 if self.dated else rng.integers(20, 130, (self.n_series, 1, 1))
        times = {"ds": start + day + 1, "cutoff": start + fold * self.spacing}
        columns = {"unique_id": series, **times, "y": y, **forecasts}
        cv = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
        if not self.dated:
            return cv
        return cv.with_columns((pl.duration(days=c) + date(2024, 1, 1)).alias(c) for c in times)


_ONE_FORECAST = {"n_series": 1, "n_cutoffs": 1, "horizon": 100, "shared": 1}
WORLDS = {
    "shared shocks, 1 cutoff": World(n_cutoffs=1),
    **{f"shared shocks, {c} cutoffs": World(n_cutoffs=c) for c in (3, 4, 12, 52)},
    **{f"overlapping folds, {c} cutoffs": World(n_cutoffs=c, spacing=1) for c in (4, 12, 52)},
    **{
        f"lasting shocks, {c} cutoffs": World(n_cutoffs=c, piles_up=False, memory=0.9)
        for c in (4, 12, 52)
    },
    **{f"independent series, {c} cutoffs": World(n_cutoffs=c, shared=0) for c in (4, 12, 52)},
    **{f"one series, {c} cutoffs": World(1, c) for c in (12, 52)},
    "unequal sizes, 12 cutoffs": World(size_spread=1.5),
    "two series, 200 cutoffs": World(2, 200, shared=0.9),
    "no calendar": World(1000, 1, shared=0, size_spread=0.7, dated=False),
    "one forecast, white noise": World(**_ONE_FORECAST, piles_up=False),
    "one forecast that drifts": World(**_ONE_FORECAST, own_error=0.05),
}


def runs(world, seeds, edge=0.0):
    """Many draws in one frame, for `compare(..., by="run")` to test each on its own."""
    first = pl.lit(seeds[0])
    cv = pl.concat(world.draw(seed, edge).with_columns(run=seed - first) for seed in seeds)
    keys = ["run", "unique_id"] if world.n_series > 1 else ["run"]
    return cv, {"series": keys, "models": ["A", "B"]}


def messy_log(seed, horizon):
    """Nightly forecasts of growing series that start and end, with absent rows and a wild actual.

    The model "new" has a third less error than "old". The history lacks two of the series.
    """
    rng = np.random.default_rng(seed)
    series, day = np.indices((12, 160)).reshape(2, -1)
    level = rng.lognormal(4, 0.7, 12)[series] * 1.3 ** (day / 365)
    rows = {
        "unique_id": series,
        "day": day,
        "level": level,
        "y": level * rng.normal(1, 0.05, len(day)),
    }
    first, last = rng.integers(0, 60, 12)[series], rng.integers(140, 220, 12)[series]
    sales = pl.DataFrame(rows).filter(
        (first <= day) & (day <= last) & (rng.random(len(day)) > 0.03)
    )
    sales = sales.with_columns(ds=pl.duration(days="day") + date(2024, 1, 1))
    is_wild = pl.row_index() == sales["day"].index_of(70)
    sales = sales.with_columns(y=pl.when(is_wild).then(99999).otherwise("y"))
    log = pl.concat(
        sales.with_columns(cutoff=pl.col("ds") - timedelta(ahead + 1)) for ahead in range(horizon)
    ).filter(pl.col("day") > 20)
    miss = pl.col("level") * pl.Series(rng.normal(0, 0.05, len(log)))
    old = pl.col("level") + miss
    log = log.with_columns(old=old, new=(2 * old + pl.col("y").clip(0, 2 * pl.col("level"))) / 3)
    log = log.select(
        "unique_id",
        "cutoff",
        "ds",
        "y",
        "old",
        "new",
        region=pl.format("r{}", pl.col("unique_id") % 3),
    )
    return log, sales.filter(pl.col("unique_id") > 1).select("unique_id", "ds", "y")
