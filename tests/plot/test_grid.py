"""`columns=` draws a grid of series."""

import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics import plot

from ..helpers.charts import BT, noise, values
from ..helpers.drawn import Drawn

SHOPS = noise(15, 30).with_columns(
    pl.format("shop {}", "unique_id"),
    pl.col("y", "f") * 10.0 ** (pl.col("unique_id") % 3),
    secret=pl.lit("Rumpelstiltskin"),
)


def test_each_panel_has_the_lines_of_its_own_series(show):
    some = SHOPS.filter(pl.col("unique_id").str.contains(r" [0-4]$"))
    page = show(plot.windowed_error(some, "f", 4, columns=3))
    assert page.tab.locator("select").count() == 0
    for panel, (_, own) in enumerate(some.group_by("unique_id", maintain_order=True)):
        misses = (own["f"] - own["y"]).abs().to_numpy()
        right = [misses[max(row - 3, 0) : row + 1].mean() for row in range(1, 30)]
        assert values(page.points("f", panel)) == pytest.approx(right)
        heights = [point["py"] for point in page.lines(panel)["f"] if point["defined"]]
        assert max(heights) - min(heights) > 100, "the panel shares its y axis"
    assert "Rumpelstiltskin" not in page.tab.content()


@pytest.mark.parametrize("chart", [plot.prediction, plot.windowed_error, plot.streak])
def test_twelve_series_at_most_as_the_dropdown_ranks_them(chart, tmp_path):
    wild = SHOPS.with_columns(f=pl.when(unique_id="shop 12").then(1e6).otherwise("f"))
    grid = chart(wild, "f", columns=3)
    drawn = Drawn(plot.save(grid, tmp_path / "grid.svg").read_text("utf-8"))
    shops = [text for text in drawn.texts if text.startswith("shop")]
    assert list(drawn.faults()) == [] and len(set(shops)) == 12 and shops[0] == "shop 12"
    assert any("12 of 15 series" in text for text in drawn.texts)
    assert plot.save(grid, tmp_path / "grid.png").stat().st_size > 20_000


def test_long_series_are_thinned_and_none_is_dropped():
    grid = plot.prediction(noise(12, 20_000), "f", columns=4)
    assert len(grid.concat) == 12 and len(grid.to_json(indent=None)) < 4e6


def test_folds_that_overlap_keep_their_dropdown_of_horizons(show):
    page = show(plot.prediction(BT, "a", columns=2))
    before = page.points("a", 3)
    page.choose(0, "2 steps ahead")
    assert [time for time, _ in page.points("a", 3)] == [time + 1 for time, _ in before]


def test_a_bad_number_of_columns():
    with pytest.raises(ValueError, match="columns must be a whole number"):
        tsm.plot.streak(SHOPS, "f", columns=0)
