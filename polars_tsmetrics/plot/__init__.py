"""Charts. Each function returns an ordinary Altair chart, to show, layer on, restyle or `save`."""

from .backtests import by_horizon, calibration, leaderboard
from .diagnostics import residuals
from .export import save
from .forecasts import dashboard, prediction, streak, windowed_error
from .training import convergence, tradeoff

__all__ = [
    "by_horizon",
    "calibration",
    "convergence",
    "dashboard",
    "leaderboard",
    "prediction",
    "residuals",
    "save",
    "streak",
    "tradeoff",
    "windowed_error",
]
