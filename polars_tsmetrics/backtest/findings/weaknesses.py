"""Where one model is biased, and whether a model's intervals hold.

All rows are pooled, without weights, so that a bias is always one of totals.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from ..._util.arrays import quietly, sum_by
from ..._util.words import listed, time_text
from ..column_names import HORIZON, ID
from ..data.forecasts import Forecasts
from ..data.models import levels_of
from ..diagnosis.attribution import on_scored_rows
from ..diagnosis.breakdown import factors_of, usual_factors
from ..measures.defaults import in_units, nearest, one_measure
from ..statistics.grouping import ByArgument, by_entries
from .figures import percent
from .finding import Finding
from .leans import Leans

# In percent of the actuals: worth a line in a table, and worth the first screen.
_A_BIAS = 2
_A_LARGE_BIAS = 5
_LEAN, _STEADY = pl.col("lean"), pl.col("steady_lean")
_HOLDS = pl.col("can_judge") & (_LEAN * _STEADY > 0)


class Diagnosis:
    @quietly
    def __init__(self, data: Forecasts, model: str, by: ByArgument) -> None:
        self._data = data = replace(data, options=replace(data.options, weight=None, average=None))
        self.model = model
        # Single series have a table of their own.
        usual = [name for name in usual_factors(data) if (name,) != data.roles.series]
        chosen = [key for key in by_entries(by) if isinstance(key, str)]
        self._leans = Leans(data, factors_of(data, [*chosen, *usual]))
        is_scored, self._errors = on_scored_rows(data, in_units(data, [model]), model).values[:2]
        y = data.numbers(data.roles.actual)
        misses = data.numbers(data.models[model].forecast or data.roles.actual) - y
        self._volumes = np.where(is_scored, np.abs(y), 0)
        self._misses = np.where(is_scored, misses, 0)
        self._table = self._leans.table(is_scored > 0, self._misses, self._volumes)

    def _biased(self, table: pl.DataFrame, least: float) -> pl.DataFrame:
        """The segments with a bias beyond that of the whole, with the most excess first."""
        table = table.filter(_HOLDS, pl.col("excess") > pl.max_horizontal("luck", least))
        # Two factors may cut the rows alike, as horizon and weekday do with weekly cutoffs.
        table = table.filter(pl.struct("n", _LEAN.round_sig_figs(9)).is_first_distinct())
        return table.sort(pl.col("excess") * pl.col("volume"), descending=True, maintain_order=True)

    def _with_shares(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(
            error_share=pl.col("error") / self._errors.sum(),
            volume_share=pl.col("volume") / self._volumes.sum(),
        ).fill_nan(None)

    @property
    def segments(self) -> pl.DataFrame:
        """Those that stand out, each with its `label`, `lean`, `error_share` and `volume_share`."""
        errors = pl.Series("error", self._leans.sums(self._errors).sum(axis=1))
        table = self._with_shares(self._table.with_columns(errors))[1:]
        enough = pl.max_horizontal(1.2, 1 + 4 / pl.col("n").sqrt()) * pl.col("volume_share")
        costly = table.filter(
            "can_judge", pl.col("factor") != HORIZON, pl.col("error_share") > enough
        )
        costly = costly.sort(pl.col("volume_share") - pl.col("error_share"), maintain_order=True)
        both = pl.concat([self._biased(table, _A_BIAS).head(5), costly.head(3)])
        return both.unique("label", maintain_order=True)

    @property
    def worst_series(self) -> pl.DataFrame:
        """The five with the most error, by `ID`, with the columns of `segments`."""
        ids = self._data.ids().astype(np.intp)
        rows = {"error": self._errors, "volume": self._volumes, "miss": self._misses}
        table = pl.DataFrame({name: sum_by(ids, values, 0) for name, values in rows.items()})
        table = table.with_row_index(ID).filter(pl.col("error") > 0)
        table = table.sort("error", descending=True, maintain_order=True).head(5)
        lean = pl.when(pl.col("volume") > 0).then(100 * pl.col("miss") / pl.col("volume"))
        return self._with_shares(table.with_columns(lean=lean))

    @property
    def total_bias(self) -> str:
        whole = self._table.row(0, named=True)
        if not whole["lean"]:
            return ""
        text = f"In total, {self.model} forecasts {_too(whole['lean'])}."
        if self._rests_on_one_date:
            date = time_text(whole["worst_date"])
            text += f" Without {date}, it forecasts {_too(whole['steady_lean'])}."
        return text

    @property
    def _rests_on_one_date(self) -> bool:
        """Whether the total's bias is worth a mention, and one date makes over half of it."""
        test = pl.col("can_judge") & (_LEAN.abs() >= _A_BIAS) & (_STEADY / _LEAN < 0.5)
        return not self._table[:1].filter(test).is_empty()

    @cached_property
    def weakness(self) -> Finding:
        whole = self._table.row(0, named=True)
        biased = self._biased(self._table[1:], _A_LARGE_BIAS)
        in_total = self._biased(self._table[:1], _A_BIAS)
        is_found = len(biased) + len(in_total) > 0
        start = f"The main weakness of {self.model} is that it forecasts"
        misses = pl.col("excess") * pl.col("volume")
        is_local = len(biased.filter(misses > in_total.select(misses.sum()).item() / 2)) > 0
        if is_local:
            sides = biased.filter((_LEAN > 0).is_first_distinct())
            faults = [f"{_too(lean)} {where}" for lean, where in sides["lean", "where"].rows()]
            text = f"{start} {', and '.join(faults)}."
        elif is_found:
            text = f"{start} {_too(whole['lean'])} in total."
        elif whole["can_judge"] and whole["lean"] is not None:
            text = f"No steady bias of {self.model} was found in total"
            judged = self._table[1:].filter("can_judge")["factor"].unique(maintain_order=True)
            text += f", or by {listed(judged.to_list(), 'or')}." if len(judged) else "."
        else:
            text = f"There are too few forecasts or dates to find a steady bias of {self.model}."
        if self._rests_on_one_date:
            text += f" {self.total_bias}"
        gives_total = self._rests_on_one_date or (is_found and not is_local)
        return Finding(
            text, "weakness", model=self.model, is_found=is_found, gives_total=gives_total
        )

    def intervals(self, model: str) -> Finding:
        """Whether a model's interval nearest to 80% holds, in total and in each segment."""
        level = nearest(levels_of([self._data.models[model]]))
        measure = one_measure(self._data, f"coverage_{level:g}", requested=False)
        n, inside = on_scored_rows(self._data, measure, model).values
        least = min(5, (100 - level) / 2)
        table = self._leans.table(n > 0, inside - n * level / 100, n)
        is_off = _HOLDS & (_STEADY.abs() > pl.max_horizontal("luck", least))
        table = table.with_columns(held=level + _LEAN, side=(_LEAN.sign() * is_off).fill_null(0))
        whole = table.row(0, named=True)
        words = {-1: "too narrow", 0: "about right", 1: "too wide"}
        if whole["lean"] is None:
            verdict = "untested"
        elif not whole["side"] and abs(whole["lean"]) > least:
            verdict = f"perhaps {words[np.sign(whole['lean'])]}"
        else:
            verdict = words[whole["side"]]
        text = (
            f"The {level:g}% interval of {model}, a range that should hold {level:g}% of the "
            f"actual values, held {percent(whole['held'])}. In total, it is {verdict}."
        )
        faults = table[1:].filter(pl.col("side") != 0, pl.col("side") != whole["side"])
        faults = faults.sort(_STEADY.abs() / pl.col("luck"), descending=True, maintain_order=True)
        faults = faults.unique("side", maintain_order=True)
        for side, where, held in faults["side", "where", "held"].rows():
            text += f" It is {words[side]} {where}: there it held {percent(held)}."
        return Finding(
            text, "intervals", is_off=bool(whole["side"] or len(faults)), verdict=verdict
        )


def _too(bias: float) -> str:
    return f"{percent(abs(bias))} too {'much' if bias > 0 else 'little'}"
