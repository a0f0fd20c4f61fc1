"""The textbook case: forecast a sine wave by least squares on its last 100 values.

Prints three scores, and writes sine_dashboard.html to the current folder.

Published for this case: mean streak 125.71, model bias 1.0188679, sMAPE 1.47%. The fit is exact,
so all of the sMAPE is rounding noise at nine zero crossings, where actual and forecast are both
about 1e-13; without those rows it is about 1e-12. That noise depends on the BLAS library behind
NumPy. So does the sign of those forecasts, and with it the other two scores.
"""

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

LAGS, WINDOW = 100, 100

t = np.linspace(0, 15.25, 1525, endpoint=False)
wave = 4 * np.sin(2 * np.pi * 3 * t)
lags = np.lib.stride_tricks.sliding_window_view(wave[:-1], LAGS)
features, target = np.column_stack([np.ones(len(lags)), lags]), wave[LAGS:]

split = int(0.7 * len(target))
coefficients, *_ = np.linalg.lstsq(features[:split], target[:split], rcond=None)
test = pl.DataFrame(
    {"t": t[LAGS + split :], "y": target[split:], "yhat": features[split:] @ coefficients}
)

y = pl.col("y")
scores = test.select(
    y.tsm.smape("yhat"),
    y.tsm.smape_rating("yhat"),
    y.tsm.mean_streak("yhat"),
    y.tsm.model_bias("yhat"),
).row(0, named=True)
print(f"sMAPE:       {scores['smape']:.2f}% ({scores['smape_rating']})")
print(f"Mean streak: {scores['mean_streak']:.2f}")
print(f"Model bias:  {scores['model_bias']:.7f}")
print("The sMAPE is rounding noise at the zero crossings, so these can differ between machines.")

chart = tsm.plot.dashboard(test, "yhat", WINDOW, time="t")
print("Wrote", tsm.plot.save(chart, "sine_dashboard.html"))
