"""What `Benchmark` needs: scores on many tasks, and their ratios."""
