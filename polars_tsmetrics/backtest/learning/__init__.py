"""Models that are made here, from what each cutoff knew: baselines, blends and intervals."""
