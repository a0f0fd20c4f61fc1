"""A chart that Altair lets you build either draws properly, or raises an error with the remedy."""

import io
import pickle
from functools import cache

import altair as alt
import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics import plot

from ..helpers.charts import BT, CHARTS, LONG, PANEL, many_models
from ..helpers.drawn import Drawn

# Altair says so when a chart is joined with itself.
pytestmark = pytest.mark.filterwarnings("ignore:Automatically deduplicated")
RULE = alt.Chart(pl.DataFrame({"at": [1]})).mark_rule(color="red").encode(x=alt.value(30))
DARK = alt.Color("model:N", scale=alt.Scale(scheme="dark2"))
SEVERAL_PANELS = {"dashboard", "residuals", "drift", "grid"}
WAYS = {
    "alone": lambda chart: chart,
    "| itself": lambda chart: chart | chart,
    "& itself": lambda chart: chart & chart,
    "| leaderboard": lambda chart: chart | made("leaderboard"),
    "& convergence": lambda chart: chart & made("convergence"),
    "+ rule": lambda chart: chart + RULE,
    "encode + rule": lambda chart: chart.encode(color=DARK) + RULE,
    "rule, encode": lambda chart: (chart + RULE).encode(color=DARK),
    "facet": lambda chart: chart.facet("unique_id:N"),
    "properties": lambda chart: chart.properties(width=333, title="Mine"),
}


@cache
def made(name):
    return CHARTS[name][0]()


def by_altair(chart):
    svg = io.StringIO()
    chart.save(svg, format="svg")
    return Drawn(svg.getvalue())


def by_us(chart, folder):
    return Drawn(plot.save(chart, folder / "chart.svg").read_text("utf-8"))


def remedy(name, way):
    """The words of the error that this way must raise for this chart, if it must."""
    if way == "facet":
        return "columns=3"
    if name in SEVERAL_PANELS and "rule" in way:
        return "configure_range" if way == "encode + rule" else r"concat\[0\] \+= layer"
    return "by the field 'run'" if name == "convergence" and "encode" in way else None


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", CHARTS)
def test_every_chart_in_every_way(name, way, tmp_path):
    if words := remedy(name, way):
        with pytest.raises((TypeError, ValueError), match=words):
            WAYS[way](made(name))
        return
    chart = WAYS[way](made(name))
    drawn = by_altair(chart)
    assert list(drawn.faults()) == []
    if "rule" in way:
        assert "red" in [rule.get("stroke") for rule in drawn.marks("rule")]
    if "encode" in way and name not in ("tradeoff", "explain", "differences"):
        assert "#1b9e77" in [m.get("stroke") or m.get("fill") for m in drawn.root.iter()]
    if way == "properties":
        assert any(text.startswith("Mine") for text in drawn.texts)
        assert "333" in [line.get("x2") for line in drawn.root.iter()]
    if way in ("| itself", "& convergence"):
        assert list(by_us(chart, tmp_path).faults()) == []


@pytest.mark.parametrize("name", CHARTS)
def test_all_charts_joined_with_one_draw_in_a_page(name, show):
    page = show((made(name) | made("dashboard")) & made(name))
    drawn = Drawn(
        page.tab.locator(".chart svg").evaluate("svg => new XMLSerializer().serializeToString(svg)")
    )
    assert list(drawn.faults()) == []


@pytest.mark.parametrize("chart", ["prediction", "dashboard", "residuals", "by_horizon", "pit"])
def test_twelve_models_have_twelve_colours(chart, tmp_path):
    chart = getattr(plot, chart)(tsm.Backtest(many_models()), models=LONG)
    for drawn in (by_altair(chart), by_us(chart, tmp_path)):
        assert list(drawn.faults()) == [] and max(map(len, drawn.legends())) == 12


def test_long_names_get_entries_of_their_own_words():
    names = [
        f"{model}(season_length=12, stepwise=False, approximation=True, nmodels=94, {last})"
        for model, key in (("AutoARIMA", "max_p"), ("LGBMRegressor", "depth"))
        for last in (f"{key}=3", f"{key}=5")
    ]
    frame = PANEL.select("unique_id", "ds", "y", **dict.fromkeys(names, "a"))
    [entries] = by_altair(plot.windowed_error(frame, names, 3)).legends()
    assert [name for name, _ in entries] == [
        "AutoARIMA … max_p=3", "AutoARIMA … max_p=5",
        "LGBMRegressor … depth=3", "LGBMRegressor … depth=5",
    ]  # fmt: skip


def test_a_title_of_the_users_keeps_the_series_and_what_the_marks_mean():
    drawn = by_altair(made("streak").properties(title="Mine"))
    assert "Mine: s0" in drawn.texts and "Luck" in drawn.texts
    assert any("Dotted lines" in text for text in drawn.texts)


def test_a_domain_of_the_users_decides_the_colours():
    scale = alt.Scale(domain=["b", "a"], range=["teal", "orange"])
    [entries] = by_altair(
        made("windowed_error").encode(alt.Color("model:N", scale=scale))
    ).legends()
    assert [(name, look[0]) for name, look in entries] == [("b", "teal"), ("a", "orange")]


@pytest.mark.parametrize("name", ["prediction", "dashboard", "grid"])
def test_a_chart_pickles_and_streamlit_knows_it(name):
    from streamlit.type_util import is_altair_chart

    copy = pickle.loads(pickle.dumps(made(name)))
    assert copy.to_json() == made(name).to_json() and is_altair_chart(copy)


def test_a_bar_for_each_model_in_a_frame_of_the_charts_own_height():
    """Streamlit fits the whole chart, with its title and axis, into the height that it names."""
    fitted = plot.leaderboard(BT).properties(autosize={"type": "fit", "contains": "padding"})
    assert list(by_altair(fitted).faults()) == []
