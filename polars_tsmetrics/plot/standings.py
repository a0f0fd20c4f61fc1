"""Charts with a row per model: its score, and its gap to the leader."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import altair as alt
import polars as pl

from .._data.forecasts import Forecasts
from .._expr.arguments import unknown
from .._expr.columns import as_list
from .._expr.words import counted
from .._findings import figures
from .._inference.axes import Across
from .._inference.comparisons import Standings, scores_to_test
from .._inference.significance import DECIDING
from .._scoring import ranking
from .._scoring.defaults import one_measure
from .._scoring.grouping import MODEL
from .._scoring.measures import Measure
from .._scoring.names import MetricsArgument
from .._scoring.slices import is_shown_relative, on_different_rows
from ..backtest import Backtest
from ..benchmark import Benchmark
from ._drawing import style
from ._drawing.colours import colours
from ._drawing.content import ChartContent, Names, data_of, leading

_MOST_ROWS, _NAME_BESIDE, _COLOURED = 30, 20, 6
_OTHERS = "Other models"
AVERAGES = {
    "mean": "The mean over series.",
    "pooled": "All series pooled.",
    "geometric": "The geometric mean over series, or pooled if a ratio is 0 or undefined.",
    "median": "The median over series.",
    "rank": "",
}
RELATIVE = "Against the other models, on the rows that each pair shares. Lower is better."
OWN_ROWS = "Each model is scored on its own rows."


@dataclass(frozen=True)
class _Shown:
    """The models that get a row, and those of them that have a colour of their own."""

    models: list[str]
    colours: dict[str, str]
    total: int

    @classmethod
    def of(cls, content: ChartContent, ranked: Sequence[str], named: Names = None) -> "_Shown":
        rows = leading(content.data.options.baseline, ranked, _MOST_ROWS)
        return cls(rows if named is None else as_list(named), content.colours, len(ranked))

    @classmethod
    def of_benchmark(cls, benchmark: Benchmark, ranked: list[str], named: Names) -> "_Shown":
        for name in (name for name in as_list(named) if name not in ranked):
            raise ValueError(unknown("model", name, ranked))
        rows = as_list(named) or leading(benchmark._baseline, ranked, _MOST_ROWS)
        best = leading(benchmark._baseline, ranked, _COLOURED)
        return cls(rows, {n: c for n, c in colours(best).items() if n in rows}, len(ranked))

    @property
    def note(self) -> str:
        return f"{len(self.models)} of {self.total} models are shown." * (
            len(self.models) < self.total
        )


def leaderboard(
    bt: Backtest[Any] | Benchmark, metric: MetricsArgument | None = None, *, models: Names = None
) -> alt.LayerChart:
    """The models' scores as `Backtest.leaderboard` has them, or a benchmark's win rates."""
    if isinstance(bt, Benchmark):
        return _win_rates(bt, metric, models)
    data = data_of(bt)
    measure = one_measure(data, metric)
    board = ranking.leaderboard(data, [measure], skill=False)
    ranked = board[MODEL].to_list()
    shown = _Shown.of(ChartContent.of(data, models, ranked=ranked), ranked, models)
    title = f"Models ranked by {measure.label}"
    if not is_shown_relative(data, measure):
        return _scores(data, shown, measure, board, title)
    texts = [figures.figure(value) for value in board["relative_skill"]]
    rows = board.select(MODEL, value="relative_skill", text=pl.Series(texts))
    heading = style.heading(title, [RELATIVE, shown.note])
    return _bars(shown, rows, f"Relative {measure.label}", heading)


def differences(
    bt: Backtest[Any] | Benchmark,
    metric: MetricsArgument | None = None,
    *,
    across: Across | None = None,
    models: Names = None,
) -> alt.LayerChart:
    """Each model's gap to the leader with its 95% interval, and who is still a contender."""
    if isinstance(bt, Benchmark):
        ratios = bt._ratios(metric)
        if (standings := ratios.standings()).gaps.is_empty():
            raise ValueError("differences needs two models.")
        table = standings.gaps.with_columns(pl.col("difference", "lower", "upper", *DECIDING) * 100)
        shown = _Shown.of_benchmark(bt, standings.board[MODEL].to_list(), models)
        return _gaps(shown, replace(standings, gaps=table), f"win rate on {ratios.label} (points)")
    data = data_of(bt)
    measure = one_measure(data, metric)
    standings = Standings.of(*scores_to_test(data, [measure], across))
    if standings.gaps.is_empty():
        raise ValueError(f"differences needs two models that {measure.name} can rank.")
    content = ChartContent.of(data, models, ranked=standings.board[MODEL].to_list())
    return gaps(content, measure, standings, models)


