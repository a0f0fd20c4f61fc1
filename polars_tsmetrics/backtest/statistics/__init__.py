"""From rows to sums."""
