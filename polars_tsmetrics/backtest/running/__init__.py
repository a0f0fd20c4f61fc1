"""`Backtest.run`: placing the folds, and calling a caller's models on each."""
