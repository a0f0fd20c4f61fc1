"""Small backtests to test on."""

import numpy as np
import polars as pl

MODELS = ["a", "b", "c"]


def make(seed=0, n_series=4, cutoffs=(20, 22, 24), horizon=4, length=30):
    """Random walks of very different sizes, with overlapping folds; "c" has no intervals."""
    rng = np.random.default_rng(seed)
    history, forecasts = [], []
    for number in range(n_series):
        size, name = 10.0 ** (3 * (number % 3)), f"s{number}"
        walk = size * (30 + rng.normal(size=length).cumsum())
        history += [{"unique_id": name, "ds": t, "y": y} for t, y in enumerate(walk)]
        for cutoff in cutoffs:
            for t in range(cutoff + 1, cutoff + horizon + 1):
                row = {
                    "unique_id": name,
                    "ds": t,
                    "cutoff": cutoff,
                    "y": walk[t],
                    "c": walk[cutoff],
                }
                for model in "ab":
                    point = row[model] = walk[t] + size * rng.normal()
                    for level, half in ((80, 1.3 * size), (95, 2 * size)):
                        row[f"{model}-lo-{level}"] = point - half
                        row[f"{model}-hi-{level}"] = point + half
                forecasts.append(row)
    return pl.DataFrame(forecasts), pl.DataFrame(history)


def shuffled(frame, seed=0):
    return frame.sample(fraction=1, shuffle=True, seed=seed)


class Source:
    """A lazy source that notes the columns and the number of rows of each scan, and can change."""

    def __init__(self, rows):
        self.rows, self.reads = rows, []

    def scan(self):
        return pl.io.plugins.register_io_source(self._read, schema=self.rows.schema)

    def _read(self, columns, predicate, n_rows, _):
        rows = self.rows.select(columns or self.rows.columns).head(n_rows or len(self.rows))
        rows = rows if predicate is None else rows.filter(predicate)
        self.reads.append((set(rows.columns), len(rows)))
        yield from rows.iter_slices(50)
