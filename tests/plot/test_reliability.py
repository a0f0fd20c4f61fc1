"""The reliability diagram of the probabilities of events."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.isotonic import IsotonicRegression

import polars_tsmetrics as tsm

RANDOM = np.random.default_rng(0)
CHANCE = RANDOM.beta(1, 2, 2000)
RAIN = pl.DataFrame({"ds": range(2000), "y": RANDOM.random(2000) < CHANCE, "fine": CHANCE})
RAIN = RAIN.with_columns(coarse=pl.when(pl.col("ds") % 9 > 0).then(pl.col("fine").round(1)))


def test_its_bins_are_scikit_learns_isotonic_regression_on_the_shared_rows():
    bins = pl.DataFrame(tsm.plot.calibration(tsm.Backtest(RAIN)).data.values)
    shared = RAIN.drop_nulls()
    for (model,), own in bins.group_by("model"):
        fit = IsotonicRegression(out_of_bounds="clip").fit(shared[model], shared["y"].cast(int))
        assert own["value"].to_numpy() == approx(100 * fit.predict(own["forecast"] / 100), abs=1e-3)
        assert own["n"].sum() == len(shared)
        assert np.average(own["forecast"], weights=own["n"]) == approx(100 * shared[model].mean())
    assert bins["model"].n_unique() == 2


def test_forecasts_that_are_no_probabilities_are_refused():
    with pytest.raises(ValueError, match="probabilities from 0 to 1"):
        tsm.plot.calibration(tsm.Backtest(RAIN.with_columns(pl.col("fine", "coarse") * 100)))
