"""From `Forecasts` to a table of sufficient statistics, and from that to scores and ranks."""
