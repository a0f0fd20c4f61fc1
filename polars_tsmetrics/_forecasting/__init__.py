"""Making forecasts without a leak: folds, baselines, and models that learn from past errors."""
