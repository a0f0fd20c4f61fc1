"""The two checked values that everything else reads: `History` and `Forecasts`."""
