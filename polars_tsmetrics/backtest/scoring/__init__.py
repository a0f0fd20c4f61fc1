"""From sums to scores and ranks."""
