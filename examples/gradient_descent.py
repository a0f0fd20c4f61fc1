"""Train one model by gradient descent with too small, a good and too large a step.

Prints how well and how fast each run converges, and writes convergence.html and tradeoff.html to
the current folder.
"""

import time

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

LAGS, EPOCHS = 24, 300

# Hourly load with a daily cycle, to be forecast from the day before.
rng = np.random.default_rng(0)
hours = np.arange(3000)
load = np.sin(2 * np.pi * hours / 24) + 0.5 * np.sin(2 * np.pi * hours / 12)
load += rng.normal(scale=0.2, size=len(hours))
features, target = np.lib.stride_tricks.sliding_window_view(load[:-1], LAGS), load[LAGS:]
split = 96  # Four days to train on: few enough to overfit.
x_train, y_train, x_test, y_test = (
    features[:split],
    target[:split],
    features[split:],
    target[split:],
)

# On a squared loss, gradient descent diverges beyond this step.
limit = 1 / np.linalg.eigvalsh(x_train.T @ x_train / split).max()
STEPS = {"too small": 0.002 * limit, "good": 0.2 * limit, "too large": 1.003 * limit}


def train(run: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The run's curves per epoch, and its final forecasts."""
    weights, curves, start = np.zeros(LAGS), [], time.perf_counter()
    for epoch in range(1, EPOCHS + 1):
        weights -= STEPS[run] * 2 * x_train.T @ (x_train @ weights - y_train) / split
        curves.append(
            {
                "run": run,
                "epoch": epoch,
                "seconds": time.perf_counter() - start,
                "train": np.mean((x_train @ weights - y_train) ** 2),
                "test": np.mean((x_test @ weights - y_test) ** 2),
                "weight": weights[-1],
            }
        )
    return pl.DataFrame(curves), pl.DataFrame({"run": run, "y": y_test, "yhat": x_test @ weights})


curves, forecasts = (pl.concat(frames) for frames in zip(*map(train, STEPS), strict=True))

y, loss = pl.col("y"), pl.col("test")
quality = forecasts.group_by("run", maintain_order=True).agg(
    variance_explained=y.tsm.pct_variance_explained("yhat"),
    within_half=y.tsm.accuracy("yhat", tolerance=0.5),
)
speed = curves.group_by("run", maintain_order=True).agg(
    epochs_to_target=loss.tsm.steps_to_reach(0.08),
    ms_to_target=1000 * loss.tsm.steps_to_reach(0.08, at="seconds"),
    converged_at=loss.tsm.steps_to_converge(),
    best_epoch=loss.tsm.best_step(at="epoch"),
    early_rate=pl.col("train").head(10).tsm.convergence_rate(),
    # A squared loss rises smoothly as it diverges; the weights show the zigzag.
    oscillation=pl.col("weight").tsm.oscillation(),
)
pl.Config.set_float_precision(3)
print(quality, speed, sep="\n")

chart = tsm.plot.convergence(curves, ["train", "test"], step="epoch", run="run")
print("Wrote", tsm.plot.save(chart, "convergence.html"))

checkpoints = curves.filter(pl.col("epoch").is_in([3, 30, EPOCHS])).select(
    "seconds", pl.col("test").alias("test MSE"), name=pl.format("{}, {} epochs", "run", "epoch")
)
chart = tsm.plot.tradeoff(checkpoints, "seconds", "test MSE", "name")
print("Wrote", tsm.plot.save(chart, "tradeoff.html"))
