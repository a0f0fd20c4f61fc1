"""Which models a chart draws, and the colour of each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..._expr.columns import Names, selected
from .._chart_data import ChartData
from .colours import MOST_LINES

_MOST_BY_DEFAULT = 8
_BEST = 6


@dataclass(frozen=True)
class Shown:
    data: ChartData
    models: list[str]
    others: list[str]
    """The models that are not drawn. A saved page offers them."""
    is_backtest: bool = True
    """A chart of a plain frame shows no past, and offers no single cutoffs."""

    @classmethod
    def of(
        cls,
        data: ChartData,
        named: Names = None,
        ranked: Sequence[str] | None = None,
        can_draw: Callable[[str], object] = bool,
    ) -> "Shown":
        """The models named. Otherwise all that can be drawn or, if those are many, the best."""
        if named is not None:
            names = [data.model(name).name for name in at_least_one(named, data.models)]
            return cls(data, names[:MOST_LINES], names[MOST_LINES:])
        ranked = ranked or data.ranked()
        fit = [name for name in ranked if can_draw(name)] or list(ranked)
        best = fit if len(fit) <= _MOST_BY_DEFAULT else leading(fit, data.baseline, _BEST)
        return cls(data, best, [name for name in fit if name not in best])

    @property
    def note(self) -> str:
        return share_shown(len(self.models), len(self.models) + len(self.others))


def at_least_one(named: Names, among: Iterable[str]) -> list[str]:
    if not (names := selected(named, among)):
        raise ValueError('name the forecast to draw, as in "yhat" or ["model_a", "model_b"].')
    return names


def leading(ranked: Sequence[str], baseline: str | None, most: int) -> list[str]:
    """The best models, with the baseline in the last place if it is not among them."""
    best = list(ranked[:most])
    if baseline in ranked and baseline not in best:
        best[-1] = str(baseline)
    return best


def share_shown(n_shown: int, n_models: int) -> str:
    return f"{n_shown} of {n_models} models are shown." if n_shown < n_models else ""
