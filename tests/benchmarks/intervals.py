"""Our intervals beside MAPIE's and StatsForecast's, around the same point forecasts.

Each method sees only the errors that were known at each cutoff. A peer is tried with several
settings, and gets the one with the best Winkler score in hindsight.
"""

import warnings

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

from ..helpers.published import DATA
from .harness import header, row

LEVELS = (80, 95)


def ours(cv, warm_up):
    made = tsm.Backtest(cv, gaps="skip").with_intervals("f", LEVELS).to_frame()
    return made.select(f"f-{side}-{level}" for level in LEVELS for side in ("lo", "hi")).to_numpy()


def per_series(bounds_of):
    """`bounds_of` gets one series' actuals and forecasts, with a line for each fold."""

    def method(cv, warm_up):
        parts = []
        for own in cv.partition_by("unique_id"):
            y, f = (own[name].to_numpy().reshape(own["cutoff"].n_unique(), -1) for name in "yf")
            parts += [np.full((y[:warm_up].size, 4), np.nan), *bounds_of(y, f, warm_up)]
        return np.concatenate(parts)

    return method


def statsforecast(n_windows):
    from statsforecast.models import _add_conformal_distribution_intervals as add_intervals

    def bounds_of(y, f, warm_up):
        for fold in range(warm_up, len(y)):
            scores = np.abs(y - f)[:fold][-n_windows:]
            made = add_intervals({"mean": f[fold]}, scores, list(LEVELS))
            yield np.transpose([made[f"{side}-{n}"] for n in LEVELS for side in ("lo", "hi")])

    return per_series(bounds_of)


def mapie(gamma):
    from mapie.regression import TimeSeriesRegressor
    from sklearn.linear_model import LinearRegression

    identity = LinearRegression().fit([[0], [1]], [0, 1])
    levels = [level / 100 for level in LEVELS]

    def bounds_of(y, f, warm_up):
        model = TimeSeriesRegressor(identity, method="aci", cv="prefit")
        model.fit(f[:warm_up].reshape(-1, 1), y[:warm_up].ravel())
        for actual, forecast in zip(y[warm_up:], f[warm_up:, :, None], strict=True):
            _, ends = model.predict(forecast, confidence_level=levels, allow_infinite_bounds=True)
            # An infinite interval would lose outright, so it gets the largest error so far.
            widest = np.abs(model.conformity_scores_).max()
            yield ends.transpose(0, 2, 1).reshape(-1, 4).clip(forecast - widest, forecast + widest)
            if gamma:
                model.adapt_conformal_inference(forecast, actual, gamma)
            model.update(forecast, actual)

    return per_series(bounds_of)


def data_sets():
    """Each has the forecast `f`, the number of folds to warm up on, and the steps in a quarter."""
    power = pl.read_parquet(DATA / "power/forecasts.parquet")
    yield "Power prices", power.select("unique_id", "cutoff", "ds", "y", f="DNN Ensemble"), 91, 2184
    stocks = pl.read_parquet(DATA / "stocks/forecasts.parquet").sort("unique_id", "ds")
    day = pl.row_index().over("unique_id").cast(pl.Int64)
    yield "Stock indices", stocks.select("unique_id", "y", ds=day, cutoff=day - 1, f="AR1"), 100, 65


def scores(cv, bounds, warm_up, quarter):
    rows = cv.with_columns(pl.DataFrame(bounds, ["lo80", "hi80", "lo95", "hi95"], orient="row"))
    rows = rows.filter(pl.col("cutoff").rank("dense").over("unique_id") > warm_up)
    y = pl.col("y")
    quarters = rows.group_by("unique_id", quarter=pl.row_index().over("unique_id") // quarter)
    for level in LEVELS:
        ends = (f"lo{level}", f"hi{level}")
        held = quarters.agg(y.tsm.coverage(*ends), n=pl.len()).filter(n=quarter)["coverage"]
        whole = rows.select(y.tsm.winkler(*ends, level=level), y.tsm.coverage(*ends)).row(0)
        yield *whole, held.min(), held.max()


def main():
    warnings.simplefilter("ignore")
    methods = {
        "Ours": [ours],
        "MAPIE": [mapie(gamma) for gamma in (0, 0.001, 0.005, 0.02)],
        "StatsForecast": [statsforecast(n) for n in (14, 28, 91, 10_000)],
    }
    header("Data", "Level", "Method", "Winkler score", "Coverage", "Per series and quarter")
    for name, cv, warm_up, quarter in data_sets():
        cv = cv.sort("unique_id", "ds")
        found = {
            method: [list(scores(cv, make(cv, warm_up), warm_up, quarter)) for make in settings]
            for method, settings in methods.items()
        }
        for i, level in enumerate(LEVELS):
            for method, tried in found.items():
                winkler, held, least, most = min(result[i] for result in tried)
                spread = f"{100 * least:.0f} to {most:.0%}"
                row(name, f"{level}%", method, f"{winkler:.1f}", f"{held:.1%}", spread)
