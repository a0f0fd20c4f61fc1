"""What a backtest shows, as findings in words: the summary and the gate."""
