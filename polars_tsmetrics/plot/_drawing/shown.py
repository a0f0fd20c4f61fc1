"""Which models a chart draws, and the colour of each."""

import colorsys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..._expr.columns import Names, selected
from .._chart_data import ChartData

# Okabe and Ito's colours without the faint yellow, then six that also show on black and on white.
PALETTE = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
    "#8a5cd0", "#9c6b3f", "#8fa31e", "#e0315b", "#12b5b0", "#7f8fd9",
)  # fmt: skip
_MOST_BY_DEFAULT = 8
_BEST = 6
_GOLDEN_RATIO = 0.618034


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
            return cls(data, names[: len(PALETTE)], names[len(PALETTE) :])
        ranked = ranked or data.ranked()
        fit = [name for name in ranked if can_draw(name)] or list(ranked)
        best = fit if len(fit) <= _MOST_BY_DEFAULT else leading(fit, data.baseline, _BEST)
        return cls(data, best, [name for name in fit if name not in best])

    def colour(self, model: str) -> str:
        """It follows from the model's place in the frame, so that all saved charts agree."""
        place = self.data.frame_order.index(model)
        if place < len(PALETTE):
            return PALETTE[place]
        rgb = colorsys.hls_to_rgb(place * _GOLDEN_RATIO % 1, 0.5, 0.45)
        return "#" + bytes(round(255 * part) for part in rgb).hex()

    @property
    def colours(self) -> dict[str, str]:
        return {name: self.colour(name) for name in self.models}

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
