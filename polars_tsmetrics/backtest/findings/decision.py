"""Whether a challenger may replace the champion. The gate and the summary both decide by this."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from ..._util.arrays import Flags, Floats, Integers, quietly
from ..column_names import CUTOFF, ID
from ..data.availability import all_of
from ..inference.comparisons import BY_ACTUAL, SIGNIFICANT, gaps_by_group
from ..inference.gap_tests import DOES_NOT_VARY
from ..measures.defaults import in_units
from ..measures.measures import allow_fallback
from ..scoring.pairs import for_pairs
from ..statistics.grouping import Grouping, factorize
from ..statistics.row_terms import RowTerms, is_scored
from .evidence import Evidence
from .figures import labels_of
from .finding import Finding

Outcome: TypeAlias = Literal["pass", "fail", "undecided"]
# With fewer periods or series, even winning all of them is more likely than 5% by chance.
_FEWEST = 5
_RUINOUS = 10


class Decision:
    """The tests of a challenger against a champion, and what follows from them.

    Attributes:
        tests: A line for the whole, one per segment, and one for any rows that the metric cannot
            score. Each has a `label`, its `metric` and its `outcome`.
        doubt: Why a challenger that tests as good enough does not pass, if it does not.
        outcome: On the rows that both models forecast.
    """

    def __init__(
        self, found: Evidence, challenger: str, champion: str, margin: float, grouping: Grouping
    ) -> None:
        self._found = found
        self._data = data = found.data
        self._names = (challenger, champion)
        self._margin = margin
        self._grouping = grouping
        self.unit = in_units(data, self._names)
        whole = found.gap(challenger, champion, margin)

        ours, theirs = map(self._columns, self._names)
        rows = data.read([*ours, *theirs])
        has_ours = all_of(rows, ours)
        has_theirs = all_of(rows, theirs)
        self.n_lacking = int((has_theirs & ~has_ours).sum())
        self.n_unjudged = int((has_ours & ~has_theirs).sum())
        shared = rows.filter(has_ours & has_theirs)
        agree = (shared[a].eq_missing(shared[b]).all() for a, b in zip(ours, theirs, strict=True))
        self.is_identical = len(shared) > 0 and all(agree)

        tests = [whole.with_columns(label=pl.lit("overall"))]
        if grouping.keys.width:
            gaps = gaps_by_group(data, found.measure, grouping, found.across, [self._names], margin)
            tests.append(gaps.with_columns(label=pl.Series(labels_of(grouping.keys))))
        tests = [test.with_columns(metric=pl.lit(found.measure.name)) for test in tests]
        self.n_unscored = 0
        if whole["rows"].item() < len(data.rows) and (unscored := self._unscored()).any():
            self.n_unscored = int(unscored.sum())
            tests.append(self._test_of_unscored(unscored))
        self.tests = _judged(pl.concat(tests, how="diagonal_relaxed"))

        outcomes = self.tests["outcome"]
        self.outcome: Outcome = "fail" if "fail" in outcomes else outcomes[0]
        self.doubt: Finding | None = None
        if self.is_identical:
            self.outcome = "pass"
        elif self.outcome != "fail" and (self.tests["p_no_worse"][:1] < SIGNIFICANT).any():
            self.doubt = self._doubt()
            self.outcome = "undecided" if self.doubt else "pass"
        if outcomes[0] != "fail" and self.outcome != "fail":
            self.tests[0, "outcome"] = self.outcome

    def _columns(self, model: str) -> list[str]:
        measure = self._found.measure
        columns = measure.components[-1].columns(self._data.models[model])
        if columns is None:
            raise ValueError(
                f"{model!r} makes no forecast of the kind that {measure.name} scores. Choose "
                "another metric."
            )
        return columns

    @cached_property
    @quietly
    def _errors(self) -> Floats:
        """Of both models on each row, in the actual's units. NaN for both if one has none."""
        terms = (RowTerms.of(self._data, self.unit, model) for model in self._names)
        errors = np.array([own.formula.scores(own.values) for own in terms])
        return np.where(np.isnan(errors).any(axis=0), np.nan, errors)

    def _unscored(self) -> Flags:
        """The rows that both models forecast, and that are not behind the metric's score."""
        found = self._found
        table = found.scores.table
        counted = for_pairs(
            found.scores, found.pair(*self._names), lambda p: {"": p.sides(p.scores.counted)[0][0]}
        )
        is_counted = np.isin(self._data.ids(), table.column(ID)[table.series.firsts][counted[""]])
        for model in self._names:
            is_counted &= is_scored(self._data, found.measure.components[-1], model)
        return np.asarray(~is_counted & ~np.isnan(self._errors[0]))

    def _test_of_unscored(self, unscored: Flags) -> pl.DataFrame:
        data = self._data.filter(unscored)
        data = replace(data, options=replace(data.options, weight=None))
        test = gaps_by_group(
            data, self.unit, Grouping(), self._found.across, [self._names], self._margin
        )
        return test.with_columns(
            label=pl.lit(f"the rows that {self._found.measure.label} cannot score"),
            metric=pl.lit(self.unit.name),
            is_ruinous=bool(self._is_ruinous(unscored.astype(int))[1]),
        )

    def _doubt(self) -> Finding | None:
        challenger, champion = self._names
        data = self._data
        n = self.tests["n"][0]
        if n < _FEWEST:
            kind = "series" if self._found.axis == "series" else "periods"
            return Finding(f"it was seen in only {n} {kind}", "too_few", n=n)

        periods = data.read([data.roles.time if data.has_one_fold_per_series else CUTOFF])
        parts = {
            "series": (data.series.drop(ID), data.ids()),
            "period": factorize(periods),
            "segment": (self._grouping.keys, self._grouping.per_row(data)),
        }
        for kind, (keys, codes) in parts.items():
            if keys.width and (is_ruinous := self._is_ruinous(codes)).any():
                [which] = labels_of(keys[int(is_ruinous.argmax())])
                text = f"{challenger} has over ten times the error of {champion} in some {kind}"
                return Finding(text, "ruinous", which=which)

        for unit in self._found.most_favourable(challenger, champion):
            is_its = data.read([unit.values.name]).to_series().is_in(unit.values.implode())
            rest = data.filter(~is_its.fill_null(False).to_numpy())
            measure = allow_fallback(self._found.measure)
            test = gaps_by_group(
                rest, measure, Grouping(), self._found.across, [self._names], self._margin
            )
            if not (_judged(test)["p_no_worse"] < SIGNIFICANT).any():
                text = f"the evidence is too weak without its best {unit.kind}"
                return Finding(text, f"rests_on_one_{unit.kind}", which=unit.label)
        return None

    def _totals(self, codes: Integers) -> list[Floats]:
        """For each part of the rows: how many have errors, and the sum of each model's."""
        codes = codes.astype(np.intp)
        return [np.asarray(np.bincount(codes, values), float) for values in self._terms]

    @cached_property
    def _terms(self) -> list[Floats]:
        has_errors = ~np.isnan(self._errors[0])
        return [has_errors.astype(float), *np.where(has_errors, self._errors, 0)]

    @cached_property
    def _typical_miss(self) -> float:
        """The champion's mean error on its median series, among those that have any."""
        n, _, theirs = self._totals(self._data.ids())
        means = theirs[theirs > 0] / n[theirs > 0]
        return float(np.median(means)) if len(means) else 0.0

    @quietly
    def _is_ruinous(self, codes: Integers) -> Flags:
        """For each part of the rows: whether the challenger has ten times the champion's error.

        The champion's typical miss is added to its total, so that luck on a few rows is not enough.
        The challenger must also miss by more than that, so that trifles do not count.
        """
        n, ours, theirs = self._totals(codes)
        typical = self._typical_miss
        return np.asarray((ours > _RUINOUS * (theirs + typical)) & (ours > n * typical))


