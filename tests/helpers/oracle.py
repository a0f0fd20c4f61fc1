"""Every windowed metric as a plain loop, written from its formula. No loop uses Polars."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from polars import col

INF = math.inf
EVENT = {0: 1 - col("chance"), 1: "chance"}
QUANTILES = {0.1: "lo", 0.5: "f", 0.9: "hi"}


def missing(value):
    if isinstance(value, list):
        return all(missing(item) for item in value)
    return value is None or (isinstance(value, float) and math.isnan(value))


def total(rows, term):
    terms = [term(row) for row in rows if row["weight"] != 0]
    if None in terms:
        return math.nan
    return sum(row["weight"] * term(row) for row in rows if row["weight"] != 0)


def over(top, bottom):
    return top / bottom if bottom else math.nan


def mean(rows, term):
    return over(total(rows, term), sum(row["weight"] for row in rows))


def miss(row, column="f"):
    return 0.0 if row[column] == row["y"] else row[column] - row["y"]


def mae(rows, column="f"):
    return mean(rows, lambda row: abs(miss(row, column)))


def mse(rows, column="f"):
    return mean(rows, lambda row: miss(row, column) ** 2)


def volume(rows):
    return mean(rows, lambda row: abs(row["y"]))


def ape(row):
    if miss(row) == 0:
        return 0.0
    return INF if row["y"] == 0 else abs(miss(row) / row["y"])


def sape(row):
    if miss(row) == 0:
        return 0.0
    return 200.0 if math.isinf(row["f"]) else 200 * abs(miss(row)) / (abs(row["y"]) + abs(row["f"]))


def rating(rows):
    smape = mean(rows, sape)
    if math.isnan(smape):
        return None
    return "very accurate" if smape < 10 else "acceptable" if smape <= 20 else "poor"


def r2(rows):
    if len({row["y"] for row in rows if row["weight"]}) < 2:
        return None
    centre = mean(rows, lambda row: row["y"])
    return 1 - mse(rows) / mean(rows, lambda row: (row["y"] - centre) ** 2)


def squared_log_error(row):
    if min(row["y"], row["f"]) <= -1:
        return None
    return (math.log(1 + row["f"]) - math.log(1 + row["y"])) ** 2


def tweedie(row):
    y, f = row["y"], row["f"]
    if y == f and y >= 0:
        return 0.0
    if y < 0 or f <= 0:
        return None
    return 2 * (-4 * y**0.5 + 2 * y / f**0.5 + 2 * f**0.5)


def linex(row):
    return INF if math.isinf(miss(row)) else math.expm1(miss(row) / 2) - miss(row) / 2


def model_bias(rows):
    ups = total(rows, lambda row: row["f"] > row["base"])
    downs = total(rows, lambda row: row["f"] < row["base"])
    return INF if ups and not downs else over(ups, downs)


def hit(row):
    return (row["y"] - row["base"]) * (row["f"] - row["base"]) > 0


def win(row):
    ours, theirs = abs(miss(row)), abs(miss(row, "base"))
    return 1 if ours < theirs else 0.5 if ours == theirs else 0


def pinball(row, column, quantile):
    return max(quantile * -miss(row, column), (1 - quantile) * miss(row, column))


def wis(rows):
    return mean(rows, lambda row: 2 / 3 * sum(pinball(row, c, q) for q, c in QUANTILES.items()))


def part_of_wis(term):
    return Case(lambda rows: mean(rows, term) / 1.5, (QUANTILES,), reads=("lo", "f", "hi"))


def correlation(rows):
    if any(len({row[c] for row in rows if row["weight"]}) < 2 for c in "yf"):
        return None
    centre = {c: mean(rows, lambda row, c=c: row[c]) for c in "yf"}

    def moment(a, b):
        return mean(rows, lambda row: (row[a] - centre[a]) * (row[b] - centre[b]))

    return moment("y", "f") / math.sqrt(moment("y", "y") * moment("f", "f"))


def brier(row):
    valid = row["y"] in (0, 1) and 0 <= row["chance"] <= 1
    return (row["chance"] - row["y"]) ** 2 if valid else None


def kge(rows):
    if correlation(rows) is None:
        return None
    centre = {c: mean(rows, lambda row, c=c: row[c]) for c in "yf"}
    spread = {c: mean(rows, lambda row, c=c: (row[c] - centre[c]) ** 2) ** 0.5 for c in "yf"}
    parts = correlation(rows), spread["f"] / spread["y"], over(centre["f"], centre["y"])
    return 1 - sum((part - 1) ** 2 for part in parts) ** 0.5


def capacity(rows):
    return mean(rows, lambda row: row["sd"] if row["sd"] >= 0 else None)


def cost(row):
    price = row["sd"] if miss(row) > 0 else 3
    return None if row["sd"] < 0 else price and price * abs(miss(row))


def log_score(row):
    chance = row["chance"] if row["y"] else 1 - row["chance"]
    return None if brier(row) is None else -math.log(chance) if chance else INF


def ordered(term):
    return lambda row: term(row) if row["lo"] <= row["hi"] else None


def winkler(row):
    y, lo, hi = row["y"], row["lo"], row["hi"]
    return hi - lo + 2 / 0.2 * (lo - y if y < lo else y - hi if y > hi else 0)


def crps(row):
    draws = [draw for draw in row["draws"] if not missing(draw)]
    spread = sum(abs(a - b) for a in draws for b in draws) / len(draws) ** 2
    return sum(abs(draw - row["y"]) for draw in draws) / len(draws) - spread / 2


def crps_normal(row):
    sd = row["sd"]
    if sd <= 0:
        return abs(miss(row)) if sd == 0 else None
    z, normal = miss(row) / sd, statistics.NormalDist()
    return sd * (z * (2 * normal.cdf(z) - 1) + 2 * normal.pdf(z) - 1 / math.sqrt(math.pi))


@dataclass
class Case:
    """How to call a metric, and the loop that it must agree with."""

    loop: Callable
    args: tuple = ("f",)
    options: dict = field(default_factory=dict)
    reads: tuple = ()

    @cached_property
    def columns(self):
        given = (*self.args, *self.options.values(), *self.reads)
        return ["y", *(name for name in given if isinstance(name, str))]

    def present(self, rows):
        needed = [*self.columns, "weight"]
        rows = [row for row in rows if not any(missing(row[c]) for c in needed)]
        return [row for row in rows if "scale" not in self.columns or row["scale"] > 0]


def averaged(term, *args, **kwargs):
    return Case(lambda rows: mean(rows, term), *args, **kwargs)


def theil_u(rows):
    def change(row, column):
        if miss(row, column) == 0:
            return 0.0
        return INF if row["base"] == 0 else (miss(row, column) / row["base"]) ** 2

    changes = mean(rows, lambda row: change(row, "base"))
    misses = mean(rows, lambda row: change(row, "f"))
    return math.nan if changes == INF else over(misses, changes) ** 0.5


def msse(rows):
    return mean(rows, lambda row: miss(row) ** 2 / row["scale"])


SCALE, BASELINE, REFERENCE = {"scale": "scale"}, {"baseline": "base"}, {"reference": "base"}
ENDS = ("lo", "hi")
CASES = {
    "mae": Case(mae),
    "mse": Case(mse),
    "rmse": Case(lambda rows: mse(rows) ** 0.5),
    "mdae": Case(lambda rows: statistics.median(abs(miss(row)) for row in rows)),
    "max_error": Case(lambda rows: max(abs(miss(row)) for row in rows)),
    "rmsle": Case(lambda rows: mean(rows, squared_log_error) ** 0.5),
    "bias": averaged(miss),
    "count": Case(len),
    "tweedie_deviance": averaged(tweedie),
    "linex": averaged(linex, options={"a": 0.5}),
    "r2": Case(r2),
    "pct_variance_explained": Case(lambda rows: None if r2(rows) is None else 100 * r2(rows)),
    "accuracy": averaged(lambda row: abs(miss(row)) <= 0.5, options={"tolerance": 0.5}),
    "smape": averaged(sape),
    "smape_rating": Case(rating),
    "mape": averaged(lambda row: 100 * ape(row)),
    "mpe": averaged(lambda row: 100 * math.copysign(ape(row), miss(row))),
    "rmspe": Case(lambda rows: 100 * mean(rows, lambda row: ape(row) ** 2) ** 0.5),
    "theil_u": Case(theil_u, options=REFERENCE),
    "mdape": Case(lambda rows: 100 * statistics.median(ape(row) for row in rows)),
    "wape": Case(lambda rows: 100 * over(mae(rows), volume(rows))),
    "maape": averaged(lambda row: math.atan(ape(row))),
    "pct_bias": Case(lambda rows: 100 * over(mean(rows, miss), volume(rows))),
    "cfe": Case(lambda rows: total(rows, miss)),
    "tracking_signal": Case(lambda rows: over(total(rows, miss), mae(rows))),
    "mase": averaged(lambda row: abs(miss(row)) / row["scale"], options=SCALE),
    "msse": Case(msse, options=SCALE),
    "rmsse": Case(lambda rows: msse(rows) ** 0.5, options=SCALE),
    "naive_mae": Case(lambda rows: mae(rows, "y_2_before"), (2,), reads=("y_2_before",)),
    "naive_mse": Case(lambda rows: mse(rows, "y_2_before"), (2,), reads=("y_2_before",)),
    "relative_mae": Case(lambda rows: over(mae(rows), mae(rows, "base")), options=BASELINE),
    "relative_rmse": Case(lambda rows: over(mse(rows), mse(rows, "base")) ** 0.5, options=BASELINE),
    "win_rate": averaged(win, options=BASELINE),
    "direction_accuracy": averaged(hit, options=REFERENCE),
    "model_bias": Case(model_bias, options=REFERENCE),
    "pinball": averaged(lambda row: pinball(row, "f", 0.9), options={"quantile": 0.9}),
    "calibration": averaged(lambda row: row["y"] <= row["f"]),
    "wis": Case(wis, (QUANTILES,), reads=("lo", "f", "hi")),
    "wql": Case(lambda rows: over(wis(rows), volume(rows)), (QUANTILES,), reads=("lo", "f", "hi")),
    "scaled_pinball": averaged(
        lambda row: pinball(row, "f", 0.9) / row["scale"], options={"quantile": 0.9, **SCALE}
    ),
    "scaled_wis": averaged(
        lambda row: wis([{**row, "weight": 1}]) / row["scale"],
        (QUANTILES,),
        SCALE,
        ("lo", "f", "hi"),
    ),
    "overprediction": part_of_wis(lambda row: max(miss(row, "lo"), 0) + max(miss(row), 0) / 2),
    "underprediction": part_of_wis(lambda row: max(-miss(row, "hi"), 0) + max(-miss(row), 0) / 2),
    "dispersion": part_of_wis(lambda row: 0.2 / 2 * (row["hi"] - row["lo"])),
    "correlation": Case(correlation),
    "kge": Case(kge),
    "nmae": Case(lambda rows: 100 * over(mae(rows), capacity(rows)), options={"capacity": "sd"}),
    "nrmse": Case(lambda rows: 100 * over(mse(rows) ** 0.5, volume(rows))),
    "cost": Case(lambda rows: total(rows, cost), options={"over": "sd", "under": 3}),
    "fill_rate": Case(
        lambda rows: over(
            total(rows, lambda row: max(min(row["y"], row["f"]), 0)),
            total(rows, lambda row: max(row["y"], 0)),
        )
    ),
    "rps": averaged(brier, (EVENT,), reads=("chance",)),
    "log_score": averaged(log_score, (EVENT,), reads=("chance",)),
    "brier": averaged(brier, ("chance",)),
    "coverage": averaged(ordered(lambda row: row["lo"] <= row["y"] <= row["hi"]), ENDS),
    "interval_width": averaged(ordered(lambda row: row["hi"] - row["lo"]), ENDS),
    "winkler": averaged(ordered(winkler), ENDS, {"level": 80}),
    "msis": averaged(
        ordered(lambda row: winkler(row) / row["scale"]), ENDS, {"level": 80, **SCALE}
    ),
    "crps": averaged(crps, ("draws",)),
    "crps_normal": averaged(crps_normal, ("f", "sd")),
}


def score(name, rows, min_samples=1):
    """The right value of a metric on the rows of one window."""
    rows = CASES[name].present(rows)
    if name == "count":
        return len(rows)
    if len(rows) < min_samples or any(row["weight"] < 0 for row in rows):
        return None
    value = CASES[name].loop(rows)
    return None if missing(value) else value


def counter(hits):
    counts, run = [], 0
    for hit in hits:
        if hit is not None:
            run = run + 1 if hit else 0
        counts.append(None if hit is None else run)
    return counts
