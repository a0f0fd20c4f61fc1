"""Small backtests whose verdict is plain."""

from datetime import date

import polars as pl

from .simulated import World

CV = World(10, 13).draw(0)
Y, MISS = pl.col("y"), pl.col("A") - pl.col("y")
IS_PROMOTION = pl.col("ds").dt.weekday() == 6
FIFTH = date(2024, 1, 29)


def codes(findings):
    return [finding.code for finding in findings]


def said(summary, code):
    return next(finding for finding in summary.findings if finding.code == code)


PROMOTIONS = CV.with_columns(new=Y + MISS * pl.when(IS_PROMOTION).then(6).otherwise(0.8)).drop("B")
