"""Whether a challenger may replace the champion. The gate and the summary both decide by this."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from ..._util.arrays import Flags
from ..column_names import ID
from ..data.availability import all_of
from ..inference.comparisons import BY_ACTUAL, SIGNIFICANT, gaps_by_group
from ..inference.gap_tests import DOES_NOT_VARY
from ..scoring.pairs import for_pairs
from ..statistics.grouping import Grouping
from ..statistics.row_terms import is_scored
from .evidence import Evidence
from .figures import labels_of
from .finding import Finding
from .harm import Errors

Outcome: TypeAlias = Literal["pass", "fail", "undecided"]
# With fewer periods or series, even winning all of them is more likely than 5% by chance.
_FEWEST = 5


class Decision:
    """The tests of a challenger against a champion, and what follows from them.

    Attributes:
        tests: A line for the whole, one per segment, and one for any rows that the metric cannot
            score. Each has a `label`, its `metric` and its `outcome`.
        harm: The check in the actual's units that the challenger breaks, if any.
        doubt: Why a challenger that tests as good enough does not pass, if it does not.
        p_value: Of the weaker test, without the challenger's best series or its best period.
        outcome: On the rows that both models forecast.
    """

    def __init__(
        self, found: Evidence, challenger: str, champion: str, margin: float, grouping: Grouping
    ) -> None:
        self._found = found
        self._data = data = found.data
        self._names = (challenger, champion)
        self._margin = margin
        whole = found.gap(challenger, champion, margin)

        ours, theirs = map(self._columns, self._names)
        self.errors = Errors(data, self._names, found.measure)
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
        if whole["rows"].item() < len(data.rows) and (unscored := self._unscored()).any():
            tests.append(self._test_of_unscored(unscored))
        self.tests = _judged(pl.concat(tests, how="diagonal_relaxed"))

        outcomes = self.tests["outcome"]
        self.outcome: Outcome = "fail" if "fail" in outcomes else outcomes[0]
        self.doubt: Finding | None = None
        self.harm: Finding | None = None
        self.p_value: float = 1
        if self.is_identical:
            self.outcome = "pass"
        elif self.outcome != "fail":
            self.harm = self.errors.harm(margin, grouping)
            self.p_value, doubt = self._weakest_test()
            self.outcome = "undecided" if self.harm or doubt else "pass"
            if (self.tests["p_no_worse"][:1] < SIGNIFICANT).any():
                self.doubt = doubt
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
        return np.asarray(~is_counted & self.errors.is_shared)

    def _test_of_unscored(self, unscored: Flags) -> pl.DataFrame:
        data = self._data.filter(unscored)
        data = replace(data, options=replace(data.options, weight=None))
        test = gaps_by_group(
            data, self.errors.unit, Grouping(), self._found.across, [self._names], self._margin
        )
        return test.with_columns(
            label=pl.lit(f"the rows that {self._found.measure.label} cannot score"),
            metric=pl.lit(self.errors.unit.name),
        )

    def _weakest_test(self) -> tuple[float, Finding | None]:
        """Its p-value, and why it is not enough for a pass, if it is not."""
        found = self._found
        whole = self.tests.row(0, named=True)
        if whole["n"] < _FEWEST:
            kind = "series" if found.axis == "series" else "periods"
            return 1, Finding(f"it was seen in only {whole['n']} {kind}", "too_few", n=whole["n"])
        if whole["p_no_worse"] is None:
            return 1, Finding("there is no test", "no_test")
        # One wild value of the champion's can hide a steady lead from the test on all rows.
        p_values = []
        for unit in found.most_favourable(*self._names):
            test = _judged(found.gap_without(unit, *self._names, self._margin))
            p_values.append(test["p_no_worse"].fill_null(1).item())
            if p_values[-1] >= SIGNIFICANT:
                text = f"without {unit.label}, that may be luck"
                return p_values[-1], Finding(text, f"rests_on_one_{unit.kind}", which=unit.label)
        p_value = max(p_values, default=whole["p_no_worse"])
        return p_value, None if p_value < SIGNIFICANT else Finding("that may be luck", "unsure")


def _judged(tests: pl.DataFrame) -> pl.DataFrame:
    """With the one-sided `p_worse` and `p_no_worse`, and the `outcome` that they give."""
    absent = {"period_losses": None, "series_losses": None}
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
    outcome = pl.when(pl.col("p_worse") < SIGNIFICANT).then(pl.lit("fail"))
    passes = (pl.col("p_no_worse") < SIGNIFICANT) & (pl.col("n") >= _FEWEST)
    return tests.with_columns(
        outcome=outcome.when(passes).then(pl.lit("pass")).otherwise(pl.lit("undecided"))
    )
