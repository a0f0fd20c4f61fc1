"""Whether one model has changed, by the summary's own metric and groups."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._util.words import counted, time_text
from ..data.forecasts import Forecasts
from ..diagnosis.alarms import LONGEST_WINDOW, WEEK
from ..diagnosis.drift import USUAL_MARGIN, Watch
from ..inference.axes import shares_calendar
from ..measures.defaults import in_units
from ..statistics.grouping import Grouping
from .evidence import Evidence
from .figures import figure, labels_of, score_text, share_text
from .finding import Finding

_MOST_NAMED = 3


class Changes:
    """The alarms of `drift`, on all rows and in each group.

    Attributes:
        measure: The summary's metric or, if a single period has no value for that, the MAE.
        whole: The result of `drift` on all rows.
        of_groups: Its lines that are alarms of a group.
    """

    def __init__(self, found: Evidence, model: str, grouping: Grouping) -> None:
        data = found.data
        self.model = model
        self.grouping = Grouping() if grouping.selects_by_actual else grouping
        measure = found.measure
        formula = found.scores.table.of(measure.components[-1]).formula
        if measure.ratios or formula.needs_rows or not formula.is_additive:
            measure = in_units(data, [model])
        self.measure = replace(measure, average="pooled")

        def watch(groups: Grouping) -> Watch:
            # A backtest of the past may come with a history that runs on to today.
            return Watch(data, groups, USUAL_MARGIN, beyond_targets=False)

        of_all = watch(Grouping())
        self._periods = of_all.periods
        self.whole = of_all.alarms(self.measure, [model])
        self.of_groups = self.whole.clear()
        if self.grouping.keys.width:
            self.of_groups = watch(self.grouping).alarms(self.measure, [model])

    def findings(self) -> list[Finding]:
        found = [self._finding(line) for line in self.whole.filter("alarm").rows(named=True)]
        keys = self.grouping.keys.columns
        if not keys:
            return found
        costliest = self.of_groups.filter("alarm").unique(keys, maintain_order=True)
        named = costliest.head(_MOST_NAMED)
        found += map(self._finding, named.rows(named=True), labels_of(named[keys]))
        if n := len(costliest) - len(named):
            found.append(Finding(f"It has also changed in {counted(n, 'more group')}.", "drift"))
        return found

    def overall(self) -> str:
        """The figures on all rows, if their error is not in alarm."""
        [line] = self.whole.filter(kind="error").rows(named=True)
        if line["alarm"] is not False:
            return ""
        before, after = (score_text(self.measure, line[side]) for side in ("before", "after"))
        text = (
            f"On all rows, the {self.measure.label} of {self.model} was {after} in the last {WEEK} "
            f"periods, and {before} {_before(len(self._periods) - WEEK)} them. That is no alarm. "
            f"An alarm needs a rise of over {USUAL_MARGIN:.0%} that is beyond luck, and beyond any "
            "growth of the actual values."
        )
        n_groups = self.of_groups.filter(kind="error")["alarm"].count()
        if n_groups and not self.of_groups["alarm"].any():
            text += f" There is none in any of {counted(n_groups, 'group')} either."
        return text

    def _finding(self, line: Mapping[str, Any], group: str | None = None) -> Finding:
        subject = self.model if group is None else f"In {group}, {self.model}"
        since = time_text(line["since"])
        before = line["before"]
        after = line["after"]
        earlier = _before(int((self._periods < line["since"]).sum()))
        if line["kind"] == "error":
            text = (
                f"{subject} has become worse. Its {self.measure.label} is "
                f"{score_text(self.measure, after)} since {since}, and was "
                f"{score_text(self.measure, before)} {earlier}."
            )
        elif line["kind"] == "bias":
            text = (
                f"{subject} has forecast too {'high' if after > 0 else 'low'} since {since}. Its "
                f"mean error is {figure(after)}, and was {figure(before)} {earlier}."
            )
        else:
            text = (
                f"{subject} has no forecast for {share_text(after)} of the actual values since "
                f"{since}. Before, that was {share_text(before)}."
            )
        facts = {name: line[name] for name in ("kind", "since", "before", "after")}
        return Finding(text, "drift", group=group, **facts)


def _before(n_periods: int) -> str:
    """An alarm compares with only the latest part of a long past."""
    return f"in the {LONGEST_WINDOW} periods before" if n_periods > LONGEST_WINDOW else "before"


def is_one_long_run(data: Forecasts) -> bool:
    return data.has_one_fold_per_series and data.has_long_folds and shares_calendar(data.folds)


def moves_through_time(data: Forecasts) -> bool:
    """Along one forecast, a later error is one further ahead, and no sign of a change."""
    if data.has_one_fold_per_series:
        return is_one_long_run(data)
    return shares_calendar(data.folds)
