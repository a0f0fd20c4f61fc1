"""Whether a gap between two models is luck: tests on a table of sufficient statistics."""
