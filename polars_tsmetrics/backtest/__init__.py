"""`Backtest`, `ScoreTable` and `Benchmark`, with a folder for each step of their work."""