def _scores(
    data: Forecasts, shown: _Shown, measure: Measure, board: pl.DataFrame, title: str
) -> alt.LayerChart:
    texts = [figures.score_text(measure, value) for value in board[measure.name]]
    rows = board.select(MODEL, value=pl.col(measure.name).cast(pl.Float64), text=pl.Series(texts))
    scale = alt.Scale()
    if measure.metric.better == "nearer" and measure.ideal == 0 and measure.average != "rank":
        # Centred, and a percentage never so magnified that a trifle looks like a lean.
        sizes = rows["value"].filter(rows["value"].is_finite()).abs()
        reach = 1.15 * (max([float(measure.metric.unit.startswith("%")), *sizes]) or 1)
        scale = alt.Scale(domain=[-reach, reach], nice=False)
    notes = [AVERAGES[measure.average] * (data.n_series > 1), figures.which_way(measure)]
    notes += [OWN_ROWS * on_different_rows(data), shown.note]
    unit = figures.with_unit(measure, data.roles.actual)
    return _bars(shown, rows, unit, style.heading(title, notes), scale)


def gaps(
    content: ChartContent, measure: Measure, standings: Standings, named: Names = None
) -> alt.LayerChart:
    unit = figures.with_unit(measure, content.data.roles.actual)
    shown = _Shown.of(content, standings.board.drop_nulls("rank")[MODEL].to_list(), named)
    return _gaps(shown, standings, unit.replace("(%", "(points, %").replace(", %)", ")"))


def _win_rates(
    benchmark: Benchmark, metric: MetricsArgument | None, named: Names
) -> alt.LayerChart:
    ratios = benchmark._ratios(metric)
    board = ratios.leaderboard().with_columns(pl.col("^win_rate.*$") * 100)
    texts = pl.Series([figures.percent(rate) for rate in board["win_rate"]])
    rows = board.select(
        MODEL, value="win_rate", lower="win_rate_lower", upper="win_rate_upper", text=texts
    )
    notes = [
        f"Against all rivals on {counted(ratios.values.shape[1], 'task')}. Higher is better.",
        "Lines: 95% intervals.",
    ]
    shown = _Shown.of_benchmark(benchmark, board[MODEL].to_list(), named)
    title = style.heading(f"Models ranked by win rate on {ratios.label}", [*notes, shown.note])
    return _bars(
        shown,
        rows,
        "Win rate (%)",
        title,
        alt.Scale(domain=[0, 100]),
    )


def _gaps(shown: _Shown, standings: Standings, unit: str) -> alt.LayerChart:
    leader, table = standings.board[MODEL][0], standings.gaps
    first = pl.DataFrame(
        {MODEL: [leader], "difference": 0.0, "is_contender": leader in standings.contenders}
    )
    rows = pl.concat(
        [first, table.select(*first.columns, "lower", "upper", "p_value", *DECIDING)],
        how="diagonal",
    )
    shown = replace(shown, models=as_list([leader, *shown.models]))
    standing = pl.when("is_contender").then(pl.lit("contender")).otherwise(pl.lit("behind"))
    base, legend, rows, names = _rows(shown, rows.with_columns(standing=standing))
    x: dict[str, Any] = {"axis": style.numbers(f"Gap in {unit}"), "scale": style.snug(padding=12)}
    tips = [
        style.text_tip("model"),
        style.text_tip("standing"),
        style.number_tip("difference", "Gap"),
    ]
    tips += [
        style.number_tip("lower", "From"),
        style.number_tip("upper", "To"),
        alt.Tooltip("p_value:Q", title="p", format=".2~g"),
    ]
    base = base.encode(color=legend.colour)
    is_in = alt.when(alt.datum.is_contender).then(alt.value(1)).otherwise(alt.value(0))
    layers = [
        base.mark_point(size=90, strokeWidth=2).encode(
            x=alt.X("difference:Q", **x), fill=legend.colour, fillOpacity=is_in, tooltip=tips
        ),
        alt.Chart({"values": [{"zero": 0}]}).mark_rule(color=style.MUTED).encode(x="zero:Q"),
        *names,
    ]
    notes = ["Filled: the leader, and the models that cannot be told from it."]
    if table["p_value"].count():
        layers.append(base.mark_rule(strokeWidth=3).encode(x=alt.X("lower:Q", **x), x2="upper:Q"))
        low, high = DECIDING
        layers.append(
            base.mark_rule(strokeWidth=1).encode(x=alt.X(f"{low}:Q", **x), x2=f"{high}:Q")
        )
        for end in DECIDING:
            layers.append(base.mark_tick(size=11, thickness=1.5).encode(x=alt.X(f"{end}:Q", **x)))
        notes = [
            "Thick lines: 95% intervals. Between the ticks: the gaps that stay plausible for the "
            f"best of {len(table) + 1} models. Filled: the leader, and those whose ticks reach 0."
        ]
    else:
        notes.append(f"No intervals: {table['test'][0].removeprefix('none: ')}.")
    name = figures.short_names(standings.board[MODEL].to_list(), style.LONGEST_LABEL)[0]
    title = style.heading(f"Gap to {name}", [*notes, shown.note])
    return style.layered(layers, rows, title, [legend.pick], _height(rows, names))


