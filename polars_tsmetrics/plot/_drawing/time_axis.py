"""Times on the x axis: placed as plain Altair places them, and written in the data's own clock."""

from typing import Any

import altair as alt
import polars as pl

from .encodings import numbers
from .short_names import encodable, field, literal, shown_as

_MILLISECONDS = {" %H:%M": 86_400_000, ":%S": 60_000, ".%L": 1000}


class TimeAxis:
    """The x axis of a chart.

    Args:
        times: The times that are drawn, under the name of their column.
        title: That of the axis.
        key: Tells the chart from others.
        span: The first and the last time that may ever be drawn, if there are more.
        opening: The times that are in view at first, if those are fewer.
        n_ticks: Roughly how many.
    """

    def __init__(
        self,
        times: pl.Series,
        title: str,
        key: str,
        span: pl.Series | None = None,
        opening: pl.Series | None = None,
        n_ticks: int = 7,
    ) -> None:
        self.zoom = f"zoom_{key}"
        title = shown_as(title)
        self.column = encodable(times.name)
        self.field = field(self.column)
        self._times = times.unique().sort()
        self._zone = getattr(times.dtype, "time_zone", None)
        kind: Any = "temporal" if times.dtype.is_temporal() else "quantitative"
        self.plain_x = alt.X(field=self.field, type=kind)
        """For all layers but one, which has `x` with the axis."""
        if times.dtype.is_temporal():
            axis = self._clock_axis(title, self._times if span is None else span)
            axis.tickCount = n_ticks
            if self._zone:
                axis.values = self._midnights(
                    times if span is None else span, times if opening is None else opening
                )
            scale = alt.Scale(padding=6)
        else:
            axis = numbers(title, whole=times.dtype.is_integer(), tickCount=min(n_ticks, 6))
            scale = alt.Scale(padding=6, zero=False, nice=False)
        self.x = alt.X(field=self.field, type=kind, axis=axis, scale=scale)

    def prepare(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Vega parses the times in the reader's zone, so `tsm_time` keeps them as written."""
        rows = rows.rename({self._times.name: self.column})
        return rows.with_columns(rows[self.column].alias("tsm_time"))

    @property
    def text(self) -> str:
        """A Vega expression for a row's time. It reads the clock as written, in any browser."""
        if not self._times.dtype.is_temporal():
            return "'' + datum.tsm_time"
        clock = self._times.dt.replace_time_zone(None) if self._zone else self._times
        pattern = "%-d %b %Y"
        for part, unit in _MILLISECONDS.items():
            if (clock.dt.epoch("ms") % unit != 0).any():
                pattern += part
        if not self._zone:
            return f"utcFormat(toDate(datum.tsm_time + 'Z'), '{pattern}')"
        text = f"utcFormat(toDate(slice(datum.tsm_time, 0, -6) + 'Z'), '{pattern}')"
        return f"{text} + ' UTC' + slice(datum.tsm_time, -6)"

    def _clock_axis(self, title: str, span: pl.Series) -> alt.Axis:
        write = "timeFormat(datum.value, '{}')"
        if self._zone:
            title = title and f"{title} ({self._zone})"
            write = f"utcFormat(+datum.value + ({_utc_offset(span)}), '{{}}')"
        # A tick at midnight reads "1 Mar|2024", and any other "06:00|1 Mar 2024", on two lines.
        text = write.format("%H:%M:%S|%-d %b %Y")
        label = f"split(replace(replace({text}, /^00:00:00\\|(.*) /, '$1|'), ':00|', '|'), '|')"
        closest = self._times.dt.epoch("ms").diff().min()
        # Ticks are no finer than the data, so that months get no weekly ticks.
        least = 1.1 * closest if isinstance(closest, int) else 0
        return alt.Axis(title=title, labelExpr=label, tickMinStep=least)

    def _midnights(self, span: pl.Series, opening: pl.Series) -> alt.ExprRef:
        """Ticks on the data's own months or days. Vega would put them on the reader's.

        Vega keeps those in view, and thins them out. Within two days, it places the ticks itself.
        """
        ends = span.dt.date().sort()
        lists = []
        for every in ("1mo", "1d"):
            days = pl.date_range(ends.dt.month_start()[0], ends[-1], every, eager=True)
            local = days.cast(pl.Datetime("ms")).dt.replace_time_zone(
                self._zone, ambiguous="earliest", non_existent="null"
            )
            lists.append(local.drop_nulls().dt.epoch("ms").to_list())
        at_first = opening.dt.epoch("ms").to_numpy()
        zoomed = f"{self.zoom}[{literal(self.field)}]"
        n_days = f"({zoomed} ? span({zoomed}) : {at_first.max() - at_first.min()}) / 864e5"
        return alt.ExprRef(f"{n_days} > 100 ? {lists[0]} : {n_days} > 2 ? {lists[1]} : null")


def _utc_offset(span: pl.Series) -> str:
    """A Vega expression for the milliseconds that a zone's clock is ahead of UTC at a tick."""
    ends = span.dt.epoch("ms").sort()
    half_hour = 1_800_000
    at = pl.int_range(ends[0] // half_hour, ends[-1] // half_hour + 1, eager=True) * half_hour
    local = at.cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(
        getattr(span.dtype, "time_zone", "UTC")
    )
    offsets = local.dt.replace_time_zone(None).dt.epoch("ms") - at
    changes = pl.DataFrame({"at": at, "offset": offsets}).filter(offsets.diff().ne_missing(0))
    later = (f"datum.value >= {at} ? {offset} : " for at, offset in changes[1:].reverse().rows())
    return "".join(later) + str(offsets[0])
