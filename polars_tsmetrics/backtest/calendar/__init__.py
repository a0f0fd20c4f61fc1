"""The one calendar of a backtest, which turns times into integer steps."""
