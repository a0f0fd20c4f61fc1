"""Another backtest from one that was read: fewer rows, more models or other options."""
