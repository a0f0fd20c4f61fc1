"""Whether a gap between two models may be luck."""
