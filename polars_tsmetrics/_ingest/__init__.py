"""Callers' frames in. All guessing about them is here, and every question that it leads to."""