def _judged(tests: pl.DataFrame) -> pl.DataFrame:
    """With the one-sided `p_worse` and `p_no_worse`, and the `outcome` that they give."""
    absent = {"period_losses": None, "series_losses": None, "is_ruinous": False}
    tests = tests.with_columns(**{name: v for name, v in absent.items() if name not in tests})
    excess = pl.col("excess")
    # Only the sign test applies if the gap never varies, or if the champion's score is infinite.
    never_loses = (excess == -np.inf) & (pl.col("period_losses") + pl.col("series_losses") == 0)
    takes_sign_test = ((pl.col("test") == DOES_NOT_VARY) & (excess != 0)) | never_loses
    is_infinite = (excess == np.inf) & ~pl.col("test").str.contains(BY_ACTUAL)
    tail = pl.when(takes_sign_test).then(0.5 ** pl.col("n")).otherwise(pl.col("p_value") / 2)
    tail = pl.when(is_infinite).then(0.0).otherwise(tail)
    worse = pl.when(excess > 0).then(tail).otherwise(1 - tail)
    tests = tests.with_columns(
        p_worse=(worse * worse.count()).clip(0, 1),
        p_no_worse=pl.when(excess > 0).then(1 - tail).otherwise(tail),
    )
    outcome = pl.when((pl.col("p_worse") < SIGNIFICANT) | pl.col("is_ruinous")).then(pl.lit("fail"))
    passes = (pl.col("p_no_worse") < SIGNIFICANT) & (pl.col("n") >= _FEWEST)
    return tests.with_columns(
        outcome=outcome.when(passes).then(pl.lit("pass")).otherwise(pl.lit("undecided"))
    )
