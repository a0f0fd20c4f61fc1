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

    def segment(self, words):
        if found := re.fullmatch(r"where (\w+) is (.*)", words):
            return pl.col(found[1]).cast(pl.String) == found[2]
        if words.startswith("Without"):
            return pl.col("ds").cast(pl.String) != words.split()[1].rstrip(",")
        return pl.col("ds").dt.to_string("on %As") == words

    def bias(self, model, where=True):
        rows = self.rows.drop_nulls([model, "y"]).filter(where)
        return rows.select(100 * (pl.col(model) - Y).sum() / Y.abs().sum()).item()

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
    """Each bias in the text, with the words that say on which rows."""
    bias = rf"(Without \S+ it forecasts )?{NUMBER}% too (much|little)(?: ((?:where|on) [^,.]*))?"
    return [
        (float(size) * (1 if side == "much" else -1), without or where)
        for without, size, side, where in re.findall(bias, text)
    ]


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
    assert said.pop("weakness") in text

    if intervals := said.pop("intervals", None):
        segments = re.findall(r"It is too \w+ (.*?):", intervals)
        parts = [plain.held(a, plain.segment(words)) for words in segments]
        check(intervals, [80, 80, plain.held(a), *parts])
    said.pop("drift", None)
    for change in re.findall(r"has become worse. Its (.*?) before", text):
        since = re.search(r"\d{4}-\d\d-\d\d", change)[0]
        days = (pl.col("ds").dt.date() - pl.lit(since).str.to_date()).dt.total_days()
        sides = [days >= 0, days.is_between(-182, -1)]
        errors = [plain.rows.filter(side).select(plain.error(a)).item() for side in sides]
        check(change.replace(since, ""), [*errors, 182])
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
        assert "too wide where target_type is Deaths: there it held 95.3%" in str(bt.summary(by=by))


def test_words_about_bias_give_the_total(published, written):
    assert "In total, Mean14 forecasts 1.7% too little." in prose(written(m5(published)[0]))
