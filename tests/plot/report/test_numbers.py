"""Each number in the report's sentences, computed again from `to_frame()` on real data."""

import re

import polars as pl
import pytest

import polars_tsmetrics as tsm
from polars_tsmetrics.plot._drawing import sequences

from ...helpers.report_text import first_screen, prose

Y = pl.col("y")
NUMBER = r"(\d[\d,]*(?:\.\d+)?)"
ENSEMBLE = "EuroCOVIDhub-ensemble"
UMASS = "UMass-MechBayes"


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    """The sentences do not depend on how many series the last chart holds."""
    monkeypatch.setattr(sequences, "PAGE_VALUES", 60_000)


def m3(published):
    frames = [published(f"m3_backtest/{name}.parquet") for name in ("forecasts", "history")]
    return tsm.Backtest(frames[0], history=frames[1], season_length=12), ["unique_id"], "mase"


def hub(published):
    bt = tsm.Backtest(
        published("covid_hub/quantiles.parquet"), rows="own", models=[ENSEMBLE, UMASS]
    )
    return bt, ["unique_id"], "mae"


def m5(published):
    keys = ["item_id", "store_id"]
    sales = published("m5/sales.parquet").join(published("m5/products.parquet"), keys)
    options = {"series": keys, "weight": "weight", "baselines": ["Mean14", "Naive"]}
    return tsm.Backtest.run(sales, horizon=7, folds=2, **options), keys, "rmse"


def power(published):
    return tsm.Backtest(published("power/forecasts.parquet")), ["unique_id"], "mae"


class Plain:
    """The report's quantities, by plain formulas."""

    def __init__(self, bt, keys, metric):
        self.keys = keys
        self.metric = metric
        self.rows = bt.to_frame().join(bt.folds.select(*keys, "cutoff", "scale"), [*keys, "cutoff"])
        if bt.history is not None:
            extra = bt.history.drop("ds", "y").unique(keys)
            self.rows = self.rows.join(extra, keys, suffix=" of the history")
        if "weight" not in self.rows:
            self.rows = self.rows.with_columns(weight=1.0)

    def error(self, model):
        miss = (pl.col(model) - Y).abs()
        squared = (miss**2).mean().sqrt()
        return {"mae": miss.mean(), "mase": (miss / pl.col("scale")).mean(), "rmse": squared}[
            self.metric
        ]

    def by_series(self, a, b, *by):
        shared = self.rows.drop_nulls([a, b, "y"]).group_by(*by, *self.keys)
        return shared.agg(pl.mean("weight"), a=self.error(a), b=self.error(b))

    def means(self):
        return [(pl.col(side) * pl.col("weight")).sum() / pl.sum("weight") for side in "ab"]

    def lead(self, a, b):
        ours, theirs = self.by_series(a, b).select(self.means()).row(0)
        return [100 * (1 - ours / theirs), ours, theirs]

    def wins(self, scores):
        gap = scores["b"] - scores["a"]
        is_tie = gap.abs() <= 1e-11 * scores["a"]
        return [((gap > 0) & ~is_tie).sum(), len(gap), *([is_tie.sum()] if is_tie.any() else [])]

    def period_wins(self, a, b):
        return self.wins(self.by_series(a, b, "cutoff").group_by("cutoff").agg(self.means()))

    def segment(self, label):
        ds = pl.col("ds")
        if label.endswith(":00"):
            return ds.dt.hour() == int(label[:-3])
        if " " not in label:
            return ds.dt.to_string("%A") == label
        name, value = label.split(" ", 1)
        return pl.col(name).cast(pl.String) == value

    def bias(self, model, where=True):
        rows = self.rows.drop_nulls([model, "y"]).filter(where)
        return rows.select(100 * (pl.col(model) - Y).sum() / Y.abs().sum()).item()

    def share(self, values, where):
        return self.rows.select(100 * values.filter(where).sum() / values.sum()).item()

    def held(self, model, where=True):
        inside = Y.is_between(f"{model}-lo-80", f"{model}-hi-80")
        return self.rows.filter(where).select(100 * inside.mean()).item()


