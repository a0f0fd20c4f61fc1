"""Calling the models in turn or on an executor, and keeping what they have returned."""

import contextlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future

import numpy as np
import polars as pl

from ..._expr.columns import columns_of
from ..._util.arrays import Groups, Integers
from ..data.forecasts import Forecasts
from ..data.public_frames import rows_frame
from ..learning.adding import with_made_models
from .model_inputs import FoldCall
from .model_outputs import Output

# The most calls pending in an executor at once. Each holds its own copy of the history.
_MOST_WAITING = 64


class RunError(ValueError):
    """A run that could not be finished.

    Attributes:
        forecasts: The folds that some function had finished, as `Backtest` reads them.
    """

    forecasts: pl.DataFrame


class Collector:
    def __init__(self, data: Forecasts, runs: Integers) -> None:
        """`runs` has the `RUN` of each of the folds."""
        self._data = data
        self._of_rows = data.by_fold.broadcast(runs)
        self._outputs: dict[str, dict[int, Output]] = {}
        self._first: dict[str, Output] = {}
        self._waiting: deque[tuple[str, int, Future[Output]]] = deque()

    def in_turn(self, calls: Iterator[FoldCall], executor: Executor | None) -> Iterator[FoldCall]:
        """The same calls, whose work may already be under way."""
        if executor is None:
            yield from calls
            return
        for name, number, work in calls:
            self._waiting.append((name, number, executor.submit(work)))
            if len(self._waiting) == _MOST_WAITING:
                yield self._longest_waiting()
        while self._waiting:
            yield self._longest_waiting()

    def add(self, name: str, number: int, output: Output) -> None:
        if name not in self._first:
            taken = [
                *self._data.all_models,
                *(m for own in self._first.values() for m in own.models),
            ]
            for model in output.models:
                if model in taken:
                    raise ValueError(
                        f"it returned a model named {model!r}, but that name is taken. Rename it."
                    )
        if output.models != (first := self._first.setdefault(name, output)).models:
            raise ValueError(
                f"it returned the columns {output.columns.columns}, and before "
                f"{first.columns.columns}. Return the same for every fold."
            )
        self._outputs.setdefault(name, {})[number] = output

    def as_forecasts(self) -> Forecasts:
        """With nulls for the folds that a function has not finished."""
        data = self._data
        by_run = Groups.of(self._of_rows)
        order = np.arange(len(self._of_rows)) if by_run.order is None else by_run.order
        numbers = self._of_rows[by_run.firsts].tolist()
        rows_of = dict(zip(numbers, np.split(order, by_run.bounds[1:-1]), strict=True))
        for name, outputs in self._outputs.items():
            first = self._first[name]
            rows = np.concatenate([rows_of[number] for number in outputs])
            source = pl.repeat(None, len(order), dtype=pl.UInt32, eager=True)
            source.scatter(rows, np.arange(len(rows), dtype=np.uint32))
            parts = (columns_of(own.columns, first.columns.columns) for own in outputs.values())
            columns = {v.name: v.gather(source) for v in pl.concat(parts, how="vertical_relaxed")}
            seconds = sum(own.seconds for own in outputs.values())
            models = {name: m.with_lineage(seconds=seconds) for name, m in first.models.items()}
            data = with_made_models(data, columns, models)
        return data

    def stop(self) -> pl.DataFrame:
        """Cancel the calls that have not begun, and return the rows of the finished folds."""
        for _, _, future in self._waiting:
            future.cancel()
        for name, number, future in self._waiting:
            if future.done() and not future.cancelled() and future.exception() is None:
                with contextlib.suppress(ValueError):
                    self.add(name, number, future.result())
        finished = [number for outputs in self._outputs.values() for number in outputs]
        return rows_frame(self.as_forecasts()).filter(np.isin(self._of_rows, finished))

    def failure(self, message: str) -> RunError:
        error = RunError(f"{message.rstrip('.')}. This error's `forecasts` has the finished folds.")
        error.forecasts = self.stop()
        return error

    def _longest_waiting(self) -> FoldCall:
        name, number, future = self._waiting.popleft()
        return name, number, future.result
