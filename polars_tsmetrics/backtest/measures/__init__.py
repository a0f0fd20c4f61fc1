"""Which metric is meant, and which columns it reads."""
