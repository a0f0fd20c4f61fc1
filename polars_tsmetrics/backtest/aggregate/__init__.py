"""Sums over series and over time, each of which is a `Forecasts` again."""