def check(sentence, right):
    """All the numbers in the sentence, each to the digits that it shows."""
    shown = re.findall(rf"(?<![\w.:]){NUMBER}(?![\w:])", sentence)
    assert len(shown) == len(right), sentence
    for text, value in zip(shown, right, strict=True):
        half_digit = 0.5001 * 10.0 ** -len(text.partition(".")[2])
        assert abs(float(text.replace(",", "")) - value) <= half_digit, sentence


def signed(text):
    """Each bias in the text, with its segment."""
    found = re.findall(rf"{NUMBER}% too (much|little)(?: for (.*?)(?:, and|\.(?: |$)))?", text)
    return [(float(size) * (1 if side == "much" else -1), label) for size, side, label in found]


@pytest.mark.parametrize("make", [m3, hub, m5, power])
def test_the_numbers_in_the_sentences(make, published, written):
    bt, keys, metric = make(published)
    plain = Plain(bt, keys, metric)
    summary = bt.summary(metric)
    path = written(bt, metric)
    text = prose(path)
    a, b = summary.leaderboard["model"][:2]
    assert summary.headline == f"Use {a}." and path.read_text("utf-8").count("<h2>") <= 9
    assert not re.search(r"\w=|\w\(|\[", first_screen(path))
    assert all(finding in first_screen(path) for finding in summary.findings)

    said = {finding.code: finding for finding in summary.findings}
    check(said.pop("lead"), plain.lead(a, b))
    periods = plain.period_wins(a, b)
    check(said.pop("wins"), plain.wins(plain.by_series(a, b)) + (periods if periods[1] > 1 else []))

    biases = signed(text)
    assert "" in dict(map(reversed, biases))
    for bias, label in biases:
        assert bias == round(plain.bias(a, plain.segment(label) if label else True), 1)
    weakness = said.pop("weakness")
    miss = (pl.col(a) - Y).abs()
    if found := re.search(r"misses most for (.*), which has (.*)", weakness):
        check(
            found[2], [plain.share(values, plain.segment(found[1])) for values in (miss, Y.abs())]
        )
    elif "further ahead" in weakness:
        errors = plain.rows.group_by("horizon").agg(e=miss.mean()).sort("horizon")["e"]
        check(weakness, [100 * (errors[-1] / errors[0] - 1), len(errors), 1])
    else:
        assert signed(weakness)

    if intervals := said.pop("intervals", None):
        labels = re.findall(r"too \w+ for (.*?) \(", intervals)
        parts = [plain.held(a, plain.segment(label)) for label in labels]
        check(intervals, [80, 80, plain.held(a), *parts])
    if change := said.pop("drift", None):
        since = pl.lit(re.search(r"\d{4}-\d\d-\d\d", change)[0]).str.to_date()
        days = (pl.col("ds").dt.date() - since).dt.total_days()
        sides = [days >= 0, days.is_between(-182, -1)]
        wapes = [100 * miss.filter(side).sum() / Y.abs().filter(side).sum() for side in sides]
        check(change.split("misses by")[1], [plain.rows.select(wape).item() for wape in wapes])
    if skipped := said.pop("missing_rows", None):
        check(skipped, [100 * plain.rows[b].is_null().mean()])
        check(said.pop("own_rows"), [plain.rows[b].count(), len(plain.rows)])
    assert set(said) <= {"sureness", "metric", "models"}

    # The sentences under the charts count the points at which the leader is first.
    if metric != "rmse" and len(bt.models) == 2:
        steps = plain.by_series(a, b, "horizon").group_by("horizon").agg(plain.means())
        shown = re.findall(rf"{re.escape(a)} is first at (\d+) of the (\d+) points", text)
        assert [list(map(int, pair)) for pair in shown] == [plain.wins(steps), periods]


def test_distributions_are_compared_on_the_rows_that_they_share(published):
    rows = published("covid_hub/quantiles.parquet")
    bt = tsm.Backtest(rows, rows="own", models=[ENSEMBLE, UMASS])
    assert "other_winner" not in [finding.code for finding in bt.summary().findings]
    assert "(41.65 against 52.83)" in str(bt.summary("wis"))
    for by in (None, "target_type"):
        assert "too narrow for target_type Cases (68.0%)" in str(bt.summary(by=by))


def test_words_about_bias_give_the_total(published, written):
    assert "In total, Mean14 forecasts 1.7% too little." in prose(written(m5(published)[0]))
