"""Charts. Each function returns an ordinary Altair chart, to show, layer on, restyle or `save`."""

from .costs import tradeoff
from .distributions import calibration, pit
from .export import save
from .monitoring import drift, explain
from .standings import differences, leaderboard
from .time_charts import dashboard, prediction, residuals, streak, windowed_error
from .training import convergence
from .trends import by_horizon

__all__ = [
    "by_horizon",
    "calibration",
    "convergence",
    "dashboard",
    "differences",
    "drift",
    "explain",
    "leaderboard",
    "pit",
    "prediction",
    "residuals",
    "save",
    "streak",
    "tradeoff",
    "windowed_error",
]