def _bars(
    shown: _Shown,
    rows: pl.DataFrame,
    unit: str,
    title: alt.Title,
    scale: alt.Scale | None = None,
) -> alt.LayerChart:
    value, axis = pl.col("value"), style.numbers(unit)
    # A label stands right of its bar, or right of 0 if the bar points left or is missing.
    rows = rows.with_columns(
        text_at=pl.when(value.is_finite())
        .then(pl.max_horizontal(value, pl.col("^upper$"), 0))
        .otherwise(0.0)
    )
    base, legend, rows, names = _rows(shown, rows)
    base = base.encode(tooltip=[style.text_tip("model"), style.number_tip("value", "Score")])
    layers = [
        base.mark_bar(height=15).encode(
            x=alt.X("value:Q", axis=axis, scale=scale or alt.Scale()), color=legend.colour
        ),
        base.mark_text(align="left", dx=5, color=style.INK).encode(
            x=alt.X("text_at:Q", axis=axis), text="text:N"
        ),
    ]
    if "lower" in rows.columns:
        layers.append(
            base.mark_rule(color=style.INK).encode(x=alt.X("lower:Q", axis=axis), x2="upper:Q")
        )
    return style.layered([*layers, *names], rows, title, [legend.pick], _height(rows, names))


def _rows(
    shown: _Shown, rows: pl.DataFrame
) -> tuple[alt.Chart, style.Legend, pl.DataFrame, list[alt.Chart]]:
    """A chart with a row per model. Long names stand above their rows, to leave the width free."""
    rows = rows.filter(pl.col(MODEL).is_in(shown.models))
    group = pl.when(pl.col(MODEL).is_in(list(shown.colours))).then(MODEL).otherwise(pl.lit(_OTHERS))
    labels = figures.short_names(rows[MODEL].to_list(), style.LONGEST_LABEL)
    rows = rows.with_columns(group=group, label=pl.Series(labels))
    others = {_OTHERS: style.GREY} if set(shown.models) - set(shown.colours) else {}
    legend = style.Legend({**shown.colours, **others}, "group")
    is_beside = max(map(len, shown.models)) <= _NAME_BESIDE
    if not is_beside:
        legend.colour = legend.colour.legend(None)
    axis = style.axis(
        None, labelFontSize=12, labelColor=style.INK, ticks=False, domain=False, labelPadding=8
    )
    scale = alt.Scale(type="point", domain=rows[MODEL].to_list(), padding=0.7)
    base = alt.Chart().encode(
        y=alt.Y("model:N", scale=scale, axis=axis if is_beside else None), opacity=legend.opacity()
    )
    above = base.mark_text(align="left", x=4, dy=-16, fontSize=12, color=style.INK).encode(
        text="label:N"
    )
    return base, legend, rows, [] if is_beside else [above]


def _height(rows: pl.DataFrame, names: Sequence[alt.Chart]) -> int:
    return (38 if names else 26 if len(rows) < 12 else 20) * len(rows) + 10
