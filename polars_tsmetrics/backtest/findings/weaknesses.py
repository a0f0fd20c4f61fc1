"""Where one model goes wrong, whether it has changed, and whether its intervals hold.

All rows are pooled, without weights, so that a bias is always one of totals.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from ..._util.arrays import Floats, quietly
from ..._util.words import time_text
from ..column_names import HORIZON, ID
from ..data.forecasts import Forecasts
from ..diagnosis.attribution import on_scored_rows
from ..diagnosis.breakdown import excess, factors_of, usual_factors
from ..diagnosis.drift import drift
from ..inference.axes import shares_calendar
from ..measures.defaults import in_units, nearest, one_measure
from ..statistics.grouping import ByArgument, by_entries
from .figures import figure, percent, share_text
from .finding import Finding

_FEWEST_ROWS = 30
# A segment with a smaller share of the rows is too small to speak of.
_LEAST_SHARE = 0.02
# In percent of the actuals: worth a line in a table, and worth the first screen.
_A_BIAS = 2
_A_LARGE_BIAS = 5
_PATTERNS = {"hour": "daily", "weekday": "weekly", "month": "yearly"}


class Diagnosis:
    def __init__(self, data: Forecasts, model: str, by: ByArgument) -> None:
        self._data = replace(data, options=replace(data.options, weight=None, average=None))
        self.model = model
        # Single series have a table of their own.
        usual = [name for name in usual_factors(data) if (name,) != data.roles.series]
        chosen = [key for key in by_entries(by) if isinstance(key, str)]
        self._factors = [f for f in factors_of(data, [*chosen, *usual]) if not f.is_last]

    @cached_property
    @quietly
    def _rows(self) -> dict[str, Floats]:
        data = self._data
        terms = on_scored_rows(data, in_units(data, [self.model]), self.model)
        is_scored, error = terms.values[:2]
        y = data.numbers(data.roles.actual)
        miss = data.numbers(data.models[self.model].forecast or data.roles.actual) - y
        volume, miss = np.where(is_scored, [np.abs(y), miss], 0)
        return {"n": is_scored, "error": error, "volume": volume, "miss": miss, "squares": miss**2}

    def _by_segment(self, rows: dict[str, Floats]) -> pl.DataFrame:
        """The sums of all rows, and then of each `factor` and `label` with enough of them."""
        tables = [
            pl.DataFrame({"factor": "", "label": "", **{k: v.sum() for k, v in rows.items()}})
        ]
        for factor in self._factors:
            codes = factor.codes.astype(np.intp)
            sums = {name: np.bincount(codes, values) for name, values in rows.items()}
            tables.append(pl.DataFrame({"factor": factor.name, "label": factor.labels, **sums}))
        table = pl.concat(tables)
        is_large = pl.col("n") >= pl.max_horizontal(_FEWEST_ROWS, _LEAST_SHARE * pl.first("n"))
        # Two factors may cut the rows alike, as horizon and weekday do with weekly cutoffs.
        is_new = pl.struct(pl.col(*rows).round_sig_figs(9)).is_first_distinct()
        return table.filter((is_large & is_new) | (pl.row_index() == 0))

    def _with_shares(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(
            bias=pl.when(pl.col("volume") > 0).then(100 * pl.col("miss") / pl.col("volume")),
            error_share=pl.col("error") / self._rows["error"].sum(),
            volume_share=pl.col("volume") / self._rows["volume"].sum(),
        ).fill_nan(None)

    @cached_property
    def _all_segments(self) -> pl.DataFrame:
        table = self._with_shares(self._by_segment(self._rows))
        miss = table["miss"].to_numpy()
        shares = table["volume_share"].to_numpy()
        return table.with_columns(excess=pl.Series(excess(miss, shares, miss[0])))

    def _biased(self, least: float) -> pl.DataFrame:
        """The segments with a bias beyond that of the whole, and beyond what chance would give."""
        table = self._all_segments[1:]
        # Roughly the excess that any of these segments reaches by chance, one time in twenty.
        by_chance = (2 * pl.col("squares") * np.log(20 * max(len(table), 1))).sqrt()
        enough = pl.max_horizontal(by_chance, least / 100 * pl.col("volume"))
        table = table.filter(pl.col("excess") > enough).drop_nulls("bias")
        return table.sort("excess", descending=True, maintain_order=True)

    def _costly(self, ratio: float) -> pl.DataFrame:
        """The segments with `ratio` times their share of the error, and more than by chance."""
        enough = pl.max_horizontal(ratio, 1 + 4 / pl.col("n").sqrt()) * pl.col("volume_share")
        table = self._all_segments.filter(pl.col("error_share") > enough)
        return table.sort(pl.col("volume_share") - pl.col("error_share"), maintain_order=True)

    @property
    def segments(self) -> pl.DataFrame:
        """Those that stand out, each with its `label`, `bias`, `error_share` and `volume_share`."""
        both = pl.concat([self._biased(_A_BIAS).head(5), self._costly(1.2).head(3)])
        return both.unique("label", maintain_order=True)

    @property
    def worst_series(self) -> pl.DataFrame:
        """The five with the most error, by `ID`, with the columns of `segments`."""
        ids = self._data.ids().astype(np.intp)
        sums = {name: np.bincount(ids, self._rows[name]) for name in ("error", "volume", "miss")}
        table = pl.DataFrame(sums).with_row_index(ID).filter(pl.col("error") > 0)
        return self._with_shares(table.sort("error", descending=True, maintain_order=True).head(5))

    @property
    def total_bias(self) -> str:
        bias = self._all_segments["bias"][0]
        return f"In total, {self.model} forecasts {_too(bias)}." if bias else ""

    @cached_property
    @quietly
    def weakness(self) -> Finding:
        biased = self._biased(_A_LARGE_BIAS)
        whole = self._all_segments.row(0, named=True)
        horizons = self._all_segments.filter(factor=HORIZON)
        by_horizon = (horizons["error"] / horizons["n"]).to_numpy()
        is_high = pl.col("bias") > 0
        text = f"No clear weakness of {self.model} was found, such as a bias for some group or day."
        start = f"The main weakness of {self.model} is that"
        if whole["n"] < _FEWEST_ROWS:
            text = f"There are too few forecasts to find a weakness of {self.model}."
        elif len(biased) and biased["excess"][0] > abs(whole["miss"]) / 2:
            sides = biased.filter(is_high.is_first_distinct())
            faults = [f"{_too(bias)} for {label}" for bias, label in sides["bias", "label"].rows()]
            text = f"{start} it forecasts {', and '.join(faults)}."
            # A pattern is too high at some times, and too low at others.
            patterns = self._biased(_A_BIAS).filter(is_high.n_unique().over("factor") > 1)
            for factor, pattern in _PATTERNS.items():
                if factor in sides["factor"] and factor in patterns["factor"]:
                    text += f" It misses the {pattern} pattern."
        elif abs(whole["bias"] or 0) >= _A_BIAS:
            text = f"{start} it forecasts {_too(whole['bias'])} in total."
        elif len(costly := self._costly(1.3)):
            label, error, volume = costly["label", "error_share", "volume_share"].row(0)
            text = (
                f"{start} it misses most for {label}, which has {share_text(error)} of its error "
                f"but only {share_text(volume)} of the volume."
            )
        elif len(by_horizon) > 1 and 1.2 < (growth := by_horizon[-1] / by_horizon[0]) < np.inf:
            text = (
                f"{start} it gets worse further ahead. Its average miss is "
                f"{share_text(growth - 1)} larger at {horizons['label'][-1]} than at "
                f"{horizons['label'][0]}."
            )
        return Finding(text, "weakness", model=self.model, is_found=text.startswith(start))

    @cached_property
    def drift(self) -> pl.DataFrame | None:
        """By WAPE. None if there is too short a past to judge."""
        if not moves_through_time(self._data) or not self._data.models[self.model].forecast:
            return None
        table = drift(self._data, "wape", None, self.model).remove(kind="missing")
        return table if table["alarm"].count() else None

    def changes(self) -> Iterator[Finding]:
        alarms = [] if self.drift is None else self.drift.filter("alarm").rows(named=True)
        for alarm in alarms:
            since = time_text(alarm["since"])
            text = (
                f"{self.model} has become worse. Since {since} it misses by "
                f"{percent(alarm['after'])} of the actual values, and before by "
                f"{percent(alarm['before'])}."
            )
            if alarm["kind"] == "bias":
                side = "high" if alarm["after"] > 0 else "low"
                size = figure(abs(alarm["after"]))
                text = f"Since {since}, {self.model} forecasts too {side}, by {size} on average."
            yield Finding(text, "drift")

    def intervals(self, model: str, levels: list[float]) -> Finding:
        """Whether a model's interval nearest to 80% holds, in total and in each segment."""
        level = nearest(levels)
        measure = one_measure(self._data, f"coverage_{level:g}", requested=False)
        n, inside = on_scored_rows(self._data, measure, model).values
        off = pl.col("held") - level
        error = (level * (100 - level) / pl.col("n")).sqrt()
        allowed = pl.max_horizontal(min(5, (100 - level) / 2), 3 * error)
        table = self._by_segment({"n": n, "inside": inside})
        table = table.with_columns(held=(100 * pl.col("inside") / pl.col("n")).fill_nan(None))
        table = table.with_columns(side=off.sign() * (off.abs() > allowed), size=off.abs() / error)
        whole = table.row(0, named=True)
        faults = table[1:].filter(pl.col("side") != 0).sort("size", descending=True)
        words = {-1: "too narrow", 0: "about right", 1: "too wide", None: "untested"}
        verdict = words[whole["side"] if whole["n"] >= _FEWEST_ROWS else None]
        if (faults["side"] != (whole["side"] or 0)).any():
            sides = faults.unique("side", maintain_order=True).sort("side")["side", "label", "held"]
            verdict = ", and ".join(
                f"{words[side]} for {label} ({percent(held)})" for side, label, held in sides.rows()
            )
        text = (
            f"The {level:g}% interval of {model}, a range that should hold {level:g}% of the "
            f"actual values, held {percent(whole['held'])}. It is {verdict}."
        )
        return Finding(text, "intervals", is_off=verdict.startswith("too"))


def _too(bias: float) -> str:
    return f"{percent(abs(bias))} too {'much' if bias > 0 else 'little'}"


def is_one_long_run(data: Forecasts) -> bool:
    return data.has_one_fold_per_series and data.has_long_folds and shares_calendar(data.folds)


def moves_through_time(data: Forecasts) -> bool:
    """Along one forecast, a later error is one further ahead, and no sign of a change."""
    if data.has_one_fold_per_series:
        return is_one_long_run(data)
    return shares_calendar(data.folds)
