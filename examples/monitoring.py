"""A nightly job: has the live model gone wrong, since when, and where?

Prints the alarms and their causes, and writes drift.html and changes.html to the current folder.
The data is made up: three weeks ago, a rival opened next to one store.
"""

from datetime import date, timedelta

import numpy as np
import polars as pl

import polars_tsmetrics as tsm

TODAY, FAULT = date(2024, 12, 31), date(2024, 12, 10)
ds = pl.col("ds")

# What a real job would read with pl.scan_parquet: the sales so far, and each night's forecasts.
items = pl.DataFrame({"store": ["north", "south", "west"]}).join(
    pl.DataFrame({"item": range(20)}), how="cross"
)
days = items.join(pl.date_range(date(2024, 1, 1), TODAY, eager=True).to_frame("ds"), how="cross")
is_hit = (pl.col("store") == "south") & (ds >= FAULT)
rates = days.select(pl.when(is_hit).then(22).otherwise(30)).to_series()
sales = days.with_columns(y=np.random.default_rng(0).poisson(rates))
log = pl.concat(
    days.filter(ds >= date(2024, 2, 1)).with_columns(cutoff=ds, ds=ds + timedelta(ahead), Live=30.0)
    for ahead in (1, 2, 3)
)

# Forecasts whose actuals have not come in are left out until they have.
bt = tsm.Backtest(log, history=sales, series=["store", "item"], season_length=7)
alarms = bt.drift("wape", by="store").filter("alarm")
print(alarms if len(alarms) else "No alarms.")

if len(alarms):
    since = alarms["since"][0]
    changes = bt.explain("wape", since=since)
    print(changes.head(5))
    print("Wrote", tsm.plot.save(tsm.plot.drift(bt, "wape", by="store"), "drift.html"))
    print("Wrote", tsm.plot.save(tsm.plot.explain(bt, "wape", since=since), "changes.html"))
